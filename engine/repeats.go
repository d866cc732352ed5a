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

// Repeats is the work that a fork does again although it does not follow the fork's checkpoint.
// That is each unfinished call beside a subagent that the fork is inside, what that subagent's
// callers did without keeping a result, and the same calls on the branches that this one was forked from.
type Repeats struct {
	// Calls are the unfinished ones, which start again from their input.
	Calls []graph.Target
	// Effects are those of all that work, at any depth, and of its Tasks.
	Effects ToolEffects
	// Tasks are those that it started or corrected.
	Tasks []Task
}

// Repeats returns what a fork at a checkpoint would do again, with its newest effects up to a limit.
func (e *Engine) Repeats(ctx context.Context, threadID, checkpointID string, limit int) (repeats Repeats, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		row, err := findCheckpoint(r, t.ID, checkpointID)
		if err != nil {
			return err
		}
		s := restarted{reader: r, thread: t, first: row.Number, whole: map[string]bool{}, kept: map[string]durable.Progress{}}
		if repeats.Calls, err = s.find(row); err != nil || len(s.whole)+len(s.kept) == 0 {
			return err
		}
		tasks, err := s.tasks()
		if err != nil {
			return err
		}
		for _, task := range tasks {
			repeats.Tasks = append(repeats.Tasks, taskOf(task))
		}
		calls, err := s.acted(tasks)
		if err != nil {
			return err
		}
		if limit > 0 {
			repeats.Effects.Earlier = max(0, len(calls)-limit)
		}
		repeats.Effects.List, err = effectsOf(r, t, calls[repeats.Effects.Earlier:])
		return err
	})
	return repeats, err
}

// restarted finds the calls that change.fork does not keep.
type restarted struct {
	reader models.Reader
	thread models.Thread
	// whole has the ids of the calls that start again with all that is inside them.
	whole map[string]bool
	// kept has what each caller of the forked subagent need not do again.
	kept map[string]durable.Progress
	// first is the number of the earliest checkpoint of either.
	first int64
}

// find fills s for a fork at row, and returns the unfinished calls beside its callers.
func (s *restarted) find(row models.Checkpoint) (unfinished []graph.Target, _ error) {
	line, err := callers(s.reader, s.thread, row)
	if err != nil {
		return nil, err
	}
	for level, at := range line {
		steps, err := s.copies(at)
		if err != nil {
			return nil, err
		}
		for i, target := range at.Next {
			switch {
			case level == len(line)-1:
				s.again(steps[1:], i) // the step itself follows the checkpoint
			case graph.CallID(at.ID, i) == graph.Caller(line[level+1].Namespace):
				for _, id := range steps {
					s.kept[graph.CallID(id, i)], _ = at.Records[i].Progress.Before(line[level+1].Namespace)
				}
			case at.Records[i].Status != durable.Done:
				s.again(steps, i)
				unfinished = append(unfinished, target)
			}
		}
	}
	return unfinished, nil
}

func (s *restarted) again(steps []string, index int) {
	for _, id := range steps {
		s.whole[graph.CallID(id, index)] = true
	}
}

// copies returns a checkpoint's id, and then those of the checkpoints whose step it took over by forks.
func (s *restarted) copies(at *durable.Checkpoint) (ids []string, _ error) {
	row, err := s.reader.Checkpoint(s.thread.ID, at.Row)
	for next := row.Next; err == nil && row.Next == next; row, err = s.reader.Checkpoint(s.thread.ID, row.Parent) {
		ids, s.first = append(ids, row.UUID), min(s.first, row.Number)
		if durable.Source(row.Source) != durable.SourceFork {
			break
		}
	}
	return ids, err
}

// within reports whether a call of a namespace starts again whole, or is inside one that does.
func (s *restarted) within(callID, namespace string) bool {
	return s.whole[callID] || slices.ContainsFunc(strings.Split(namespace, "|"), func(link string) bool { return s.whole[graph.Caller(link)] })
}

func (s *restarted) tasks() ([]models.Task, error) {
	origins, err := s.reader.TaskOrigins(s.thread.ID)
	if err != nil {
		return nil, err
	}
	touched := map[int64]bool{}
	for _, run := range origins {
		id, _ := graph.SplitCallID(run.Origin)
		if checkpointNumber(id) < s.first {
			continue
		}
		at, err := s.reader.Checkpoint(s.thread.ID, checkpointNumber(id))
		if err != nil && !errors.Is(err, models.ErrNotFound) { // a rollback deletes it
			return nil, err
		}
		if at.UUID == id && s.within(run.Origin, at.Namespace) {
			touched[run.ThreadID] = true
		}
	}
	if len(touched) == 0 {
		return nil, nil
	}
	tasks, err := s.reader.Tasks(s.thread.ID)
	return slices.DeleteFunc(tasks, func(task models.Task) bool { return !touched[task.ID] }), err
}

// acted returns the calls with effects among those that start again and their tasks', oldest first.
func (s *restarted) acted(tasks []models.Task) (calls []models.ActedCall, _ error) {
	memories, err := memoryCalls(s.reader, s.thread)
	if err != nil {
		return nil, err
	}
	own, _, err := s.reader.ActedCalls(models.ActedQuery{ThreadID: s.thread.ID, From: s.first, Also: memories}, 0)
	if err != nil {
		return nil, err
	}
	for _, call := range slices.Backward(own) {
		id := graph.CallID(call.CheckpointUUID, call.Position)
		again := s.within(id, call.Namespace)
		if kept, isCaller := s.kept[id]; isCaller {
			if again, err = dropKept(&call, kept); err != nil {
				return nil, err
			}
		}
		if again {
			calls = append(calls, call)
		}
	}
	for _, task := range tasks {
		theirs, _, err := s.reader.ActedCalls(models.ActedQuery{ThreadID: task.ID, Tasks: true, Also: memories}, 0)
		if err != nil {
			return nil, err
		}
		calls = append(calls, theirs...)
	}
	slices.SortStableFunc(calls, func(a, b models.ActedCall) int { return cmp.Compare(a.Started, b.Started) })
	return calls, nil
}

// dropKept takes from a caller the effects whose results a fork keeps, and reports whether it has others.
func dropKept(call *models.ActedCall, kept durable.Progress) (others bool, _ error) {
	var progress durable.Progress
	if err := json.Unmarshal([]byte(call.Progress), &progress); err != nil {
		return false, err
	}
	for key := range kept.Effects {
		delete(progress.Effects, key)
	}
	rest, err := json.Marshal(progress)
	call.Progress = string(rest)
	return progress.Acted() || !call.Acted, err // without an effect, it has changed a memory
}
