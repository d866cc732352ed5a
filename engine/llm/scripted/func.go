// Package scripted provides models that need no key, for testing how agents
// and tools are wired: a Go function, or a file of rules.
package scripted

import (
	"context"
	"encoding/json"

	"atelier/engine/llm"
)

// Func is a model written as a Go function. Agents call it concurrently.
type Func func(ctx context.Context, req llm.Request) (llm.Message, error)

// Name implements llm.Model.
func (Func) Name() string { return "scripted:func" }

// Generate implements llm.Model. It emits the reply's text as one chunk.
func (f Func) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	reply, err := f(ctx, req)
	if err != nil {
		return llm.Message{}, err
	}
	reply.Role = llm.AI
	if reply.Text != "" {
		emit(llm.Chunk{Text: reply.Text})
	}
	return reply, nil
}

// Say returns a reply that holds only text.
func Say(text string) llm.Message {
	return llm.Message{Role: llm.AI, Text: text}
}

// Call returns a call of the named tool. The agent gives it an id.
func Call(name, argsJSON string) llm.ToolCall {
	return llm.ToolCall{Name: name, Args: json.RawMessage(argsJSON)}
}
