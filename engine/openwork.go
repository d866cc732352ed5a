package engine

import "context"

// OpenWork is the unfinished work of a root thread that its Status does not show.
type OpenWork struct {
	// Asking says that a request of its own is pending, though another call may still run.
	Asking bool
	// TaskAsking says that of a task at any depth, and TaskWorking that one runs or waits for a slot.
	TaskAsking, TaskWorking bool
}

// OpenWork returns that of some root threads, by id.
func (e *Engine) OpenWork(ctx context.Context, threads []Thread) (map[string]OpenWork, error) {
	ids := make([]string, len(threads))
	for i, t := range threads {
		ids[i] = t.ID
	}
	rows, err := e.db.Read(ctx).OpenWork(ids)
	open := make(map[string]OpenWork, len(rows))
	for _, row := range rows {
		open[row.UUID] = OpenWork{row.Asking, row.TaskAsking, row.TaskWorking}
	}
	return open, err
}
