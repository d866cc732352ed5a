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

// CopyDB puts all that a SQLite file holds into a PostgreSQL database that is empty, in one
// commit. It is ErrInUse while an engine has the file. Unfinished runs go on, and requests
// wait, in the copy; so the file must not be served again, or their work is done twice.
func CopyDB(ctx context.Context, file, url string) error { return models.Transfer(ctx, file, url) }

// SharedDB reports whether a Config.DB is a PostgreSQL URL, and not a file's path.
func SharedDB(db string) bool { return models.IsShared(db) }

// DBName returns a Config.DB as it may be shown, without a password.
func DBName(db string) string { return models.Name(db) }

// CheckDB refuses a Config.DB that is neither a path nor a PostgreSQL URL. It connects to nothing.
func CheckDB(db string) error { return models.CheckAddress(db) }

// DBFormat is the number of the format that this release writes. It migrates a database of an earlier one, and refuses a later one.
func DBFormat() int { return models.Format() }
