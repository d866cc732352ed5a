package engine

import (
	"context"
	"maps"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
	"atelier/models"
)

// Overview is how a thread stands together with its tasks.
type Overview struct {
	Thread Thread
	// Status is the thread's, except that it is busy, or else waiting, while a task below it is.
	Status ThreadStatus
	// Answer is the agent's structured response as JSON, or else its last message, if that is a reply.
	Answer string
}

// Overview reads a thread as of one commit. So once it is not busy, no wake-up is still to come.
func (e *Engine) Overview(ctx context.Context, threadID string) (o Overview, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		o, err = e.overview(r, t)
		return err
	})
	return o, err
}

func (e *Engine) overview(r models.Reader, t models.Thread) (o Overview, err error) {
	if o.Thread, err = threadWithParent(r, t); err != nil {
		return o, err
	}
	if o.Status, err = treeStatus(r, t); err != nil || t.Head == 0 {
		return o, err
	}
	at, err := e.checkpointAt(r, t, "")
	if err != nil {
		return o, err
	}
	// A graph of one's own may keep something else under either key.
	if response, _ := agent.StructuredResponse.Get(at.State); response != nil {
		o.Answer = jsontext.Plain(response)
	} else if n := agent.Messages.Len(at.State); n > 0 {
		if last, _ := agent.Messages.At(at.State, n-1); last.Role == llm.AI {
			o.Answer = last.Text
		}
	}
	return o, nil
}

func treeStatus(r models.Reader, t models.Thread) (ThreadStatus, error) {
	for _, status := range []ThreadStatus{ThreadBusy, ThreadWaiting} {
		if found, err := r.TreeHas(t.ID, string(status)); found || err != nil {
			return status, err
		}
	}
	return ThreadStatus(t.Status), nil
}

// Idle reports whether no thread is busy, and each webhook and notice has been tried. Close then cuts nothing off.
func (e *Engine) Idle(ctx context.Context) (bool, error) {
	work, err := e.db.Read(ctx).HasWork(slices.Collect(maps.Keys(e.packers())))
	return !work, err
}
