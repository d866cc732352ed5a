package models

import (
	"slices"

	"gorm.io/gorm"
)

// Request is a pause that waits for a person.
type Request struct {
	ID       int64
	UUID     string
	ThreadID int64
	RootID   int64
	RunID    int64
	BudgetID int64
	CallID   string
	// Agents is the chain of delegation, outermost first.
	Agents       []string `gorm:"serializer:json"`
	Value        string
	AnswerSchema string
	// Live says that the call is still running, so the request cannot outlast its run.
	Live bool
	// Shared marks a request that stands for its members, and is not its thread's own.
	// MemberOf is its public id in each of them. Lists show it in their place.
	Shared   bool
	MemberOf string
	Status   string
	Answer   string
	Created  Time
	Closed   Time

	// The public ids of ThreadID and RootID, filled in by queries.
	ThreadUUID string `gorm:"->"`
	RootUUID   string `gorm:"->"`
}

func (r Reader) requests() *gorm.DB {
	return r.db.Table("requests q").Select("q.*, t.uuid AS thread_uuid, root.uuid AS root_uuid").
		Joins("JOIN threads t ON t.id = q.thread_id").Joins("JOIN threads root ON root.id = q.root_id")
}

// Request returns a request by its public id.
func (r Reader) Request(uuid string) (Request, error) {
	return one[Request](r.requests().Where("q.uuid = ?", uuid))
}

// RequestsByUUID returns those of the requests that exist, in no order.
func (r Reader) RequestsByUUID(uuids []string) (requests []Request, _ error) {
	for chunk := range slices.Chunk(uuids, maxKeys) {
		rows, err := all[Request](r.requests().Where("q.uuid IN ?", chunk))
		if err != nil {
			return nil, err
		}
		requests = append(requests, rows...)
	}
	return requests, nil
}

// Requests returns requests, newest first. A thread, which stands for its tasks
// at any depth too, or a status narrows them.
func (r Reader) Requests(under *Thread, status string, limit int) ([]Request, error) {
	query := r.requests().Where("q.member_of = ''")
	if under != nil {
		query = query.Where("q.root_id = ?", under.Root())
		if under.ParentID != 0 {
			query = query.Where(`q.uuid IN (WITH RECURSIVE tree (id) AS (SELECT id FROM threads WHERE id = ?
				UNION ALL SELECT t.id FROM threads t JOIN tree ON t.parent_id = tree.id)
				SELECT CASE WHEN member_of = '' THEN uuid ELSE member_of END FROM requests WHERE thread_id IN (SELECT id FROM tree))`, under.ID)
		}
	}
	switch {
	case status != "" && under != nil:
		// The concatenation keeps the planner to the index by root, which is the narrow one.
		query = query.Where("q.status || '' = ?", status)
	case status != "":
		query = query.Where("q.status = ?", status)
	}
	return all[Request](limited(query.Order("q.id DESC"), limit))
}

// PendingRequests returns a thread's own pending requests, in no order.
func (r Reader) PendingRequests(threadID int64) ([]Request, error) {
	return all[Request](r.db.Where("thread_id = ? AND status = 'pending' AND NOT shared", threadID))
}

// HasPendingRequest reports whether a request of the thread's own is pending.
func (r Reader) HasPendingRequest(threadID int64) (bool, error) {
	return r.exists("SELECT 1 FROM requests WHERE thread_id = ? AND status = 'pending' AND NOT shared", threadID)
}

// CountPendingRequests counts the pending requests of all threads.
func (r Reader) CountPendingRequests() (count int, _ error) {
	err := scan(r.db.Raw("SELECT count(*) FROM requests WHERE status = 'pending' AND member_of = ''").Row(), &count)
	return count, err
}

// CreateRequest inserts request and sets its ID.
func (tx *Tx) CreateRequest(request *Request) error { return tx.db.Create(request).Error }

// CloseRequest changes a request's status and answer, if it still has the status
// that it was read with, and reports whether it had.
func (tx *Tx) CloseRequest(request Request, status, answer string) (bool, error) {
	result := tx.db.Exec("UPDATE requests SET status = ?, answer = ?, closed = ? WHERE id = ? AND status = ?",
		status, answer, Now(), request.ID, request.Status)
	return result.RowsAffected == 1, result.Error
}
