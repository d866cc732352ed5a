package models

import "gorm.io/gorm/clause"

// Schedule records since when a server has known one of an agent's schedules.
type Schedule struct {
	Agent string
	Name  string
	// Times is the cron line and time zone that have held since Since.
	Times string
	Since Time
}

// Firing is what came of one time at which a schedule was due. It outlives its thread.
type Firing struct {
	ID       int64
	Agent    string
	Schedule string
	// Due is unique within the schedule. It is 0 if a person asked for the run.
	Due Time
	// Missed counts the earlier times that passed with no server, for which this one stands too.
	Missed int
	// ThreadID is the thread that it started, or if Skipped, the one that was in its way.
	ThreadID int64
	// Skipped is why it started none.
	Skipped string
	// Ended says that the work which it set off has come to its end.
	Ended   bool
	Created Time
}

// Schedules returns all that are known.
func (r Reader) Schedules() ([]Schedule, error) { return all[Schedule](r.db) }

// Schedule returns one of them.
func (r Reader) Schedule(agent, name string) (Schedule, error) {
	return one[Schedule](r.db.Where("agent = ? AND name = ?", agent, name))
}

// LockSchedules keeps other copies from changing which schedules are known, until the write ends.
func (tx *Tx) LockSchedules() error { return tx.lockName("schedules") }

// KnowSchedule adds a schedule, or gives it other times. One that is known as it is keeps the earlier Since.
func (tx *Tx) KnowSchedule(s Schedule) error {
	return tx.db.Exec(`INSERT INTO schedules (agent, name, times, since) VALUES (?, ?, ?, ?)
		ON CONFLICT (agent, name) DO UPDATE SET times = excluded.times, since = excluded.since
		WHERE schedules.times <> excluded.times OR schedules.since > excluded.since`,
		s.Agent, s.Name, s.Times, s.Since).Error
}

// ForgetSchedule removes a schedule, and keeps its firings.
func (tx *Tx) ForgetSchedule(s Schedule) error {
	return tx.db.Exec("DELETE FROM schedules WHERE agent = ? AND name = ?", s.Agent, s.Name).Error
}

// LastDue returns the latest time, up to a bound, that a schedule has a firing for, or 0.
func (r Reader) LastDue(agent, schedule string, bound Time) (due Time, _ error) {
	err := r.db.Raw("SELECT coalesce(max(due), 0) FROM firings WHERE agent = ? AND schedule = ? AND due > 0 AND due <= ?", agent, schedule, bound).Row().Scan(&due)
	return due, err
}

// Firings returns a schedule's latest firings, newest first.
func (r Reader) Firings(agent, schedule string, limit int) ([]Firing, error) {
	return all[Firing](limited(r.db.Where("agent = ? AND schedule = ?", agent, schedule).Order("id DESC"), limit))
}

// LastStart returns a schedule's latest firing that started a thread.
func (r Reader) LastStart(agent, schedule string) (Firing, error) {
	return one[Firing](r.db.Where("agent = ? AND schedule = ? AND skipped = '' AND thread_id <> 0", agent, schedule).Order("id DESC"))
}

// ClaimFiring inserts f and sets its ID, unless its time already has a firing. No other
// write fires the schedule until this one ends.
func (tx *Tx) ClaimFiring(f *Firing) (claimed bool, _ error) {
	if err := tx.lockName("schedule " + f.Agent + " " + f.Schedule); err != nil {
		return false, err
	}
	result := tx.db.Clauses(clause.OnConflict{DoNothing: true}).Create(f)
	return result.RowsAffected == 1, result.Error
}

// SaveFiring writes what came of a firing.
func (tx *Tx) SaveFiring(f Firing) error {
	return tx.db.Exec("UPDATE firings SET thread_id = ?, skipped = ? WHERE id = ?", f.ThreadID, f.Skipped, f.ID).Error
}

// EndFiring sets Ended on the firing that started a thread, and reports whether that is news.
func (tx *Tx) EndFiring(threadID int64) (bool, error) {
	result := tx.db.Exec("UPDATE firings SET ended = TRUE WHERE thread_id = ? AND skipped = '' AND NOT ended", threadID)
	return result.RowsAffected == 1, result.Error
}

// TreeHas reports whether a root thread, or a task below it, has a status.
func (r Reader) TreeHas(rootID int64, status string) (bool, error) {
	return r.exists(withTree+"SELECT 1 FROM tree WHERE status = ?", rootID, status)
}
