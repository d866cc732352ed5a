package models

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"gorm.io/gorm"
)

// A step reads and changes its thread's row half a dozen times. So a write holds
// the rows that it has read, changes them in memory, and saves each once: at
// its end, or before a statement that GORM builds, which may concern any of them.

// heldThread is a thread as it is saved, and as it now is.
type heldThread struct {
	id         int64
	saved, now threadCounters
	// row is nil until a write needs more than the counters, which it has as they were read.
	row *Thread
	// changed says that SaveThread or SetDecision has changed row.
	changed bool
}

// threadCounters is all that most writes need of a thread. Its columns are in no index.
type threadCounters struct{ lease, head, lastCheckpoint, lastEvent, updated int64 }

func (h *heldThread) thread() Thread {
	t, n := *h.row, h.now
	t.Lease, t.Head, t.LastCheckpoint, t.LastEvent, t.Updated = n.lease, n.head, n.lastCheckpoint, n.lastEvent, Time(n.updated)
	return t
}

func (tx *Tx) holding(id int64) *heldThread {
	for _, held := range tx.held {
		if held.id == id {
			return held
		}
	}
	return nil
}

// counters returns a thread's for the caller to change, until the next statement that GORM builds.
func (tx *Tx) counters(id int64) (*threadCounters, error) {
	if held := tx.holding(id); held != nil {
		return &held.now, nil
	}
	if err := tx.lockTree(id); err != nil {
		return nil, err
	}
	var held *heldThread
	err := tx.query(func(rows *sql.Rows) error {
		held = &heldThread{id: id}
		return rows.Scan(&held.now.lease, &held.now.head, &held.now.lastCheckpoint, &held.now.lastEvent, &held.now.updated)
	}, "SELECT lease, head, last_checkpoint, last_event, updated FROM threads WHERE id = ?", id)
	if err != nil || held == nil {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return &held.now, tx.hold(held)
}

// whole is counters for the whole row.
func (tx *Tx) whole(id int64) (*heldThread, error) {
	if held := tx.holding(id); held != nil && held.row != nil {
		return held, nil
	}
	if err := tx.lockTree(id); err != nil {
		return nil, err
	}
	t, err := threadTable().one(tx.Reader, "id = ?", id)
	if err != nil {
		return nil, err
	}
	return tx.keep(t)
}

// keep holds a row that has just been read or made.
func (tx *Tx) keep(t Thread) (*heldThread, error) {
	if held := tx.holding(t.ID); held != nil {
		held.row = &t
		return held, nil
	}
	held := &heldThread{id: t.ID, row: &t, now: threadCounters{t.Lease, t.Head, t.LastCheckpoint, t.LastEvent, int64(t.Updated)}}
	return held, tx.hold(held)
}

// maxHeld keeps a write that touches every thread from taking quadratic time.
const maxHeld = 16

func (tx *Tx) hold(held *heldThread) (err error) {
	if len(tx.held) == maxHeld {
		err = tx.release()
	}
	held.saved, tx.held = held.now, append(tx.held, held)
	return err
}

// release saves the held rows, and forgets them. Its error fails the write, whatever the caller makes of it.
func (tx *Tx) release() error {
	for _, held := range tx.held {
		tx.failure = errors.Join(tx.failure, held.save(tx))
	}
	tx.held = nil
	return tx.failure
}

func (h *heldThread) save(tx *Tx) error {
	const counters = "UPDATE threads SET lease = ?, head = ?, last_checkpoint = ?, last_event = ?, updated = ?"
	switch n, t := h.now, h.row; {
	case h.changed:
		return tx.do(counters+`, agent = ?, title = ?, context = ?, status = ?, outcome = ?, error = ?, task_status = ?,
			cancelled_by = ?, decision = ?, unseen = ?, active_run_id = ?, holder = ? WHERE id = ?`,
			n.lease, n.head, n.lastCheckpoint, n.lastEvent, n.updated, t.Agent, t.Title, t.Context, t.Status, t.Outcome, t.Error, t.TaskStatus,
			t.CancelledBy, t.Decision, t.Unseen, t.ActiveRunID, t.Holder, h.id)
	case n != h.saved:
		return tx.do(counters+" WHERE id = ?", n.lease, n.head, n.lastCheckpoint, n.lastEvent, n.updated, h.id)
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
