package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/models"
)

// A thread's files are a key of its top graph's state. Calls at any depth change
// them in the middle of that graph's step, so each change is a row of its own
// until the next checkpoint takes it in. The rows stay, for forks and rollbacks.

// fileWrites returns what a checkpoint's step has done to the files.
func fileWrites(r models.Reader, t models.Thread, at *graph.Checkpoint) (graph.Update, error) {
	if len(at.Next) == 0 {
		return nil, nil
	}
	changes, err := r.FileChanges(t.ID, at.Row)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	lists := make([]string, len(changes))
	for i, change := range changes {
		lists[i] = change.Writes
	}
	return decodeWrites(r, t, lists...)
}

// liveFiles returns a state whose files are the thread's present ones.
func (e *Engine) liveFiles(r models.Reader, threadID string) (graph.State, error) {
	t, err := findThread(r, threadID)
	if err != nil || t.Head == 0 {
		return graph.State{}, err
	}
	row, err := r.Checkpoint(t.ID, t.Head)
	if err != nil {
		return graph.State{}, err
	}
	at, err := e.load(r, t, row, false)
	if err != nil {
		return graph.State{}, err
	}
	writes, err := fileWrites(r, t, at)
	return at.State.With(writes), err
}

// threadFiles returns a thread's files as they are when first read.
func (e *Engine) threadFiles(ctx context.Context, threadID string) files.Store {
	return newStateStore(func() (state graph.State, _ error) {
		err := e.db.Snapshot(ctx, func(r models.Reader) (err error) {
			state, err = e.liveFiles(r, threadID)
			return err
		})
		return state, err
	})
}

// Stores implements agent.FileKeeper.
func (w *worker) Stores(owner string) agent.Stores {
	return agent.Stores{Thread: w.TaskFiles(w.thread.UUID), Memories: itemStore{Reader: w.read(), owner: owner}}
}

// TaskFiles implements agent.FileKeeper.
func (w *worker) TaskFiles(taskID string) files.Store {
	return w.engine.threadFiles(context.Background(), taskID)
}

// ChangeFiles implements agent.FileKeeper.
func (w *worker) ChangeFiles(asked agent.FileChange) (result string, _ error) {
	err := w.write(func(c *change) error {
		row, found, err := w.receipt(c.Reader, asked.CallID, asked.Name)
		if result = row.Result; found || err != nil {
			return err
		}
		if asked.Acting {
			if err := w.permit(c); err != nil {
				return err
			}
		}
		state := newStateStore(func() (graph.State, error) { return w.engine.liveFiles(c.Reader, w.thread.UUID) })
		if result, err = asked.Make(agent.Stores{Thread: state, Memories: itemStore{c.Reader, c.Tx, asked.Owner}}); err != nil {
			return err
		}
		if row.Writes, err = c.codec(w.thread).encode(state.writes); err != nil {
			return err
		}
		row.Result = result
		w.filesChanged.Store(true)
		return c.AddFileChange(row)
	})
	return result, err
}

// FileReceipt implements agent.FileKeeper.
func (w *worker) FileReceipt(callID, name string) (string, bool, error) {
	row, found, err := w.receipt(w.read(), callID, name)
	return row.Result, found, err
}

// receipt returns the row of a call's change, which is unsaved unless found.
func (w *worker) receipt(r models.Reader, callID, name string) (row models.FileChange, found bool, _ error) {
	checkpointID, _ := graph.SplitCallID(callID)
	at, err := findCheckpoint(r, w.thread.ID, checkpointID)
	if err != nil {
		return row, false, err
	}
	calls := []string{callID}
	if at.Namespace != "" {
		above := strings.Split(at.Namespace, "|")
		for i := range above {
			above[i] = graph.Caller(above[i])
		}
		calls = append(above, callID)
		checkpointID, _ = graph.SplitCallID(calls[0])
		at, err = findCheckpoint(r, w.thread.ID, checkpointID)
	}
	row = models.FileChange{ThreadID: w.thread.ID, Checkpoint: at.Number, RunID: w.run.ID, Calls: strings.Join(calls, " "), Name: name}
	made, listErr := r.FileChanges(w.thread.ID, at.Number)
	if i := slices.IndexFunc(made, func(c models.FileChange) bool { return c.Calls == row.Calls && c.Name == name }); i >= 0 {
		return made[i], true, nil
	}
	return row, false, errors.Join(err, listErr)
}

// foldFiles puts a step's changes first in the unsaved checkpoint that ends or
// overtakes it. A step that this run began and that changed no file costs no query.
func (w *worker) foldFiles(c *codec, at, next *graph.Checkpoint) error {
	if next.Namespace != "" || at == nil || (at.Row > w.thread.Head && !w.filesChanged.Load()) {
		return nil
	}
	writes, err := fileWrites(c.Reader, w.thread, at)
	if len(writes) > 0 {
		next.Effect = slices.Concat(writes, next.Effect)
		next.State = at.State.With(next.Effect)
	}
	c.After(func() { w.filesChanged.Store(false) })
	return err
}

// forkFiles gives a new branch the changes of the calls that it keeps. The
// branch has a child for each checkpoint of the line.
func (c *codec) forkFiles(run models.Run, line, branch []*graph.Checkpoint) error {
	changes, err := c.FileChanges(c.thread.ID, line[0].Row)
	for _, change := range changes {
		if err != nil || change.Writes == "" || !keeps(line, strings.Fields(change.Calls)) {
			continue
		}
		for level, old := range line {
			change.Calls = strings.Replace(change.Calls, old.ID, branch[level].ID, 1)
		}
		change.Checkpoint, change.RunID = branch[0].Row, run.ID
		err = c.AddFileChange(change)
	}
	return err
}

// keeps reports whether a fork at the end of a line keeps the last of a chain of calls.
func keeps(line []*graph.Checkpoint, calls []string) bool {
	for level, call := range calls {
		at := line[level]
		switch checkpointID, index := graph.SplitCallID(call); {
		case checkpointID != at.ID:
			return checkpointID < at.ID // ids rise
		case level == len(line)-1:
			return false
		case call != graph.Caller(line[level+1].Namespace):
			return at.Records[index].Status == graph.Done
		}
	}
	return false // a caller's own change, which it makes again
}
