package models

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pressly/goose/v3"
	"gorm.io/gorm"
)

// migrations has a folder for each dialect. A number stands for the same format in both.
//
//go:embed migrations
var migrations embed.FS

const versionTable = "schema_versions"

func migrate(ctx context.Context, db *gorm.DB) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations/"+db.Name())
	if err != nil {
		return err
	}
	dialect := goose.DialectSQLite3
	if readerOf(db).postgres {
		dialect = goose.DialectPostgres
	}
	provider, err := goose.NewProvider(dialect, pool, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	current, _, err := provider.GetVersions(ctx)
	if err := errors.Join(err, checkFormat(int(current))); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}

// look gives fn a connection that cannot change the file at path. It takes no
// lock that a server would wait for, and sees what the write-ahead log holds.
func look(ctx context.Context, path string, fn func(*gorm.DB) error) error {
	db, err := connect(path, "mode=ro", 1)
	if err != nil {
		return err
	}
	return errors.Join(fn(db.WithContext(ctx)), disconnect(db))
}

// formatOf returns the last migration that a database has had.
func formatOf(db *gorm.DB) (version int, _ error) {
	err := db.Raw("SELECT max(version_id) FROM " + versionTable).Row().Scan(&version)
	return version, err
}

// Format is the number of the last migration. They are numbered from 1 without a gap.
func Format() int {
	known, _ := fs.Glob(migrations, "migrations/sqlite/*.sql") // the pattern is valid
	return len(known)
}

func checkFormat(version int) error {
	if version > Format() {
		return fmt.Errorf("its format is version %d, and this Atelier knows only up to %d: upgrade Atelier", version, Format())
	}
	return nil
}

// ownFormat returns a file's format, and refuses a newer release's file and another program's. It comes before any connection
// that can write, since such a one sets the journal mode as it opens, and moves the log into the file as it closes.
func ownFormat(ctx context.Context, path string) (version int, _ error) {
	var tables []string
	// A file whose format cannot be read is new, or has a fault that opening it will name.
	_ = look(ctx, path, func(db *gorm.DB) (err error) {
		if tables, err = db.Migrator().GetTables(); err == nil {
			version, err = formatOf(db)
		}
		return err
	})
	if len(tables) > 0 && !slices.Contains(tables, versionTable) {
		return 0, errors.New("it holds another program's tables: choose a file that Atelier made, or a new one")
	}
	return version, checkFormat(version)
}
