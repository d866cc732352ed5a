package engine

import (
	"context"
	"errors"

	"atelier/models"
)

// DeleteThread stops a thread and its tasks, and once nothing of theirs runs,
// deletes them with all their history and requests. What their tools did stays,
// and so do memories. A task goes only with its supervisor's thread.
func (e *Engine) DeleteThread(ctx context.Context, threadID string) error {
	for { // again, if input arrives while the runs end
		var runs []models.Run
		err := e.write(ctx, func(c *change) error {
			t, err := findThread(c.Reader, threadID)
			if err != nil {
				return err
			}
			if t.ParentID != 0 {
				return invalid("this thread is a task, which its supervisor's history names: cancel it, or delete the supervisor's thread")
			}
			if runs, err = c.stopTree(t); err != nil || len(runs) > 0 {
				return err
			}
			c.After(e.signals.notifyAll)
			return c.DeleteTree(t.ID)
		})
		if err != nil || len(runs) == 0 {
			return err
		}
		for _, run := range runs {
			if _, err := e.Wait(ctx, run.UUID); err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
	}
}

// stopTree cancels a root thread's tasks and stops its own runs. It returns the runs that have yet to end.
func (c *change) stopTree(t models.Thread) (runs []models.Run, _ error) {
	tasks, err := c.liveBelow(t.ID)
	if err != nil {
		return nil, err
	}
	for _, id := range tasks {
		below, err := c.cancel(id, bySupervisor)
		if err != nil {
			return nil, err
		}
		runs = append(runs, below...)
	}
	own, err := c.interrupt(t)
	return append(runs, own...), err
}
