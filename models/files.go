package models

// FileChange is what one call did to a thread's files or to the items, and the
// receipt that keeps it from doing so again.
type FileChange struct {
	ID       int64
	ThreadID int64
	// Checkpoint is the top graph's, whose step was under way. The checkpoint
	// after it has the Writes too.
	Checkpoint int64
	RunID      int64
	// Calls holds the ids of the calls from the top graph's down to the one that
	// made the change, with a space between them.
	Calls  string
	Name   string
	Writes string // a list of writes; empty if only items changed
	Result string
}

var fileChangeTable = tableOf[FileChange]()

// FileChanges returns the changes made in a checkpoint's step, in order.
func (r Reader) FileChanges(threadID, checkpoint int64) ([]FileChange, error) {
	return fileChangeTable().all(r, "thread_id = ? + 0 AND checkpoint = ? + 0 ORDER BY id", threadID, checkpoint)
}

// SameFileChange returns the saved change of the same call and name.
func (r Reader) SameFileChange(c FileChange) (FileChange, error) {
	return one[FileChange](r.db.Where("thread_id = ? AND checkpoint = ? AND calls = ? AND name = ?", c.ThreadID, c.Checkpoint, c.Calls, c.Name))
}

// AddFileChange inserts a change after the others of its step.
func (tx *Tx) AddFileChange(change FileChange) error {
	change.ID = 0
	return tx.db.Create(&change).Error
}

// DeleteFileChanges undoes a run's changes to its thread's files. Those to items
// cannot be undone, and keep their receipts.
func (tx *Tx) DeleteFileChanges(run Run) error {
	return tx.db.Exec("DELETE FROM file_changes WHERE thread_id = ? AND run_id = ? AND writes <> ''", run.ThreadID, run.ID).Error
}
