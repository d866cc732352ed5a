package models

import "slices"

// OpenWork says what is unfinished in a root thread and below it.
type OpenWork struct {
	UUID                            string
	Asking, TaskAsking, TaskWorking bool
}

// OpenWork returns that of the root threads that exist, in no order. The
// concatenation keeps the planner to the index by root.
func (r Reader) OpenWork(uuids []string) (open []OpenWork, _ error) {
	for chunk := range slices.Chunk(uuids, maxKeys) {
		rows, err := all[OpenWork](r.db.Raw(`SELECT t.uuid,
			EXISTS (SELECT 1 FROM requests WHERE thread_id = t.id AND status = 'pending') AS asking,
			EXISTS (SELECT 1 FROM requests WHERE root_id = t.id AND thread_id <> t.id AND status || '' = 'pending') AS task_asking,
			t.id IN (SELECT root_id FROM threads WHERE task_status IN ('pending', 'running')) AS task_working
			FROM threads t WHERE t.uuid IN ?`, chunk))
		if err != nil {
			return nil, err
		}
		open = append(open, rows...)
	}
	return open, nil
}
