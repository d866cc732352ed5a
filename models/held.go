package models

import (
	"context"
	"database/sql"
	"errors"

	"gorm.io/gorm"
)

// A step reads and changes its thread's row half a dozen times. So a write holds
// the rows that it has read, changes them in memory, and saves each once: at
// its end, or before a statement that GORM builds, which may concern any of them.

// heldThread is a thread as it is saved, and as it now is.
type heldThread struct{ saved, now Thread }

// hold returns the row for the caller to change, until the next statement that GORM builds.
func (tx *Tx) hold(id int64) (*Thread, error) {
	for _, held := range tx.held {
		if held.now.ID == id {
			return &held.now, nil
		}
	}
	t, err := threadTable().one(tx.Reader, "id = ?", id)
	if err != nil {
		return nil, err
	}
	return tx.keep(t)
}

// maxHeld keeps a write that touches every thread from taking quadratic time.
const maxHeld = 16

// keep holds a row that has just been read or made.
func (tx *Tx) keep(t Thread) (*Thread, error) {
	if len(tx.held) == maxHeld {
		if err := tx.release(); err != nil {
			return nil, err
		}
	}
	held := &heldThread{t, t}
	tx.held = append(tx.held, held)
	return &held.now, nil
}

// release saves the held rows, and forgets them. Its error fails the write, whatever the caller makes of it.
func (tx *Tx) release() error {
	for _, held := range tx.held {
		tx.failure = errors.Join(tx.failure, held.save(tx))
	}
	tx.held = nil
	return tx.failure
}

// threadCourse is the fields that SaveThread and SetDecision change.
type threadCourse struct {
	agent, title, context, status, outcome, failure, taskStatus, cancelledBy, decision string
	unseen                                                                             bool
	activeRunID, lease                                                                 int64
}

func courseOf(t *Thread) threadCourse {
	return threadCourse{t.Agent, t.Title, t.Context, t.Status, t.Outcome, t.Error, t.TaskStatus, t.CancelledBy, t.Decision, t.Unseen, t.ActiveRunID, t.Lease}
}

func (h *heldThread) save(tx *Tx) error {
	const counters = "UPDATE threads SET head = ?, last_checkpoint = ?, last_event = ?, updated = ?"
	switch t, was := &h.now, &h.saved; {
	case courseOf(t) != courseOf(was):
		return tx.do(counters+`, agent = ?, title = ?, context = ?, status = ?, outcome = ?, error = ?, task_status = ?,
			cancelled_by = ?, decision = ?, unseen = ?, active_run_id = ?, lease = ? WHERE id = ?`,
			t.Head, t.LastCheckpoint, t.LastEvent, int64(t.Updated), t.Agent, t.Title, t.Context, t.Status, t.Outcome, t.Error, t.TaskStatus,
			t.CancelledBy, t.Decision, t.Unseen, t.ActiveRunID, t.Lease, t.ID)
	case t.Head != was.Head || t.LastCheckpoint != was.LastCheckpoint || t.LastEvent != was.LastEvent || t.Updated != was.Updated:
		// These columns are in no index, so only one page changes.
		return tx.do(counters+" WHERE id = ?", t.Head, t.LastCheckpoint, t.LastEvent, int64(t.Updated), t.ID)
	}
	return nil
}

// releasing is the connection through which GORM reaches a write.
type releasing struct {
	gorm.ConnPool
	tx *Tx
}

func (c *releasing) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if err := c.tx.release(); err != nil {
		return nil, err
	}
	return c.ConnPool.ExecContext(ctx, query, args...)
}

func (c *releasing) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := c.tx.release(); err != nil {
		return nil, err
	}
	return c.ConnPool.QueryContext(ctx, query, args...)
}

func (c *releasing) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	_ = c.tx.release() // a Row cannot be given an error, and the write fails of this one
	return c.ConnPool.QueryRowContext(ctx, query, args...)
}
