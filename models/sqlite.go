package models

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
)

// ErrInUse says that another process has the file.
var ErrInUse = errors.New("another Atelier process is using it: stop that one, or choose another database")

// undoInMemory keeps what a write of a group may have to undo out of temporary files.
const undoInMemory = "PRAGMA temp_store = MEMORY"

// longLog lets the write-ahead log reach 16 MiB, so that a page which changes often is seldom copied to the file.
const longLog = "PRAGMA wal_autocheckpoint = 4096"

func (db *DB) openFile(ctx context.Context, path string, options Options) error {
	path, err := create(path)
	if err != nil {
		return err
	}
	db.lock = lockOf(path)
	if err := acquired(db.lock.TryLock()); err != nil {
		return err
	}
	if _, err := ownFormat(ctx, path); err != nil {
		return err
	}
	return db.connectFile(ctx, path, options)
}

// refuseFolder forestalls SQLite, which would report a fault of the disk.
func refuseFolder(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder: name the database's file", path)
	}
	return nil
}

// lockOf is the lock that gives a file to one writer, or to any number of readers.
func lockOf(path string, options ...flock.Option) *flock.Flock {
	return flock.New(path+".lock", options...)
}

// acquired makes ErrInUse of a lock that was not free.
func acquired(locked bool, err error) error {
	if err == nil && !locked {
		return ErrInUse
	}
	return err
}

// connectFile migrates a file, and starts its writer.
func (db *DB) connectFile(ctx context.Context, path string, options Options) error {
	synchronous := "FULL"
	if options.DeferSync {
		synchronous = "NORMAL" // which still leaves the file sound after a power cut
	}
	writes, err := connect(path, "_journal_mode=WAL&_cache_size=-8192&_txlock=immediate&_foreign_keys=1&_synchronous="+synchronous, 1)
	if err != nil {
		return err
	}
	db.writer = startWriter(writes, &db.clock)
	if err := cmp.Or(db.writer.forbidStrayCommits(ctx), migrate(ctx, writes), writes.Exec(undoInMemory+"; "+longLog).Error); err != nil {
		return err
	}
	db.readers, err = connect(path, "_query_only=1", readConnections)
	return err
}

// create makes sure that the file exists, private to its user, and returns its one true path.
func create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Exclusive, since closing a file that is open in SQLite would drop this process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// connect turns off each connection's mutex, since database/sql gives it to one goroutine at a time.
func connect(path, options string, connections int) (*gorm.DB, error) {
	dsn := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "_busy_timeout=5000&_stmt_cache_size=128&_mutex=no&" + options}
	db, err := gormOn(sqlite.Open(dsn.String()))
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	bound(pool, connections)
	return db, nil
}
