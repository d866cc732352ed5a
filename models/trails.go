package models

import (
	"database/sql"
	"slices"
)

// These queries read thousands of rows for a long thread, so they take few
// columns and scan them without reflection.

// each calls scan for every row of a query.
func (r Reader) each(scan func(into func(...any) error) error, query string, args ...any) error {
	return eachRow(r.db.Raw(query, args...), func(rows *sql.Rows) (bool, error) { return true, scan(rows.Scan) })
}

// CheckpointOutlines returns a thread's checkpoints between two numbers, oldest
// first, without RunID, Namespace, Effect and Event.
func (r Reader) CheckpointOutlines(threadID, first, last int64) (checkpoints []Checkpoint, _ error) {
	var c Checkpoint
	err := r.each(func(into func(...any) error) error {
		err := into(&c.Number, &c.UUID, &c.Parent, &c.Caller, &c.Agent, &c.Step, &c.Source, &c.Next, &c.Flow, (*int64)(&c.Created))
		checkpoints = append(checkpoints, c)
		return err
	}, `SELECT number, uuid, parent, caller, agent, step, source, next, flow, created FROM checkpoints
		WHERE thread_id = ? AND number BETWEEN ? AND ? ORDER BY number`, threadID, first, last)
	return checkpoints, err
}

// CallOutlines returns the calls of those checkpoints with their status, result,
// Acted and times. Only one that waits has its Progress.
func (r Reader) CallOutlines(threadID, first, last int64) (calls []Call, _ error) {
	var c Call
	err := r.each(func(into func(...any) error) error {
		err := into(&c.Checkpoint, &c.Position, &c.Status, &c.Result, &c.Progress, &c.Acted, (*int64)(&c.Started), (*int64)(&c.Ended))
		calls = append(calls, c)
		return err
	}, `SELECT checkpoint, position, status, result, CASE WHEN status = 'waiting' THEN progress ELSE '' END, acted, started, ended
		FROM calls WHERE thread_id = ? AND checkpoint BETWEEN ? AND ?`, threadID, first, last)
	return calls, err
}

// SubgraphEnds returns the newest checkpoint of each subgraph of some calls, by
// the call's id. They are the calls of the checkpoints between two public ids.
func (r Reader) SubgraphEnds(threadID int64, firstUUID, lastUUID string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	err := r.each(func(into func(...any) error) error {
		var caller string
		var number int64
		err := into(&caller, &number)
		ends[caller] = append(ends[caller], number)
		return err
	}, `SELECT caller, max(number) FROM checkpoints WHERE thread_id = ? AND caller <> '' AND caller BETWEEN ? AND ?
		GROUP BY caller, namespace`, threadID, firstUUID, lastUUID+"_z")
	return ends, err
}

// MarkedResults returns those of some tool results' payloads that are marked as failed or edited.
// A quote inside a JSON string is escaped, so no text can pass for a mark.
func (r Reader) MarkedResults(ids []int64) (marked []Payload, _ error) {
	for chunk := range slices.Chunk(ids, maxKeys) {
		found, err := all[Payload](r.db.Where(`id IN ? AND (body LIKE '%"failed":true%' OR body LIKE '%"edited_args":%')`, chunk))
		if err != nil {
			return nil, err
		}
		marked = append(marked, found...)
	}
	return marked, nil
}

// StartedTask is a task's thread with the id of the call that started it.
type StartedTask struct {
	Thread
	Origin string
	// HasTasks says that it has started tasks of its own.
	HasTasks bool
}

// StartedTasks returns a thread's own tasks, oldest first, with their ids, agent, statuses, counters and times.
func (r Reader) StartedTasks(parentID int64) (tasks []StartedTask, _ error) {
	var t StartedTask
	err := r.each(func(into func(...any) error) error {
		err := into(&t.ID, &t.UUID, &t.Agent, &t.TaskStatus, &t.Head, &t.LastEvent, &t.ActiveRunID,
			(*int64)(&t.Created), (*int64)(&t.Updated), &t.Origin, &t.HasTasks)
		tasks = append(tasks, t)
		return err
	}, `SELECT id, uuid, agent, task_status, head, last_event, active_run_id, created, updated,
		coalesce((SELECT origin FROM runs WHERE thread_id = t.id ORDER BY id LIMIT 1), ''),
		EXISTS (SELECT 1 FROM threads WHERE parent_id = t.id)
		FROM threads t WHERE parent_id = ? ORDER BY id`, parentID)
	return tasks, err
}

// CallsWaitingAt returns the calls under a root thread that had a request open at a moment.
func (r Reader) CallsWaitingAt(rootID int64, at Time) (callIDs []string, _ error) {
	err := r.db.Raw("SELECT call_id FROM requests WHERE root_id = ? AND created <= ? AND (closed = 0 OR closed > ?)", rootID, at, at).Scan(&callIDs).Error
	return callIDs, err
}
