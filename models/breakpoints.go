package models

// SetBreakpoints replaces those that hold for all of a thread's runs.
func (tx *Tx) SetBreakpoints(threadID int64, breakpoints string) error {
	return tx.db.Exec("UPDATE threads SET breakpoints = ? WHERE id = ?", breakpoints, threadID).Error
}
