package engine

import (
	"context"
	"errors"
	"slices"

	"atelier/models"
)

// Stop ends a thread's active and queued runs, and returns once they have ended.
// Text that had arrived stays, marked as stopped, and so do queued messages.
// A root thread keeps its tasks, and its pending requests unless a queued message
// supersedes them. On a task's thread, Stop cancels the task, and the supervisor
// is notified.
func (e *Engine) Stop(ctx context.Context, threadID string) error {
	return e.stop(ctx, threadID, byOther, func(fn func(*change) error) error { return e.write(ctx, fn) })
}

// Who cancelled a task. Its supervisor needs no notification of its own act.
const (
	bySupervisor = "supervisor"
	byOther      = "other"
)

func (e *Engine) stop(ctx context.Context, threadID, by string, write func(func(*change) error) error) error {
	var runs []models.Run
	err := write(func(c *change) error {
		t, err := findThread(c.Reader, threadID)
		switch {
		case err != nil:
		case t.ParentID != 0:
			runs, err = c.cancel(t.ID, by)
		default:
			runs, err = c.interrupt(t)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := e.waitAll(ctx, runs); err != nil {
		return err
	}
	e.awaitRemoteStop(ctx, threadID)
	return nil
}

// waitAll returns once the runs have ended or are gone.
func (e *Engine) waitAll(ctx context.Context, runs []models.Run) error {
	for _, run := range runs {
		if _, err := e.Wait(ctx, run.UUID); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// interrupt asks all of a thread's runs to end, and returns them.
func (c *change) interrupt(t models.Thread) ([]models.Run, error) {
	runs, err := unfinished(c.Reader, t)
	if err != nil {
		return nil, err
	}
	if err := c.stopRuns(t, runs, Interrupt); err != nil {
		return nil, err
	}
	return runs, c.settle(t.ID)
}

// stopRuns flags runs with Interrupt or Rollback. A queued one keeps its place,
// so that it is ended in order: see worker.execute.
func (c *change) stopRuns(t models.Thread, runs []models.Run, how Strategy) error {
	for _, run := range runs {
		if Strategy(run.Stop) != Rollback {
			run.Stop = string(how)
		}
		if err := c.SaveRun(run); err != nil {
			return err
		}
	}
	return c.tellWorker(t.ID, aboutStop)
}

// cancel ends a task and its tasks. It returns the runs that must end before
// that is true. A task that has ended, with all below it, stays as it is.
func (c *change) cancel(taskID int64, by string) (runs []models.Run, _ error) {
	t, err := c.Thread(taskID)
	if err != nil {
		return nil, err
	}
	below, err := c.liveBelow(t.ID)
	if err != nil || (TaskStatus(t.TaskStatus).Ended() && len(below) == 0) {
		return nil, err
	}
	// Marked first, so that its tasks' ending neither wakes it nor makes it a success.
	if t.CancelledBy == "" {
		t.CancelledBy = by
	}
	if err := c.SaveThread(t); err != nil {
		return nil, err
	}
	if err := c.closeRequests(t, RequestCancelled); err != nil {
		return nil, err
	}
	for _, id := range below {
		more, err := c.cancel(id, bySupervisor)
		if err != nil {
			return nil, err
		}
		runs = append(runs, more...)
	}
	own, err := c.interrupt(t)
	return append(runs, own...), err
}

// liveBelow returns a thread's own tasks that have not ended, or have one below them that has not.
func (c *change) liveBelow(threadID int64) (ids []int64, _ error) {
	tasks, err := c.Tasks(threadID)
	if err != nil {
		return nil, err
	}
	for _, task := range tasks {
		live := !TaskStatus(task.TaskStatus).Ended()
		if !live {
			below, err := c.liveBelow(task.ID)
			if err != nil {
				return nil, err
			}
			live = len(below) > 0
		}
		if live {
			ids = append(ids, task.ID)
		}
	}
	return ids, nil
}

// rollBack deletes a run that has stopped. Its events stay, since readers have seen them.
func (c *change) rollBack(t models.Thread, run models.Run) error {
	run.Status = string(RunRolledBack)
	err := errors.Join(c.SetHead(t.ID, *run.Base), c.DeleteRun(run), c.DeleteFileChanges(run), c.Undeliver(run),
		c.closeRequests(t, RequestCancelled), c.emitRun(t, run))
	if err != nil {
		return err
	}
	tasks, err := c.Tasks(t.ID)
	if err := errors.Join(err, c.restIfWhole(t.ID)); err != nil {
		return err
	}
	for _, task := range slices.DeleteFunc(tasks, func(task models.Task) bool { return task.ParentRunID != run.ID }) {
		if _, err := c.cancel(task.ID, bySupervisor); err != nil {
			return err
		}
	}
	return nil
}

// restIfWhole keeps a root thread from counting as stopped when no call is left to continue.
func (c *change) restIfWhole(threadID int64) error {
	t, err := c.Thread(threadID)
	if err != nil || t.ParentID != 0 {
		return err
	}
	if open, err := c.hasOpenStep(t); open || err != nil {
		return err
	}
	t.Outcome = string(RunSuccess)
	return c.SaveThread(t)
}

func (c *change) hasOpenStep(t models.Thread) (bool, error) {
	if t.Head == 0 {
		return false, nil
	}
	row, err := c.Checkpoint(t.ID, t.Head)
	if err != nil {
		return false, err
	}
	head, err := outline(row)
	return err == nil && len(head.Next) > 0, err
}
