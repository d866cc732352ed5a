package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/models"
)

// A thread's files are a key of its top graph's state. Calls at any depth change
// them in the middle of that graph's step, so each change is a row of its own
// until the next checkpoint takes it in. The rows stay, for forks and rollbacks.

// workerFiles is what a worker knows of the step that its top graph is in.
type workerFiles struct {
	// changed says that the step has changes to fold in.
	changed atomic.Bool
	// live has the present files, once the step has needed them. Whoever loads
	// or changes them holds mu.
	live atomic.Pointer[graph.State]
	mu   sync.Mutex
}

// skipOldVersions keeps the versions of a file that a later write replaces from being loaded.
func skipOldVersions(writes []storedWrite) {
	replaced := map[string]bool{}
	for i, w := range slices.Backward(writes) {
		if w.Key != agent.Files.Name() || w.ID == "" {
			continue
		}
		if replaced[w.ID] && w.Payload != 0 {
			writes[i].Payload, writes[i].Value = 0, json.RawMessage("null")
		}
		replaced[w.ID] = true
	}
}

// fileWrites returns what a checkpoint's step has done to the files.
func fileWrites(r models.Reader, t models.Thread, at *durable.Checkpoint) (graph.Update, error) {
	return fileWritesBy(r, t, at, endOfTime)
}

// fileWritesBy is fileWrites as it was at a time.
func fileWritesBy(r models.Reader, t models.Thread, at *durable.Checkpoint, until time.Time) (graph.Update, error) {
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
	all, err := storedWrites(lists...)
	if err != nil {
		return nil, err
	}
	return resolveWrites(r, t, nil, slices.DeleteFunc(all, func(w storedWrite) bool { return w.At.Time().After(until) }))
}

// liveFiles returns a state whose files are the thread's present ones.
func (e *Engine) liveFiles(ctx context.Context, threadID string) (state graph.State, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		if t.Head == 0 {
			return nil
		}
		row, err := r.Checkpoint(t.ID, t.Head)
		if err != nil {
			return err
		}
		at, err := e.load(r, t, row, false)
		if err != nil {
			return err
		}
		writes, err := fileWrites(r, t, at)
		state = at.State.With(writes)
		return err
	})
	return state, err
}

// threadFiles returns a thread's files as they are when first read.
func (e *Engine) threadFiles(ctx context.Context, threadID string) files.Store {
	return newStateStore(func() (graph.State, error) { return e.liveFiles(ctx, threadID) })
}

// filesOf waits out an outage, as read does.
func (w *worker) filesOf(threadID string) (state graph.State, _ error) {
	err := w.engine.insist(func() (err error) {
		state, err = w.engine.liveFiles(context.Background(), threadID)
		return err
	}, unwritable)
	return state, err
}

// liveFiles reads the database at most once a run, since only the lease's holder
// changes the files. The caller holds w.files.mu.
func (w *worker) liveFiles() (graph.State, error) {
	if live := w.files.live.Load(); live != nil {
		return *live, nil
	}
	state, err := w.filesOf(w.thread.UUID)
	if err == nil {
		w.files.live.Store(&state)
	}
	return state, err
}

// Stores implements host.FileKeeper.
func (w *worker) Stores(owner string) host.Stores {
	return host.Stores{Memories: itemStore{Reader: w.read(), owner: owner}, Thread: newStateStore(func() (graph.State, error) {
		w.files.mu.Lock()
		defer w.files.mu.Unlock()
		return w.liveFiles()
	})}
}

// TaskFiles implements host.FileKeeper.
func (w *worker) TaskFiles(taskID string) files.Store {
	return newStateStore(func() (graph.State, error) { return w.filesOf(taskID) })
}

// ChangeFiles implements host.FileKeeper.
func (w *worker) ChangeFiles(asked host.FileChange) (result string, _ error) {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	live, err := w.liveFiles()
	if err != nil {
		return "", err
	}
	err = w.write(func(c *change) error {
		row, found, err := w.receipt(c.Reader, asked.CallID, asked.Name)
		if result = row.Result; found || err != nil {
			return err
		}
		if asked.Acting {
			if err := w.permit(c); err != nil {
				return err
			}
		}
		state := newStateStore(func() (graph.State, error) { return live, nil })
		if result, err = asked.Make(host.Stores{Thread: state, Memories: itemStore{c.Reader, c.Tx, asked.Owner}}); err != nil {
			return err
		}
		if row.Writes, err = c.codec(w.thread).encodeAt(state.writes, durable.Now(state.writes)); err != nil {
			return err
		}
		row.Result = result
		w.files.changed.Store(true)
		c.After(func() { w.files.live.Store(new(live.With(state.writes))) })
		return c.AddFileChange(row)
	})
	return result, err
}

// FileReceipt implements host.FileKeeper.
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
		for _, level := range strings.Split(at.Namespace, "|") {
			calls = slices.Insert(calls, len(calls)-1, graph.Caller(level))
		}
		checkpointID, _ = graph.SplitCallID(calls[0])
		at, err = findCheckpoint(r, w.thread.ID, checkpointID)
	}
	if err != nil {
		return row, false, err
	}
	row = models.FileChange{ThreadID: w.thread.ID, Checkpoint: at.Number, RunID: w.run.ID, Calls: strings.Join(calls, " "), Name: name}
	made, err := r.SameFileChange(row)
	if errors.Is(err, models.ErrNotFound) {
		return row, false, nil
	}
	return made, err == nil, err
}

// mayHaveChanged is false for a step that this run began and that has changed no
// file, which therefore costs no query.
func (w *worker) mayHaveChanged(at *durable.Checkpoint) bool {
	return at.Namespace == "" && (at.Row <= w.thread.Head || w.files.changed.Load())
}

// Live implements durable.Journal.
func (w *worker) Live(_ context.Context, at *durable.Checkpoint) (graph.State, error) {
	if !w.mayHaveChanged(at) {
		return at.State, nil
	}
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	return w.liveFiles()
}

// foldFiles puts a step's changes first in the unsaved checkpoint that ends or overtakes it.
func (w *worker) foldFiles(c *codec, at, next *durable.Checkpoint) error {
	if next.Namespace != "" || at == nil {
		return nil
	}
	c.After(func() {
		w.files.changed.Store(false)
		w.files.live.Store(new(next.State))
	})
	if !w.mayHaveChanged(at) {
		return nil
	}
	writes, err := fileWrites(c.Reader, w.thread, at)
	if len(writes) > 0 {
		next.Effect = slices.Concat(writes, next.Effect)
		next.State = at.State.With(next.Effect)
	}
	return err
}

// forkFiles gives a new branch the changes of the calls that it keeps. The
// branch has a child for each checkpoint of the line.
func (c *codec) forkFiles(run models.Run, line, branch []*durable.Checkpoint) error {
	changes, err := c.FileChanges(c.thread.ID, line[0].Row)
	if err != nil {
		return err
	}
	undone := map[string]bool{}
	for _, change := range changes {
		if change.Writes == "" {
			continue
		}
		var writes []storedWrite
		if err := json.Unmarshal([]byte(change.Writes), &writes); err != nil {
			return err
		}
		if !keeps(line, strings.Fields(change.Calls)) {
			for _, w := range writes {
				undone[w.ID] = true
			}
			continue
		}
		// A version is a whole file, so it would bring back the change that the fork undoes.
		for _, w := range writes {
			if deletes := w.Payload == 0 && w.Value == nil; undone[w.ID] && !deletes {
				return conflict("this fork would undo a change to %s that a finished call has since built on: "+
					"run from the checkpoint before the delegation instead", w.ID)
			}
		}
		for level, old := range line {
			change.Calls = strings.Replace(change.Calls, old.ID, branch[level].ID, 1)
		}
		change.Checkpoint, change.RunID = branch[0].Row, run.ID
		if err := c.AddFileChange(change); err != nil {
			return err
		}
	}
	return nil
}

// keeps reports whether a fork at the end of a line keeps the last of a chain of calls.
func keeps(line []*durable.Checkpoint, calls []string) bool {
	for level, call := range calls {
		at := line[level]
		switch checkpointID, index := graph.SplitCallID(call); {
		case checkpointID != at.ID:
			return checkpointID < at.ID // ids rise
		case level == len(line)-1:
			return false
		case call != graph.Caller(line[level+1].Namespace):
			return at.Records[index].Status == durable.Done
		}
	}
	return false // a caller's own change, which it makes again
}
