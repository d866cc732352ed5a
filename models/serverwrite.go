package models

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A connection may break after COMMIT is sent and before it is answered. Repeating
// that write could do its work twice, and dropping it could lose it. So each write
// leaves a receipt, which says afterwards whether it was kept. The transaction's own
// id would not do, since a server that crashes may give it out again.

// pen numbers the writes of one connection's worth of work. It has one row of receipts.
type pen struct {
	id     string
	number int64
}

func newPens(count int) chan *pen {
	pens := make(chan *pen, count)
	for range count {
		pens <- &pen{id: rand.Text()}
	}
	return pens
}

// errInDoubt is no ErrUnwritable, since the write must not be repeated.
var errInDoubt = errors.New("the connection to the database broke during a commit, so this may or may not have been saved")

const blockedWrites = -1

// write waits for a lock until ctx ends. Those that wait long share one connection, so that other trees are not held up.
func (s *Server) write(ctx context.Context, rootID int64, fn func(*Tx) error) error {
	if rootID != 0 {
		release, err := s.trees.take(ctx, rootID)
		if err != nil {
			return err
		}
		defer release()
	}
	last := &job{fn: fn}
	err := s.attempt(ctx, last)
	for last.tx.keptOut {
		release, ended := s.trees.take(ctx, blockedWrites)
		if ended != nil {
			return ended
		}
		if last = (&job{fn: fn}); s.waiting.Err() == nil {
			err = s.attempt(ctx, last)
		}
		release()
	}
	return err
}

func (s *Server) attempt(ctx context.Context, job *job) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var p *pen
	select {
	case p = <-s.pens:
	case <-s.closed:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	defer func() { s.pens <- p }()
	select {
	case <-s.closed:
		return ErrClosed
	default:
	}
	began := time.Now()
	err := s.transact(ctx, p, job)
	if s.clock.add(began, 1); err != nil {
		job.tx.announceLoss()
	}
	job.tx.announce()
	return err
}

func (s *Server) transact(ctx context.Context, p *pen, job *job) error {
	tx, err := s.writes.BeginTx(context.Background(), nil)
	if err != nil {
		return serverFault(err)
	}
	defer func() { _ = tx.Rollback() }() // it fails after a commit, and on a connection that is lost
	session := s.session.WithContext(context.Background())
	session.Statement.ConnPool = &releasing{tx, &job.tx}
	job.tx = Tx{Reader: Reader{db: session, conn: tx, tx: &job.tx, postgres: true}, sql: tx, locked: map[int64]bool{}}
	if err := job.run(); err != nil {
		return err
	}
	p.number++
	err = job.tx.do(`INSERT INTO receipts (writer, number) VALUES (?, ?)
		ON CONFLICT (writer) DO UPDATE SET number = excluded.number, written = now()`, p.id, p.number)
	if err != nil {
		return err
	}
	if err = serverFault(tx.Commit()); errors.Is(err, ErrUnwritable) {
		return s.settleDoubt(ctx, p, err)
	}
	return err
}

// settleDoubt returns nil if the pen's last write was kept after all, and its failure if it was not.
func (s *Server) settleDoubt(ctx context.Context, p *pen, failure error) error {
	for {
		// As a change to the row, this waits for the write to end one way or the other.
		var kept int64
		err := s.writes.QueryRowContext(ctx, `INSERT INTO receipts (writer, number) VALUES ($1, 0)
			ON CONFLICT (writer) DO UPDATE SET written = now() RETURNING number`, p.id).Scan(&kept)
		switch {
		case err == nil && kept == p.number:
			return nil
		case err == nil:
			return failure
		case !s.pause(ctx):
			if s.waiting.Err() != nil { // a run would go on from what it wrongly takes to be on disk
				s.refuseWrites()
			}
			return fault{fmt.Errorf("%w: look before you repeat it", errInDoubt)}
		}
	}
}

// turns is a mutex for each key. Its zero value is ready.
type turns struct {
	mu    sync.Mutex
	byKey map[int64]*turn
}

type turn struct {
	// held has room for the one whose turn it is.
	held   chan struct{}
	takers int
}

// take waits for a key's turn, or until ctx ends.
func (t *turns) take(ctx context.Context, key int64) (release func(), _ error) {
	t.mu.Lock()
	if t.byKey == nil {
		t.byKey = map[int64]*turn{}
	}
	own := t.byKey[key]
	if own == nil {
		own = &turn{held: make(chan struct{}, 1)}
		t.byKey[key] = own
	}
	own.takers++
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if own.takers--; own.takers == 0 {
			delete(t.byKey, key)
		}
	}
	select {
	case own.held <- struct{}{}:
		return func() { <-own.held; leave() }, nil
	case <-ctx.Done():
		leave()
		return nil, context.Cause(ctx)
	}
}
