package models

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
)

// maxGroup bounds how many writes share a commit, and so how long the first waits.
const maxGroup = 256

// write returns once the job's group has been committed, or has failed.
func (w *writer) write(ctx context.Context, job *job) error {
	job.done = make(chan struct{})
	select {
	case w.jobs <- job:
	case <-w.stopping:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	<-job.done
	return job.err
}

// writer is the one goroutine that changes the file.
type writer struct {
	db       *gorm.DB
	jobs     chan *job
	stopping chan struct{}
	stopped  chan struct{}
	clock    *commitClock
	// session is db as the job that is running sees it, by way of through.
	session *gorm.DB
	through releasing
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

func startWriter(db *gorm.DB, clock *commitClock) *writer {
	w := &writer{db: db, clock: clock, jobs: make(chan *job), stopping: make(chan struct{}), stopped: make(chan struct{})}
	w.session = db.WithContext(context.Background())
	w.session.Statement.ConnPool = &w.through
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
	err := w.transact(group)
	w.clock.add(began, len(group))
	for _, job := range slices.Backward(group) {
		if err != nil {
			job.err = err
		}
		if job.err != nil {
			job.tx.announceLoss()
		}
	}
	for _, job := range group {
		job.tx.announce()
		close(job.done)
	}
}

// transact makes the transaction by hand, since one of database/sql starts a goroutine for every query.
func (w *writer) transact(group []*job) error {
	pool, err := w.db.DB()
	if err != nil {
		return err
	}
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // it only returns to the pool
	// An immediate transaction takes the write lock at once, so that it cannot fail halfway for lack of it.
	if err := command(conn, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err = w.runAll(conn, group); err == nil {
		err = command(conn, "COMMIT")
	}
	if err != nil {
		_ = command(conn, "ROLLBACK") // it fails if SQLite has already rolled back
	}
	return err
}

func command(conn gorm.ConnPool, statement string) error {
	_, err := conn.ExecContext(context.Background(), statement)
	return err
}

func (w *writer) runAll(conn gorm.ConnPool, group []*job) error {
	w.inJobs.Store(true)
	defer w.inJobs.Store(false)
	w.through.ConnPool = conn
	for _, job := range group {
		job.tx.Reader, w.through.tx = Reader{db: w.session, conn: conn, tx: &job.tx}, &job.tx
		if len(group) == 1 {
			return job.run()
		}
		if err := job.runApart(); err != nil {
			return err
		}
	}
	return nil
}

// runApart runs the job so that its failure undoes nothing of the others'. It
// returns an error only if the whole transaction is lost.
func (j *job) runApart() error {
	if err := command(j.tx.conn, "SAVEPOINT job"); err != nil {
		return err
	}
	if j.run() != nil {
		if err := command(j.tx.conn, "ROLLBACK TO job"); err != nil {
			return errors.Join(j.err, err)
		}
	}
	return command(j.tx.conn, "RELEASE job")
}
