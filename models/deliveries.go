package models

// Delivery is an HTTP POST that has yet to be sent.
type Delivery struct {
	ID       int64
	ThreadID int64
	// Kind says where it goes, and whether Subject is the public id of a run, a request or a thread.
	Kind    string
	Subject string
	// Body is set if it was made with its cause, and not when it is sent.
	Body     string
	Attempts int
	Due      Time
}

// Deliveries returns those of some kinds that are due first.
func (r Reader) Deliveries(kinds []string, limit int) ([]Delivery, error) {
	return all[Delivery](r.db.Where("kind IN ?", kinds).Order("due, id").Limit(limit))
}

// HasWork reports whether a thread is busy, or a delivery of some kinds has yet to be tried.
func (r Reader) HasWork(kinds []string) (bool, error) {
	return r.exists("SELECT 1 FROM threads WHERE status = 'busy' UNION ALL SELECT 1 FROM deliveries WHERE attempts = 0 AND kind IN ?", kinds)
}

// CreateDelivery inserts d.
func (tx *Tx) CreateDelivery(d Delivery) error { return tx.db.Create(&d).Error }

// ReserveDelivery puts d off until a time, and reports whether it was still as it had been read.
func (tx *Tx) ReserveDelivery(d Delivery, until Time) (bool, error) {
	result := tx.db.Exec("UPDATE deliveries SET due = ? WHERE id = ? AND due = ?", until, d.ID, d.Due)
	return result.RowsAffected == 1, result.Error
}

// PostponeDelivery writes d's Attempts and Due.
func (tx *Tx) PostponeDelivery(d Delivery) error {
	return tx.db.Exec("UPDATE deliveries SET attempts = ?, due = ? WHERE id = ?", d.Attempts, d.Due, d.ID).Error
}

// DeleteDelivery removes one by its key.
func (tx *Tx) DeleteDelivery(id int64) error {
	return tx.db.Exec("DELETE FROM deliveries WHERE id = ?", id).Error
}
