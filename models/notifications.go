package models

// Notification is a message about a task, in its supervisor's mailbox. One with
// no TaskID is input that waits for its agent to come back.
type Notification struct {
	ID       int64
	ThreadID int64
	TaskID   int64
	Message  string // a list of writes
	// DeliveredBy is the run whose checkpoint added it to the conversation.
	DeliveredBy int64
	Created     Time
}

var notificationTable = tableOf[Notification]()

// Mailbox returns a thread's undelivered notifications, oldest first.
func (r Reader) Mailbox(threadID int64) ([]Notification, error) {
	return notificationTable().all(r, "thread_id = ? + 0 AND delivered_by = 0 ORDER BY id", threadID)
}

// CreateNotification inserts n and sets its ID.
func (tx *Tx) CreateNotification(n *Notification) error { return tx.db.Create(n).Error }

// Deliver marks a notification as delivered by a run.
func (tx *Tx) Deliver(id, runID int64) error {
	return tx.db.Exec("UPDATE notifications SET delivered_by = ? WHERE id = ?", runID, id).Error
}

// Undeliver returns the notifications that a run delivered to the mailbox.
func (tx *Tx) Undeliver(run Run) error {
	return tx.db.Exec("UPDATE notifications SET delivered_by = 0 WHERE thread_id = ? AND delivered_by = ?", run.ThreadID, run.ID).Error
}
