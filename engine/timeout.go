package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"atelier/models"
)

// timeoutError is why the context of a run that has passed its time-out ends.
type timeoutError struct {
	agent string
	limit time.Duration
}

func (e timeoutError) Error() string {
	return fmt.Sprintf("%s worked for longer than its timeout of %s, and was stopped. What its tools did still stands", e.agent, e.limit)
}

// workClock measures how long a run has worked, over all its attempts. The nil clock is that of a run without a time-out.
type workClock struct {
	limit time.Duration
	alarm *time.Timer

	mu sync.Mutex
	// before is the time worked until since, when the clock last started.
	before time.Duration
	since  time.Time
	// idlers counts the calls that are blocked on a person. The clock stands while there are any.
	idlers int
}

// startClock has the run's context end at its agent's time-out.
func (w *worker) startClock() (stop func() bool) {
	a := w.agents[w.run.Agent]
	if a == nil || a.Config().Timeout <= 0 {
		return func() bool { return false }
	}
	limit := a.Config().Timeout
	expire := func() { w.cancel(timeoutError{a.Name(), limit}) }
	if w.run.Worked >= limit {
		expire()
	}
	w.clock = &workClock{limit: limit, before: w.run.Worked, since: time.Now(), alarm: time.AfterFunc(limit-w.run.Worked, expire)}
	return w.clock.alarm.Stop
}

// saveClock keeps the time worked for the next attempt.
func (w *worker) saveClock(c *change) error {
	k := w.clock
	if k == nil {
		return nil
	}
	k.mu.Lock()
	worked := k.before
	if k.idlers == 0 {
		worked += time.Since(k.since)
	}
	k.mu.Unlock()
	return c.SetWorked(w.run.ID, worked)
}

// Idle implements durable.Warden.
func (w *worker) Idle() (resume func()) {
	k := w.clock
	if k == nil {
		return func() {}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.idlers++; k.idlers == 1 {
		k.alarm.Stop()
		k.before += time.Since(k.since)
	}
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.idlers--; k.idlers == 0 {
			if k.since = time.Now(); w.ctx.Err() == nil {
				k.alarm.Reset(k.limit - k.before)
			}
		}
	}
}

// timedOut returns the run's time-out, if that is what ended its context.
func (w *worker) timedOut() error {
	if late, ok := errors.AsType[timeoutError](context.Cause(w.ctx)); ok {
		return late
	}
	return nil
}

// abandon ends what a task that has timed out leaves behind, as a stop would: its requests and its
// own tasks. A correction that is queued has its own time, and takes them over.
func (c *change) abandon(t models.Thread) error {
	queued, err := c.QueuedRuns(t.ID, 1)
	if err != nil || len(queued) > 0 || t.ParentID == 0 {
		return err
	}
	if err := c.closeRequests(t, RequestCancelled); err != nil {
		return err
	}
	below, err := c.liveBelow(t.ID)
	for _, id := range below {
		if err == nil {
			_, err = c.cancel(id, bySupervisor)
		}
	}
	return err
}
