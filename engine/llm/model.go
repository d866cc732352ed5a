// Package llm defines what an agent needs of a language model. Each provider
// is a subpackage.
package llm

import (
	"context"
	"encoding/json"
)

// Model writes the next message of a conversation. It must be safe for
// concurrent use.
type Model interface {
	// Name is "provider:model".
	Name() string
	// Generate passes the reply's text to emit as it arrives, one call at a
	// time, and returns the whole reply: its Text, ToolCalls and Usage. It
	// returns soon after ctx ends, changes nothing in req, and does not retry:
	// it wraps a failure that may pass in a TransientError.
	Generate(ctx context.Context, req Request, emit func(Chunk)) (Message, error)
}

// Request is everything that a model is given. Each tool call in Messages is
// followed by its result.
type Request struct {
	System   string
	Messages []Message
	Tools    []ToolSpec
}

// ToolSpec is a tool as a model sees it.
type ToolSpec struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Parameters is the JSON Schema of the arguments, which are an object.
	Parameters json.RawMessage `json:"parameters"`
}

// Chunk is the next piece of a reply.
type Chunk struct {
	Text string `json:"text"`
}

// TransientError is a failure that the same request may not meet again, such
// as a lost connection or an overloaded server.
type TransientError struct {
	Err error
}

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }
