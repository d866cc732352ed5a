package models

import "database/sql"

// Checkpoint is a node in a thread's tree of history. It holds only what changed.
type Checkpoint struct {
	ThreadID int64
	// Number counts from 1 within the thread, and is never given twice.
	Number int64
	UUID   string
	// Parent is the number of the checkpoint whose state Effect changes.
	Parent int64
	// Branch is the number of the top graph's checkpoint with which a fork began
	// this one's branch, or 0 on the first. A subagent's steps are on their caller's.
	Branch    int64
	RunID     int64
	Namespace string
	// Caller is the id of the call that the namespace belongs to.
	Caller string
	Agent  string
	Step   int
	Source string
	Effect string // a list of writes
	Next   string // a list of targets
	Flow   string // the joins' progress and the breakpoint, as JSON
	// Event is the thread's last event before the checkpoint.
	Event   int64
	Created Time
}

// Call is what is saved of one call of a checkpoint's step. A call that has
// saved nothing has no row.
type Call struct {
	ThreadID   int64
	Checkpoint int64
	// Position is the call's index in the checkpoint's Next.
	Position int
	RunID    int64
	Status   string
	Result   string // a list of writes
	Kept     string // a list of writes
	Progress string
	// Acted marks a call that began an effect outside the database.
	Acted   bool
	Error   string
	Started Time
	Ended   Time
}

var checkpointTable, callTable = tableOf[Checkpoint](), tableOf[Call]()

// Checkpoint returns a checkpoint by its number.
func (r Reader) Checkpoint(threadID, number int64) (Checkpoint, error) {
	return checkpointTable().one(r, "thread_id = ? AND number = ?", threadID, number)
}

// LastCheckpointUnder returns the newest checkpoint of a call's subgraphs, or of
// the one in namespace if that is given.
func (r Reader) LastCheckpointUnder(threadID int64, caller, namespace string) (Checkpoint, error) {
	// Without statistics SQLite would rather walk the whole thread in order than
	// use the index by caller; the sum takes that order away from it.
	return checkpointTable().one(r, "thread_id = ? + 0 AND caller = ? || '' AND caller <> '' AND (? || '') IN ('', namespace) ORDER BY number + 0 DESC LIMIT 1",
		threadID, caller, namespace)
}

// HistoryEntry is a checkpoint with the public ids of what it refers to.
type HistoryEntry struct {
	Checkpoint
	ParentUUID string
	RunUUID    string
}

// History returns a thread's checkpoints up to a number, newest first.
func (r Reader) History(threadID, upTo int64, limit int) (history []HistoryEntry, _ error) {
	t := checkpointTable()
	err := r.query(func(rows *sql.Rows) error {
		var entry HistoryEntry
		err := rows.Scan(append(t.addresses(&entry.Checkpoint), &entry.ParentUUID, &entry.RunUUID)...)
		history = append(history, entry)
		return err
	}, "SELECT "+t.columns+`, coalesce((SELECT uuid FROM checkpoints p WHERE p.thread_id = c.thread_id AND p.number = c.parent), ''),
		(SELECT uuid FROM runs WHERE id = c.run_id) FROM checkpoints c
		WHERE thread_id = ? + 0 AND number <= ? ORDER BY number DESC`+limitOf(limit), threadID, upTo)
	return history, err
}

// Effects returns the effects that lead to a checkpoint, from the first to its own.
func (r Reader) Effects(threadID, number int64) (effects []string, _ error) {
	err := r.db.Raw(`WITH RECURSIVE line (number, parent, effect) AS (
			SELECT number, parent, effect FROM checkpoints WHERE thread_id = ? AND number = ?
			UNION ALL
			SELECT c.number, c.parent, c.effect FROM line JOIN checkpoints c ON c.thread_id = ? AND c.number = line.parent)
		SELECT effect FROM line ORDER BY number`, threadID, number, threadID).Scan(&effects).Error
	return effects, err
}

// Calls returns the saved calls of a checkpoint's step.
func (r Reader) Calls(threadID, checkpoint int64) ([]Call, error) {
	return callTable().all(r, "thread_id = ? AND checkpoint = ?", threadID, checkpoint)
}

// AddCheckpoint numbers and inserts c, with the public id that name makes of its
// number. One in the empty namespace becomes the thread's head. It is on the
// old head's branch, unless it is the top graph's fork.
func (tx *Tx) AddCheckpoint(c *Checkpoint, name func(number int64) string) error {
	t, err := tx.counters(c.ThreadID)
	if err != nil {
		return err
	}
	t.lastCheckpoint++
	c.Number, c.Event, c.UUID, c.Created = t.lastCheckpoint, t.lastEvent, name(t.lastCheckpoint), Now()
	follows := t.head
	switch {
	case c.Namespace != "":
	case c.Source == "fork":
		follows, c.Branch, t.head = 0, c.Number, c.Number
	default:
		follows, t.head = c.Parent, c.Number
	}
	return tx.do(`INSERT INTO checkpoints
		(thread_id, number, uuid, parent, run_id, namespace, caller, agent, step, source, effect, next, flow, event, created, branch)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
			coalesce((SELECT branch FROM checkpoints WHERE thread_id = ? AND number = ?), ?))`,
		c.ThreadID, c.Number, c.UUID, c.Parent, c.RunID, c.Namespace, c.Caller, c.Agent, c.Step, c.Source,
		c.Effect, c.Next, c.Flow, c.Event, int64(c.Created), c.ThreadID, follows, c.Branch)
}

// SetFlow replaces a checkpoint's Flow.
func (tx *Tx) SetFlow(threadID, number int64, flow string) error {
	return tx.db.Exec("UPDATE checkpoints SET flow = ? WHERE thread_id = ? AND number = ?", flow, threadID, number).Error
}

// SaveCall inserts or replaces a call.
func (tx *Tx) SaveCall(c Call) error {
	return tx.do(`INSERT INTO calls
		(thread_id, checkpoint, position, run_id, status, result, kept, progress, acted, error, started, ended)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (thread_id, checkpoint, position) DO UPDATE SET run_id = excluded.run_id, status = excluded.status,
		result = excluded.result, kept = excluded.kept, progress = excluded.progress, acted = excluded.acted,
		error = excluded.error, started = excluded.started, ended = excluded.ended`,
		c.ThreadID, c.Checkpoint, c.Position, c.RunID, c.Status, c.Result, c.Kept, c.Progress, c.Acted,
		c.Error, int64(c.Started), int64(c.Ended))
}
