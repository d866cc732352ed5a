package compatible

import (
	"encoding/json"
	"fmt"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"atelier/engine/llm"
)

func (m *model) params(req llm.Request) (openai.ChatCompletionNewParams, error) {
	params := openai.ChatCompletionNewParams{
		Model:         m.cfg.Model,
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
	}
	if m.cfg.MaxTokens > 0 {
		// More servers know max_tokens than its successor, max_completion_tokens.
		params.MaxTokens = openai.Int(int64(m.cfg.MaxTokens))
	}
	if m.cfg.Temperature != nil {
		params.Temperature = openai.Float(*m.cfg.Temperature)
	}
	if req.System != "" {
		params.Messages = append(params.Messages, openai.SystemMessage(req.System))
	}
	for _, message := range req.Messages {
		switch message.Role {
		case llm.Human:
			params.Messages = append(params.Messages, openai.UserMessage(message.Text))
		case llm.Tool:
			params.Messages = append(params.Messages, openai.ToolMessage(message.Text, message.ToolCallID))
		case llm.AI:
			// Some servers refuse a reply with nothing in it.
			if message.Text != "" || len(message.ToolCalls) > 0 {
				params.Messages = append(params.Messages, assistantMessage(message))
			}
		default:
			return params, fmt.Errorf("message %s has the unknown role %q", message.ID, message.Role)
		}
	}
	for _, spec := range req.Tools {
		params.Tools = append(params.Tools, functionTool(spec))
	}
	return params, nil
}

func assistantMessage(message llm.Message) openai.ChatCompletionMessageParamUnion {
	var assistant openai.ChatCompletionAssistantMessageParam
	if message.Text != "" {
		assistant.Content.OfString = openai.String(message.Text)
	}
	for _, call := range message.ToolCalls {
		// Servers parse earlier arguments for their chat template, so malformed
		// ones would fail every later turn.
		arguments := "{}"
		if json.Valid(call.Args) {
			arguments = string(call.Args)
		}
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: arguments},
			},
		})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant}
}

func functionTool(spec llm.ToolSpec) openai.ChatCompletionToolUnionParam {
	function := shared.FunctionDefinitionParam{Name: spec.Name, Description: openai.String(spec.Description)}
	// The SDK's own field is a map, which would reorder the schema's properties.
	function.SetExtraFields(map[string]any{"parameters": spec.Parameters})
	return openai.ChatCompletionFunctionTool(function)
}
