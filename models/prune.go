package models

import "slices"

// OldRoots returns the keys, after one, of root threads that have not themselves changed since a time.
func (r Reader) OldRoots(before Time, afterID int64, limit int) (ids []int64, _ error) {
	err := r.db.Raw("SELECT id FROM threads WHERE parent_id = 0 AND id > ? AND updated < ? ORDER BY id LIMIT ?", afterID, before, limit).Scan(&ids).Error
	return ids, err
}

// TreeMember is a thread of a tree, with what may still depend on it.
type TreeMember struct {
	ID      int64
	UUID    string
	Updated Time
	// Working says that it has an unfinished run or is a task that has not ended,
	// Asking that a request of its is pending, and Sending that a delivery is.
	Working, Asking, Sending bool
}

// TreeMembers returns a thread and the tasks below it. It returns none for a thread that is gone.
func (r Reader) TreeMembers(threadID int64) (members []TreeMember, _ error) {
	if _, err := r.lockTreeOf("?", threadID); err != nil {
		return nil, err
	}
	err := r.each(func(into func(...any) error) error {
		var m TreeMember
		err := into(&m.ID, &m.UUID, &m.Updated, &m.Working, &m.Asking, &m.Sending)
		members = append(members, m)
		return err
	}, withTree+`SELECT t.id, t.uuid, t.updated, t.status = 'busy' OR t.task_status IN `+liveTask+`,
		EXISTS (SELECT 1 FROM requests WHERE thread_id = t.id AND status = 'pending'),
		EXISTS (SELECT 1 FROM deliveries WHERE thread_id = t.id)
		FROM tree CROSS JOIN threads t WHERE t.id = tree.id`, threadID)
	return members, err
}

const liveTask = "('pending', 'running', 'waiting')"

// Stretch is the part of a thread's log from a run's first change of status to its last.
type Stretch struct {
	ThreadID int64
	RunEvents
	// Ended is the time of the last.
	Ended Time
}

// Stretches returns those of all runs, rolled back ones too, in order from after one.
func (r Reader) Stretches(after Stretch, limit int) (stretches []Stretch, _ error) {
	err := r.each(func(into func(...any) error) error {
		var s Stretch
		err := into(&s.ThreadID, &s.RunID, &s.First, &s.Last, &s.Ended)
		stretches = append(stretches, s)
		return err
	}, `SELECT thread_id, run_id, min(number), max(number), max(created) FROM events
		WHERE type = 'run' AND (thread_id, run_id) > (?, ?) GROUP BY thread_id, run_id ORDER BY thread_id, run_id LIMIT ?`,
		after.ThreadID, after.RunID, limit)
	return stretches, err
}

// StretchInUse reports whether a run has yet to end, has a pending request, or is, or started, a task that has not ended.
// The concatenation keeps the planner to the index by parent.
func (r Reader) StretchInUse(s Stretch) (bool, error) {
	return r.exists(`SELECT 1 FROM runs WHERE id = ? AND ended = 0
		UNION ALL SELECT 1 FROM requests WHERE thread_id = ? AND run_id = ? AND status = 'pending'
		UNION ALL SELECT 1 FROM threads WHERE id = ? AND task_status IN `+liveTask+`
		UNION ALL SELECT 1 FROM threads WHERE parent_id = ? AND parent_run_id = ? AND task_status || '' IN `+liveTask,
		s.RunID, s.ThreadID, s.RunID, s.ThreadID, s.ThreadID, s.RunID)
}

// laterTokens are a stretch's token events, except each reply's first, which tells how long the model took to begin.
func (r Reader) laterTokens() string {
	return `FROM events WHERE thread_id = ? AND number IN (SELECT number FROM (
	SELECT number, row_number() OVER (PARTITION BY ` + r.json("data") + ` ->> 'message' ORDER BY number) AS place FROM events
	WHERE thread_id = ? AND number BETWEEN ? AND ? AND run_id = ? AND type = 'tokens') AS tokens WHERE place > 1)`
}

// CountLaterTokens counts the events that DeleteLaterTokens would delete.
func (r Reader) CountLaterTokens(s Stretch) (count int, _ error) {
	err := r.db.Raw("SELECT count(*) "+r.laterTokens(), s.ThreadID, s.ThreadID, s.First, s.Last, s.RunID).Row().Scan(&count)
	return count, err
}

// DeleteLaterTokens deletes a run's token events but each reply's first, and if there were any, sets its Pruned.
func (tx *Tx) DeleteLaterTokens(s Stretch) (int, error) {
	result := tx.db.Exec("DELETE "+tx.laterTokens(), s.ThreadID, s.ThreadID, s.First, s.Last, s.RunID)
	if result.Error != nil || result.RowsAffected == 0 {
		return 0, result.Error
	}
	return int(result.RowsAffected), tx.db.Exec("UPDATE runs SET pruned = TRUE WHERE id = ?", s.RunID).Error
}

func (r Reader) promptOfEvent() string {
	return "coalesce(" + r.json("data") + " -> 'sent' ->> 'prompt', '')"
}

// UnusedPrompts returns the hashes of the prompts that no model call names. It reads every event.
func (r Reader) UnusedPrompts() (hashes []string, _ error) {
	err := r.db.Raw("SELECT hash FROM prompts EXCEPT SELECT " + r.promptOfEvent() + " FROM events WHERE type = 'model'").Scan(&hashes).Error
	return hashes, err
}

// PromptsUsedSince returns the hashes that the model calls from a time on have named.
func (r Reader) PromptsUsedSince(since Time) (hashes []string, _ error) {
	err := r.db.Raw("SELECT DISTINCT "+r.promptOfEvent()+` FROM events
		WHERE thread_id IN (SELECT id FROM threads WHERE updated >= ?) AND type = 'model' AND created >= ?`, since, since).Scan(&hashes).Error
	return hashes, err
}

// DeletePrompts removes prompts by their hashes.
func (tx *Tx) DeletePrompts(hashes []string) error {
	for chunk := range slices.Chunk(hashes, maxKeys) {
		if err := tx.db.Exec("DELETE FROM prompts WHERE hash IN ?", chunk).Error; err != nil {
			return err
		}
	}
	return nil
}
