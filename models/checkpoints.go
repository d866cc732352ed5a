package models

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

// Checkpoint returns a checkpoint by its number.
func (r Reader) Checkpoint(threadID, number int64) (Checkpoint, error) {
	return one[Checkpoint](r.db.Where("thread_id = ? AND number = ?", threadID, number))
}

// LastCheckpointUnder returns the newest checkpoint of a call's subgraphs, or of
// the one in namespace if that is given.
func (r Reader) LastCheckpointUnder(threadID int64, caller, namespace string) (Checkpoint, error) {
	query := r.db.Where("thread_id = ? AND caller = ? AND caller <> ''", threadID, caller)
	if namespace != "" {
		query = query.Where("namespace = ?", namespace)
	}
	// Without statistics SQLite would rather walk the whole thread in order than
	// use the index by caller; the sum takes that order away from it.
	return one[Checkpoint](query.Order("number + 0 DESC"))
}

// HistoryEntry is a checkpoint with the public ids of what it refers to.
type HistoryEntry struct {
	Checkpoint `gorm:"embedded"`
	ParentUUID string
	RunUUID    string
}

// History returns a thread's checkpoints up to a number, newest first.
func (r Reader) History(threadID, upTo int64, limit int) ([]HistoryEntry, error) {
	return all[HistoryEntry](limited(r.db.Table("checkpoints c").
		Select("c.*, p.uuid AS parent_uuid, r.uuid AS run_uuid").
		Joins("LEFT JOIN checkpoints p ON p.thread_id = c.thread_id AND p.number = c.parent").
		Joins("JOIN runs r ON r.id = c.run_id").
		Where("c.thread_id = ? AND c.number <= ?", threadID, upTo).Order("c.number DESC"), limit))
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
	return all[Call](r.db.Where("thread_id = ? AND checkpoint = ?", threadID, checkpoint))
}

// AddCheckpoint numbers and inserts c, with the public id that name makes of its
// number. One in the empty namespace becomes the thread's head. It is on the
// old head's branch, unless it is the top graph's fork.
func (tx *Tx) AddCheckpoint(c *Checkpoint, name func(number int64) string) error {
	row := tx.db.Raw(`UPDATE threads SET last_checkpoint = last_checkpoint + 1,
		head = CASE WHEN ? THEN last_checkpoint + 1 ELSE head END
		WHERE id = ? RETURNING last_checkpoint, last_event, head`, c.Namespace == "", c.ThreadID).Row()
	var follows int64
	if err := scan(row, &c.Number, &c.Event, &follows); err != nil {
		return err
	}
	c.UUID, c.Created = name(c.Number), Now()
	switch {
	case c.Namespace != "":
	case c.Source == "fork":
		follows, c.Branch = 0, c.Number
	default:
		follows = c.Parent
	}
	return tx.db.Exec(`INSERT INTO checkpoints
		(thread_id, number, uuid, parent, run_id, namespace, caller, agent, step, source, effect, next, flow, event, created, branch)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
			coalesce((SELECT branch FROM checkpoints WHERE thread_id = ? AND number = ?), ?))`,
		c.ThreadID, c.Number, c.UUID, c.Parent, c.RunID, c.Namespace, c.Caller, c.Agent, c.Step, c.Source,
		c.Effect, c.Next, c.Flow, c.Event, c.Created, c.ThreadID, follows, c.Branch).Error
}

// SetFlow replaces a checkpoint's Flow.
func (tx *Tx) SetFlow(threadID, number int64, flow string) error {
	return tx.db.Exec("UPDATE checkpoints SET flow = ? WHERE thread_id = ? AND number = ?", flow, threadID, number).Error
}

// SaveCall inserts or replaces a call.
func (tx *Tx) SaveCall(c Call) error {
	return tx.db.Exec(`INSERT INTO calls
		(thread_id, checkpoint, position, run_id, status, result, kept, progress, acted, error, started, ended)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (thread_id, checkpoint, position) DO UPDATE SET run_id = excluded.run_id, status = excluded.status,
		result = excluded.result, kept = excluded.kept, progress = excluded.progress, acted = excluded.acted,
		error = excluded.error, started = excluded.started, ended = excluded.ended`,
		c.ThreadID, c.Checkpoint, c.Position, c.RunID, c.Status, c.Result, c.Kept, c.Progress, c.Acted,
		c.Error, c.Started, c.Ended).Error
}
