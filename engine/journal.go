package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/models"
)

// read is for a run's own queries, which neither a stop nor an outage may cut short.
func (w *worker) read() models.Reader { return w.engine.db.ReadPatiently() }

// view is Engine.view for a run: see read.
func (w *worker) view(threadID string, fn func(models.Reader, models.Thread) error) error {
	return w.engine.insist(func() error { return w.engine.view(context.Background(), threadID, fn) }, unwritable)
}

// write runs fn if the run still holds its lease, stopped or not. It waits out a
// full disk or another program's lock, so that no result is lost, and may run fn again.
func (w *worker) write(fn func(*change) error) error {
	return w.engine.insist(func() error { return w.writeOnce(fn) }, unwritable)
}

func (w *worker) writeOnce(fn func(*change) error) error {
	return w.engine.writeUnder(context.Background(), w.thread.Root(), func(c *change) error {
		held, err := c.HoldsLease(w.thread.ID, w.thread.Lease)
		if err != nil {
			return err
		}
		if !held {
			return errLeaseLost
		}
		return fn(c)
	})
}

// permit refuses a new effect once the run has been asked to stop, even if its
// context has not heard yet.
func (w *worker) permit(c *change) error {
	stopping, err := c.Stopping(w.run.ID)
	if stopping {
		w.cancel(errStopped)
		return errStopped
	}
	return cmp.Or(err, w.timedOut())
}

// Head implements durable.Journal.
func (w *worker) Head(_ context.Context, namespace string) (*durable.Checkpoint, error) {
	r := w.read()
	var row models.Checkpoint
	var err error
	if namespace == "" {
		var t models.Thread
		if t, err = r.Thread(w.thread.ID); err != nil {
			return nil, err
		}
		row, err = r.Checkpoint(t.ID, t.Head)
	} else {
		row, err = r.LastCheckpointUnder(w.thread.ID, graph.Caller(namespace), namespace)
	}
	if errors.Is(err, models.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return w.engine.load(r, w.thread, row, true)
}

// Commit implements durable.Journal.
func (w *worker) Commit(_ context.Context, commit durable.Commit) error {
	if err := w.commit(commit); err != nil {
		return setbackError{err}
	}
	return nil
}

func (w *worker) commit(commit durable.Commit) error {
	return w.write(func(c *change) error {
		if commit.Acting {
			if err := w.permit(c); err != nil {
				return err
			}
		}
		if err := errors.Join(w.saveCharges(c), w.noteProgress(c, commit), w.saveClock(c)); err != nil {
			return err
		}
		codec := c.codec(w.thread)
		events := w.takeTokens(c)
		for _, i := range slices.Concat(commit.Started, commit.Ended, commit.Noted) {
			if err := codec.saveCall(w.run.ID, commit.At, i); err != nil {
				return err
			}
		}
		for _, i := range slices.Concat(commit.Started, commit.Ended) {
			events = append(events, callEvent(commit.At, i))
		}
		for _, i := range commit.Deferred {
			event := callEvent(commit.At, i)
			event.Status = string(CallOpen)
			events = append(events, event)
		}
		if next := commit.Next; next != nil {
			// Before the checkpoint, whose row marks where its step's events begin.
			if err := c.emit(w.thread, w.run.ID, events...); err != nil {
				return err
			}
			if err := w.saveCheckpoint(codec, commit.At, next); err != nil {
				return err
			}
			events = []Event{checkpointEvent(next)}
			for i := 0; commit.StartNext && i < len(next.Next); i++ {
				events = append(events, callEvent(next, i))
			}
		}
		if err := c.emit(w.thread, w.run.ID, events...); err != nil {
			return err
		}
		for _, request := range commit.Requests {
			if err := c.raise(w.thread, w.run, request); err != nil {
				return err
			}
		}
		if commit.Held {
			return c.SetFlow(w.thread.ID, commit.At.Row, encodeFlow(commit.At.Flow))
		}
		if commit.Withdrawn != "" {
			return c.closeIfPending(w.thread, commit.Withdrawn, RequestCancelled)
		}
		return nil
	})
}

func (w *worker) saveCheckpoint(c *codec, at, next *durable.Checkpoint) error {
	effect, state := next.Effect, next.State
	c.IfLost(func() { next.Effect, next.State = effect, state })
	if err := w.foldFiles(c, at, next); err != nil {
		return err
	}
	if err := c.saveCheckpoint(w.run.ID, next); err != nil {
		return err
	}
	c.After(func() {
		if at != nil {
			w.engine.states.Remove(at.ID)
		}
		w.engine.states.Add(next.ID, next.State)
	})
	if next.Namespace != "" {
		return nil
	}
	mail, joined := w.mail, w.joined
	c.IfLost(func() { w.mail, w.joined = mail, joined })
	for _, n := range mail {
		if err := c.Deliver(n.ID, w.run.ID); err != nil {
			return err
		}
	}
	w.mail = nil
	if next.Source != durable.SourceInput || w.joined {
		return nil
	}
	w.joined = true
	if w.run.Input != "" {
		if err := c.SetDecision(w.thread.ID, string(NeverAsked)); err != nil {
			return err
		}
	}
	return errors.Join(c.SetJoined(w.run.ID), c.closeRequests(w.thread, RequestSuperseded))
}

func checkpointEvent(c *durable.Checkpoint) Event {
	return Event{Type: EventCheckpoint, Subject: c.ID, Namespace: c.Namespace}
}

func callEvent(at *durable.Checkpoint, index int) Event {
	target, record := at.Next[index], &at.Records[index]
	status := CallStatus(record.Status)
	if record.Status == durable.Open {
		status = CallRunning
	}
	return Event{
		Type: EventCall, Subject: graph.CallID(at.ID, index), Namespace: at.Namespace,
		Status: string(status), Node: target.Node, Label: target.Label, Error: record.Error,
	}
}

// Replies implements durable.Journal.
func (w *worker) Replies(_ context.Context, ids []string) (map[string]durable.Reply, <-chan struct{}, error) {
	w.mu.Lock()
	more := w.answered
	w.mu.Unlock()
	rows, err := w.read().RequestsByUUID(ids)
	if err != nil {
		return nil, nil, err
	}
	replies := make(map[string]durable.Reply, len(ids))
	for _, id := range ids {
		replies[id] = durable.Reply{}
	}
	for _, row := range rows {
		switch RequestStatus(row.Status) {
		case RequestPending:
			delete(replies, row.UUID)
		case RequestAnswered:
			replies[row.UUID] = durable.Reply{Answer: json.RawMessage(row.Answer)}
		case RequestSuperseded, RequestCancelled:
		}
	}
	return replies, more, nil
}

func (w *worker) signalAnswer() {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.answered)
	w.answered = make(chan struct{})
}

// Mail implements durable.Journal.
func (w *worker) Mail(context.Context) (_ graph.Update, err error) {
	r := w.read()
	if w.mail, err = r.Mailbox(w.thread.ID); err != nil {
		return nil, err
	}
	lists := make([]string, len(w.mail))
	for i, n := range w.mail {
		lists[i] = n.Message
	}
	return decodeWrites(r, w.thread, lists...)
}

// Prompt implements host.Log.
func (w *worker) Prompt(_ context.Context, prompt host.Prompt) error {
	stored, _ := w.engine.prompts.Get(prompt.Hash)
	if stored && w.engine.cluster != nil { // another copy's pruning knows nothing of this cache
		stored, _ = w.read().HasPrompt(prompt.Hash) // the write meets the same failure
	}
	if stored {
		return nil
	}
	w.engine.prompts.Add(prompt.Hash, false) // so that a pruning spares it
	return w.write(func(c *change) error {
		c.After(func() { w.engine.prompts.Add(prompt.Hash, true) })
		return c.AddPrompt(prompt.Hash, prompt.Body)
	})
}
