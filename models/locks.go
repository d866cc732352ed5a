package models

import (
	"database/sql"
	"errors"
)

// A file has one writer, so these do nothing there, nor outside a write. On PostgreSQL
// a write locks a tree's root before it reads any of the tree, so the engine's rules
// hold as they do on a file, and writes to different trees run at once.

// lockTreeOf locks the tree of the thread whose key an expression gives, if there is such a thread.
func (r Reader) lockTreeOf(threadID string, arg any) (found bool, _ error) {
	if !r.postgres || r.tx == nil {
		return false, nil
	}
	err := r.query(func(rows *sql.Rows) error {
		var id, root int64
		err := rows.Scan(&id, &root)
		found = true
		r.tx.noteLocked(id, root)
		return err
	}, `SELECT t.id, root.id FROM threads t JOIN threads root ON root.id = CASE WHEN t.parent_id = 0 THEN t.id ELSE t.root_id END
		WHERE t.id = `+threadID+" FOR NO KEY UPDATE OF root", arg)
	return found, r.tx.noteWait(err)
}

func (tx *Tx) noteWait(err error) error {
	tx.keptOut = tx.keptOut || (len(tx.locked) == 0 && sqlState(err) == codeLockTimeout)
	return err
}

func (tx *Tx) noteLocked(threadIDs ...int64) {
	for _, id := range threadIDs {
		if tx.postgres {
			tx.locked[id] = true
		}
	}
}

func (tx *Tx) lockTree(threadID int64) error {
	if !tx.postgres || tx.locked[threadID] {
		return nil
	}
	_, err := tx.lockTreeOf("?", threadID)
	return err
}

// lockNamed locks the tree of a public id, or if no thread has that id, the right to make one.
func (tx *Tx) lockNamed(uuid string) error {
	const named = "(SELECT id FROM threads WHERE uuid = ?)"
	if found, err := tx.lockTreeOf(named, uuid); found || err != nil || !tx.postgres {
		return err
	}
	nameErr := tx.lockName("thread " + uuid)
	_, err := tx.lockTreeOf(named, uuid) // the write before may have made it
	return errors.Join(nameErr, err)
}

// lockKey turns a name into the key of an advisory lock, which all schemas of a database share.
const lockKey = "hashtextextended(current_schema() || ' ' || ?, 0)"

// lockName locks what has no row of its own.
func (r Reader) lockName(name string) error {
	if !r.postgres || r.tx == nil {
		return nil
	}
	return r.tx.noteWait(r.tx.do("SELECT pg_advisory_xact_lock("+lockKey+")", name))
}
