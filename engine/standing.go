package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Standing is a checkpoint's state, with what has become of the calls of its step.
type Standing struct {
	Snapshot
	// Thread is as it is now.
	Thread Thread
	Calls  []CallOutcome
}

// CallOutcome is a call as it is saved.
type CallOutcome struct {
	ID string
	graph.Target
	// Step is that of the checkpoint where the call starts.
	Step int
	// Status is CallWaiting, CallDone or CallFailed, or empty for a call that has not got so far.
	Status CallStatus
	Error  string
	Result graph.Update
	Took   time.Duration
	// Requests are the pending ones of the call and of its subgraphs, in the order
	// of their calls. A breakpoint is no call's. Only a Standing has them, and Inner.
	Requests []Request
	// Inner is the newest checkpoint of the call's subgraphs, if it has one.
	Inner Checkpoint
}

// Standing returns how a thread stands at a checkpoint, or now if checkpointID is empty.
func (e *Engine) Standing(ctx context.Context, threadID, checkpointID string) (standing Standing, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		number := t.Head
		if checkpointID != "" {
			row, err := findCheckpoint(r, t.ID, checkpointID)
			if err != nil {
				return err
			}
			number = row.Number
		}
		pending, err := r.PendingRequests(t.ID)
		if err != nil {
			return err
		}
		var until time.Time
		if checkpointID == "" {
			until = endOfTime
		}
		standing, err = e.standing(r, t, number, pending, until)
		return err
	})
	return standing, err
}

// StandingQuery chooses the checkpoints of one namespace, on every branch.
type StandingQuery struct {
	Namespace string
	// Before is the last checkpoint of the previous page.
	Before string
	Limit  int
}

// Standings returns a thread's history with each state, newest first.
func (e *Engine) Standings(ctx context.Context, threadID string, query StandingQuery) (list []Standing, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		upTo := t.LastCheckpoint
		if query.Before != "" {
			before, err := findCheckpoint(r, t.ID, query.Before)
			if err != nil {
				return err
			}
			upTo = before.Number - 1
		}
		numbers, err := r.CheckpointsIn(t.ID, query.Namespace, upTo, query.Limit)
		pending, pendingErr := r.PendingRequests(t.ID)
		if err := errors.Join(err, pendingErr); err != nil {
			return err
		}
		list, err = convert(numbers, func(number int64) (Standing, error) {
			var until time.Time
			if number == t.Head {
				until = endOfTime
			}
			return e.standing(r, t, number, pending, until)
		})
		return err
	})
	return list, err
}

// RunStanding returns how a thread stood when a run began, or when it ended. It is zero until then.
func (e *Engine) RunStanding(ctx context.Context, runID string, atEnd bool) (standing Standing, _ error) {
	err := e.db.Snapshot(ctx, func(r models.Reader) error {
		t, run, err := findRun(r, runID)
		if err != nil || run.Base == nil {
			return err
		}
		if !atEnd {
			standing, err = e.standing(r, t, *run.Base, nil, run.Started.Time())
			return err
		}
		pending, err := r.RequestsOpenAt(t.ID, run.Ended)
		if err == nil {
			standing, err = e.standing(r, t, run.Head, pending, run.Ended.Time())
		}
		return err
	})
	return standing, err
}

// endOfTime is after every call's end, whatever the clock has done.
var endOfTime = time.Unix(1<<40, 0)

// standing adds to a checkpoint's state what its step had written by a time, so that nothing later changes the result.
func (e *Engine) standing(r models.Reader, t models.Thread, number int64, pending []models.Request, until time.Time) (Standing, error) {
	thread, err := threadWithParent(r, t)
	if err != nil {
		return Standing{}, err
	}
	row, err := r.Checkpoint(t.ID, number)
	if errors.Is(err, models.ErrNotFound) {
		return Standing{Thread: thread}, nil
	} else if err != nil {
		return Standing{}, err
	}
	at, err := e.load(r, t, row, true)
	if err != nil {
		return Standing{}, err
	}
	s := Standing{Thread: thread, Snapshot: Snapshot{State: at.State}}
	if s.Checkpoint, err = checkpointUpTo(r, t, number); err != nil {
		return s, err
	}
	if !until.IsZero() {
		writes, err := fileWritesBy(r, t, at, until)
		if err != nil {
			return s, err
		}
		s.State = s.State.With(writes)
	}
	askers, err := askersOf(r, t, pending)
	if err != nil {
		return s, err
	}
	for i, record := range at.Records {
		call := outcomeOf(at, i)
		if !until.IsZero() {
			if s.State = s.State.With(record.KeptBy(until)); !record.EndedAt.After(until) {
				s.State = s.State.With(record.Result)
			}
		}
		for _, asker := range askers {
			if slices.Contains(asker.calls, call.ID) {
				call.Requests = append(call.Requests, asker.Request)
			}
		}
		inner, err := r.LastCheckpointUnder(t.ID, call.ID, "")
		if err == nil {
			call.Inner, err = checkpointUpTo(r, t, inner.Number)
		}
		if err != nil && !errors.Is(err, models.ErrNotFound) {
			return s, err
		}
		s.Calls = append(s.Calls, call)
	}
	return s, nil
}

// asker is a request with the calls that lead to it, outermost first.
type asker struct {
	Request
	calls []string
}

func askersOf(r models.Reader, t models.Thread, requests []models.Request) (askers []asker, _ error) {
	for _, row := range requests {
		if row.CallID == "" {
			continue
		}
		checkpointID, _ := graph.SplitCallID(row.CallID)
		at, err := findCheckpoint(r, t.ID, checkpointID)
		if errors.Is(err, ErrNotFound) { // rolled back
			continue
		} else if err != nil {
			return nil, err
		}
		a := asker{Request: requestOf(row)}
		if a.ThreadID = t.UUID; row.MemberOf != "" {
			a.ID = row.MemberOf
		}
		for level := range strings.SplitSeq(at.Namespace, "|") {
			a.calls = append(a.calls, graph.Caller(level))
		}
		a.calls = append(a.calls, row.CallID)
		askers = append(askers, a)
	}
	slices.SortFunc(askers, func(a, b asker) int {
		first, i := graph.SplitCallID(a.CallID)
		second, j := graph.SplitCallID(b.CallID)
		return cmp.Or(strings.Compare(first, second), i-j, strings.Compare(a.ID, b.ID))
	})
	return askers, nil
}

func outcomeOf(at *durable.Checkpoint, index int) CallOutcome {
	record := at.Records[index]
	call := CallOutcome{
		ID: graph.CallID(at.ID, index), Target: at.Next[index], Step: at.Step, Status: CallStatus(record.Status), Error: record.Error, Result: record.Result,
	}
	if !record.StartedAt.IsZero() && !record.EndedAt.IsZero() {
		call.Took = record.EndedAt.Sub(record.StartedAt)
	}
	return call
}

// CallOutcome returns a call by its id.
func (e *Engine) CallOutcome(ctx context.Context, threadID, callID string) (call CallOutcome, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		at, index, err := findCall(r, t, callID)
		switch {
		case err != nil:
			return err
		case index < 0 || index >= len(at.Next):
			return notFound("this thread has no call %q: choose one from its events", callID)
		}
		call = outcomeOf(at, index)
		return nil
	})
	return call, err
}
