package anthropic

import (
	"encoding/base64"
	"slices"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

var budgets = map[llm.Effort]int{
	llm.EffortMinimal: minBudget, llm.EffortLow: 2048, llm.EffortMedium: 8192,
	llm.EffortHigh: 16384, llm.EffortXHigh: 24576, llm.EffortMax: 49152,
}

func (m *model) params(req provider.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{Model: m.Model, MaxTokens: int64(m.maxTokens), Messages: messages(req.Turns)}
	if m.Temperature != nil {
		// The SDK has dropped the field, which the newest models refuse.
		params.SetExtraFields(map[string]any{"temperature": *m.Temperature})
	}
	if req.System != "" {
		params.System = []sdk.TextBlockParam{{Text: req.System}}
	}
	for _, spec := range req.Tools {
		// The SDK's own type for a schema would reorder its properties.
		tool := sdk.ToolParam{Name: spec.Name, Description: sdk.String(spec.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](spec.Parameters)}
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &tool})
	}
	m.think(&params)
	markForCache(&params)
	return params
}

func (m *model) think(params *sdk.MessageNewParams) {
	switch {
	case m.Reasoning == "":
	case m.Reasoning == llm.EffortNone:
		params.Thinking.OfDisabled = &sdk.ThinkingConfigDisabledParam{}
	case m.adaptive:
		params.Thinking.OfAdaptive = &sdk.ThinkingConfigAdaptiveParam{Display: sdk.ThinkingConfigAdaptiveDisplaySummarized}
		params.OutputConfig.Effort = sdk.OutputConfigEffort(m.Level("low", "medium", "high", "xhigh", "max"))
	case mayThink(params.Messages):
		// A quarter of the reply is left for the answer.
		budget := max(minBudget, min(budgets[m.Reasoning], m.maxTokens*3/4))
		params.Thinking.OfEnabled = &sdk.ThinkingConfigEnabledParam{BudgetTokens: int64(budget)}
	}
}

// mayThink reports whether thinking within a budget is allowed: a loop of tool
// calls that is under way must have begun with a thinking block. One that
// another model began goes on without, until a person speaks again.
func mayThink(messages []sdk.MessageParam) bool {
	allowed := true
	for at := len(messages) - 1; at > 0 && messages[at].OfUser.Content[0].OfToolResult != nil; at -= 2 {
		first := messages[at-1].OfAssistant.Content[0]
		allowed = first.OfThinking != nil || first.OfRedactedThinking != nil
	}
	return allowed
}

// markForCache marks three ends: that of the tools and prompt, which all threads
// share; that of this request; and that of the last one, since a mark finds an
// earlier entry only within twenty blocks.
func markForCache(params *sdk.MessageNewParams) {
	mark := sdk.NewCacheControlEphemeralParam()
	if len(params.System) > 0 {
		params.System[0].CacheControl = mark
	} else if n := len(params.Tools); n > 0 {
		params.Tools[n-1].OfTool.CacheControl = mark
	}
	for _, at := range []int{len(params.Messages) - 1, len(params.Messages) - 3} {
		if at >= 0 {
			content := params.Messages[at].OfUser.Content
			*content[len(content)-1].GetCacheControl() = mark
		}
	}
}

// messages alternate, and begin and end with the user's, which hold the results too.
func messages(turns []provider.Turn) []sdk.MessageParam {
	var all []sdk.MessageParam
	for i, turn := range turns {
		if turn.Role == llm.AI {
			all = append(all, sdk.NewAssistantMessage(replyBlocks(turn.Parts)...))
			continue
		}
		if i == 0 || turns[i-1].Role == llm.AI {
			all = append(all, sdk.NewUserMessage())
		}
		last := all[len(all)-1].OfUser
		last.Content = slices.Concat(last.Content, userBlocks(turn))
	}
	return all
}

func userBlocks(turn provider.Turn) []sdk.ContentBlockParamUnion {
	var blocks []sdk.ContentBlockParamUnion
	if !provider.Blank(turn.Text) {
		blocks = append(blocks, sdk.NewTextBlock(turn.Text))
	}
	for _, image := range turn.Images {
		blocks = append(blocks, sdk.NewImageBlockBase64(image.MediaType, base64.StdEncoding.EncodeToString(image.Data)))
	}
	if turn.Role == llm.Human {
		return blocks
	}
	result := sdk.ToolResultBlockParam{ToolUseID: turn.Call.ID}
	if turn.Failed {
		result.IsError = sdk.Bool(true)
	}
	for _, b := range blocks {
		result.Content = append(result.Content, sdk.ToolResultBlockParamContentUnion{OfText: b.OfText, OfImage: b.OfImage})
	}
	return []sdk.ContentBlockParamUnion{{OfToolResult: &result}}
}

func replyBlocks(parts []provider.Part) []sdk.ContentBlockParamUnion {
	var blocks []sdk.ContentBlockParamUnion
	for _, part := range parts {
		switch kept := provider.Kept[string](part); {
		case part.Kind == provider.Call:
			blocks = append(blocks, sdk.NewToolUseBlock(part.Call.ID, part.Call.Args, part.Call.Name))
		case part.Kind == provider.Text && !provider.Blank(part.Text):
			blocks = append(blocks, sdk.NewTextBlock(part.Text))
		case part.Kind == provider.Reasoning && kept != "":
			blocks = append(blocks, sdk.NewThinkingBlock(kept, part.Text))
		case part.Kind == provider.Opaque:
			blocks = append(blocks, sdk.NewRedactedThinkingBlock(kept))
		}
	}
	return blocks
}
