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
	Agents []string `gorm:"serializer:json"`
	// Kind is the type of a built-in request, and one word for all others.
	Kind         string
	Value        string
	AnswerSchema string
	// Live says that the call is still running, so the request cannot outlast its run.
	Live bool
	// Shared marks a request that stands for its members, and is not its thread's own.
	// MemberOf is its public id in each of them. Lists show it in their place.
	Shared     bool
	MemberOf   string
	Status     string
	Answer     string
	AnsweredBy string
	Created    Time
	Closed     Time

	// The public ids of ThreadID and RootID, and the latter's title, filled in by queries.
	ThreadUUID string `gorm:"->"`
	RootUUID   string `gorm:"->"`
	RootTitle  string `gorm:"->"`
}

var requestTable = tableOf[Request]()

func (r Reader) requests() *gorm.DB {
	return r.db.Table("requests q").Select("q.*, t.uuid AS thread_uuid, root.uuid AS root_uuid, root.title AS root_title").
		Joins("JOIN threads t ON t.id = q.thread_id").Joins("JOIN threads root ON root.id = q.root_id")
}

// Request returns a request by its public id.
func (r Reader) Request(uuid string) (Request, error) {
	if _, err := r.lockTreeOf("(SELECT thread_id FROM requests WHERE uuid = ?)", uuid); err != nil {
		return Request{}, err
	}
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

// RequestFilter chooses among the requests that lists show. Its zero value chooses all.
type RequestFilter struct {
	// Under stands for its tasks at any depth too, unless Own is set.
	Under    *Thread
	Own      bool
	Statuses []string
	Kind     string
	// Words must each be in the request, its answer, its agents or its root thread's title.
	Words       []string
	ClosedAfter Time
}

// RequestOrder is the order of a list of requests.
type RequestOrder string

// The orders of requests. LastClosed leaves out those that are pending.
const (
	NewestRequest RequestOrder = "q.id DESC"
	OldestRequest RequestOrder = "q.id"
	LastClosed    RequestOrder = "q.closed DESC, q.id DESC"
)

// filtered keeps the planner from the indexes by status, by a concatenation, if another index is the narrow one.
func (r Reader) filtered(f RequestFilter, byStatus bool) *gorm.DB {
	query, unindexed := r.db.Table("requests q"), ""
	if !byStatus || f.Under != nil {
		unindexed = " || ''"
	}
	query = query.Where("q.member_of" + unindexed + " = ''")
	if len(f.Statuses) > 0 {
		query = query.Where("q.status"+unindexed+" IN ?", f.Statuses)
	}
	switch under := f.Under; {
	case under == nil:
	case f.Own:
		query = query.Where("q.thread_id = ?", under.ID)
	case under.ParentID == 0:
		query = query.Where("q.root_id = ?", under.ID)
	default:
		query = query.Where("q.uuid IN (SELECT CASE WHEN member_of = '' THEN uuid ELSE member_of END FROM requests WHERE thread_id IN "+treeIDs+")", under.ID)
	}
	if f.Kind != "" {
		query = query.Where("q.kind = ?", f.Kind)
	}
	for _, word := range f.Words {
		fits, plain, encoded := r.matching(word)
		query = query.Where("((q.value || ' ' || q.answer || ' ' || q.agents)"+fits+" OR q.root_id IN (SELECT id FROM threads WHERE parent_id = 0 AND title"+fits+"))",
			encoded, plain)
	}
	if f.ClosedAfter != 0 {
		query = query.Where("q.closed > ?", f.ClosedAfter)
	}
	return query
}

// Requests returns a part of a list of requests. It reads only the keys of those that it skips.
func (r Reader) Requests(f RequestFilter, order RequestOrder, offset, limit int) ([]Request, error) {
	keys := r.filtered(f, order != LastClosed).Select("q.id").Order(string(order))
	if order == LastClosed {
		keys = keys.Where("q.closed > 0")
	}
	return all[Request](r.requests().Where("q.id IN (?)", limited(keys, limit).Offset(offset)).Order(string(order)))
}

// CountRequests counts requests by their Kind.
func (r Reader) CountRequests(f RequestFilter) ([]Tally, error) {
	return all[Tally](r.filtered(f, true).Select("q.kind AS name, count(*) AS count").Group("q.kind"))
}

// Tally is how many rows have a name in the column that they are counted by.
type Tally struct {
	Name  string
	Count int
}

// PendingRequests returns a thread's own pending requests, in no order.
func (r Reader) PendingRequests(threadID int64) ([]Request, error) {
	return requestTable().all(r, "thread_id = ? AND status = 'pending' AND NOT shared", threadID)
}

// HasPendingRequest reports whether a request of the thread's own is pending.
func (r Reader) HasPendingRequest(threadID int64) (bool, error) {
	return r.has("SELECT 1 FROM requests WHERE thread_id = ? AND status = 'pending' AND NOT shared LIMIT 1", threadID)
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
	result := tx.db.Exec("UPDATE requests SET status = ?, answer = ?, answered_by = ?, closed = ? WHERE id = ? AND status = ?",
		status, answer, request.AnsweredBy, Now(), request.ID, request.Status)
	return result.RowsAffected == 1, result.Error
}
