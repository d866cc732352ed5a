package engine

import (
	"context"
	"errors"

	"atelier/engine/internal/cluster"
	"atelier/models"
)

// change is one transaction. Its methods hold the rules that must be atomic,
// and whatever they signal is signalled once it is on disk.
type change struct {
	*models.Tx
	engine *Engine
	caller Caller
	// wakeUps join the transaction at its end, in a cluster.
	wakeUps []cluster.WakeUp
}

func (e *Engine) write(ctx context.Context, fn func(*change) error) error {
	return e.writeUnder(ctx, 0, fn)
}

// writeUnder is write for a worker, whose changes must be announced in order: see models.DB.WriteUnder.
func (e *Engine) writeUnder(ctx context.Context, rootID int64, fn func(*change) error) error {
	if e.readOnly {
		return conflict("the database was opened only for reading: open it without ReadOnly")
	}
	err := e.db.WriteUnder(ctx, rootID, func(tx *models.Tx) error {
		c := &change{Tx: tx, engine: e, caller: CallerOf(ctx)}
		if err := fn(c); err != nil || len(c.wakeUps) == 0 {
			return err
		}
		return e.cluster.Wake(tx, c.wakeUps)
	})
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
		c.wake(turn{t.ID, laneOf(t, queued)})
	default:
		if status, err = c.restingStatus(t); err != nil {
			return err
		}
	}
	c.signalAll()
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

// laneOf returns the lane of the first queued run. One that no person started takes
// the lane of a person's run that waits behind it.
func laneOf(t models.Thread, queued []models.Run) lane {
	switch run := queued[0]; {
	case run.Stop != "":
		return laneClosing
	case t.ParentID != 0:
		return laneTask
	case (Cause(run.Cause) == CauseWake || Cause(run.Cause) == CauseSchedule) && len(queued) == 1:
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
