package compatible

import (
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

func (m *model) params(req provider.Request) openai.ChatCompletionNewParams {
	params := openai.ChatCompletionNewParams{
		Model:         m.Model,
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	if m.MaxTokens > 0 {
		// More servers know max_tokens than its successor, max_completion_tokens.
		params.MaxTokens = openai.Int(int64(m.MaxTokens))
	}
	if m.Temperature != nil {
		params.Temperature = openai.Float(*m.Temperature)
	}
	if !m.routed {
		params.ReasoningEffort = shared.ReasoningEffort(m.Reasoning)
	} else if m.Reasoning != "" {
		params.SetExtraFields(map[string]any{"reasoning": map[string]llm.Effort{"effort": m.Reasoning}})
	}
	// Claude caches only up to a mark.
	marks := m.routed && strings.HasPrefix(m.Model, "anthropic/")
	if req.System != "" && marks {
		params.Messages = append(params.Messages, openai.SystemMessage(marked(req.System)))
	} else if req.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System))
	}
	for i, turn := range req.Turns {
		var message openai.ChatCompletionMessageParamUnion
		switch mark := marks && i == len(req.Turns)-1; {
		case turn.Role == llm.AI:
			message = m.assistantMessage(turn, req)
		case turn.Role == llm.Human:
			message = userMessage(turn, mark)
		case mark:
			message = openai.ToolMessage(marked(turn.Text), turn.Call.ID)
		default:
			message = openai.ToolMessage(turn.Text, turn.Call.ID)
		}
		params.Messages = append(params.Messages, message)
	}
	for _, spec := range req.Tools {
		function := shared.FunctionDefinitionParam{Name: spec.Name, Description: openai.String(spec.Description)}
		// The SDK's own field is a map, which would reorder the schema's properties.
		function.SetExtraFields(map[string]any{"parameters": spec.Parameters})
		params.Tools = append(params.Tools, openai.ChatCompletionFunctionTool(function))
	}
	return params
}

func marked(text string) []openai.ChatCompletionContentPartTextParam {
	part := openai.ChatCompletionContentPartTextParam{Text: text}
	part.SetExtraFields(map[string]any{"cache_control": map[string]string{"type": "ephemeral"}})
	return []openai.ChatCompletionContentPartTextParam{part}
}

func userMessage(turn provider.Turn, mark bool) openai.ChatCompletionMessageParamUnion {
	if len(turn.Images) == 0 && !mark {
		return openai.UserMessage(turn.Text) // not every server takes a list
	}
	var parts []openai.ChatCompletionContentPartUnionParam
	switch {
	case provider.Blank(turn.Text):
	case mark:
		parts = append(parts, openai.ChatCompletionContentPartUnionParam{OfText: &marked(turn.Text)[0]})
	default:
		parts = append(parts, openai.TextContentPart(turn.Text))
	}
	for _, image := range turn.Images {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: provider.DataURL(image)}))
	}
	return openai.UserMessage(parts)
}

func (m *model) assistantMessage(turn provider.Turn, req provider.Request) openai.ChatCompletionMessageParamUnion {
	var assistant openai.ChatCompletionAssistantMessageParam
	if text := turn.Joined(provider.Text); text != "" {
		assistant.Content.OfString = openai.String(text)
	}
	for _, part := range turn.Parts {
		if part.Kind != provider.Call {
			continue
		}
		call := openai.ChatCompletionMessageFunctionToolCallParam{
			ID:       part.Call.ID,
			Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: part.Call.Name, Arguments: string(part.Call.Args)},
		}
		if part.Data == nil && req.DemandsSignature && len(assistant.ToolCalls) == 0 {
			part.Data = json.RawMessage(`{"google":{"thought_signature":"` + provider.SkipSignature + `"}}`)
		}
		if part.Data != nil {
			call.SetExtraFields(map[string]any{"extra_content": part.Data})
		}
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{OfFunction: &call})
	}
	fields := m.reasoningFields(turn)
	if req.DemandsReasoning && fields[contentField] == nil {
		fields[contentField] = " " // some take an empty one for a missing one
	}
	assistant.SetExtraFields(fields)
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant}
}

// reasoningFields returns a reply's reasoning in the fields that it came in.
func (m *model) reasoningFields(turn provider.Turn) map[string]any {
	texts := map[string]string{}
	var details []map[string]json.RawMessage
	for _, part := range turn.Parts {
		if part.Kind != provider.Reasoning && part.Kind != provider.Opaque {
			continue
		}
		switch kept := provider.Kept[thought](part); {
		case kept.Detail != nil:
			if key := kept.textKey(); key != "" {
				kept.Detail[key], _ = json.Marshal(part.Text) // a string always marshals
			}
			details = append(details, kept.Detail)
		case m.OmitReasoning:
		case kept.Field == plainField:
			texts[plainField] += part.Text
		default:
			texts[contentField] += part.Text
		}
	}
	fields := map[string]any{}
	for name, text := range texts {
		fields[name] = text
	}
	if details != nil {
		fields[detailsField] = details
	}
	return fields
}
