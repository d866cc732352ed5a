package models

// Task is a task's thread with a summary of its runs.
type Task struct {
	Thread     `gorm:"embedded"`
	ParentUUID string
	Runs       int
	LastRun    string
}

const selectTasks = `SELECT t.*, p.uuid AS parent_uuid,
	(SELECT count(*) FROM runs WHERE thread_id = t.id) AS runs,
	(SELECT uuid FROM runs WHERE thread_id = t.id ORDER BY id DESC LIMIT 1) AS last_run
	FROM threads t JOIN threads p ON p.id = t.parent_id `

// Tasks returns a thread's own tasks, oldest first.
func (r Reader) Tasks(parentID int64) ([]Task, error) {
	return all[Task](r.db.Raw(selectTasks+"WHERE t.parent_id = ? ORDER BY t.id", parentID))
}

// Task returns a task by its public id.
func (r Reader) Task(uuid string) (Task, error) {
	return one[Task](r.db.Raw(selectTasks+"WHERE t.uuid = ?", uuid))
}

// HasTaskIn reports whether one of a thread's own tasks has one of the statuses.
func (r Reader) HasTaskIn(parentID int64, statuses ...string) (bool, error) {
	return r.exists("SELECT 1 FROM threads WHERE parent_id = ? AND task_status IN ?", parentID, statuses)
}
