// Package llm defines what an agent needs of a language model. Each provider
// is a subpackage.
package llm

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// Model writes the next message of a conversation. It must be safe for
// concurrent use.
type Model interface {
	// Name is "provider:model".
	Name() string
	// Generate passes the reply's text and reasoning to emit as they arrive, one
	// call at a time, and an empty Chunk for any other sign of life. It returns
	// the whole reply: Text, Reasoning, ToolCalls, Ending, Native and Usage. It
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
	// Summary marks a request to summarise older messages, whose reply no one is shown as an answer.
	Summary bool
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
	Text      string `json:"text,omitempty"`
	Reasoning string `json:"reasoning,omitempty"`
}

// ErrOverflow is wrapped in the error of a request that the model's context window cannot hold.
var ErrOverflow = errors.New("the conversation is longer than the model's context window")

// TransientError is a failure that the same request may not meet again, such
// as a lost connection or an overloaded server.
type TransientError struct {
	Err error
	// RetryAfter is how long the server asked to be left alone, if it did.
	RetryAfter time.Duration
}

func (e *TransientError) Error() string { return e.Err.Error() }
func (e *TransientError) Unwrap() error { return e.Err }
