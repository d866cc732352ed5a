// Package host declares what an engine gives the agents of a run, and what they leave for it in their calls' records.
package host

import (
	"context"
	"encoding/json"
	"errors"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Run is what the agents of one run get.
type Run struct {
	Log    Log
	Tasks  Tasks
	Budget Budget
	Files  FileKeeper
	// Models replace the agents' own, by the agent's name.
	Models map[string]llm.Model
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

// Budget counts a run's model calls. It is safe for concurrent use.
type Budget interface {
	// Take counts a call that is about to start, at a price that is nil if
	// unknown. If there is no room it counts nothing, and returns what to ask.
	// Once a person has said no, it returns ErrDeclined.
	// A call that it counts is logged in the same commit, as sent to the named model.
	Take(call *graph.Call, price *llm.Price, model string, sent Sent) (*Shortage, error)
	// Settle records what a call that was taken at that price used. A nil cost is unknown.
	Settle(call *graph.Call, price *llm.Price, usage llm.Usage, cost *float64)
	// ID names the budget.
	ID() string
	// Rejection returns the message with which a person has rejected the same tool call under this budget, if one has.
	Rejection(c llm.ToolCall) (message string, found bool, _ error)
}

// ErrDeclined says that a person chose not to renew an empty budget.
var ErrDeclined = errors.New("the budget ran out, and a person chose not to go on")

// Shortage is what a call asks of a person when its budget has no room.
type Shortage struct {
	// Grants counts how often the allowance has been given, and so tells one shortage from the next.
	Grants int
	// Request is an agent.BudgetRequest.
	Request json.RawMessage
}
