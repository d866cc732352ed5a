package models

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
)

// ErrClosed is returned by a write to a DB that has been closed.
var ErrClosed = errors.New("the database is closed")

// Tx is one atomic write. Its queries see its own changes. A thread that it has
// read, and the whole tree of that thread's root, is changed by no other write until it ends.
type Tx struct {
	Reader
	after, lost []func()
	held        []*heldThread
	// failure is what kept a held thread from being saved.
	failure error
	// sql is set on PostgreSQL, and locked holds the threads whose tree it has locked there.
	sql    *sql.Tx
	locked map[int64]bool
	// keptOut says that it gave up waiting for its first lock, and so can be made again.
	keptOut bool
}

// After has fn called once the write is on disk. It must not block or write. On a file
// these functions run in commit order. On PostgreSQL only those of one root's WriteUnder do.
func (tx *Tx) After(fn func()) { tx.after = append(tx.after, fn) }

// IfLost has fn called instead if the write is not kept, under the same rules but in reverse order.
func (tx *Tx) IfLost(fn func()) { tx.lost = append(tx.lost, fn) }

// SQL returns a shared database's transaction, for River to join.
func (tx *Tx) SQL() *sql.Tx { return tx.sql }

func (tx *Tx) announce() {
	for _, fn := range tx.after {
		fn()
	}
}

func (tx *Tx) announceLoss() {
	tx.after = nil
	for _, fn := range slices.Backward(tx.lost) {
		fn()
	}
}

// Write runs fn, and returns once its changes are on disk. If fn fails, none are kept.
// On a file, writes run one at a time, and those that wait together share a commit.
// On PostgreSQL fn is called again if it could not have its first lock. The context
// can keep a write from starting, and end the wait for that lock or to hear of a commit in doubt.
func (db *DB) Write(ctx context.Context, fn func(*Tx) error) error { return db.WriteUnder(ctx, 0, fn) }

// WriteUnder is Write for a caller that knows whose tree it will change, unless rootID
// is 0. Such writes take turns in this process, and so hold no connection while they wait.
func (db *DB) WriteUnder(ctx context.Context, rootID int64, fn func(*Tx) error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case db.readOnly:
		return errReadOnly
	case db.server != nil:
		return explained(db.server.write(ctx, rootID, fn))
	}
	return explained(db.writer.write(ctx, &job{fn: fn}))
}

// job is a write on its way.
type job struct {
	fn   func(*Tx) error
	tx   Tx
	err  error
	done chan struct{}
}

func (j *job) run() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", p, debug.Stack())
		}
		j.err = err
	}()
	if err := j.fn(&j.tx); err != nil {
		return err
	}
	return j.tx.release()
}
