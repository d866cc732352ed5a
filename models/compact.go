package models

import (
	"context"
	"errors"
	"os"

	"gorm.io/gorm"
)

// errLogInUse says that a reader of an earlier commit keeps the write-ahead log from being emptied.
var errLogInUse = errors.New("something is still reading the database, perhaps a backup")

// Space is the room that a database takes, in bytes.
type Space struct {
	// OnDisk is the file with its write-ahead log, or the tables on PostgreSQL.
	OnDisk int64
	// Used and Free are the file's pages. New rows take free ones before the file grows.
	Used, Free int64
}

// Space measures the database.
func (r Reader) Space() (space Space, _ error) {
	if r.postgres {
		err := r.db.Raw(`SELECT sum(pg_total_relation_size(oid)) FROM pg_class
			WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())`).Row().Scan(&space.OnDisk)
		return space, err
	}
	var path string
	err := r.db.Raw(`SELECT file, (page_count - freelist_count) * page_size, freelist_count * page_size
		FROM pragma_database_list, pragma_page_count, pragma_freelist_count, pragma_page_size WHERE name = 'main'`).Row().Scan(&path, &space.Used, &space.Free)
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err == nil {
			space.OnDisk += info.Size()
		}
	}
	return space, err
}

// Rewrite packs a file's rows into as few pages as they need. It takes the writer's one
// connection, so writes wait for it, and it needs free disk for twice the used pages.
// The file shrinks with EmptyLog.
func (db *DB) Rewrite(ctx context.Context) error {
	return db.writer.db.Connection(func(conn *gorm.DB) error {
		err := conn.WithContext(ctx).Exec("PRAGMA temp_store = FILE; VACUUM").Error // or the copy would be made in memory
		return errors.Join(err, command(conn.Statement.ConnPool, undoInMemory))
	})
}

// EmptyLog moves the write-ahead log into the file, and cuts both to size.
func (db *DB) EmptyLog(ctx context.Context) error {
	var busy bool
	var frames, moved int
	if err := db.writer.db.WithContext(ctx).Raw("PRAGMA wal_checkpoint(TRUNCATE)").Row().Scan(&busy, &frames, &moved); err != nil || !busy {
		return err
	}
	return errLogInUse
}
