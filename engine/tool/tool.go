// Package tool defines what an agent can call, and makes tools of Go functions.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"

	"atelier/engine/graph"
	"atelier/engine/internal/schema"
	"atelier/engine/llm"
)

// Tool is something that a model can ask to have run.
type Tool struct {
	llm.ToolSpec
	// Idempotent declares that running twice does no more than running once.
	// Only then is a call that was cut off run again without asking a person.
	Idempotent bool
	// Gated gives the tool a gate that holds every call, in any agent that has
	// no gate of its own on it.
	Gated bool
	// Version stands for what the tool does beyond its spec, such as the
	// program that it runs. An approval lapses when the spec or Version changes.
	Version string
	// Run gets arguments that fit Parameters, and may be called concurrently.
	// An error or a panic becomes an error result for the model. To wait for a
	// person, call graph.Pause with ctx and return its error.
	Run func(ctx context.Context, call Call) (Result, error)
}

// Result is what the model gets from a tool.
type Result struct {
	Text   string      `json:"text"`
	Images []llm.Image `json:"images,omitempty"`
	// Update changes the agent's state, and is saved with the result. Only an
	// Idempotent tool may return one.
	Update graph.Update `json:"-"`
}

// UnmarshalJSON also takes a string, which is how a person gives a result.
func (r *Result) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, &r.Text)
	}
	type fields Result
	return json.Unmarshal(data, (*fields)(r))
}

// Call is one use of a tool.
type Call struct {
	// ID stays the same across pauses, retries and restarts, and differs for
	// every other call, so it can serve as an idempotency key.
	ID   string
	Args json.RawMessage
}

// ErrCutOff is wrapped in the error of a tool that may have taken
// effect although it gave no result, as after a time-out. Unless the tool is
// idempotent, a person then decides whether it runs again.
var ErrCutOff = graph.ErrCutOff

// New makes a tool of a function. Args is a struct: its json tags name the
// parameters, jsonschema tags describe them, and omitempty makes one optional.
// New panics if Args has no JSON Schema, as when it holds a channel.
func New[Args any](name, description string, run func(ctx context.Context, args Args) (string, error)) Tool {
	parameters, err := schema.For[Args]()
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return Tool{
		ToolSpec: llm.ToolSpec{Name: name, Description: description, Parameters: parameters},
		Run: func(ctx context.Context, call Call) (Result, error) {
			var args Args
			if err := json.Unmarshal(call.Args, &args); err != nil {
				return Result{}, fmt.Errorf("invalid arguments: %w", err)
			}
			text, err := run(ctx, args)
			return Result{Text: text}, err
		},
	}
}

// validName is what every provider accepts.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Validate reports what would keep a model from using the tool.
func (t Tool) Validate() error {
	if !validName.MatchString(t.Name) {
		return fmt.Errorf("tool name %q: use 1 to 64 letters, digits, hyphens and underscores", t.Name)
	}
	if t.Run == nil {
		return fmt.Errorf("tool %s has nothing to run: set Run", t.Name)
	}
	var top struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(t.Parameters, &top) != nil || top.Type != "object" {
		return fmt.Errorf(`tool %s: its parameters must be a JSON Schema with "type": "object"`, t.Name)
	}
	if _, err := schema.Compile(t.Parameters); err != nil {
		return fmt.Errorf("tool %s: parameters: %w", t.Name, err)
	}
	return nil
}
