package engine

import (
	"context"
	"time"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Checkpoint is a saved point in a thread's history.
type Checkpoint struct {
	ID       string
	ParentID string
	RunID    string
	// Namespace is empty for the thread's own agent, and set inside an inline subagent.
	Namespace string
	Agent     string
	Step      int
	Source    Source
	// Next lists the calls of the step that starts here. It is empty at an end.
	Next []graph.Target
	// Head marks where the thread stands now.
	Head      bool
	CreatedAt time.Time
}

// Source is what made a checkpoint.
type Source string

// The sources of a checkpoint.
const (
	SourceInput = Source(durable.SourceInput)
	SourceStep  = Source(durable.SourceStep)
	SourceFork  = Source(durable.SourceFork)
)

// Snapshot is the state at a checkpoint.
type Snapshot struct {
	Checkpoint
	// State is as the checkpoint saved it. When the snapshot is of the thread's
	// present, it also has the results of the calls that have finished since.
	State graph.State
}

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
	return convert(rows, func(row models.HistoryEntry) (Checkpoint, error) { return checkpointOf(t, row) })
}

// checkpointUpTo returns the checkpoint with a number, or the one before it if a rollback has deleted that.
func checkpointUpTo(r models.Reader, t models.Thread, number int64) (Checkpoint, error) {
	found, err := historyOf(r, t, number, 1)
	if err != nil || len(found) == 0 {
		return Checkpoint{}, err
	}
	return found[0], nil
}

func checkpointOf(t models.Thread, row models.HistoryEntry) (Checkpoint, error) {
	cp, err := outline(row.Checkpoint)
	return Checkpoint{
		ID: row.UUID, ParentID: row.ParentUUID, RunID: row.RunUUID, Namespace: row.Namespace, Agent: row.Agent,
		Step: row.Step, Source: Source(cp.Source), Next: cp.Next, Head: row.Number == t.Head, CreatedAt: row.Created.Time(),
	}, err
}

// checkpointOrHead is findCheckpoint that takes an empty id for the head.
func checkpointOrHead(r models.Reader, t models.Thread, id string) (models.Checkpoint, error) {
	switch {
	case id != "":
		return findCheckpoint(r, t.ID, id)
	case t.Head == 0:
		return models.Checkpoint{}, conflict("this thread has no checkpoint yet: send it a message")
	}
	return r.Checkpoint(t.ID, t.Head)
}

// Snapshot returns the state at a checkpoint, or the thread's present state if
// checkpointID is empty. It does not need the agent that made it.
func (e *Engine) Snapshot(ctx context.Context, threadID, checkpointID string) (snapshot Snapshot, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		at, err := e.checkpointAt(r, t, checkpointID)
		if err != nil || at.Row == 0 {
			return err
		}
		if checkpointID == "" {
			writes, err := fileWrites(r, t, at)
			if err != nil {
				return err
			}
			at.State = at.State.With(writes)
		}
		snapshot.State = at.Present()
		snapshot.Checkpoint, err = checkpointUpTo(r, t, at.Row)
		return err
	})
	return snapshot, err
}

// checkpointAt loads a checkpoint as it was saved. For an empty id it loads the
// head with its calls' records, which is the zero Checkpoint on a new thread.
func (e *Engine) checkpointAt(r models.Reader, t models.Thread, id string) (*durable.Checkpoint, error) {
	if id == "" && t.Head == 0 {
		return &durable.Checkpoint{Graph: t.Agent}, nil
	}
	row, err := checkpointOrHead(r, t, id)
	if err != nil {
		return nil, err
	}
	return e.load(r, t, row, id == "")
}
