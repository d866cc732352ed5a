// Package models is Atelier's storage: the rows, their migrations and every query.
// It holds no rule of behaviour; the engine does. It is no part of the Go API, and may change in any release.
package models

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// ErrNotFound is returned by a query for one row that has none.
var ErrNotFound = gorm.ErrRecordNotFound

// readConnections bounds the pool of readers.
const readConnections = 8

// DB is a SQLite file that this process owns, or a PostgreSQL database that it
// shares with other copies. It is safe for concurrent use.
type DB struct {
	readers *gorm.DB
	clock   commitClock
	// lock and writer are a file's.
	lock   *flock.Flock
	writer *writer
	// scratch is the folder of the copy that is read in a file's place, if one is.
	scratch  string
	readOnly bool
	// server is nil for a file.
	server *Server
}

// Options say how a database is written. The zero value is the safest.
type Options struct {
	// ReadOnly migrates nothing, and leaves the database's bytes as they are. Readers share a file, but not with a writer.
	ReadOnly bool
	// DeferSync leaves it to the system when a commit reaches the disk.
	DeferSync bool
	// MaxPause, if set, has PostgreSQL end a write whose process has been silent for so long, and so free its locks.
	MaxPause time.Duration
}

// Open migrates and opens a postgres:// URL, or takes a file, making it and its folder if need be.
// With ReadOnly it makes and migrates nothing.
func Open(ctx context.Context, address string, options Options) (*DB, error) {
	if err := cmp.Or(CheckAddress(address), refuseFolder(address)); err != nil {
		return nil, err
	}
	db := &DB{readOnly: options.ReadOnly}
	open := db.openFile
	if IsShared(address) {
		open = db.openServer
	} else if options.ReadOnly {
		open = db.readFile
	}
	if err := open(ctx, address, options); err != nil {
		return nil, errors.Join(fmt.Errorf("database %s: %w", Name(address), explained(err)), db.Close())
	}
	return db, nil
}

// Server returns what a shared database adds, or nil for a file.
func (db *DB) Server() *Server { return db.server }

// Close finishes the writes that have been accepted, and releases the database.
func (db *DB) Close() (err error) {
	if db.server != nil {
		err = db.server.close()
	}
	if db.readers != nil {
		err = errors.Join(err, disconnect(db.readers))
	}
	if db.writer != nil {
		db.writer.stop()
		err = errors.Join(err, disconnect(db.writer.db))
	}
	if db.scratch != "" {
		err = errors.Join(err, os.RemoveAll(db.scratch))
	}
	if db.lock != nil {
		err = errors.Join(err, db.lock.Unlock())
	}
	return err
}

// Ping reports whether the database answers.
func (r Reader) Ping() error {
	_, err := r.exists("SELECT 1 FROM " + versionTable)
	return explained(err)
}

func gormOn(dialector gorm.Dialector) (*gorm.DB, error) {
	return gorm.Open(dialector, &gorm.Config{Logger: logger.Discard, SkipDefaultTransaction: true})
}

func bound(pool *sql.DB, connections int) *sql.DB {
	pool.SetMaxOpenConns(connections)
	pool.SetMaxIdleConns(connections)
	return pool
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
	// postgres chooses the dialect.
	postgres bool
}

func readerOf(db *gorm.DB) Reader {
	return Reader{db: db, conn: db.Statement.ConnPool, postgres: db.Name() == "postgres"}
}

// Read returns a Reader whose every query sees the latest commit.
func (db *DB) Read(ctx context.Context) Reader { return readerOf(db.readers.WithContext(ctx)) }

// Snapshot gives fn a Reader whose queries all see the same commit.
func (db *DB) Snapshot(ctx context.Context, fn func(Reader) error) error {
	return db.readers.WithContext(ctx).Connection(func(conn *gorm.DB) error {
		r := readerOf(conn.Session(&gorm.Session{NewDB: true}))
		if err := command(r.conn, r.dialect("BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ")); err != nil {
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
