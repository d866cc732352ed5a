package stream

import (
	"context"
	"net/http"
	"sync"
	"time"
)

// writer gives every write a deadline and ends the stream on any failure,
// since r3labs ignores write errors.
type writer struct {
	http.ResponseWriter
	control *http.ResponseController
	timeout time.Duration
	fail    context.CancelFunc

	mu     sync.Mutex
	closed bool // no write may start, and the connection is no longer ours to touch
}

// newWriter wraps w until release is called. The end of ctx breaks off a write
// that is under way, so that a stalled reader cannot hold up a shutdown.
func newWriter(ctx context.Context, w http.ResponseWriter, timeout time.Duration, fail context.CancelFunc) *writer {
	out := &writer{ResponseWriter: w, control: http.NewResponseController(w), timeout: timeout, fail: fail}
	context.AfterFunc(ctx, func() {
		out.mu.Lock()
		defer out.mu.Unlock()
		if !out.closed {
			out.closed = true
			_ = out.control.SetWriteDeadline(time.Now()) // It fails only if the connection is gone.
		}
	})
	return out
}

func (w *writer) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
}

// arm sets the deadline of the next write.
func (w *writer) arm() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return context.Canceled
	}
	return w.control.SetWriteDeadline(time.Now().Add(w.timeout))
}

func (w *writer) Write(p []byte) (n int, err error) {
	if err = w.arm(); err == nil {
		n, err = w.ResponseWriter.Write(p)
	}
	if err != nil {
		w.fail()
	}
	return n, err
}

func (w *writer) Flush() {
	if w.arm() != nil || w.control.Flush() != nil {
		w.fail()
	}
}
