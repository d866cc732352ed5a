package engine

import (
	"context"
	"errors"
	"strings"

	"atelier/engine/graph"
	"atelier/models"
)

// RunFrom starts a new branch at a checkpoint, which may be inside a subagent.
// The old branch stays, and its pending requests are superseded. Every call
// after the checkpoint runs again and asks again, except the finished siblings
// of a subagent that it is inside. No tool's effect and no task is undone, and
// no notification is delivered a second time. It is refused if such a sibling
// wrote a file after a change to it that the fork would undo.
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
		maker, err := c.Run(row.RunID)
		if err != nil {
			return models.Run{}, err
		}
		run := models.Run{Agent: line[0].Graph, Cause: string(CauseFork), Context: maker.Context, Breakpoints: maker.Breakpoints, Base: &t.Head}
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
	var branch []*graph.Checkpoint
	for level, old := range line {
		old.Flow.Passed = level < len(line)-1
		child, err := codec.branchOff(run, old, namespace)
		if err != nil {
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
				*record = graph.Record{Progress: before}
			case record.Status == graph.Done:
				record.Progress = graph.Progress{} // the effect was the old call's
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

// branchOff saves a child of old, with no effect, in a namespace.
func (c *codec) branchOff(run models.Run, old *graph.Checkpoint, namespace string) (graph.Checkpoint, error) {
	child := *old
	child.ParentRow, child.Namespace, child.Step, child.Source = old.Row, namespace, old.Step+1, graph.SourceFork
	child.Flow.Request = "" // its breakpoint asks again
	if err := c.saveCheckpoint(run.ID, &child); err != nil {
		return child, err
	}
	return child, c.emit(c.thread, run.ID, checkpointEvent(&child))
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
		_, err = c.branchOff(run, end, to)
	}
	return err
}
