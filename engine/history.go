package engine

import (
	"context"
	"errors"
	"strings"

	"atelier/engine/graph"
	"atelier/models"
)

// HistoryQuery chooses checkpoints. Its zero value chooses all.
type HistoryQuery struct {
	// Before is the last checkpoint of the previous page.
	Before string
	Limit  int
}

// History returns a thread's checkpoints, newest first: those of every branch,
// and of its inline subagents.
func (e *Engine) History(ctx context.Context, threadID string, query HistoryQuery) (history []Checkpoint, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		upTo := t.LastCheckpoint
		if query.Before != "" {
			before, err := findCheckpoint(r, t.ID, query.Before)
			if err != nil {
				return err
			}
			upTo = before.Number - 1
		}
		history, err = historyOf(r, t, upTo, query.Limit)
		return err
	})
	return history, err
}

// view gives fn a thread and a reader that see the same commit.
func (e *Engine) view(ctx context.Context, threadID string, fn func(models.Reader, models.Thread) error) error {
	return e.db.Snapshot(ctx, func(r models.Reader) error {
		t, err := findThread(r, threadID)
		if err != nil {
			return err
		}
		return fn(r, t)
	})
}

func historyOf(r models.Reader, t models.Thread, upTo int64, limit int) ([]Checkpoint, error) {
	rows, err := r.History(t.ID, upTo, limit)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.HistoryEntry) (Checkpoint, error) {
		cp, err := outline(row.Checkpoint)
		return Checkpoint{
			ID: row.UUID, ParentID: row.ParentUUID, RunID: row.RunUUID, Namespace: row.Namespace, Agent: row.Agent,
			Step: row.Step, Source: cp.Source, Next: cp.Next, Head: row.Number == t.Head, CreatedAt: row.Created.Time(),
		}, err
	})
}

// Snapshot returns the state at a checkpoint, or the thread's present state if
// checkpointID is empty. It does not need the agent that made it.
func (e *Engine) Snapshot(ctx context.Context, threadID, checkpointID string) (snapshot Snapshot, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		at, err := e.checkpointAt(r, t, checkpointID)
		if err != nil || at.Row == 0 {
			return err
		}
		entry, err := historyOf(r, t, at.Row, 1)
		if err == nil {
			snapshot = Snapshot{entry[0], at.Present()}
		}
		return err
	})
	return snapshot, err
}

// checkpointAt loads a checkpoint as it was saved. For an empty id it loads the
// head with its calls' records, which is the zero Checkpoint on a new thread.
func (e *Engine) checkpointAt(r models.Reader, t models.Thread, id string) (*graph.Checkpoint, error) {
	var row models.Checkpoint
	var err error
	switch {
	case id != "":
		row, err = findCheckpoint(r, t.ID, id)
	case t.Head == 0:
		return &graph.Checkpoint{Graph: t.Agent}, nil
	default:
		row, err = r.Checkpoint(t.ID, t.Head)
	}
	if err != nil {
		return nil, err
	}
	return e.load(r, t, row, id == "")
}

// RunFrom starts a new branch at a checkpoint, which may be inside a subagent.
// The old branch stays, and its pending requests are superseded. Every call
// after the checkpoint runs again and asks again, except the finished siblings
// of a subagent that it is inside. No tool's effect and no task is undone.
func (e *Engine) RunFrom(ctx context.Context, threadID, checkpointID string) (Run, error) {
	return e.submitTo(ctx, threadID, func(c *change, t models.Thread) (models.Run, error) {
		row, err := findCheckpoint(c.Reader, t.ID, checkpointID)
		if err := errors.Join(err, requireRest(t)); err != nil {
			return models.Run{}, err
		}
		line, err := callers(c.Reader, t, row)
		if err != nil {
			return models.Run{}, err
		}
		if _, err := e.Agent(line[0].Graph); err != nil {
			return models.Run{}, err
		}
		run := models.Run{Agent: line[0].Graph, Cause: string(CauseFork), Base: &t.Head}
		if err := c.revive(t, &run); err != nil {
			return run, err
		}
		return run, errors.Join(c.closeRequests(t, RequestSuperseded), c.SetDecision(t.ID, string(NeverAsked)), c.fork(t, run, line))
	})
}

// callers returns the checkpoints from the top graph's down to the given one.
// All but the last have their calls' records.
func callers(r models.Reader, t models.Thread, row models.Checkpoint) ([]*graph.Checkpoint, error) {
	at, err := outline(row)
	line := []*graph.Checkpoint{at}
	for err == nil && at.Namespace != "" {
		at, _, err = findCall(r, t, graph.Caller(at.Namespace))
		line = append([]*graph.Checkpoint{at}, line...)
	}
	return line, err
}

// fork adds a child with no effect to each checkpoint of a line. Calls belong to
// a checkpoint, so the children's are new, and a subagent's namespace moves to
// the new call above it.
func (c *change) fork(t models.Thread, run models.Run, line []*graph.Checkpoint) error {
	codec := c.codec(t)
	namespace := ""
	for level, old := range line {
		child := *old
		child.ParentRow, child.Namespace, child.Step, child.Source = old.Row, namespace, old.Step+1, graph.SourceFork
		if err := codec.saveCheckpoint(run.ID, &child); err != nil {
			return err
		}
		if err := c.emit(t, run.ID, checkpointEvent(&child)); err != nil || level == len(line)-1 {
			return err
		}
		below := line[level+1].Namespace
		_, inside := graph.SplitCallID(graph.Caller(below))
		for i := range child.Records {
			if i == inside || child.Records[i].Status != graph.Done {
				continue
			}
			child.Records[i].Progress = graph.Progress{} // the effect was the old call's
			if err := codec.saveCall(run.ID, &child, i); err != nil {
				return err
			}
		}
		namespace += strings.Replace(strings.TrimPrefix(below, old.Namespace), old.ID, child.ID, 1)
	}
	return nil
}
