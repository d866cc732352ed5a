package models

// RemoteStop is a task's cancellation that has yet to reach its server. It outlives the task's thread.
type RemoteStop struct {
	ID       int64
	TaskUUID string
	// Supervisor is the agent among whose subagents Agent is.
	Agent, Supervisor string
	Created           Time
}

// CreateRemoteStop inserts a stop.
func (tx *Tx) CreateRemoteStop(stop *RemoteStop) error { return tx.db.Create(stop).Error }

// RemoteStops returns all the stops.
func (r Reader) RemoteStops() ([]RemoteStop, error) { return all[RemoteStop](r.db) }

// HasRemoteStop reports whether a stop is still there.
func (r Reader) HasRemoteStop(id int64) (bool, error) {
	return r.exists("SELECT 1 FROM remote_stops WHERE id = ?", id)
}

// DeleteRemoteStop removes a task's stop, if it has one.
func (tx *Tx) DeleteRemoteStop(taskUUID string) error {
	return tx.db.Exec("DELETE FROM remote_stops WHERE task_uuid = ?", taskUUID).Error
}

// WaitingRemoteTasks returns the remote tasks that wait for a person.
func (r Reader) WaitingRemoteTasks() ([]Thread, error) {
	return all[Thread](r.db.Where("task_status = 'waiting' AND remote > ''"))
}

// SetTrouble saves what holds up a remote task.
func (tx *Tx) SetTrouble(taskUUID, text string) error {
	return tx.db.Exec("UPDATE threads SET trouble = ? WHERE uuid = ?", text, taskUUID).Error
}
