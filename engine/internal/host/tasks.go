package host

import (
	"context"
	"encoding/json"

	"atelier/engine/graph"
)

// Tasks is a thread's subagents in the background. Start and Update save the
// call's id with their effect, and do nothing for a call that they have seen.
type Tasks interface {
	// Start returns the new task's id. The chain of names ends with the agent to run,
	// which has a remote unless it runs here.
	Start(ctx context.Context, callID string, chain []string, remote Remote, description string, input graph.Update) (string, error)
	// Update sends a task a message. The strategy is an agent.UpdateStrategy.
	Update(ctx context.Context, callID, taskID, message, strategy string) error
	// Cancel returns once the task has stopped.
	Cancel(ctx context.Context, taskID string) error
	// List returns the tasks, oldest first.
	List(ctx context.Context) ([]TaskSummary, error)
	Report(ctx context.Context, taskID string) (TaskReport, error)
}

// TaskSummary is a line in a list of tasks.
type TaskSummary struct {
	ID, Agent, Status, Title string
}

// TaskReport is what a supervisor may know of a task.
type TaskReport struct {
	Status   string `json:"status"`
	ThreadID string `json:"thread_id"`
	// Decision is what a person last decided on the task's present instructions.
	Decision string        `json:"decision"`
	Result   string        `json:"result,omitempty"`
	Error    string        `json:"error,omitempty"`
	Requests []TaskRequest `json:"interrupts,omitempty"`
	// Files are the paths at which the supervisor can read what the task wrote.
	Files []string `json:"files,omitempty"`
	Note  string   `json:"note,omitempty"`
	// Trouble is what holds up a remote task.
	Trouble string `json:"trouble,omitempty"`
}

// TaskRequest is a request that a task waits on.
type TaskRequest struct {
	ID    string          `json:"id"`
	Value json.RawMessage `json:"value"`
}
