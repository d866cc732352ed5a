package models

// Event is an entry in a thread's log.
type Event struct {
	ThreadID int64
	// Number counts from 1 within the thread. It is given under the thread's row
	// lock, so events commit in its order and a reader's cursor skips none.
	Number  int64
	RunID   int64
	Type    string
	Data    string // a JSON object
	Created Time
}

// Events returns a thread's events after a number, oldest first.
func (r Reader) Events(threadID, after int64, limit int) ([]Event, error) {
	return all[Event](limited(r.db.Where("thread_id = ? AND number > ?", threadID, after).Order("number"), limit))
}

// AddEvents numbers and appends events, of which it reads RunID, Type and Data.
func (tx *Tx) AddEvents(threadID int64, events []Event) error {
	var last int64
	row := tx.db.Raw("UPDATE threads SET last_event = last_event + ? WHERE id = ? RETURNING last_event", len(events), threadID).Row()
	if err := scan(row, &last); err != nil {
		return err
	}
	now := Now()
	for i, e := range events {
		number := last - int64(len(events)-1-i)
		err := tx.db.Exec("INSERT INTO events (thread_id, number, run_id, type, data, created) VALUES (?, ?, ?, ?, ?, ?)",
			threadID, number, e.RunID, e.Type, e.Data, now).Error
		if err != nil {
			return err
		}
	}
	return nil
}
