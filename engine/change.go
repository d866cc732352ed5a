package engine

import (
	"context"
	"errors"

	"atelier/models"
)

// change is one transaction. Its methods hold the rules that must be atomic,
// and whatever they signal is signalled once it is on disk.
type change struct {
	*models.Tx
	engine *Engine
	caller Caller
}

func (e *Engine) write(ctx context.Context, fn func(*change) error) error {
	if e.readOnly {
		return conflict("the database was opened only for reading: open it without ReadOnly")
	}
	err := e.db.Write(ctx, func(tx *models.Tx) error { return fn(&change{tx, e, CallerOf(ctx)}) })
	e.noteStorage(err)
	return err
}

// settle brings a thread's status into line with its runs and requests, gives
// its next run a turn, and passes a task's news up. Every change to a thread's
// runs, and every request closed outside a run, ends with it.
func (c *change) settle(threadID int64) error {
	t, err := c.Thread(threadID)
	if err != nil {
		return err
	}
	var queued []models.Run
	if t.ActiveRunID == 0 {
		if queued, err = c.QueuedRuns(t.ID, 2); err != nil {
			return err
		}
	}
	status := ThreadBusy
	switch {
	case t.ActiveRunID != 0:
	case len(queued) > 0:
		next := laneOf(t, queued)
		c.After(func() { c.engine.dispatcher.enqueue(t.ID, next) })
	default:
		if status, err = c.restingStatus(t); err != nil {
			return err
		}
	}
	c.After(c.engine.signals.notifyAll)
	finished := ThreadStatus(t.Status) == ThreadBusy && (status == ThreadIdle || status == ThreadFailed)
	t.Status = string(status)
	if t.ParentID != 0 {
		return c.settleTask(t)
	}
	t.Unseen = t.Unseen || (finished && !t.Temporary)
	if err := c.SaveThread(t); err != nil || status == ThreadBusy {
		return err
	}
	return c.noticeEnd(t)
}

func (c *change) restingStatus(t models.Thread) (ThreadStatus, error) {
	waiting, err := c.HasPendingRequest(t.ID)
	switch outcome := RunStatus(t.Outcome); {
	case waiting:
		return ThreadWaiting, err
	case outcome == RunStopped || t.CancelledBy != "":
		return ThreadStopped, err
	case outcome.Failed():
		return ThreadFailed, err
	default:
		return ThreadIdle, err
	}
}

// laneOf returns the lane of the first queued run. A wake-up takes the lane of a
// person's run that waits behind it.
func laneOf(t models.Thread, queued []models.Run) lane {
	switch run := queued[0]; {
	case run.Stop != "":
		return laneClosing
	case t.ParentID != 0:
		return laneTask
	case Cause(run.Cause) == CauseWake && len(queued) == 1:
		return laneWake
	default:
		return laneDirect
	}
}

// findThread looks a thread up by its public id.
func findThread(r models.Reader, id string) (models.Thread, error) {
	t, err := r.ThreadByUUID(id)
	if errors.Is(err, models.ErrNotFound) {
		return t, notFound("there is no thread %q: check the id, or start a new thread", id)
	}
	return t, err
}
