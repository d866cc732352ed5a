package engine

import (
	"context"
	"sync"
	"time"
)

// DefaultGrace is how long Atelier's own servers give to WindDown.
const DefaultGrace = 10 * time.Second

// WindDown prepares for Close. From now on no run, call or effect starts. It returns
// once the running tools have ended, or with ctx's cause if that ends first. Their results are
// saved before Close returns. Runs stay as they are, and may still be stopped.
func (e *Engine) WindDown(ctx context.Context) error {
	e.dispatcher.windDown()
	e.tools.shut()
	for {
		running, changed := e.tools.count()
		if running == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// RunningTools counts the calls that WindDown waits for.
func (e *Engine) RunningTools() int {
	running, _ := e.tools.count()
	return running
}

// turnstile counts each run's running tools, and lets no more in once it is shut.
type turnstile struct {
	mu      sync.Mutex
	closed  bool
	running map[*worker]int
	// changed, if someone waits, is closed when the count changes.
	changed chan struct{}
}

func (t *turnstile) shut() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
}

// watch has a run's tools counted until forget is called, so that one which outlives its run holds nothing up.
func (t *turnstile) watch(w *worker) (forget func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running[w] = 0
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.add(w, 0)
		delete(t.running, w)
	}
}

// add changes a run's count. The caller holds t.mu.
func (t *turnstile) add(w *worker, delta int) {
	if _, watched := t.running[w]; watched {
		t.running[w] += delta
	}
	if t.changed != nil {
		close(t.changed)
		t.changed = nil
	}
}

func (t *turnstile) count() (total int, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, running := range t.running {
		total += running
	}
	if t.changed == nil {
		t.changed = make(chan struct{})
	}
	return total, t.changed
}

// Admit implements durable.Warden.
func (w *worker) Admit(ctx context.Context, hold bool) error {
	t := &w.engine.tools
	t.mu.Lock()
	closed := t.closed
	if hold && !closed {
		t.add(w, 1)
	}
	t.mu.Unlock()
	if !closed {
		return nil
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// Hold implements durable.Warden.
func (w *worker) Hold(delta int) {
	t := &w.engine.tools
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(w, delta)
}
