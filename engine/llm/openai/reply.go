package openai

import (
	"github.com/openai/openai-go/v3/responses"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// A reasoning item is an Opaque part that keeps a sealed, followed by a Reasoning
// part for each of its readable texts, which keeps the name of that text's list.
// A message is a Text part that keeps its phase.
type sealed struct {
	ID        string `json:"id"`
	Encrypted string `json:"encrypted_content,omitempty"`
}

const (
	summaryList = "summary"
	contentList = "content"
)

// place is an output item, or with a list one of a reasoning item's texts.
type place struct {
	item  int64
	list  string
	index int64
}

type reader struct {
	reply  *provider.Reply
	drafts map[place]*provider.Draft
}

func (r *reader) add(event responses.ResponseStreamEventUnion) {
	item := place{item: event.OutputIndex}
	switch event.Type {
	case "response.output_text.delta":
		r.draft(item, provider.Text).Write(event.Delta)
	case "response.refusal.delta":
		r.reply.Ending = llm.Refused
		r.draft(item, provider.Text).Write(event.Delta)
	case "response.function_call_arguments.delta":
		r.draft(item, provider.Call).Write(event.Delta)
	case "response.reasoning_summary_text.delta":
		r.thought(place{item.item, summaryList, event.SummaryIndex}).Write(event.Delta)
	case "response.reasoning_text.delta":
		r.thought(place{item.item, contentList, event.ContentIndex}).Write(event.Delta)
	case "response.output_item.added":
		if event.Item.Type == "function_call" {
			r.call(item, event.Item)
		}
	case "response.output_item.done":
		r.finish(item, event.Item)
	}
}

func (r *reader) draft(at place, kind provider.Kind) *provider.Draft {
	if r.drafts[at] == nil {
		r.drafts[at] = r.reply.Open(kind)
	}
	return r.drafts[at]
}

func (r *reader) thought(at place) *provider.Draft {
	r.draft(place{item: at.item}, provider.Opaque)
	draft := r.draft(at, provider.Reasoning)
	draft.Keep(at.list)
	return draft
}

func (r *reader) call(at place, item responses.ResponseOutputItemUnion) *provider.Draft {
	draft := r.draft(at, provider.Call)
	draft.ID, draft.Name = item.CallID, item.Name
	return draft
}

// finish takes from a whole item what did not come in pieces. Only here is the encrypted content complete.
func (r *reader) finish(at place, item responses.ResponseOutputItemUnion) {
	fill := func(draft *provider.Draft, whole string) {
		if draft.Empty() {
			draft.Write(whole)
		}
	}
	switch item.Type {
	case "function_call":
		fill(r.call(at, item), item.AsFunctionCall().Arguments)
	case "message":
		message, whole := item.AsMessage(), ""
		for _, content := range message.Content {
			if whole += content.Text + content.Refusal; content.Type == "refusal" {
				r.reply.Ending = llm.Refused
			}
		}
		draft := r.draft(at, provider.Text)
		if fill(draft, whole); message.Phase != "" {
			draft.Keep(message.Phase)
		}
	case "reasoning":
		reasoning := item.AsReasoning()
		r.draft(at, provider.Opaque).Keep(sealed{reasoning.ID, reasoning.EncryptedContent})
		for i, summary := range reasoning.Summary {
			fill(r.thought(place{at.item, summaryList, int64(i)}), summary.Text)
		}
		for i, content := range reasoning.Content {
			fill(r.thought(place{at.item, contentList, int64(i)}), content.Text)
		}
	}
}

func (r *reader) end(response responses.Response) {
	u := response.Usage
	r.reply.Usage = llm.Usage{
		Input: int(u.InputTokens), Output: int(u.OutputTokens), Reasoning: int(u.OutputTokensDetails.ReasoningTokens),
		CacheRead: int(u.InputTokensDetails.CachedTokens), CacheWrite: int(u.InputTokensDetails.CacheWriteTokens),
	}
	switch {
	case response.IncompleteDetails.Reason == "content_filter":
		r.reply.Ending = llm.Refused
	case response.Status == responses.ResponseStatusIncomplete:
		r.reply.Ending = llm.CutOff
	}
}
