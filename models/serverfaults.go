package models

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The codes are those of PostgreSQL's appendix A.
const (
	codeLockTimeout = "55P03"
	codeNoTable     = "42P01"
)

// serverFault marks an error of the driver's as a fault that may pass, if it is one. That is
// decided here and not by Fault, which also sees the network errors of models and tools.
func serverFault(err error) error {
	if _, known := errors.AsType[fault](err); known || err == nil {
		return err
	}
	passing := func(fix string) error { return fault{fmt.Errorf("%w (%w): %s", ErrUnwritable, err, fix)} }
	const reach = "check that PostgreSQL is running and can be reached"
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err)
	switch code := sqlState(err); {
	case code == "53100":
		return passing("make room on PostgreSQL's disk")
	case code == "53300":
		return passing("raise PostgreSQL's max_connections, or start fewer copies")
	case code == "25006":
		return passing("name the primary server, not a standby")
	case slices.Contains([]string{"25P03", "40001", "40P01", codeLockTimeout}, code): // a pause, a conflict, a deadlock, a wait for a lock
		return passing("try again")
	case outdated(err):
		return passing("a newer copy has migrated the tables, so try again")
	case connecting, strings.HasPrefix(code, "08"), strings.HasPrefix(code, "53"), strings.HasPrefix(code, "57P"):
		return passing(reach)
	case code != "", errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return err
	case network, errors.Is(err, driver.ErrBadConn), errors.Is(err, sql.ErrConnDone), errors.Is(err, pgconn.ErrConnClosed),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return passing(reach)
	}
	return err
}

// outdated reports whether a statement was prepared before its table's columns changed. The driver then prepares it anew.
func outdated(err error) bool {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	return refused && refusal.Code == "0A000" && refusal.Routine == "RevalidateCachedQuery"
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// unconnected explains why a first connection failed.
func unconnected(err error) error {
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	dial, dialled := errors.AsType[*net.OpError](err)
	lookup, lookedUp := errors.AsType[*net.DNSError](err)
	connect, failed := errors.AsType[*pgconn.ConnectError](err)
	const address = "check the URL's host and port, and that PostgreSQL is running"
	switch code := sqlState(err); {
	case code == "28P01":
		return errors.New("PostgreSQL refused the user or the password: check both in the URL")
	case code == "3D000":
		return errors.New("PostgreSQL has no such database: check its name, or make it with createdb")
	case code == "42704":
		return fmt.Errorf("PostgreSQL does not know an option in the URL (%s): leave it out", refusal.Message)
	case refused && code != "53300":
		return fmt.Errorf("PostgreSQL refused the connection (%s): check the URL and the server's pg_hba.conf", refusal.Message)
	case lookedUp:
		return fmt.Errorf("its host cannot be found (%s): %s", lookup.Err, address)
	case dialled && !refused:
		return fmt.Errorf("it cannot be reached (%w): %s", dial.Err, address)
	case !refused && failed:
		return fmt.Errorf("no session came about (%w): check the URL's sslmode and certificates, and that PostgreSQL is what listens there", connect.Unwrap())
	}
	return err
}

// unmigrated explains why a migration failed.
func unmigrated(err error) error {
	switch sqlState(err) {
	case "42P07", "42723":
		return errors.New("it holds another program's tables: choose an empty database, or a schema of its own with ?search_path=NAME")
	case "42501":
		return errors.New("this user may not make or use tables there: make it the database's owner, or grant it CREATE on the schema")
	}
	return err
}
