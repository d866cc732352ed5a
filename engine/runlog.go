package engine

import (
	"context"
	"errors"
	"io"

	"atelier/models"
)

// RunLog reads one run's events from its first, with the news of the thread's
// tasks that comes while it runs. It is for one goroutine.
type RunLog struct {
	// Run is the run as it was when the log was opened, and Present the thread's last event then.
	Run     Run
	Present int64
	// Pruned says that the run's token events have been pruned, so the log gives none.
	Pruned bool

	engine         *Engine
	thread         models.Thread
	key, cursor    int64
	started, ended bool
}

// RunLog opens a run's log. It holds nothing that needs closing.
func (e *Engine) RunLog(ctx context.Context, runID string) (*RunLog, error) {
	r := e.db.Read(ctx)
	t, run, err := findRun(r, runID)
	if err != nil {
		return nil, err
	}
	events, err := r.EventsOfRun(run)
	return &RunLog{Run: runOf(t.UUID, run), Present: t.LastEvent, Pruned: run.Pruned, engine: e, thread: t, key: run.ID, cursor: events.First - 1}, err
}

// Read returns the next events, and waits until there are some. After the event
// of the run's end it returns io.EOF.
func (l *RunLog) Read(ctx context.Context) ([]Event, error) {
	signal, stop := l.engine.Watch(l.thread.UUID)
	defer stop()
	for {
		if events, err := l.Poll(ctx); err != nil || len(events) > 0 {
			return events, err
		}
		select {
		case <-signal:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-l.engine.ctx.Done():
			return nil, errShutdown
		}
	}
}

// Poll is Read without waiting.
func (l *RunLog) Poll(ctx context.Context) (events []Event, _ error) {
	const batch = 256
	r := l.engine.db.Read(ctx)
	for len(events) == 0 {
		if l.ended {
			return nil, io.EOF
		}
		rows, err := r.Events(l.thread.ID, l.cursor, batch)
		if err != nil {
			return nil, err
		}
		if len(rows) == 0 {
			if there, err := r.HasThread(l.thread.ID); there || err != nil {
				return nil, err
			}
			return nil, notFound("the thread %q has been deleted", l.thread.UUID)
		}
		if err := l.checkWhole(r, rows); err != nil {
			return nil, err
		}
		for _, row := range rows {
			l.cursor = row.Number
			if row.RunID != l.key && (!l.started || EventType(row.Type) != EventTask) {
				continue
			}
			if l.Pruned && EventType(row.Type) == EventTokens {
				continue
			}
			event, err := eventOf(row)
			if err != nil {
				return nil, err
			}
			if events = append(events, event); event.Type == EventRun {
				l.started = l.started || RunStatus(event.Status) == RunRunning
				if l.ended = RunStatus(event.Status).Ended(); l.ended {
					break
				}
			}
		}
	}
	return events, nil
}

// checkWhole fails if the run was pruned after the log was opened, and the next rows have a gap.
func (l *RunLog) checkWhole(r models.Reader, rows []models.Event) error {
	if l.Pruned || rows[len(rows)-1].Number == l.cursor+int64(len(rows)) {
		return nil
	}
	run, err := r.Run(l.key) // the gap may be another run's
	if run.Pruned || errors.Is(err, models.ErrNotFound) {
		return conflict("the token events of run %s were pruned while it was being read: read its result instead", l.Run.ID)
	}
	return err
}
