package models

import "gorm.io/gorm"

// Task is a task's thread with a summary of its runs.
type Task struct {
	Thread      `gorm:"embedded"`
	ParentUUID  string
	ParentAgent string
	ParentTitle string
	Runs        int
	LastRun     string
}

const selectTasks = `SELECT t.*, p.uuid AS parent_uuid, p.agent AS parent_agent, p.title AS parent_title,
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

// TaskFilter chooses tasks. Its zero value chooses all.
type TaskFilter struct {
	ParentID int64
	Statuses []string
}

func (r Reader) taskRows(f TaskFilter) *gorm.DB {
	query, status := r.db.Table("threads"), "task_status"
	if f.ParentID != 0 {
		// The concatenation keeps the planner to the index by parent.
		query, status = query.Where("parent_id = ?", f.ParentID), "task_status || ''"
	}
	if len(f.Statuses) > 0 {
		return query.Where(status+" IN ?", f.Statuses)
	}
	return query.Where(status + " > ''")
}

// FindTasks returns a part of a list of tasks, newest first.
func (r Reader) FindTasks(f TaskFilter, offset, limit int) ([]Task, error) {
	keys := limited(r.taskRows(f).Select("id").Order("id DESC"), limit).Offset(offset)
	return all[Task](r.db.Raw(selectTasks+"WHERE t.id IN (?) ORDER BY t.id DESC", keys))
}

// CountTasks counts tasks by their status.
func (r Reader) CountTasks(f TaskFilter) ([]Tally, error) {
	return all[Tally](r.taskRows(f).Select("task_status AS name, count(*) AS count").Group("task_status"))
}
