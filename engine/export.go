package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"atelier/engine/graph"
	"atelier/models"
)

// exportVersion changes only if a member is removed or changes its meaning.
const exportVersion = 1

type exportedThread struct {
	Version   int                        `json:"version,omitempty"`
	ID        string                     `json:"id"`
	Agent     string                     `json:"agent"`
	Title     string                     `json:"title"`
	Status    string                     `json:"status"`
	Error     string                     `json:"error,omitempty"`
	Metadata  map[string]json.RawMessage `json:"metadata"`
	Context   graph.RunContext           `json:"context"`
	CreatedAt time.Time                  `json:"created_at"`
	State     graph.State                `json:"state"`
	Subagents []exportedSubagent         `json:"subagents"`
	Runs      []exportedRun              `json:"runs"`
	Requests  []exportedRequest          `json:"requests"`
	Tasks     []exportedThread           `json:"tasks"`
}

type exportedSubagent struct {
	CallID string      `json:"call_id"`
	Agent  string      `json:"agent"`
	State  graph.State `json:"state"`
}

type exportedRun struct {
	ID        string    `json:"id"`
	Agent     string    `json:"agent"`
	Cause     string    `json:"cause"`
	Status    string    `json:"status"`
	Error     string    `json:"error,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

type exportedRequest struct {
	ID         string          `json:"id"`
	Agents     []string        `json:"agents"`
	Type       string          `json:"type"`
	Value      json.RawMessage `json:"value"`
	Status     RequestStatus   `json:"status"`
	Answer     json.RawMessage `json:"answer,omitempty"`
	AnsweredBy string          `json:"answered_by,omitempty"`
	CreatedAt  time.Time       `json:"created_at"`
	ClosedAt   time.Time       `json:"closed_at,omitzero"`
}

// Export returns a thread as of one commit, as JSON: its present state, the last
// state of each inline subagent, its runs and requests, and the same of its tasks.
func (e *Engine) Export(ctx context.Context, threadID string) (json.RawMessage, error) {
	var exported exportedThread
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		exported, err = e.export(r, t)
		return err
	})
	if err != nil {
		return nil, err
	}
	exported.Version = exportVersion
	return json.MarshalIndent(exported, "", "  ")
}

func (e *Engine) export(r models.Reader, t models.Thread) (exportedThread, error) {
	thread, err := threadOf(t)
	out := exportedThread{
		ID: t.UUID, Agent: t.Agent, Title: t.Title, Status: t.Status, Error: thread.Error,
		Metadata: thread.Metadata, Context: thread.Context, CreatedAt: thread.CreatedAt,
	}
	if t.ParentID != 0 {
		out.Status = t.TaskStatus
	}
	head, headErr := e.checkpointAt(r, t, "")
	ends, endsErr := r.AllSubgraphEnds(t.ID)
	runs, runsErr := r.Runs(t.ID)
	requests, requestsErr := r.OwnRequests(t.ID)
	tasks, tasksErr := r.Tasks(t.ID)
	if err := errors.Join(err, headErr, endsErr, runsErr, requestsErr, tasksErr); err != nil {
		return out, err
	}
	writes, err := fileWrites(r, t, head)
	head.State = head.State.With(writes)
	out.State = head.Present()
	out.Subagents, endsErr = convert(ends, func(row models.Checkpoint) (exportedSubagent, error) {
		at, err := e.load(r, t, row, true)
		if err != nil {
			return exportedSubagent{}, err
		}
		return exportedSubagent{row.Caller, row.Agent, at.Present()}, nil
	})
	out.Runs, runsErr = convert(runs, func(row models.Run) (exportedRun, error) {
		return exportedRun{row.UUID, row.Agent, row.Cause, row.Status, row.Error, row.Started.Time(), row.Ended.Time()}, nil
	})
	out.Requests, requestsErr = convert(requests, func(row models.Request) (exportedRequest, error) {
		q := requestOf(row)
		return exportedRequest{q.ID, q.Agents, q.Type, q.Value, q.Status, q.Answer, q.AnsweredBy, q.CreatedAt, q.ClosedAt}, nil
	})
	out.Tasks, tasksErr = convert(tasks, func(task models.Task) (exportedThread, error) { return e.export(r, task.Thread) })
	return out, errors.Join(err, endsErr, runsErr, requestsErr, tasksErr)
}
