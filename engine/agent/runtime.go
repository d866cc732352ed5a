package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// runtime is what the agents of one run know of it.
type runtime struct {
	host.Run
	// Delegators are the agents above the running one, outermost first. It takes
	// its gates from them, and its model if it has none.
	Delegators []*Agent
	// Supervisors counts the first Delegators, which run on other threads.
	Supervisors int
	// leadPrompt is the system prompt that an inline fork takes from its supervisor.
	leadPrompt string
	systems    *systems
}

func newPrompt(system string, tools []llm.ToolSpec) host.Prompt {
	// Only a spec that is not JSON can fail, and the model's adapter reports that.
	body, _ := json.Marshal(struct {
		System string         `json:"system"`
		Tools  []llm.ToolSpec `json:"tools"`
	}{system, tools})
	return host.Prompt{Hash: fingerprint(body), Body: body}
}

type runtimeKey struct{}

// Hosted returns the context in which to run an agent's graph, below the supervisors
// of its task, outermost first. Only an engine can call it.
func Hosted(ctx context.Context, run host.Run, supervisors []*Agent) context.Context {
	return withRuntime(ctx, runtime{Run: run, Delegators: supervisors, Supervisors: len(supervisors), systems: &systems{byAgent: map[*Agent]string{}}})
}

func withRuntime(ctx context.Context, r runtime) context.Context {
	return context.WithValue(ctx, runtimeKey{}, r)
}

func runtimeOf(ctx context.Context) (runtime, error) {
	runtime, ok := ctx.Value(runtimeKey{}).(runtime)
	if !ok {
		return runtime, errors.New("an agent runs only on an engine: pass on the context of the node or tool")
	}
	return runtime, nil
}

// chain returns the delegators followed by a.
func (r runtime) chain(a *Agent) []*Agent { return append(slices.Clip(r.Delegators), a) }
