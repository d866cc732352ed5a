package models

import "time"

// Run is one execution on a thread. Those that are pending are the run queue.
type Run struct {
	ID       int64
	UUID     string
	ThreadID int64
	BudgetID int64
	Agent    string
	Cause    string
	// Origin is the supervisor's call that made the run, which can make no second one.
	Origin string
	// Context is a JSON object, or empty.
	Context string
	Status  string
	// Priority orders a thread's queue, highest first, before age does.
	Priority int
	// Input is a list of writes, and Joined says that a checkpoint has them.
	Input  string
	Joined bool
	// Base is where the thread stood before the run changed it, or nil until it does.
	Base *int64
	// Stop is how the run has been asked to end, if it has.
	Stop     string
	Attempts int
	// Fruitless counts the attempts, the present one too, since the run last finished a call or was left cleanly.
	Fruitless int
	// Worked is how long the attempts have taken, in nanoseconds, if the run has a time-out.
	Worked  time.Duration
	Error   string
	Created Time
	Started Time
	Ended   Time
	// Breakpoints is the run's own, as JSON.
	Breakpoints string
	// StepLimit, if set, replaces that of the agent's graph.
	StepLimit int
	// Metadata and Options are a client's and its API's, as JSON.
	Metadata, Options string
	Webhook           string
	// Head is where the thread stood when the run was last saved.
	Head int64
	// Forgotten keeps an ended run out of lists.
	Forgotten bool
	// Pruned says that some of its token events have been deleted.
	Pruned bool
}

var runTable = tableOf[Run]()

// Run returns a run by its key.
func (r Reader) Run(id int64) (Run, error) { return runTable().one(r, "id = ?", id) }

// RunByUUID returns a run by its public id.
func (r Reader) RunByUUID(uuid string) (Run, error) {
	if _, err := r.lockTreeOf("(SELECT thread_id FROM runs WHERE uuid = ?)", uuid); err != nil {
		return Run{}, err
	}
	return runTable().one(r, "uuid = ?", uuid)
}

// RunByOrigin returns the run that a supervisor's call made.
func (r Reader) RunByOrigin(callID string) (Run, error) {
	return runTable().one(r, "origin = ? AND origin <> ''", callID)
}

// Runs returns a thread's runs, oldest first.
func (r Reader) Runs(threadID int64) ([]Run, error) {
	return all[Run](r.db.Where("thread_id = ?", threadID).Order("id"))
}

// RunsBetween returns a thread's runs from one key to another, and counts those before them.
func (r Reader) RunsBetween(threadID, first, last int64) (_ []Run, earlier int64, _ error) {
	if err := r.db.Model(&Run{}).Where("thread_id = ? AND id < ?", threadID, first).Count(&earlier).Error; err != nil {
		return nil, 0, err
	}
	runs, err := all[Run](r.db.Where("thread_id = ? AND id BETWEEN ? AND ?", threadID, first, last).Order("id"))
	return runs, earlier, err
}

// LastRun returns a thread's newest run.
func (r Reader) LastRun(threadID int64) (Run, error) {
	return runTable().one(r, "thread_id = ? + 0 ORDER BY id DESC LIMIT 1", threadID)
}

// LastStartedRun passes over runs that are queued, or were ended there.
func (r Reader) LastStartedRun(threadID int64) (Run, error) {
	return one[Run](r.db.Where("thread_id = ? AND started > 0", threadID).Order("id DESC"))
}

// QueuedRuns returns a thread's pending runs in the order in which they will start.
func (r Reader) QueuedRuns(threadID int64, limit int) ([]Run, error) {
	return runTable().all(r, "thread_id = ? + 0 AND status = 'pending' ORDER BY priority DESC, id"+limitOf(limit), threadID)
}

// Stopping reports whether a run has been asked to end.
func (r Reader) Stopping(runID int64) (bool, error) {
	return r.has("SELECT 1 FROM runs WHERE id = ? AND stop <> ''", runID)
}

// CreateRun inserts run and sets its ID.
func (tx *Tx) CreateRun(run *Run) (err error) {
	run.ID, err = runTable().insert(tx, run)
	return err
}

// SaveRun writes the fields that change over a run's life, except Joined and Worked.
func (tx *Tx) SaveRun(run Run) error {
	t, err := tx.counters(run.ThreadID)
	if err != nil {
		return err
	}
	return tx.do(`UPDATE runs SET status = ?, priority = ?, base = ?, stop = ?, attempts = ?, fruitless = ?, error = ?,
		started = ?, ended = ?, head = ? WHERE id = ?`,
		run.Status, run.Priority, run.Base, run.Stop, run.Attempts, run.Fruitless, run.Error, int64(run.Started), int64(run.Ended), t.head, run.ID)
}

// SetFruitless starts a run's count again.
func (tx *Tx) SetFruitless(runID int64, attempts int) error {
	return tx.db.Exec("UPDATE runs SET fruitless = ? WHERE id = ?", attempts, runID).Error
}

// SetWorked records how long a run has worked.
func (tx *Tx) SetWorked(runID int64, worked time.Duration) error {
	return tx.do("UPDATE runs SET worked = ? WHERE id = ?", int64(worked), runID)
}

// SetJoined records that a checkpoint has the run's input.
func (tx *Tx) SetJoined(runID int64) error {
	return tx.do("UPDATE runs SET joined = TRUE WHERE id = ?", runID)
}

// DeleteRun removes a run with its checkpoints and their calls, except those
// that began an effect. Its other calls on earlier checkpoints are open again.
func (tx *Tx) DeleteRun(run Run) error {
	err := tx.db.Exec(`DELETE FROM calls WHERE thread_id = ? AND NOT acted AND checkpoint IN
		(SELECT number FROM checkpoints WHERE thread_id = ? AND run_id = ?)`, run.ThreadID, run.ThreadID, run.ID).Error
	if err != nil {
		return err
	}
	if err := tx.db.Exec("DELETE FROM checkpoints WHERE thread_id = ? AND run_id = ?", run.ThreadID, run.ID).Error; err != nil {
		return err
	}
	err = tx.db.Exec("UPDATE calls SET status = '', result = '', error = '', ended = 0 WHERE thread_id = ? AND run_id = ? AND NOT acted",
		run.ThreadID, run.ID).Error
	if err != nil {
		return err
	}
	return tx.db.Exec("DELETE FROM runs WHERE id = ?", run.ID).Error
}
