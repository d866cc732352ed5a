package graph

import (
	"context"
	"encoding/json"
	"fmt"
)

// RunContext holds facts about a run, such as who is asking. Nodes, tools, gates
// and middleware can read it, and subagents and tasks inherit it. It is not
// state, no model sees it, and it must not be changed.
type RunContext map[string]json.RawMessage

type runContextKey struct{}

// WithRunContext returns a context that carries values. An engine calls it for each run, and a tool's test may.
func WithRunContext(ctx context.Context, values RunContext) context.Context {
	return context.WithValue(ctx, runContextKey{}, values)
}

// RunContextOf returns the RunContext of the run that ctx belongs to. It is never nil.
func RunContextOf(ctx context.Context) RunContext {
	if values, _ := ctx.Value(runContextKey{}).(RunContext); values != nil {
		return values
	}
	return RunContext{}
}

// ContextValue returns one value of the RunContext. It fails if there is none.
func ContextValue[T any](ctx context.Context, name string) (value T, _ error) {
	data, found := RunContextOf(ctx)[name]
	if !found {
		return value, fmt.Errorf("this run's context has no %q: give it with the message", name)
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("%q in this run's context: %w", name, err)
	}
	return value, nil
}

// StateOf returns the state at the start of the step, for the node or tool that ctx belongs to.
func StateOf(ctx context.Context) (State, error) {
	c, err := current(ctx)
	if err != nil {
		return State{}, err
	}
	return c.State, nil
}
