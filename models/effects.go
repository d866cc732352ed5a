package models

import "gorm.io/gorm"

// ActedCall is a call that began an effect outside the database. What comes
// from its checkpoint is empty if a rollback has deleted that.
type ActedCall struct {
	Call           `gorm:"embedded"`
	CheckpointUUID string
	Namespace      string
	Agent          string
	Next           string
}

// ActedQuery chooses among a thread's calls that have acted.
type ActedQuery struct {
	ThreadID int64
	// From is the first checkpoint whose step counts.
	From int64
	// Tasks adds the calls that tasks at any depth have started since TasksSince.
	Tasks      bool
	TasksSince Time
	// Also has calls that count as if they had acted, each as "<thread>:<checkpoint>:<position>".
	Also []string
}

// ItemChanges returns the changes that a thread and its tasks have made to the items alone.
func (r Reader) ItemChanges(threadID int64) ([]FileChange, error) {
	return all[FileChange](r.db.Select("thread_id, calls").Where("writes = '' AND thread_id IN "+treeIDs, threadID))
}

func (r Reader) acted(q ActedQuery) *gorm.DB {
	query := r.db.Table("calls k")
	if len(q.Also) == 0 {
		query = query.Where("k.acted")
	} else {
		query = query.Where("(k.acted OR k.thread_id || ':' || k.checkpoint || ':' || k.position IN ?)", q.Also)
	}
	if !q.Tasks {
		return query.Where("k.thread_id = ? AND k.checkpoint >= ?", q.ThreadID, q.From)
	}
	return query.Where("k.thread_id IN "+treeIDs, q.ThreadID).
		Where("CASE WHEN k.thread_id = ? THEN k.checkpoint >= ? ELSE k.started >= ? END", q.ThreadID, q.From, q.TasksSince)
}

// ActedCalls returns the newest such calls, newest first, and how many there are in all.
func (r Reader) ActedCalls(q ActedQuery, limit int) (_ []ActedCall, total int64, _ error) {
	if err := r.acted(q).Count(&total).Error; err != nil || total == 0 {
		return nil, 0, err
	}
	calls, err := all[ActedCall](limited(r.acted(q).Select("k.*, c.uuid AS checkpoint_uuid, c.namespace, c.agent, c.next").
		Joins("LEFT JOIN checkpoints c ON c.thread_id = k.thread_id AND c.number = k.checkpoint").
		Order("k.started DESC, k.position DESC"), limit))
	return calls, total, err
}

// TaskOrigins returns the ThreadID and Origin of the runs that a thread's calls have given its tasks.
func (r Reader) TaskOrigins(parentID int64) ([]Run, error) {
	return all[Run](r.db.Select("thread_id, origin").Where("origin <> '' AND thread_id IN (SELECT id FROM threads WHERE parent_id = ?)", parentID))
}
