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

var eventTable = tableOf[Event]()

// Events returns a thread's events after a number, oldest first.
func (r Reader) Events(threadID, after int64, limit int) ([]Event, error) {
	return eventTable().all(r, "thread_id = ? + 0 AND number > ? ORDER BY number"+limitOf(limit), threadID, after)
}

// AddEvents numbers and appends events, of which it reads RunID, Type and Data.
func (tx *Tx) AddEvents(threadID int64, added []Event) error {
	t, err := tx.counters(threadID)
	now := int64(Now())
	for i := 0; i < len(added) && err == nil; i++ {
		t.lastEvent++
		err = tx.do("INSERT INTO events (thread_id, number, run_id, type, data, created) VALUES (?, ?, ?, ?, ?, ?)",
			threadID, t.lastEvent, added[i].RunID, added[i].Type, added[i].Data, now)
	}
	return err
}
