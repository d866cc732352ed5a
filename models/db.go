// Package models is Atelier's storage: the rows, their migrations and every query.
// It holds no rule of behaviour; the engine does.
package models

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNotFound is returned by a query for one row that has none.
var ErrNotFound = gorm.ErrRecordNotFound

// ErrInUse says that another process has the file.
var ErrInUse = errors.New("another Atelier process is using it: stop that one, or choose another database")

// readConnections bounds the pool of readers.
const readConnections = 8

// undoInMemory keeps what a write of a group may have to undo out of temporary files.
const undoInMemory = "PRAGMA temp_store = MEMORY"

// longLog lets the write-ahead log reach 16 MiB, so that a page which changes often is seldom copied to the file.
const longLog = "PRAGMA wal_autocheckpoint = 4096"

// DB is a SQLite file that this process owns. It is safe for concurrent use.
type DB struct {
	lock    *flock.Flock
	readers *gorm.DB
	writer  *writer
}

// Sync is a value of SQLite's synchronous pragma.
type Sync string

// The two that leave a file sound after a power cut.
const (
	SyncFull   Sync = "FULL"
	SyncNormal Sync = "NORMAL"
)

// Open takes the file at path, making it and its folder if need be, and migrates it.
func Open(ctx context.Context, path string, sync Sync) (*DB, error) {
	db := &DB{}
	if err := db.open(ctx, path, sync); err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", path, explained(err)), db.Close())
	}
	return db, nil
}

func (db *DB) open(ctx context.Context, path string, sync Sync) error {
	path, err := create(path)
	if err != nil {
		return err
	}
	db.lock = flock.New(path + ".lock")
	if locked, err := db.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return ErrInUse
	}

	if err := refuseOthers(ctx, path); err != nil {
		return err
	}
	writes, err := connect(path, "_journal_mode=WAL&_cache_size=-8192&_txlock=immediate&_foreign_keys=1&_synchronous="+string(sync), 1)
	if err != nil {
		return err
	}
	db.writer = startWriter(writes)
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
	db, err := gorm.Open(sqlite.Open(dsn.String()), &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true})
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return db, nil
}

func migrate(ctx context.Context, db *gorm.DB) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool, files,
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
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

// Close finishes the writes that have been accepted, and releases the file.
func (db *DB) Close() (err error) {
	if db.readers != nil {
		err = disconnect(db.readers)
	}
	if db.writer != nil {
		db.writer.stop()
		err = errors.Join(err, disconnect(db.writer.db))
	}
	if db.lock != nil {
		err = errors.Join(err, db.lock.Unlock())
	}
	return err
}

func disconnect(db *gorm.DB) error {
	pool, err := db.DB()
	if err != nil {
		return err
	}
	return pool.Close()
}

// Reader runs queries.
type Reader struct {
	db *gorm.DB
	// conn is db's connection, for the statements that GORM does not build.
	conn gorm.ConnPool
	// tx is the write that the queries are part of, if any.
	tx *Tx
}

func readerOf(db *gorm.DB) Reader { return Reader{db: db, conn: db.Statement.ConnPool} }

// Read returns a Reader whose every query sees the latest commit.
func (db *DB) Read(ctx context.Context) Reader { return readerOf(db.readers.WithContext(ctx)) }

// Snapshot gives fn a Reader whose queries all see the same commit.
func (db *DB) Snapshot(ctx context.Context, fn func(Reader) error) error {
	return db.readers.WithContext(ctx).Connection(func(conn *gorm.DB) error {
		r := readerOf(conn.Session(&gorm.Session{NewDB: true}))
		if err := command(r.conn, "BEGIN"); err != nil {
			return err
		}
		defer func() { _ = command(r.conn, "ROLLBACK") }() // it fails only if an error has ended the transaction
		return fn(r)
	})
}

// one returns the query's first row, or ErrNotFound.
func one[Row any](query *gorm.DB) (row Row, _ error) {
	err := query.Take(&row).Error
	return row, err
}

func all[Row any](query *gorm.DB) (rows []Row, _ error) {
	err := query.Find(&rows).Error
	return rows, err
}

// limited bounds a query's rows, unless limit is 0.
func limited(query *gorm.DB, limit int) *gorm.DB {
	if limit > 0 {
		return query.Limit(limit)
	}
	return query
}

// exists reports whether a SELECT has a row.
func (r Reader) exists(query string, args ...any) (found bool, _ error) {
	err := r.db.Raw("SELECT EXISTS ("+query+")", args...).Row().Scan(&found)
	return found, err
}

// Time is a moment in Unix microseconds. 0 is none.
type Time int64

// Now returns the present moment.
func Now() Time { return At(time.Now()) }

// At converts a time.Time.
func At(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(t.UnixMicro())
}

// Time converts to a time.Time.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t))
}
