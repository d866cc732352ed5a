package models

// LabelRun writes the fields that a client chooses.
func (tx *Tx) LabelRun(run Run) error {
	return tx.do("UPDATE runs SET context = ?, breakpoints = ?, metadata = ?, options = ?, webhook = ?, step_limit = ? WHERE id = ?",
		run.Context, run.Breakpoints, run.Metadata, run.Options, run.Webhook, run.StepLimit, run.ID)
}

// ForgetRun sets a run's Forgotten.
func (tx *Tx) ForgetRun(id int64) error {
	return tx.db.Exec("UPDATE runs SET forgotten = TRUE WHERE id = ?", id).Error
}

// RunFilter narrows the runs of some Causes by each other field that is set.
type RunFilter struct {
	ThreadID         int64
	Agent            string
	Statuses, Causes []string
}

// ListedRun is a run with its thread's public id.
type ListedRun struct {
	Run        `gorm:"embedded"`
	ThreadUUID string
}

// FindRuns returns runs that are not Forgotten, newest first.
func (r Reader) FindRuns(filter RunFilter, limit, offset int) ([]ListedRun, error) {
	query := r.db.Table("runs").Select("runs.*, t.uuid AS thread_uuid").Joins("JOIN threads t ON t.id = runs.thread_id").
		Where("NOT forgotten AND cause IN ?", filter.Causes).Where(&Run{ThreadID: filter.ThreadID, Agent: filter.Agent})
	if len(filter.Statuses) > 0 {
		query = query.Where("runs.status IN ?", filter.Statuses)
	}
	return all[ListedRun](limited(query.Order("runs.id DESC").Offset(offset), limit))
}

// FirstCheckpoint returns the one from which all of a thread's others descend.
func (r Reader) FirstCheckpoint(threadID int64) (Checkpoint, error) {
	return one[Checkpoint](r.db.Where("thread_id = ?", threadID).Order("number"))
}

// CheckpointsIn returns the numbers of a namespace's checkpoints up to one, newest first.
func (r Reader) CheckpointsIn(threadID int64, namespace string, upTo int64, limit int) (numbers []int64, _ error) {
	query := r.db.Model(&Checkpoint{}).Where("thread_id = ? AND namespace = ? AND number <= ?", threadID, namespace, upTo)
	err := limited(query.Order("number DESC"), limit).Pluck("number", &numbers).Error
	return numbers, err
}

// RequestsOpenAt returns a thread's own requests that were pending at a time, in no order.
func (r Reader) RequestsOpenAt(threadID int64, at Time) ([]Request, error) {
	return all[Request](r.db.Where("thread_id = ? AND NOT shared AND created <= ? AND (closed = 0 OR closed > ?)", threadID, at, at))
}
