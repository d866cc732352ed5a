package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"atelier/models"
)

// observeRun counts and logs a run's new status, once that is on disk. It leaves out
// the run's error, in which a model's server or a node may quote a message.
func (c *change) observeRun(t models.Thread, run models.Run) {
	status, e := RunStatus(run.Status), c.engine
	c.After(func() {
		if e.counts.addRun(run.Agent, status); !e.course.wanted() {
			return
		}
		about := []any{"thread", t.UUID, "run", run.UUID, "agent", run.Agent}
		switch status {
		case RunPending:
			e.course.add("run queued", append(about, "cause", run.Cause)...)
		case RunRunning:
			e.course.add("run started", append(about, "cause", run.Cause, "attempt", run.Attempts)...)
		default:
			e.course.add("run ended", append(about, "status", run.Status, "seconds", secondsSince(run.Started))...)
		}
	})
}

// observeRequest logs a request's new status, once that is on disk, without its value or answer.
func (c *change) observeRequest(t models.Thread, request models.Request, status RequestStatus) {
	course := &c.engine.course
	if !course.wanted() {
		return
	}
	about := []any{"thread", t.UUID}
	if run, err := c.Run(request.RunID); err == nil { // a budget's request has none
		about = append(about, "run", run.UUID)
	}
	about = append(about, "request", request.UUID, "type", request.Kind)
	c.After(func() {
		if status == RequestPending {
			course.add("request raised", about...)
		} else {
			course.add("request closed", append(about, "status", string(status), "seconds", secondsSince(request.Created))...)
		}
	})
}

func secondsSince(start models.Time) float64 {
	if start == 0 {
		return 0
	}
	return float64(time.Since(start.Time()).Milliseconds()) / 1000
}

// publicID returns a thread's id for a log line, or "" if the database cannot say.
func (e *Engine) publicID(threadID int64) string {
	t, _ := e.db.Read(e.ctx).Thread(threadID) // the line is about another failure
	return t.UUID
}

const (
	// maxUnlogged bounds the lines that wait for a log which has stalled.
	maxUnlogged = 10_000
	// logPatience is how long a closing engine waits for them.
	logPatience = time.Second
)

// courseLog writes the course of runs and requests at the level Debug, in commit order. The
// lines come from the database's writer, which must never wait for whoever reads the log.
type courseLog struct {
	handler slog.Handler

	mu      sync.Mutex
	waiting []slog.Record
	dropped int
	// written is closed when the goroutine that writes has ended, and is nil while there is none.
	written chan struct{}
}

func (l *courseLog) wanted() bool { return l.handler.Enabled(context.Background(), slog.LevelDebug) }

func (l *courseLog) add(message string, args ...any) {
	line := slog.NewRecord(time.Now(), slog.LevelDebug, message, 0)
	line.Add(args...)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == maxUnlogged {
		l.dropped++
		return
	}
	if l.waiting = append(l.waiting, line); l.written == nil {
		l.written = make(chan struct{})
		go l.write()
	}
}

func (l *courseLog) write() {
	for lines := l.take(); len(lines) > 0; lines = l.take() {
		for _, line := range lines {
			_ = l.handler.Handle(context.Background(), line) // there is nowhere else to say so
		}
	}
}

// take ends the goroutine's turn when it returns nothing.
func (l *courseLog) take() (lines []slog.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lines, l.waiting = l.waiting, nil; l.dropped > 0 {
		warning := slog.NewRecord(time.Now(), slog.LevelWarn, "the log was read too slowly, so lines were dropped", 0)
		warning.Add("lines", l.dropped)
		lines, l.dropped = append(lines, warning), 0
	}
	if len(lines) == 0 {
		close(l.written)
		l.written = nil
	}
	return lines
}

func (l *courseLog) flush() {
	l.mu.Lock()
	written := l.written
	l.mu.Unlock()
	if written != nil {
		select {
		case <-written:
		case <-time.After(logPatience):
		}
	}
}
