package compatible

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3"

	"atelier/engine/llm"
)

// reply gathers a stream's chunks. The SDK's accumulator tells tool calls
// apart by index alone, and some servers give every call the index 0.
type reply struct {
	text     strings.Builder
	calls    []*partialCall
	usage    llm.Usage
	finished bool
}

type partialCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
}

// add takes in a chunk, and returns the text that it brought.
func (r *reply) add(chunk openai.ChatCompletionChunk) string {
	if chunk.JSON.Usage.Valid() {
		r.usage = llm.Usage{Input: int(chunk.Usage.PromptTokens), Output: int(chunk.Usage.CompletionTokens)}
	}
	if len(chunk.Choices) == 0 {
		return ""
	}
	choice := chunk.Choices[0]
	r.finished = r.finished || choice.FinishReason != ""
	for _, delta := range choice.Delta.ToolCalls {
		call := r.call(delta.Index, delta.ID)
		call.id = cmp.Or(call.id, delta.ID)
		call.name = cmp.Or(call.name, delta.Function.Name)
		call.arguments.WriteString(delta.Function.Arguments)
	}
	text := choice.Delta.Content + choice.Delta.Refusal
	r.text.WriteString(text)
	return text
}

// call finds the call that a piece continues. A new index or id starts one.
func (r *reply) call(index int64, id string) *partialCall {
	for _, call := range slices.Backward(r.calls) {
		if call.index == index && (id == "" || call.id == "" || call.id == id) {
			return call
		}
	}
	call := &partialCall{index: index}
	r.calls = append(r.calls, call)
	return call
}

func (r *reply) message() llm.Message {
	message := llm.Message{Role: llm.AI, Text: r.text.String(), Usage: r.usage}
	for _, call := range r.calls {
		arguments := cmp.Or(strings.TrimSpace(call.arguments.String()), "{}")
		message.ToolCalls = append(message.ToolCalls, llm.ToolCall{ID: call.id, Name: call.name, Args: json.RawMessage(arguments)})
	}
	return message
}
