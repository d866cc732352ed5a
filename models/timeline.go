package models

import (
	"cmp"
	"math"
)

// RunEvents is where the events of a run lie in its thread's log.
type RunEvents struct {
	RunID int64
	// First and Last are the numbers of the run's own first and last changes of status.
	First, Last int64
}

// EventsOfRun returns where a run has its events.
func (r Reader) EventsOfRun(run Run) (RunEvents, error) {
	events := RunEvents{RunID: run.ID}
	err := r.db.Raw("SELECT coalesce(min(number), 0), coalesce(max(number), 0) FROM events WHERE thread_id = ? AND run_id = ? AND type = 'run'",
		run.ThreadID, run.ID).Row().Scan(&events.First, &events.Last)
	return events, err
}

// EventFilter chooses events of a thread. What is left zero chooses all.
type EventFilter struct {
	// After and Before bound the numbers, and are left out.
	After, Before int64
	RunID         int64
	Types         []string
	// Subject is the id that the events are about.
	Subject     string
	NewestFirst bool
	Limit       int
}

// FindEvents returns the events that a filter chooses.
func (r Reader) FindEvents(threadID int64, f EventFilter) ([]Event, error) {
	query := r.db.Where("thread_id = ? AND number > ?", threadID, f.After)
	if f.Before > 0 {
		query = query.Where("number < ?", f.Before)
	}
	if f.RunID != 0 {
		query = query.Where("run_id = ?", f.RunID)
	}
	if len(f.Types) > 0 {
		query = query.Where("type IN ?", f.Types)
	}
	if f.Subject != "" {
		start := `{"subject":"` + f.Subject + `"`
		query = query.Where("substr(data, 1, ?) = ?", len(start), start)
	}
	if f.NewestFirst {
		return all[Event](limited(query.Order("number DESC"), f.Limit))
	}
	return all[Event](limited(query.Order("number"), f.Limit))
}

// TreeRun is a run with the public id of its thread.
type TreeRun struct {
	Run        `gorm:"embedded"`
	ThreadUUID string
}

// RunsUpTo returns a thread's runs up to a key, newest first.
func (r Reader) RunsUpTo(threadID, id int64, limit int) ([]Run, error) {
	return all[Run](r.db.Where("thread_id = ? AND id <= ?", threadID, id).Order("id DESC").Limit(limit))
}

// RunsAfter returns a thread's runs after a key, oldest first.
func (r Reader) RunsAfter(threadID, id int64, limit int) ([]Run, error) {
	return all[Run](r.db.Where("thread_id = ? AND id > ?", threadID, id).Order("id").Limit(limit))
}

// RunBefore returns the last of a thread's runs that had been made at a time.
func (r Reader) RunBefore(threadID int64, at Time) (Run, error) {
	return one[Run](r.db.Where("thread_id = ? AND created <= ?", threadID, at).Order("id DESC"))
}

// RunInTree returns a run of a thread, or of a task below it.
func (r Reader) RunInTree(threadID int64, uuid string) (TreeRun, error) {
	return one[TreeRun](r.db.Raw(withTree+`SELECT r.*, tree.uuid AS thread_uuid FROM runs r JOIN tree ON tree.id = r.thread_id
		WHERE r.uuid = ?`, threadID, uuid))
}

// TaskRunsBetween returns the runs of the tasks below a thread that went on, or
// had a request open, between two times. The newest come first.
func (r Reader) TaskRunsBetween(threadID int64, from, to Time, limit int) ([]TreeRun, error) {
	return all[TreeRun](r.db.Raw(withTree+`SELECT r.*, tree.uuid AS thread_uuid FROM tree CROSS JOIN runs r
		WHERE r.thread_id = tree.id AND tree.id <> ? AND r.created < ? AND (r.ended = 0 OR r.ended >= ? OR EXISTS
			(SELECT 1 FROM requests q WHERE q.thread_id = tree.id AND q.run_id = r.id AND (q.closed = 0 OR q.closed >= ?)))
		ORDER BY r.id DESC LIMIT ?`, threadID, threadID, to, from, from, limit))
}

// CheckpointInTree returns a checkpoint of a thread, or of a task below it.
func (r Reader) CheckpointInTree(threadID, number int64, uuid string) (Checkpoint, error) {
	return one[Checkpoint](r.db.Raw(withTree+`SELECT c.* FROM tree CROSS JOIN checkpoints c
		WHERE c.thread_id = tree.id AND c.number = ? AND c.uuid = ?`, threadID, number, uuid))
}

// StepEnd returns the checkpoint that took in the results of a checkpoint's step.
func (r Reader) StepEnd(of Checkpoint) (Checkpoint, error) {
	return one[Checkpoint](r.db.Where("thread_id = ? AND number > ? AND parent = ? AND namespace = ? AND source <> 'fork'",
		of.ThreadID, of.Number, of.Number, of.Namespace).Order("number"))
}

// StepBeside returns the nearest checkpoint after a number, or before it, that has calls.
func (r Reader) StepBeside(threadID, number int64, later bool) (Checkpoint, error) {
	query := r.db.Where("thread_id = ? AND next NOT IN ('null', '[]')", threadID)
	if later {
		return one[Checkpoint](query.Where("number > ?", number).Order("number"))
	}
	return one[Checkpoint](query.Where("number < ?", number).Order("number DESC"))
}

// RequestsOfRun returns the last requests that a run raised, newest first.
func (r Reader) RequestsOfRun(threadID, runID int64, limit int) ([]Request, error) {
	return all[Request](r.db.Where("thread_id = ? AND run_id = ? AND NOT shared", threadID, runID).Order("id + 0 DESC").Limit(limit))
}

// RequestsOfCall returns the last requests that a call raised, newest first.
func (r Reader) RequestsOfCall(threadID int64, callID string, limit int) ([]Request, error) {
	return all[Request](r.db.Where("thread_id = ? AND call_id = ? AND NOT shared", threadID, callID).Order("id + 0 DESC").Limit(limit))
}

// FreeAt returns when the runs that went ahead of a run on its thread had all
// ended, or the greatest Time while one has not.
func (r Reader) FreeAt(run Run) (free Time, _ error) {
	const never = Time(math.MaxInt64)
	err := scan(r.db.Raw(`SELECT coalesce(max(CASE WHEN ended = 0 THEN ? ELSE ended END), 0) FROM runs
		WHERE thread_id = ? AND id <> ? AND ((started > 0 AND started < ?) OR (started = 0 AND ended = 0 AND ? AND id < ?))`,
		never, run.ThreadID, run.ID, cmp.Or(run.Started, run.Ended, never), run.Status == "pending", run.ID).Row(), &free)
	return free, err
}
