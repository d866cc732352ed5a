package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"atelier/engine/internal/durable"
	"atelier/models"
)

// A process that dies cannot say which run killed it, if any did. So each attempt
// at a run is marked as fruitless when it starts, and the marks are cleared when a call
// finishes or the engine closes. A run with several is a suspect. Suspects take
// turns, so that the last marks of each are earned without the others.

// DefaultCrashLimit is the default of Config.CrashLimit.
const DefaultCrashLimit = 5

// trialAttempts is how many of its last attempts a run makes as a suspect.
const trialAttempts = 3

// trial lets one suspect run at a time.
type trial struct {
	mu sync.Mutex
	// threadID is that of the suspect whose turn it is, or 0.
	threadID int64
	waiting  []turn
}

// admit reports whether a queued run may start. If not, its thread gets another turn later.
func (c *change) admit(run models.Run, granted lane) bool {
	e := c.engine
	if run.Stop != "" || run.Fruitless >= e.crashLimit || run.Fruitless < max(1, e.crashLimit-trialAttempts) {
		return true
	}
	e.trial.mu.Lock()
	defer e.trial.mu.Unlock()
	if e.trial.threadID != 0 {
		e.trial.waiting = append(e.trial.waiting, turn{run.ThreadID, granted})
		return false
	}
	e.trial.threadID = run.ThreadID
	c.IfLost(func() { e.endTrial(run.ThreadID) })
	return true
}

// endTrial passes the turn on, if the thread has it.
func (e *Engine) endTrial(threadID int64) {
	e.trial.mu.Lock()
	defer e.trial.mu.Unlock()
	if e.trial.threadID != threadID {
		return
	}
	for _, next := range e.trial.waiting {
		e.dispatcher.enqueue(next)
	}
	e.trial.threadID, e.trial.waiting = 0, nil
}

// noteProgress clears the marks of earlier attempts with the first call that this one finishes.
// One that fails or pauses is no progress, since it may do so at every attempt.
func (w *worker) noteProgress(c *change, commit durable.Commit) error {
	done := func(i int) bool { return commit.At.Records[i].Status == durable.Done }
	if w.fruitful || w.run.Fruitless == 1 || !slices.ContainsFunc(commit.Ended, done) {
		return nil
	}
	c.After(func() {
		w.fruitful = true
		w.engine.endTrial(w.thread.ID)
	})
	return c.SetFruitless(w.run.ID, 1)
}

// crashError is the failure of a run that has reached the limit. It reads no state, which may be what crashes.
func (w *worker) crashError() error {
	calls, err := runningCalls(w.read(), w.thread, w.run.ID)
	if err != nil {
		return err
	}
	where := "before its next call"
	if len(calls) > 0 {
		where = "in " + strings.Join(calls, ", ")
	}
	w.engine.log.Error("a run keeps crashing the process, and is not resumed", "thread", w.thread.UUID, "run", w.run.UUID, "agent", w.run.Agent, "calls", calls)
	return fmt.Errorf("the process died %d times in a row while %s was %s, so this run is not resumed again: "+
		"look for a crash or a lack of memory in the log, mend the cause, and retry", w.engine.crashLimit, w.run.Agent, where)
}

// runningCalls names the calls, at any depth, that the log shows a run to be in.
func runningCalls(r models.Reader, t models.Thread, runID int64) ([]string, error) {
	head, err := r.Checkpoint(t.ID, t.Head)
	if err != nil && !errors.Is(err, models.ErrNotFound) {
		return nil, err
	}
	rows, err := r.Events(t.ID, head.Event, 0)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for _, row := range rows {
		if row.RunID != runID || EventType(row.Type) != EventCall {
			continue
		}
		event, err := eventOf(row)
		if err != nil {
			return nil, err
		}
		if delete(names, event.Subject); CallStatus(event.Status) == CallRunning {
			names[event.Subject] = cmp.Or(event.Label, event.Node)
		}
	}
	return slices.Compact(slices.Sorted(maps.Values(names))), nil
}
