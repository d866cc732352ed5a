package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Runtime is what an engine gives the agents of one run.
type Runtime struct {
	Log    Log
	Tasks  Tasks
	Budget Budget
	Files  FileKeeper
	// Delegators are the agents above the running one, outermost first. It takes
	// its gates from them, and its model if it has none.
	Delegators []*Agent
	// Supervisors counts the first Delegators, which run on other threads.
	Supervisors int
	// Models replace the agents' own, by the agent's name.
	Models map[string]llm.Model

	// leadPrompt is the system prompt that an inline fork takes from its supervisor.
	leadPrompt string
	systems    *systems
}

// Log records model calls as they happen. It is safe for concurrent use.
type Log interface {
	// Prompt makes sure that a prompt is stored.
	Prompt(ctx context.Context, prompt Prompt) error
	// Chunk adds to the named model's reply. It does not wait for the disk.
	Chunk(call *graph.Call, messageID, model string, chunk llm.Chunk)
	// Retry withdraws a reply that failed.
	Retry(call *graph.Call, messageID string, retry llm.Retry)
}

// Prompt is the system prompt and tool specs of a model call.
type Prompt struct {
	// Hash names the Body. A model call notes it under "prompt".
	Hash string
	Body json.RawMessage
}

func newPrompt(system string, tools []llm.ToolSpec) Prompt {
	// Only a spec that is not JSON can fail, and the model's adapter reports that.
	body, _ := json.Marshal(struct {
		System string         `json:"system"`
		Tools  []llm.ToolSpec `json:"tools"`
	}{system, tools})
	return Prompt{fingerprint(body), body}
}

type runtimeKey struct{}

// WithRuntime returns the context in which to run an agent's graph.
func WithRuntime(ctx context.Context, runtime Runtime) context.Context {
	if runtime.systems == nil {
		runtime.systems = &systems{byAgent: map[*Agent]string{}}
	}
	return context.WithValue(ctx, runtimeKey{}, runtime)
}

func runtimeOf(ctx context.Context) (Runtime, error) {
	runtime, ok := ctx.Value(runtimeKey{}).(Runtime)
	if !ok {
		return runtime, errors.New("an agent runs only on an engine: pass on the context of the node or tool")
	}
	return runtime, nil
}

// chain returns the delegators followed by a.
func (r Runtime) chain(a *Agent) []*Agent { return append(slices.Clip(r.Delegators), a) }
