package models

import (
	"database/sql"
	"errors"
)

// Thread is one conversation, and for a task also its link to its supervisor.
type Thread struct {
	ID   int64
	UUID string
	// Agent is that of the latest run to have started.
	Agent    string
	Title    string
	Metadata string // a JSON object
	// Context is that of the last input.
	Context string
	// Breakpoints hold for all of the thread's runs, as JSON.
	Breakpoints string
	Status      string
	// Outcome and Error are the status and error of the latest run to have ended.
	Outcome string
	Error   string
	// Unseen says that a root thread has finished or failed since a person last looked.
	Unseen bool
	// Schedule names the agent's schedule that started a root thread, if one did.
	Schedule string
	// Temporary keeps a root thread out of lists, and has it deleted once it is spent.
	Temporary bool
	// Owner stands for the caller who made it, if that one may only chat.
	Owner string

	// Head is the number of the checkpoint where the thread stands.
	Head           int64
	LastCheckpoint int64
	LastEvent      int64

	ActiveRunID int64
	// Lease changes whenever a run starts or ends. A worker writes only while it has the present value.
	Lease int64
	// Holder is the copy that last took the lease, which expires as that copy does.
	// On a file it is empty, and the lease lasts as long as the file's lock.
	Holder string

	// The rest is set for tasks alone, except Decision.
	ParentID    int64
	RootID      int64
	ParentRunID int64
	// Delegators names the agents above the task's own, outermost first.
	Delegators  []string `gorm:"serializer:json"`
	TaskStatus  string
	CancelledBy string
	Decision    string
	// Remote is the address at which a remote task was started, and Trouble is what holds it up.
	Remote  string
	Trouble string

	Created Time
	Updated Time
}

var threadTable = tableOf[Thread]()

// Root returns the id of the top thread, which may be this one.
func (t Thread) Root() int64 {
	if t.ParentID == 0 {
		return t.ID
	}
	return t.RootID
}

// Thread returns a thread by its key.
func (r Reader) Thread(id int64) (Thread, error) {
	if r.tx == nil {
		return threadTable().one(r, "id = ?", id)
	}
	held, err := r.tx.whole(id)
	if err != nil {
		return Thread{}, err
	}
	return held.thread(), nil
}

// ThreadByUUID returns a thread by its public id.
func (r Reader) ThreadByUUID(uuid string) (Thread, error) {
	if r.tx == nil {
		return threadTable().one(r, "uuid = ?", uuid)
	}
	for _, held := range r.tx.held {
		if held.row != nil && held.row.UUID == uuid {
			return held.thread(), nil
		}
	}
	if err := r.tx.lockNamed(uuid); err != nil {
		return Thread{}, err
	}
	t, err := threadTable().one(r, "uuid = ?", uuid)
	if err != nil {
		return t, err
	}
	held, err := r.tx.keep(t)
	return held.thread(), err
}

// HasThread reports whether a thread exists.
func (r Reader) HasThread(id int64) (bool, error) {
	return r.has("SELECT 1 FROM threads WHERE id = ?", id)
}

// BusyThreads returns the threads with a run that is active or queued.
func (r Reader) BusyThreads() ([]Thread, error) {
	return all[Thread](r.db.Where("status = 'busy'").Order("id"))
}

// CreateThread inserts t and sets its ID.
func (tx *Tx) CreateThread(t *Thread) (err error) {
	if t.ID, err = threadTable().insert(tx, t); err == nil {
		tx.noteLocked(t.ID) // no other write sees it
		_, err = tx.keep(*t)
	}
	return err
}

// SaveThread writes the fields that change over a thread's life, except the
// counters, which AddCheckpoint and AddEvents keep.
func (tx *Tx) SaveThread(t Thread) error {
	held, err := tx.whole(t.ID)
	if err != nil {
		return err
	}
	row := held.row
	row.Agent, row.Title, row.Context, row.Unseen, row.ActiveRunID = t.Agent, t.Title, t.Context, t.Unseen, t.ActiveRunID
	row.Status, row.Outcome, row.Error, row.TaskStatus, row.CancelledBy = t.Status, t.Outcome, t.Error, t.TaskStatus, t.CancelledBy
	row.Holder, held.now.lease, held.now.updated, held.changed = t.Holder, t.Lease, int64(Now()), true
	return nil
}

// SetTitle renames a thread.
func (tx *Tx) SetTitle(threadID int64, title string) error {
	return tx.db.Exec("UPDATE threads SET title = ? WHERE id = ?", title, threadID).Error
}

// SetSeen clears a thread's Unseen.
func (tx *Tx) SetSeen(threadID int64) error {
	return tx.db.Exec("UPDATE threads SET unseen = FALSE WHERE id = ?", threadID).Error
}

// withTree names a thread and the tasks below it, at any depth, as "tree". treeIDs is their keys.
const (
	withTree = `WITH RECURSIVE tree (id, uuid, status) AS (SELECT id, uuid, status FROM threads WHERE id = ?
		UNION ALL SELECT t.id, t.uuid, t.status FROM threads t JOIN tree ON t.parent_id = tree.id) `
	treeIDs = "(" + withTree + "SELECT id FROM tree)"
)

// DeleteTree removes a thread and its tasks at any depth, with all their rows.
func (tx *Tx) DeleteTree(threadID int64) error {
	return tx.db.Exec("DELETE FROM threads WHERE id IN "+treeIDs, threadID).Error
}

// SetHead moves a thread to a checkpoint.
func (tx *Tx) SetHead(threadID, number int64) error {
	return tx.db.Exec("UPDATE threads SET head = ? WHERE id = ?", number, threadID).Error
}

// SetDecision records what a person last decided on a thread.
func (tx *Tx) SetDecision(threadID int64, decision string) error {
	held, err := tx.whole(threadID)
	if err == nil && held.row.Decision != decision {
		held.row.Decision, held.changed = decision, true
	}
	return err
}

// HoldsLease reports whether lease is the thread's present one. If so, it stays
// so until the write ends.
func (tx *Tx) HoldsLease(threadID, lease int64) (bool, error) {
	t, err := tx.counters(threadID)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	if err != nil || t.lease != lease {
		return false, err
	}
	t.updated = int64(Now())
	return true, nil
}

// scan reads one row into its columns' variables, or returns ErrNotFound.
func scan(row *sql.Row, columns ...any) error {
	err := row.Scan(columns...)
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}
