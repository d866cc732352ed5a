package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Beginning stands for the empty state before a thread's first checkpoint. It sorts before every checkpoint's id.
const Beginning = "00000000-0000-8000-8000-000000000000"

// Fork describes a new branch. With only a Checkpoint, it is a replay.
type Fork struct {
	// Checkpoint is where the branch starts, which may be inside a subagent. Empty means the head.
	// From Beginning, a fork without Input or Update replays the first input.
	Checkpoint string
	// Values replace state keys there whole, and each must fit its key's type.
	// Message is edited next, and then Update goes through the reducers. The
	// edges that led to the checkpoint choose again on the new state.
	Values  map[string]json.RawMessage
	Message *MessageEdit
	Update  graph.Update
	// AsNode, if set, has what follows that node come next, as if it had made the changes.
	AsNode string
	// Models replace agents' own, by the agent's name, in all later runs of the
	// branch and of its forks. An empty name gives an agent its own back.
	Models map[string]string
	// Input, if set, is sent to the branch in place of the calls that came next.
	Input *Input
}

// Fork starts a new branch at a checkpoint, and runs it. The old branch stays,
// and its pending requests are superseded. Every call after the checkpoint runs
// again and asks again, except the finished siblings of a subagent that it is
// inside. Its unfinished siblings start again from their input: see Repeats. No
// tool's effect and no task is undone, and no notification is delivered a second
// time. It is refused if a finished sibling wrote a file after a change to it that
// the fork would undo.
func (e *Engine) Fork(ctx context.Context, threadID string, fork Fork) (Run, error) {
	choices, err := e.chooseModels(fork.Models)
	if err := cmp.Or(err, checkWrites(fork.Update)); err != nil {
		return Run{}, err
	}
	return e.submitTo(ctx, threadID, func(c *change, t models.Thread) (models.Run, error) { return c.branchOut(t, fork, choices, CauseFork) })
}

// RunFrom is Fork with nothing changed.
func (e *Engine) RunFrom(ctx context.Context, threadID, checkpointID string) (Run, error) {
	return e.Fork(ctx, threadID, Fork{Checkpoint: checkpointID})
}

// UpdateState is Fork without running, and returns the branch's checkpoint. If
// calls come next the thread is stopped, and Continue runs them. A task refuses it.
// An Update of files alone joins the step at which a thread waits, which keeps its requests.
func (e *Engine) UpdateState(ctx context.Context, threadID string, fork Fork) (Checkpoint, error) {
	if fork.Input != nil {
		return Checkpoint{}, invalid("input needs a run: use Fork, or give the writes as Update")
	}
	choices, err := e.chooseModels(fork.Models)
	if err := cmp.Or(err, checkWrites(fork.Update)); err != nil {
		return Checkpoint{}, err
	}
	var made Checkpoint
	_, err = e.submitTo(ctx, threadID, func(c *change, t models.Thread) (run models.Run, err error) {
		switch {
		case t.Head == 0 && fork.Checkpoint == "":
			run, err = c.seed(t, fork.Update)
		case fork.onlyFiles() && ThreadStatus(t.Status) == ThreadWaiting && t.Remote == "":
			made, err = c.changeFiles(t, fork.Update)
			return run, err
		default:
			run, err = c.branchOut(t, fork, choices, CauseUpdate)
		}
		if err == nil {
			t, err = c.Thread(t.ID)
		}
		if err == nil {
			made, err = checkpointUpTo(c.Reader, t, t.LastCheckpoint)
		}
		return run, err
	})
	return made, err
}

// seed gives a thread that has not run its first state, with nothing next.
func (c *change) seed(t models.Thread, update graph.Update) (models.Run, error) {
	run := models.Run{Agent: t.Agent, Cause: string(CauseUpdate), Context: t.Context, Base: &t.Head}
	a, err := c.engine.Agent(t.Agent)
	if err := cmp.Or(err, requireRest(t)); err != nil {
		return run, err
	}
	first := durable.Checkpoint{Graph: t.Agent, Source: durable.SourceInput}
	if err := a.Graph().Amend(&first, nil, update); err != nil {
		return run, invalid("%v", err)
	}
	if first.Next, first.Records = nil, nil; len(first.Effect) == 0 {
		return run, conflict("this thread has no state to change yet: send it a message")
	}
	if err := c.record(t, &run); err != nil {
		return run, err
	}
	return run, cmp.Or(c.codec(t).saveFork(run, &first), c.restAtHead(t.ID))
}

// branchOut takes the writes that chooseModels has made of the fork's Models.
func (c *change) branchOut(t models.Thread, fork Fork, choices graph.Update, cause Cause) (run models.Run, _ error) {
	if t.Remote != "" {
		return run, errRemoteFork
	}
	row, err := checkpointOrHead(c.Reader, t, fork.Checkpoint)
	if fork.Checkpoint == Beginning && t.Head != 0 {
		row, err = c.FirstCheckpoint(t.ID)
	}
	if err := errors.Join(err, requireRest(t)); err != nil {
		return run, err
	}
	line, err := callers(c.Reader, t, row)
	if err != nil {
		return run, err
	}
	if run, err = c.runLike(t, row, cause); err != nil {
		return run, err
	}
	run.Agent = line[0].Graph
	if run, err = c.startBranch(t, run, fork.Input); err != nil {
		return run, err
	}
	err = errors.Join(c.leaveBranch(t), c.fork(t, run, line, func(level int, child *durable.Checkpoint) error {
		if level == 0 {
			child.Effect = slices.Clone(choices)
		}
		if level < len(line)-1 {
			return nil
		}
		return c.amend(t, line, child, fork)
	}))
	if err != nil || cause != CauseUpdate {
		return run, err
	}
	return run, c.restAtHead(t.ID)
}

// runLike returns an unsaved run with the settings of the one that made a checkpoint.
func (c *change) runLike(t models.Thread, at models.Checkpoint, cause Cause) (models.Run, error) {
	maker, err := c.Run(at.RunID)
	return models.Run{Agent: at.Agent, Cause: string(cause), Context: maker.Context, Breakpoints: maker.Breakpoints, Base: &t.Head}, err
}

// startBranch saves the run that a fork belongs to.
func (c *change) startBranch(t models.Thread, run models.Run, input *Input) (models.Run, error) {
	if input != nil {
		sent := *input
		sent.Agent, run.Cause = cmp.Or(sent.Agent, run.Agent), string(CauseInput)
		return c.sendOrCorrect(t, sent, run)
	}
	if Cause(run.Cause) == CauseUpdate {
		err := c.record(t, &run)
		return run, err
	}
	_, err := c.engine.Agent(run.Agent)
	if err == nil {
		err = c.revive(t, &run)
	}
	return run, err
}

// leaveBranch supersedes the requests of the branch that the thread is on.
func (c *change) leaveBranch(t models.Thread) error {
	return errors.Join(c.closeRequests(t, RequestSuperseded), c.SetDecision(t.ID, string(NeverAsked)))
}

// callers returns the checkpoints from the top graph's down to the given one.
// All but the last have their calls' records.
func callers(r models.Reader, t models.Thread, row models.Checkpoint) ([]*durable.Checkpoint, error) {
	at, err := outline(row)
	line := []*durable.Checkpoint{at}
	for err == nil && at.Namespace != "" {
		at, _, err = findCall(r, t, graph.Caller(at.Namespace))
		line = append([]*durable.Checkpoint{at}, line...)
	}
	return line, err
}

// fork adds a child to each checkpoint of a line, which edit may change before
// it is saved. Calls belong to a checkpoint, so the children's are new, and a
// subagent's namespace moves to the new call above it.
func (c *change) fork(t models.Thread, run models.Run, line []*durable.Checkpoint, edit func(level int, child *durable.Checkpoint) error) error {
	codec := c.codec(t)
	namespace := ""
	var branch []*durable.Checkpoint
	for level, old := range line {
		old.Flow.Passed = level < len(line)-1
		child := childOf(old, namespace)
		if err := edit(level, &child); err != nil {
			return err
		}
		if err := codec.saveFork(run, &child); err != nil {
			return err
		}
		if branch = append(branch, &child); level == len(line)-1 {
			return codec.forkFiles(run, line, branch)
		}
		below := line[level+1].Namespace
		move := func(under string) string {
			return child.Namespace + strings.Replace(strings.TrimPrefix(under, old.Namespace), old.ID, child.ID, 1)
		}
		_, inside := graph.SplitCallID(graph.Caller(below))
		before, earlier := child.Records[inside].Progress.Before(below)
		for i := range child.Records {
			switch record := &child.Records[i]; {
			case i == inside:
				*record = durable.Record{Progress: before}
			case record.Status == durable.Done:
				record.Progress = durable.Progress{} // the effect was the old call's
			default:
				continue
			}
			if err := codec.saveCall(run.ID, &child, i); err != nil {
				return err
			}
		}
		for _, under := range earlier {
			if err := codec.forkEnd(run, under, move(under)); err != nil {
				return err
			}
		}
		namespace = move(below)
	}
	return nil
}

// childOf returns an unsaved child of old, with no effect, in a namespace.
func childOf(old *durable.Checkpoint, namespace string) durable.Checkpoint {
	child := *old
	child.ParentRow, child.Namespace, child.Step, child.Source = old.Row, namespace, old.Step+1, durable.SourceFork
	child.Flow.Request = "" // its breakpoint asks again
	return child
}

func (c *codec) saveFork(run models.Run, child *durable.Checkpoint) error {
	if err := c.saveCheckpoint(run.ID, child); err != nil {
		return err
	}
	return c.emit(c.thread, run.ID, checkpointEvent(child))
}

// forkEnd lets a subgraph's new namespace start where its old one ended.
func (c *codec) forkEnd(run models.Run, from, to string) error {
	row, err := c.LastCheckpointUnder(c.thread.ID, graph.Caller(from), from)
	if errors.Is(err, models.ErrNotFound) { // it refused its input
		return nil
	} else if err != nil {
		return err
	}
	end, err := outline(row)
	if err == nil {
		end.Flow.Passed = true
		err = c.saveFork(run, new(childOf(end, to)))
	}
	return err
}
