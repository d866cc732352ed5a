package engine

import (
	"context"
	"errors"
	"time"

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
			return c.deleteTree(t)
		})
		if err != nil || len(runs) == 0 {
			return err
		}
		if err := e.waitAll(ctx, runs); err != nil {
			return err
		}
	}
}

func (c *change) deleteTree(t models.Thread) error {
	c.signalAll()
	c.signal(topic{aboutThread, t.UUID})
	return c.DeleteTree(t.ID)
}

// temporaryLife is how long a temporary thread stays after its work, for a reader to finish or rejoin.
const temporaryLife = time.Minute

// sweep deletes the temporary threads that are spent, until the engine closes.
func (e *Engine) sweep() {
	for tick := time.Tick(temporaryLife); ; {
		select {
		case <-e.ctx.Done():
			return
		case now := <-tick:
			if err := e.deleteSpent(now.Add(-temporaryLife)); err != nil && e.ctx.Err() == nil {
				e.log.Error("cannot delete temporary threads; trying again in a minute", "error", err)
			}
		}
	}
}

func (e *Engine) deleteSpent(since time.Time) error {
	ids, err := e.db.Read(e.ctx).SpentThreads(models.At(since))
	for _, id := range ids {
		if failure := e.DeleteThread(e.ctx, id); !errors.Is(failure, ErrNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return err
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
