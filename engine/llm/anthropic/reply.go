package anthropic

import (
	"cmp"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// reader gathers a stream's events. A thinking block is a Reasoning part that
// keeps its signature, and a redacted one an Opaque part that keeps its data.
type reader struct {
	reply  *provider.Reply
	blocks map[int64]*block
	// fresh counts the input that was neither read from the cache nor written to it.
	fresh int
}

type block struct {
	*provider.Draft
	signature string
	// input is what a call started with, which stands if no piece follows.
	input string
}

func (r *reader) add(event sdk.MessageStreamEventUnion) {
	b := r.blocks[event.Index]
	switch delta := event.Delta; {
	case event.Type == "message_start":
		u := event.Message.Usage
		r.count(sdk.MessageDeltaUsage{
			InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
			CacheReadInputTokens: u.CacheReadInputTokens, CacheCreationInputTokens: u.CacheCreationInputTokens,
		})
	case event.Type == "message_delta":
		r.count(event.Usage)
		r.end(delta)
	case event.Type == "content_block_start":
		r.blocks[event.Index] = r.open(event.ContentBlock)
	case b == nil: // a kind of block that was not asked for
	case event.Type == "content_block_delta":
		b.Write(delta.Text + delta.Thinking + delta.PartialJSON)
		b.sign(delta.Signature)
	case event.Type == "content_block_stop" && b.Empty():
		b.Write(b.input)
	}
}

func (r *reader) open(start sdk.ContentBlockStartEventContentBlockUnion) *block {
	var b block
	switch start.Type {
	case "text":
		b.Draft = r.reply.Open(provider.Text)
		b.Write(start.Text)
	case "thinking":
		b.Draft = r.reply.Open(provider.Reasoning)
		b.Write(start.Thinking)
		b.sign(start.Signature)
	case "redacted_thinking":
		b.Draft = r.reply.Open(provider.Opaque)
		b.Keep(start.Data)
	case "tool_use":
		b.Draft = r.reply.Open(provider.Call)
		b.ID, b.Name, b.input = start.ID, start.Name, start.JSON.Input.Raw()
	default:
		return nil
	}
	return &b
}

func (b *block) sign(piece string) {
	if piece != "" {
		b.signature += piece
		b.Keep(b.signature)
	}
}

// count takes running totals, of which a later event may leave some out.
func (r *reader) count(u sdk.MessageDeltaUsage) {
	total := &r.reply.Usage
	r.fresh = cmp.Or(int(u.InputTokens), r.fresh)
	total.CacheRead = cmp.Or(int(u.CacheReadInputTokens), total.CacheRead)
	total.CacheWrite = cmp.Or(int(u.CacheCreationInputTokens), total.CacheWrite)
	total.Output = cmp.Or(int(u.OutputTokens), total.Output)
	total.Reasoning = cmp.Or(int(u.OutputTokensDetails.ThinkingTokens), total.Reasoning)
	total.Input = r.fresh + total.CacheRead + total.CacheWrite
}

func (r *reader) end(delta sdk.MessageStreamEventUnionDelta) {
	switch delta.StopReason {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		r.reply.Ending = llm.CutOff
	case sdk.StopReasonRefusal:
		r.reply.Ending = llm.Refused
		r.reply.Open(provider.Text).Write(delta.StopDetails.Explanation)
	default:
	}
}
