package engine

import (
	"context"

	"atelier/models"
)

// Backup copies the database at db, as it is at one moment, to a new file that is
// private to its user. It never overwrites. An engine, in any process, may have
// the database meanwhile.
func Backup(ctx context.Context, db, to string) error { return models.Backup(ctx, db, to) }

// Restore makes a copy of a backup the database at db. It moves a database that is
// there aside, and returns that one's new path. It is ErrInUse while an engine has db.
//
// The copy knows nothing of what came after the backup, so its unfinished runs and
// pending requests can lead to an effect that has since been had.
func Restore(ctx context.Context, backup, db string) (aside string, _ error) {
	return models.Restore(ctx, backup, db)
}
