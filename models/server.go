package models

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

const (
	writeConnections = 8
	// upkeepConnections serve River, signals and a copy's sign of life, which must not wait behind writes.
	upkeepConnections = 4
	connectTimeout    = 5 * time.Second
	// maxSilence is how long a server may leave a connection's packets unanswered.
	maxSilence = 12 * time.Second
	// lockWait is how long a write keeps its connection while it waits for a lock.
	lockWait = time.Second
	// reconnectWait is the pause before a server that was unreachable is tried again.
	reconnectWait = 250 * time.Millisecond
)

// Server is the part of a DB that only PostgreSQL has: writes that run at once, and what copies know of each other.
type Server struct {
	config         *pgx.ConnConfig
	writes, upkeep *sql.DB
	// session is copied for each write.
	session *gorm.DB
	clock   *commitClock
	// pens holds those that no write is using.
	pens chan *pen
	// trees has a turn for each root, and one, under blockedWrites, for all writes that a lock has kept out.
	trees turns
	// channel is that of this schema's signals.
	channel string

	// waiting ends with StopWaiting.
	waiting     context.Context
	stopWaiting context.CancelFunc
	// closed is closed once no write may start.
	closed    chan struct{}
	closeOnce sync.Once
}

func (db *DB) openServer(ctx context.Context, url string, options Options) error {
	config, err := parseURL(url)
	if err != nil {
		return err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	// Without these probes, a server that vanished would hold a statement for minutes.
	config.DialFunc = (&net.Dialer{Control: boundSilence, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}).DialContext
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "atelier")

	// JIT would spend longer compiling a recursive query than running it.
	const always = "SET jit = off; SET default_transaction_isolation = 'read committed'"
	// A process may fall silent between statements, or while it is being sent a result.
	writing := fmt.Sprintf("%s; SET idle_in_transaction_session_timeout = %d; SET tcp_user_timeout = %[2]d", always, options.MaxPause.Milliseconds())
	if options.DeferSync {
		writing += "; SET synchronous_commit = off"
	}
	s := &Server{
		config: config, clock: &db.clock, pens: newPens(writeConnections), closed: make(chan struct{}),
		writes: poolOf(config, fmt.Sprintf("%s; SET lock_timeout = %d", writing, lockWait.Milliseconds()), writeConnections),
		upkeep: poolOf(config, writing, upkeepConnections),
	}
	s.waiting, s.stopWaiting = context.WithCancel(context.Background())
	db.server = s
	if err := s.check(ctx); err != nil {
		return err
	}
	if s.session, err = gormOn(postgres.New(postgres.Config{Conn: s.writes})); err != nil {
		return err
	}
	unhurried, err := gormOn(postgres.New(postgres.Config{Conn: s.upkeep})) // a migration must outwait running copies' locks
	if err != nil {
		return err
	}
	if options.ReadOnly {
		err = requireFormat(unhurried.WithContext(ctx))
	} else {
		err = s.Alone(ctx, func() error { return migrate(ctx, unhurried) })
	}
	if err != nil {
		return unmigrated(err)
	}
	db.readers, err = gormOn(postgres.New(postgres.Config{Conn: poolOf(config, always+"; SET default_transaction_read_only = on", readConnections)}))
	return err
}

// check makes the first connection, and learns the channel of signals from it.
func (s *Server) check(ctx context.Context) error {
	var encoding string
	var channel sql.NullString
	err := s.upkeep.QueryRowContext(ctx, "SELECT current_setting('server_encoding'), 'atelier_' || md5(current_schema())").Scan(&encoding, &channel)
	switch s.channel = channel.String; {
	case err != nil:
		return unconnected(err)
	case encoding != "UTF8":
		return fmt.Errorf("its encoding is %s: make one with `createdb --encoding UTF8 --template template0`", encoding)
	case !channel.Valid:
		return errors.New("its search_path names no schema that this user may use: create that schema, or grant the user USAGE and CREATE on it")
	}
	return nil
}

// Alone runs a migration while no other copy runs one.
func (s *Server) Alone(ctx context.Context, migration func() error) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return serverFault(err)
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }() // the lock ends with the connection, however that ends
	_, err = conn.Exec(ctx, "SET lock_timeout = '2min'; SELECT pg_advisory_lock("+strings.Replace(lockKey, "?", "'migrations'", 1)+")")
	if sqlState(err) == codeLockTimeout {
		return errors.New("another copy has been migrating it for two minutes: let that one finish, or end it if it is stuck")
	} else if err != nil {
		return serverFault(err)
	}
	return migration()
}

// Pools returns what River needs: connections for statements, and a source of one to listen on, which the caller closes.
func (s *Server) Pools(ctx context.Context) (*sql.DB, *pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(s.config.ConnString())
	if err != nil {
		return nil, nil, err
	}
	config.ConnConfig, config.MaxConns = s.config.Copy(), 1
	listeners, err := pgxpool.NewWithConfig(ctx, config)
	return s.upkeep, listeners, err
}

// StopWaiting ends every wait, now and later, for a server that cannot be reached.
func (s *Server) StopWaiting() { s.stopWaiting() }

// pause waits to try the server again, and reports whether to.
func (s *Server) pause(ctx context.Context) bool {
	select {
	case <-time.After(reconnectWait):
		return true
	case <-s.waiting.Done():
	case <-ctx.Done():
	}
	return false
}

func (s *Server) refuseWrites() { s.closeOnce.Do(func() { close(s.closed) }) }

func (s *Server) close() error {
	s.StopWaiting()
	s.refuseWrites()
	for range writeConnections {
		<-s.pens
	}
	return errors.Join(s.writes.Close(), s.upkeep.Close())
}

// ReadPatiently is Read for a run: on PostgreSQL its queries wait for a server that is away, until StopWaiting.
func (db *DB) ReadPatiently() Reader {
	session := db.readers.WithContext(context.Background())
	if db.server != nil {
		session.Statement.ConnPool = patient{session.Statement.ConnPool, db.server}
	}
	return readerOf(session)
}

type patient struct {
	gorm.ConnPool
	server *Server
}

func (p patient) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	for {
		if rows, err := p.ConnPool.QueryContext(ctx, query, args...); !errors.Is(err, ErrUnwritable) || !p.server.pause(ctx) {
			return rows, err
		}
	}
}

func (p patient) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	for {
		if row := p.ConnPool.QueryRowContext(ctx, query, args...); !errors.Is(row.Err(), ErrUnwritable) || !p.server.pause(ctx) {
			return row
		}
	}
}
