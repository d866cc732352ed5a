package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// TaskQuery chooses tasks. Its zero value chooses those of all threads.
type TaskQuery struct {
	// ParentID chooses a thread's own tasks.
	ParentID      string
	Statuses      []TaskStatus
	Offset, Limit int
}

// TaskDetail is a task with what a board shows beside it.
type TaskDetail struct {
	Task
	ParentAgent, ParentTitle string
	// Step names the nodes and tools that a task which has not ended is at, each
	// once. One inside an inline subagent is "<agent>: <name>".
	Step []string
	// Usage includes that of the tasks below it.
	Usage Usage
}

func (q TaskQuery) filter(r models.Reader) (filter models.TaskFilter, _ error) {
	for _, status := range q.Statuses {
		filter.Statuses = append(filter.Statuses, string(status))
	}
	if q.ParentID == "" {
		return filter, nil
	}
	parent, err := findThread(r, q.ParentID)
	filter.ParentID = parent.ID
	return filter, err
}

// FindTasks returns the tasks that a query chooses, newest first, as of one commit.
func (e *Engine) FindTasks(ctx context.Context, query TaskQuery) (tasks []TaskDetail, _ error) {
	err := e.db.Snapshot(ctx, func(r models.Reader) error {
		filter, err := query.filter(r)
		if err != nil {
			return err
		}
		rows, err := r.FindTasks(filter, query.Offset, query.Limit)
		if err == nil {
			tasks, err = convert(rows, func(row models.Task) (TaskDetail, error) { return detailOf(r, row) })
		}
		return err
	})
	return tasks, err
}

// CountTasks counts them by their status, whatever the query's Offset and Limit.
func (e *Engine) CountTasks(ctx context.Context, query TaskQuery) (map[TaskStatus]int, error) {
	r := e.db.Read(ctx)
	filter, err := query.filter(r)
	if err != nil {
		return nil, err
	}
	tallies, err := r.CountTasks(filter)
	return countsOf[TaskStatus](tallies), err
}

// TaskDetail returns one task as FindTasks does.
func (e *Engine) TaskDetail(ctx context.Context, id string) (task TaskDetail, _ error) {
	err := e.db.Snapshot(ctx, func(r models.Reader) error {
		row, err := findTask(r, id)
		if err == nil {
			task, err = detailOf(r, row)
		}
		return err
	})
	return task, err
}

func detailOf(r models.Reader, row models.Task) (TaskDetail, error) {
	task := TaskDetail{Task: taskOf(row), ParentAgent: row.ParentAgent, ParentTitle: row.ParentTitle}
	used, err := r.TreeUsage(row.ID)
	for _, u := range used {
		task.Usage.add(u.Usage)
	}
	if err != nil || task.Status.Ended() || row.Head == 0 {
		return task, err
	}
	head, err := r.Checkpoint(row.ID, row.Head)
	if err == nil {
		task.Step, err = openCalls(r, head)
	}
	return task, err
}

// openCalls names a step's unfinished calls, or those of the subagents that they run. It loads no state.
func openCalls(r models.Reader, row models.Checkpoint) (names []string, _ error) {
	at, err := outline(row)
	if err != nil {
		return nil, err
	}
	saved, err := r.Calls(row.ThreadID, row.Number)
	if err != nil {
		return nil, err
	}
	for i, target := range at.Next {
		if slices.ContainsFunc(saved, func(c models.Call) bool {
			return c.Position == i && (durable.Status(c.Status) == durable.Done || durable.Status(c.Status) == durable.Failed)
		}) {
			continue
		}
		found := []string{cmp.Or(target.Label, target.Node)}
		if row.Namespace != "" {
			found[0] = row.Agent + ": " + found[0]
		}
		inner, err := r.LastCheckpointUnder(row.ThreadID, graph.CallID(at.ID, i), "")
		if err == nil {
			found, err = openCalls(r, inner)
		}
		if err != nil && !errors.Is(err, models.ErrNotFound) {
			return nil, err
		}
		names = append(names, slices.DeleteFunc(found, func(name string) bool { return slices.Contains(names, name) })...)
	}
	return names, nil
}
