package models

import "errors"

// HistoryRows are the rows that make up a thread's history, except its payloads.
type HistoryRows struct {
	Checkpoints []Checkpoint
	Calls       []Call
	FileChanges []FileChange
}

// HistoryRows returns a thread's, with the file changes in order.
func (r Reader) HistoryRows(threadID int64) (rows HistoryRows, _ error) {
	err := errors.Join(
		r.db.Where("thread_id = ?", threadID).Find(&rows.Checkpoints).Error,
		r.db.Where("thread_id = ?", threadID).Find(&rows.Calls).Error,
		r.db.Where("thread_id = ?", threadID).Order("id").Find(&rows.FileChanges).Error)
	return rows, err
}

// AddHistoryRows inserts rows as they are.
func (tx *Tx) AddHistoryRows(rows HistoryRows) error {
	const batch = 200
	return errors.Join(
		tx.db.CreateInBatches(rows.Checkpoints, batch).Error,
		tx.db.CreateInBatches(rows.Calls, batch).Error,
		tx.db.CreateInBatches(rows.FileChanges, batch).Error)
}
