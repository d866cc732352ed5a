package models

import (
	"database/sql"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// ThreadScan narrows the threads that are not Temporary by each field that is set, and sorts them by a Column.
type ThreadScan struct {
	UUIDs, Statuses      []string
	Agent, Owner, Column string
	Ascending            bool
}

// EachThread visits threads in order. The metadata is valid only during the visit.
func (r Reader) EachThread(filter ThreadScan, visit func(key int64, metadata []byte)) error {
	query := r.db.Model(&Thread{}).Select("id, metadata").Where("NOT temporary").Where(&Thread{Agent: filter.Agent, Owner: filter.Owner})
	for column, values := range map[string][]string{"uuid": filter.UUIDs, "status": filter.Statuses} {
		if len(values) > 0 {
			query = query.Where(column+" IN ?", values)
		}
	}
	for _, column := range []string{filter.Column, "id"} {
		query = query.Order(clause.OrderByColumn{Column: clause.Column{Name: column}, Desc: !filter.Ascending})
	}
	return eachRow(query, func(rows *sql.Rows) (bool, error) {
		var key int64
		var metadata sql.RawBytes
		err := rows.Scan(&key, &metadata)
		if err == nil {
			visit(key, metadata)
		}
		return true, err
	})
}

// eachRow reads a query's rows while visit asks for more.
func eachRow(query *gorm.DB, visit func(*sql.Rows) (more bool, _ error)) error {
	rows, err := query.Rows()
	if err != nil {
		return err
	}
	return drain(rows, func() (bool, error) { return visit(rows) })
}

// SetMetadata replaces a thread's.
func (tx *Tx) SetMetadata(threadID int64, metadata string) error {
	return tx.db.Exec("UPDATE threads SET metadata = ?, updated = ? WHERE id = ?", metadata, Now(), threadID).Error
}

// SpentThreads returns the public ids of Temporary threads that have been at rest, with
// their tasks, since a time, and have no webhook left to send.
func (r Reader) SpentThreads(since Time) (ids []string, _ error) {
	err := r.db.Raw(`SELECT uuid FROM threads t WHERE temporary AND status NOT IN ('busy', 'waiting') AND updated <= ?
		AND NOT EXISTS (SELECT 1 FROM threads WHERE parent_id = t.id AND task_status IN ('pending', 'running', 'waiting'))
		AND NOT EXISTS (SELECT 1 FROM deliveries WHERE thread_id = t.id)`, since).Scan(&ids).Error
	return ids, err
}
