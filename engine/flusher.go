package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"atelier/models"
)

const (
	// tokenInterval is the time from one batch of a run's tokens to the next. It may go tokenSlack sooner, with another run's.
	tokenInterval = 90 * time.Millisecond
	tokenSlack    = 10 * time.Millisecond
	// maxFlushed bounds the runs whose tokens share a write. With more, batches are more punctual under load, and a person waits longer.
	maxFlushed = 64
)

// flusher saves the tokens that no commit has taken in time. On a file it has one small write
// under way at most, so however many runs are streaming, little is ever ahead of another write.
type flusher struct {
	mu    sync.Mutex
	queue []dueTokens // the earliest first
	// added has room for one signal.
	added chan struct{}
}

type dueTokens struct {
	worker *worker
	at     time.Time
}

// add has the worker's tokens saved at a time.
func (f *flusher) add(w *worker, at time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if now := time.Now(); at.Before(now) {
		at = now
	}
	place, _ := slices.BinarySearchFunc(f.queue, at, func(d dueTokens, at time.Time) int { return d.at.Compare(at) })
	if f.queue = slices.Insert(f.queue, place, dueTokens{w, at}); place == 0 {
		select {
		case f.added <- struct{}{}:
		default:
		}
	}
}

// take returns the workers whose turn it is, or else what to wait for: nil while the queue is empty.
func (f *flusher) take() (due []*worker, next <-chan time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.queue) == 0 {
		return nil, nil
	}
	if wait := time.Until(f.queue[0].at); wait > 0 {
		return nil, time.After(wait)
	}
	soon := time.Now().Add(tokenSlack)
	for len(f.queue) > 0 && len(due) < maxFlushed && f.queue[0].at.Before(soon) {
		due, f.queue[0] = append(due, f.queue[0].worker), dueTokens{}
		f.queue = f.queue[1:]
	}
	return due, nil
}

// flushInTime works until the engine closes.
func (e *Engine) flushInTime() {
	for e.ctx.Err() == nil {
		due, next := e.flusher.take()
		if len(due) > 0 {
			e.flushDue(due)
			continue
		}
		select {
		case <-next:
		case <-e.flusher.added:
		case <-e.ctx.Done():
		}
	}
}

// flushDue gives each tree a write of its own in a cluster, where one may be locked for a while.
func (e *Engine) flushDue(workers []*worker) {
	if e.cluster == nil {
		e.flushTokens(workers...)
		return
	}
	trees := map[int64][]*worker{}
	for _, w := range workers {
		trees[w.thread.Root()] = append(trees[w.thread.Root()], w)
	}
	for _, tree := range trees {
		e.chores.Go(func() { e.flushTokens(tree...) })
	}
}

// flushTokens saves what the buffers hold, for each run that still has its lease. In a cluster they are of one tree.
func (e *Engine) flushTokens(workers ...*worker) {
	if workers = slices.DeleteFunc(workers, func(w *worker) bool { return w.tokens.empty() }); len(workers) == 0 {
		return
	}
	save := func(c *change) error {
		for _, w := range workers {
			held, err := c.HoldsLease(w.thread.ID, w.thread.Lease)
			if held {
				err = c.emit(w.thread, w.run.ID, w.takeTokens(c)...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := e.insist(func() error { return e.writeUnder(context.Background(), workers[0].thread.Root(), save) }, unwritable)
	if err == nil || errors.Is(err, models.ErrClosed) {
		return
	}
	for _, w := range workers {
		e.log.Error("cannot save a reply's text", "thread", w.thread.UUID, "run", w.run.UUID, "error", err)
	}
}
