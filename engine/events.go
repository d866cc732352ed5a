package engine

import (
	"context"
	"encoding/json"
	"time"

	"atelier/engine/llm"
	"atelier/models"
)

// Event is an entry in a thread's log.
type Event struct {
	// ID counts from 1 within the thread. Only a pruning of token events leaves gaps.
	ID   int64     `json:"-"`
	Type EventType `json:"-"`
	At   time.Time `json:"-"`

	// Subject is the id of the run, checkpoint, call, request or task that the event is about.
	Subject string `json:"subject"`
	// Namespace is set for what happens inside an inline subagent.
	Namespace string `json:"ns,omitempty"`
	// Status is the subject's new status.
	Status string `json:"status,omitempty"`
	Node   string `json:"node,omitempty"`
	Label  string `json:"label,omitempty"`
	Error  string `json:"error,omitempty"`
	// MessageID is the reply that Chunks add to, or that a retry withdraws.
	MessageID string      `json:"message,omitempty"`
	Model     string      `json:"model,omitempty"`
	Chunks    []llm.Chunk `json:"chunks,omitempty"`
	Retry     *llm.Retry  `json:"retry,omitempty"`
	Progress  string      `json:"progress,omitempty"`
	// Sent describes a request to Model, in a form that may change. Engine.ModelRequest rebuilds it.
	Sent json.RawMessage `json:"sent,omitempty"`
}

// EventType says what an event's Subject is, and what happened to it.
type EventType string

// The types of event.
const (
	EventRun        EventType = "run"        // a run has a new RunStatus
	EventCheckpoint EventType = "checkpoint" // a checkpoint was saved
	EventCall       EventType = "call"       // a call has a new CallStatus
	EventModel      EventType = "model"      // a call sent a request to its model
	EventTokens     EventType = "tokens"     // a call's reply grew
	EventRetry      EventType = "retry"      // a call's reply failed, or with the status open was cut off, and is asked for again
	EventProgress   EventType = "progress"   // a call says how far it has come
	EventRequest    EventType = "request"    // a request has a new RequestStatus
	EventTask       EventType = "task"       // a task of this thread has a new TaskStatus
)

// Events returns up to limit of a thread's events after the one with the given
// ID, or all of them if limit is 0. They include its inline subagents'.
func (e *Engine) Events(ctx context.Context, threadID string, after int64, limit int) ([]Event, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return nil, err
	}
	rows, err := r.Events(t.ID, after, limit)
	if err != nil {
		return nil, err
	}
	return convert(rows, eventOf)
}

func eventOf(row models.Event) (Event, error) {
	event := Event{ID: row.Number, Type: EventType(row.Type), At: row.Created.Time()}
	err := json.Unmarshal([]byte(row.Data), &event)
	return event, err
}

// convert maps rows to the types that users see.
func convert[Row, Public any](rows []Row, one func(Row) (Public, error)) ([]Public, error) {
	public := make([]Public, len(rows))
	for i, row := range rows {
		var err error
		if public[i], err = one(row); err != nil {
			return nil, err
		}
	}
	return public, nil
}

// emit appends events to a thread's log. runID is the run that they belong to, if any.
func (c *change) emit(t models.Thread, runID int64, events ...Event) error {
	if len(events) == 0 {
		return nil
	}
	rows, err := convert(events, func(event Event) (models.Event, error) {
		data, err := json.Marshal(event)
		return models.Event{RunID: runID, Type: string(event.Type), Data: string(data)}, err
	})
	if err != nil {
		return err
	}
	c.signal(topic{aboutThread, t.UUID})
	return c.AddEvents(t.ID, rows)
}
