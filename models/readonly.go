package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"gorm.io/gorm"
)

var errReadOnly = errors.New("the database was opened only for reading")

// readFile opens a file without changing it. One that is missing or of an earlier
// format is read through a migrated copy, which lasts until Close.
func (db *DB) readFile(ctx context.Context, path string, _ Options) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A backup has no lock, and gets none, since its folder may be read-only.
	db.lock = lockOf(path, flock.SetFlag(os.O_RDONLY))
	if err := acquired(db.lock.TryRLock()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	version, err := ownFormat(ctx, path)
	if err != nil {
		return err
	}
	if version == Format() {
		db.readers, err = connect(path, "mode=ro", readConnections)
		return err
	}
	if db.scratch, err = os.MkdirTemp("", "atelier-"); err != nil {
		return err
	}
	copied := filepath.Join(db.scratch, "atelier.db")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		if err := copyInto(ctx, path, copied); err != nil {
			return err
		}
	}
	return db.connectFile(ctx, copied, Options{DeferSync: true})
}

// requireFormat stands in for a migration, which a reader must not make under the copies that are running.
func requireFormat(db *gorm.DB) error {
	switch version, err := formatOf(db); {
	case sqlState(err) == codeNoTable:
		return errors.New("it holds none of Atelier's tables: check its name and search_path, or start `atelier serve` on it")
	case err != nil:
		return err
	case version < Format():
		return fmt.Errorf("its format is version %d, and this Atelier reads %d: upgrade its servers, or go through one of them", version, Format())
	default:
		return checkFormat(version)
	}
}
