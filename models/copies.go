package models

import (
	"context"
	"database/sql"
	"time"
)

// Each copy on a shared database has a row with the time at which it counts as dead.
// Only the server's clock sets and reads that time.

// Renew has a copy count as alive for a while longer.
func (s *Server) Renew(ctx context.Context, copyID string, slots int, life time.Duration) error {
	_, err := s.upkeep.ExecContext(ctx, `INSERT INTO copies (id, slots, expires) VALUES ($1, $2, now() + make_interval(secs => $3))
		ON CONFLICT (id) DO UPDATE SET expires = excluded.expires`, copyID, slots, life.Seconds())
	return err
}

// Leave has a copy count as dead from now on. It also drops the receipts that nobody will ask for.
func (s *Server) Leave(ctx context.Context, copyID string) error {
	_, err := s.upkeep.ExecContext(ctx, `WITH old AS (DELETE FROM receipts WHERE written < now() - interval '7 days')
		UPDATE copies SET expires = 'epoch' WHERE id = $1`, copyID)
	return err
}

// HasDeadCopy reports whether BuryCopies would find one.
func (r Reader) HasDeadCopy() (bool, error) {
	return r.exists("SELECT 1 FROM copies WHERE expires < now()")
}

// BuryCopies removes the copies that have expired, and reports whether there were any.
func (tx *Tx) BuryCopies() (bool, error) {
	result := tx.db.Exec("DELETE FROM copies WHERE id IN (SELECT id FROM copies WHERE expires < now() FOR UPDATE SKIP LOCKED)")
	return result.RowsAffected > 0, result.Error
}

// Orphans returns the threads whose active run is held by no copy that is alive.
func (r Reader) Orphans() ([]Thread, error) {
	return all[Thread](r.db.Where("status = 'busy' AND active_run_id <> 0 AND holder NOT IN (SELECT id FROM copies WHERE expires >= now())").Order("id"))
}

// Slots counts the active runs, and the slots, of all copies that are alive.
func (r Reader) Slots() (used, total int, _ error) {
	err := r.db.Raw(`SELECT (SELECT count(*) FROM threads WHERE status = 'busy' AND active_run_id <> 0),
		(SELECT coalesce(sum(slots), 0) FROM copies WHERE expires >= now())`).Row().Scan(&used, &total)
	return used, total, err
}

// Holdings returns, for each lease that a copy has, whether its run has been asked to end.
func (r Reader) Holdings(copyID string) (map[Lease]bool, error) {
	stopping := map[Lease]bool{}
	err := r.query(func(rows *sql.Rows) error {
		var lease Lease
		var stop bool
		err := rows.Scan(&lease.ThreadID, &lease.Number, &stop)
		stopping[lease] = stop
		return err
	}, "SELECT t.id, t.lease, r.stop <> '' FROM threads t JOIN runs r ON r.id = t.active_run_id WHERE t.status = 'busy' AND t.holder = ?", copyID)
	return stopping, err
}

// Lease is one worker's right to write to a thread.
type Lease struct{ ThreadID, Number int64 }

// PresentLease is that of the thread's active run, if it has one.
func (t Thread) PresentLease() Lease { return Lease{t.ID, t.Lease} }
