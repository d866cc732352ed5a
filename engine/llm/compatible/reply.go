package compatible

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/tidwall/gjson"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// The fields in which servers give reasoning. It goes back in the one that it came in.
const (
	contentField = "reasoning_content"
	plainField   = "reasoning"
	detailsField = "reasoning_details"
)

// thought is what is kept with a piece of reasoning. Without it, the piece came in contentField.
type thought struct {
	Field string `json:"field"`
	// Detail is an entry of OpenRouter's detailsField, less the text that the message holds.
	Detail map[string]json.RawMessage `json:"detail,omitempty"`
}

// textKey names the field that holds a detail's readable text, if it has one.
func (t thought) textKey() string {
	return map[string]string{`"reasoning.text"`: "text", `"reasoning.summary"`: "summary"}[string(t.Detail["type"])]
}

// reader gathers a stream's chunks. The SDK's accumulator drops reasoning, and
// tells tool calls apart by index alone, though some servers give every call 0.
type reader struct {
	reply  *provider.Reply
	finish string
	calls  []indexedCall
	// plain gathers plainField. detail is the last entry of detailsField, and kept its thought.
	plain, detail *provider.Draft
	kept          thought
}

type indexedCall struct {
	*provider.Draft
	index int64
}

func (r *reader) add(chunk openai.ChatCompletionChunk) {
	if chunk.JSON.Usage.Valid() {
		r.reply.Usage = usage(chunk)
	}
	if len(chunk.Choices) == 0 {
		return
	}
	choice := chunk.Choices[0]
	r.finish = cmp.Or(choice.FinishReason, r.finish)
	r.addReasoning(gjson.Parse(choice.Delta.RawJSON()))
	r.reply.Write(provider.Text, choice.Delta.Content+choice.Delta.Refusal)
	if choice.Delta.Refusal != "" {
		r.reply.Ending = llm.Refused
	}
	for _, delta := range choice.Delta.ToolCalls {
		call := r.call(delta.Index, delta.ID)
		call.ID, call.Name = cmp.Or(call.ID, delta.ID), cmp.Or(call.Name, delta.Function.Name)
		call.Write(delta.Function.Arguments)
		// Gemini's signature, when it is reached through this API.
		if extra := gjson.Get(delta.RawJSON(), "extra_content"); extra.IsObject() {
			call.Data = json.RawMessage(extra.Raw)
		}
	}
}

// call finds the call that a piece continues. A new index or id starts one.
func (r *reader) call(index int64, id string) *provider.Draft {
	for _, call := range slices.Backward(r.calls) {
		if call.index == index && (id == "" || call.ID == "" || call.ID == id) {
			return call.Draft
		}
	}
	call := indexedCall{r.reply.Open(provider.Call), index}
	r.calls = append(r.calls, call)
	return call.Draft
}

// addReasoning takes the text from one field, since servers repeat it in several.
func (r *reader) addReasoning(delta gjson.Result) {
	shown := false
	for _, entry := range delta.Get(detailsField).Array() {
		shown = r.addDetail(entry) || shown
	}
	switch content, plain := delta.Get(contentField).Str, delta.Get(plainField).Str; {
	case shown:
	case content != "":
		r.reply.Write(provider.Reasoning, content)
	case plain != "":
		if r.plain == nil {
			r.plain = r.reply.Join(provider.Reasoning)
			r.plain.Keep(thought{Field: plainField})
		}
		r.plain.Write(plain)
	}
}

// addDetail reports whether the entry had text. A readable one comes in pieces,
// the last of which brings the signature, and must go back whole.
func (r *reader) addDetail(entry gjson.Result) bool {
	next := thought{Field: detailsField}
	if json.Unmarshal([]byte(entry.Raw), &next.Detail) != nil || next.Detail == nil {
		return false
	}
	key := next.textKey()
	if key == "" {
		r.detail = nil
		r.reply.Open(provider.Opaque).Keep(next)
		return false
	}
	signed := gjson.ParseBytes(r.kept.Detail["signature"]).Str != ""
	if r.detail == nil || signed || key != r.kept.textKey() || string(next.Detail["index"]) != string(r.kept.Detail["index"]) {
		r.detail, r.kept = r.reply.Open(provider.Reasoning), next
	}
	for name, value := range next.Detail {
		if text := string(value); text != "null" && text != `""` {
			r.kept.Detail[name] = value
		}
	}
	delete(r.kept.Detail, key)
	r.detail.Keep(r.kept)
	r.detail.Write(entry.Get(key).Str)
	return entry.Get(key).Str != ""
}

func usage(chunk openai.ChatCompletionChunk) llm.Usage {
	u := chunk.Usage
	return llm.Usage{
		Input: int(u.PromptTokens),
		// Gemini and xAI count reasoning in the total alone.
		Output: int(max(u.CompletionTokens, u.TotalTokens-u.PromptTokens)),
		// llama.cpp has reported its cache among its timings.
		CacheRead:  int(cmp.Or(u.PromptTokensDetails.CachedTokens, gjson.Get(chunk.RawJSON(), "timings.cache_n").Int())),
		CacheWrite: int(u.PromptTokensDetails.CacheWriteTokens),
		Reasoning:  int(u.CompletionTokensDetails.ReasoningTokens),
	}
}
