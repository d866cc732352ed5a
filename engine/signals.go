package engine

import (
	"fmt"
	"strings"
	"sync"

	"atelier/models"
)

// Watch returns a channel that gets a value after each commit to a thread's log,
// unless one is already waiting. Watch first and read second, to miss nothing.
// A reader that stalls slows no one. Call stop when done.
func (e *Engine) Watch(threadID string) (signal <-chan struct{}, stop func()) {
	return e.signals.watch(topic{aboutThread, threadID})
}

// WatchAll is Watch for views across threads. It signals when the status of any
// thread, run, task or request may have changed.
func (e *Engine) WatchAll() (signal <-chan struct{}, stop func()) {
	return e.signals.watch(topic{about: aboutAll})
}

// topic is what a signal concerns. Copies of different releases exchange these words.
type topic struct{ about, id string }

const (
	aboutThread      = "thread" // its log has grown
	aboutRun         = "run"    // it has ended
	aboutAll         = "all"
	aboutDeliveries  = "deliveries"
	aboutBreakpoints = "breakpoints"
	aboutStop        = "stop"   // of the worker with a lease
	aboutAnswer      = "answer" // for the worker with a lease
	aboutMissed      = "missed" // any signal may have been lost
)

func leaseID(lease models.Lease) string { return fmt.Sprint(lease.ThreadID, lease.Number) }

// signal has a topic heard, by every copy, once the change is on disk.
func (c *change) signal(t topic) { c.After(func() { c.engine.signal(t) }) }

func (c *change) signalAll() { c.signal(topic{about: aboutAll}) }

// tellWorker signals the thread's worker, if it has one.
func (c *change) tellWorker(threadID int64, about string) error {
	t, err := c.Thread(threadID)
	if err == nil && t.ActiveRunID != 0 {
		c.signal(topic{about, leaseID(t.PresentLease())})
	}
	return err
}

func (e *Engine) signal(t topic) {
	if e.hear(t); e.cluster != nil {
		e.cluster.Signal(t.about + " " + t.id)
	}
}

func (e *Engine) hearCopy(signal string) {
	about, id, _ := strings.Cut(signal, " ")
	e.hear(topic{about, id})
}

func (e *Engine) hear(t topic) {
	switch t.about {
	case aboutStop:
		if w := e.active.find(t.id); w != nil {
			w.cancel(errStopped)
		}
	case aboutAnswer:
		if w := e.active.find(t.id); w != nil {
			w.signalAnswer()
		}
	case aboutBreakpoints:
		e.breakpointEdits.Add(1)
	case aboutMissed: // a stop is found by checkLeases
		e.breakpointEdits.Add(1)
		e.signals.sendEvery()
		for _, w := range e.active.all() {
			w.signalAnswer()
		}
	default:
		e.signals.send(t)
	}
}

// signals are this process's watchers.
type signals struct {
	mu       sync.Mutex
	watchers map[topic]map[chan struct{}]bool
}

func (s *signals) watch(t topic) (<-chan struct{}, func()) {
	signal := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers == nil {
		s.watchers = map[topic]map[chan struct{}]bool{}
	}
	if s.watchers[t] == nil {
		s.watchers[t] = map[chan struct{}]bool{}
	}
	s.watchers[t][signal] = true
	return signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.watchers[t], signal); len(s.watchers[t]) == 0 {
			delete(s.watchers, t)
		}
	}
}

// notifyAll is for a change that only this process has.
func (s *signals) notifyAll() { s.send(topic{about: aboutAll}) }

func (s *signals) send(t topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ring(s.watchers[t])
}

func (s *signals) sendEvery() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watchers := range s.watchers {
		ring(watchers)
	}
}

func ring(watchers map[chan struct{}]bool) {
	for signal := range watchers {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}
