package openai

import (
	"regexp"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// These models do not reason, and refuse a request that speaks of it.
var plainModel = regexp.MustCompile(`^(ft:)?(gpt-[34]|chatgpt-|gpt-5-chat)`)

type item = responses.ResponseInputItemUnionParam

func (m *model) params(req provider.Request) responses.ResponseNewParams {
	params := responses.ResponseNewParams{Model: m.Model, Store: sdk.Bool(false)}
	if req.System != "" {
		params.Instructions = sdk.String(req.System)
	}
	if m.MaxTokens > 0 {
		params.MaxOutputTokens = sdk.Int(int64(m.MaxTokens))
	}
	if m.Temperature != nil {
		params.Temperature = sdk.Float(*m.Temperature)
	}
	reasons := !plainModel.MatchString(m.Model)
	if reasons {
		params.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}
	if m.Reasoning != "" && (reasons || m.Reasoning != llm.EffortNone) {
		params.Reasoning.Effort = shared.ReasoningEffort(m.Reasoning)
		// Not by default, since only a verified organisation may ask for summaries.
		if m.Reasoning != llm.EffortNone {
			params.Reasoning.Summary = shared.ReasoningSummaryAuto
		}
	}
	input := &params.Input.OfInputItemList
	for _, turn := range req.Turns {
		switch turn.Role {
		case llm.AI:
			*input = append(*input, replyItems(turn.Parts, reasons)...)
		case llm.Human:
			*input = append(*input, userItem(turn))
		case llm.Tool:
			*input = append(*input, resultItem(turn))
		}
	}
	for _, spec := range req.Tools {
		// Strict mode, which is the default, takes only a part of JSON Schema.
		tool := responses.FunctionToolParam{Name: spec.Name, Description: sdk.String(spec.Description), Strict: sdk.Bool(false)}
		tool.SetExtraFields(map[string]any{"parameters": spec.Parameters}) // a map would lose the order
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &tool})
	}
	return params
}

func userItem(turn provider.Turn) item {
	var content responses.ResponseInputMessageContentListParam
	if !provider.Blank(turn.Text) {
		content = append(content, responses.ResponseInputContentParamOfInputText(turn.Text))
	}
	for _, image := range turn.Images {
		content = append(content, responses.ResponseInputContentUnionParam{OfInputImage: &responses.ResponseInputImageParam{
			ImageURL: sdk.String(provider.DataURL(image)), Detail: responses.ResponseInputImageDetailAuto,
		}})
	}
	return responses.ResponseInputItemParamOfMessage(content, responses.EasyInputMessageRoleUser)
}

func resultItem(turn provider.Turn) item {
	result := responses.ResponseInputItemFunctionCallOutputParam{CallID: sdk.String(turn.Call.ID)}
	list := &result.Output.OfResponseFunctionCallOutputItemArray
	if len(turn.Images) == 0 {
		result.Output.OfString = sdk.String(turn.Text)
	} else if !provider.Blank(turn.Text) {
		*list = append(*list, responses.ResponseFunctionCallOutputItemParamOfInputText(turn.Text))
	}
	for _, image := range turn.Images {
		*list = append(*list, responses.ResponseFunctionCallOutputItemUnionParam{
			OfInputImage: &responses.ResponseInputImageContentParam{ImageURL: sdk.String(provider.DataURL(image))},
		})
	}
	return item{OfFunctionCallOutput: &result}
}

// replyItems gives messages and calls no item id, since that would refer to what OpenAI has not stored.
func replyItems(parts []provider.Part, reasons bool) []item {
	var items []item
	// The API refuses reasoning that nothing follows, so whole counts the items up to the last other one.
	var whole int
	var reasoning *responses.ResponseReasoningItemParam
	for _, part := range parts {
		switch {
		case part.Kind == provider.Opaque:
			reasoning = nil
			if kept := provider.Kept[sealed](part); kept.Encrypted != "" && reasons {
				reasoning = &responses.ResponseReasoningItemParam{
					ID: kept.ID, EncryptedContent: sdk.String(kept.Encrypted), Summary: []responses.ResponseReasoningItemSummaryParam{},
				}
				items = append(items, item{OfReasoning: reasoning})
			}
		case part.Kind == provider.Reasoning && reasoning != nil && provider.Kept[string](part) == summaryList:
			reasoning.Summary = append(reasoning.Summary, responses.ResponseReasoningItemSummaryParam{Text: part.Text})
		case part.Kind == provider.Reasoning && reasoning != nil:
			reasoning.Content = append(reasoning.Content, responses.ResponseReasoningItemContentParam{Text: part.Text})
		case part.Kind == provider.Text && part.Text != "":
			message := responses.ResponseInputItemParamOfMessage(part.Text, responses.EasyInputMessageRoleAssistant)
			message.OfMessage.Phase = provider.Kept[responses.EasyInputMessagePhase](part)
			items = append(items, message)
			whole = len(items)
		case part.Kind == provider.Call:
			items = append(items, responses.ResponseInputItemParamOfFunctionCall(string(part.Call.Args), part.Call.ID, part.Call.Name))
			whole = len(items)
		}
	}
	return items[:whole]
}
