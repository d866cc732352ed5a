package models

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
)

// ErrClosed is returned by a write to a DB that has been closed.
var ErrClosed = errors.New("the database is closed")

// maxGroup bounds how many writes share a commit, and so how long the first waits.
const maxGroup = 256

// Tx is one atomic write. Its queries see its own changes.
type Tx struct {
	Reader
	after, lost []func()
}

// After has fn called once the write is on disk. These functions run in commit
// order on the writer's goroutine, so fn must not block or write.
func (tx *Tx) After(fn func()) { tx.after = append(tx.after, fn) }

// IfLost has fn called instead if the write is not kept, under the same rules but in reverse order.
func (tx *Tx) IfLost(fn func()) { tx.lost = append(tx.lost, fn) }

// Write runs fn, and returns once its changes are on disk. If fn fails, none are
// kept. Writes run one at a time, and those that wait together share a commit.
// The context can only keep a write from starting.
func (db *DB) Write(ctx context.Context, fn func(*Tx) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	job := &job{fn: fn, done: make(chan struct{})}
	select {
	case db.writer.jobs <- job:
	case <-db.writer.stopping:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	<-job.done
	return explained(job.err)
}

type job struct {
	fn   func(*Tx) error
	tx   Tx
	err  error
	done chan struct{}
}

// writer is the one goroutine that changes the file.
type writer struct {
	db       *gorm.DB
	jobs     chan *job
	stopping chan struct{}
	stopped  chan struct{}
	clock    commitClock
	// inJobs is set while jobs run, and so nothing may commit.
	inJobs atomic.Bool
}

// forbidStrayCommits keeps writes atomic on a full disk. SQLite may then roll back the
// whole transaction, after which each further statement of a job would commit by itself.
func (w *writer) forbidStrayCommits(ctx context.Context) error {
	pool, err := w.db.DB()
	if err != nil {
		return err
	}
	conn, err := pool.Conn(ctx) // the pool's only one
	if err != nil {
		return err
	}
	return errors.Join(conn.Raw(func(driver any) error {
		driver.(interface{ RegisterCommitHook(func() int) }).RegisterCommitHook(func() int {
			if w.inJobs.Load() {
				return 1
			}
			return 0
		})
		return nil
	}), conn.Close())
}

func startWriter(db *gorm.DB) *writer {
	w := &writer{db: db, jobs: make(chan *job), stopping: make(chan struct{}), stopped: make(chan struct{})}
	go func() {
		defer close(w.stopped)
		for {
			select {
			case first := <-w.jobs:
				w.commit(w.gather(first))
			case <-w.stopping:
				return
			}
		}
	}()
	return w
}

func (w *writer) stop() {
	close(w.stopping)
	<-w.stopped
}

func (w *writer) gather(first *job) []*job {
	group := []*job{first}
	for len(group) < maxGroup {
		select {
		case next := <-w.jobs:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

func (w *writer) commit(group []*job) {
	began := time.Now()
	err := w.db.Transaction(func(db *gorm.DB) error {
		w.inJobs.Store(true)
		defer w.inJobs.Store(false)
		if len(group) == 1 {
			return group[0].run(db)
		}
		for _, job := range group {
			if err := job.runApart(db); err != nil {
				return err
			}
		}
		return nil
	})
	w.clock.add(began, len(group))
	for _, job := range slices.Backward(group) {
		if err != nil {
			job.err = err
		}
		if job.err != nil {
			job.tx.after = nil
			for _, fn := range slices.Backward(job.tx.lost) {
				fn()
			}
		}
	}
	for _, job := range group {
		for _, fn := range job.tx.after {
			fn()
		}
		close(job.done)
	}
}

func (j *job) run(db *gorm.DB) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic in a write: %v\n%s", p, debug.Stack())
		}
		j.err = err
	}()
	j.tx.db = db
	return j.fn(&j.tx)
}

// runApart runs the job so that its failure undoes nothing of the others'. It
// returns an error only if the whole transaction is lost.
func (j *job) runApart(db *gorm.DB) error {
	if err := db.Exec("SAVEPOINT job").Error; err != nil {
		return err
	}
	if j.run(db) != nil {
		if err := db.Exec("ROLLBACK TO job").Error; err != nil {
			return errors.Join(j.err, err)
		}
	}
	return db.Exec("RELEASE job").Error
}
