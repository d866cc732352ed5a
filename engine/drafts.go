package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// draft is what the log says of a call that has not ended.
type draft struct {
	// id is the reply that is arriving. While a retry waits, it is the one withdrawn.
	id, model       string
	namespace       string
	text, reasoning strings.Builder
	retries         []llm.Retry
	progress        string
}

func (d *draft) add(event Event) {
	if event.Type == EventProgress {
		d.progress = event.Progress
		return
	}
	if event.MessageID != d.id || event.Retry != nil {
		d.text.Reset()
		d.reasoning.Reset()
	}
	d.id, d.model = event.MessageID, cmp.Or(event.Model, d.model)
	if event.Retry != nil {
		d.retries, d.model = append(d.retries, *event.Retry), event.Retry.Next
	}
	for _, chunk := range event.Chunks {
		d.text.WriteString(chunk.Text)
		d.reasoning.WriteString(chunk.Reasoning)
	}
}

func (d *draft) message() llm.Message {
	return llm.Message{
		ID: d.id, Role: llm.AI, Model: d.model, Text: d.text.String(), Reasoning: d.reasoning.String(),
		Extra: llm.Extra{Retries: d.retries},
	}
}

// drafts returns a run's unfinished calls that have shown something, by id, as
// a reader of the log has seen them.
func drafts(r models.Reader, t models.Thread, runID int64) (map[string]*draft, error) {
	head, err := r.Checkpoint(t.ID, t.Head)
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return nil, err
	}
	rows, err := r.Events(t.ID, head.Event, 0)
	if err != nil {
		return nil, err
	}
	open := map[string]*draft{}
	for _, row := range rows {
		if row.RunID != runID {
			continue
		}
		event, err := eventOf(row)
		if err != nil {
			return nil, err
		}
		switch event.Type {
		case EventTokens, EventRetry, EventProgress:
			if open[event.Subject] == nil {
				open[event.Subject] = &draft{namespace: event.Namespace}
			}
			open[event.Subject].add(event)
		case EventModel:
		default: // a call that restarts or ends has no draft
			delete(open, event.Subject)
		}
	}
	return open, nil
}

// withdrawDrafts takes back the replies that a run was streaming when its process
// ended, since their calls start again with new ones. A stopped run keeps them.
func (c *change) withdrawDrafts(t models.Thread, run models.Run) error {
	if run.Attempts == 1 || run.Stop != "" {
		return nil
	}
	open, err := drafts(c.Reader, t, run.ID)
	if err != nil {
		return err
	}
	var events []Event
	for _, callID := range slices.Sorted(maps.Keys(open)) {
		if d := open[callID]; d.text.Len()+d.reasoning.Len() > 0 {
			events = append(events, Event{
				Type: EventRetry, Status: string(CallOpen), Subject: callID, Namespace: d.namespace, MessageID: d.id,
				Retry: &llm.Retry{Error: "the server stopped during this reply", Next: d.model},
			})
		}
	}
	return c.emit(t, run.ID, events...)
}

// keepDrafts saves a stopped run's unfinished replies with their calls. It works
// from the log, so it needs nothing from a call that hangs or a process that died.
func (c *change) keepDrafts(t models.Thread, run models.Run) error {
	open, err := drafts(c.Reader, t, run.ID)
	if err != nil {
		return err
	}
	codec := c.codec(t)
	for callID, d := range open {
		message := d.message()
		if message.Text == "" && message.Reasoning == "" {
			continue
		}
		at, index, err := findCall(c.Reader, t, callID)
		if err != nil {
			return err
		}
		message.Name, message.Stopped = at.Graph, true
		at.Records[index].Keep(graph.Update{agent.Messages.Add(message)})
		if err := codec.saveCall(run.ID, at, index); err != nil {
			return err
		}
	}
	return nil
}

// findCall returns a call's checkpoint, with its records but no state, and the call's index there.
func findCall(r models.Reader, t models.Thread, callID string) (*durable.Checkpoint, int, error) {
	id, index := graph.SplitCallID(callID)
	row, err := findCheckpoint(r, t.ID, id)
	if err != nil {
		return nil, 0, err
	}
	at, err := outline(row)
	if err != nil {
		return nil, 0, err
	}
	return at, index, loadRecords(r, t, at)
}
