// Package dbtest gives Atelier's own tests their databases.
package dbtest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the driver pgx
	_ "github.com/mattn/go-sqlite3"
	"github.com/stretchr/testify/require"
)

// Variable holds the URL of a PostgreSQL database in which tests may make schemas.
const Variable = "ATELIER_TEST_POSTGRES"

// OnPostgres reports whether the suite is run on PostgreSQL.
func OnPostgres() bool { return os.Getenv(Variable) != "" }

// New returns the address of an empty database, of the kind that the suite is run on.
func New(t testing.TB) string {
	t.Helper()
	if OnPostgres() && !usesFiles(t) {
		return Postgres(t)
	}
	return File(t)
}

// File is New for a test of what only a file has.
func File(t testing.TB) string { return filepath.Join(t.TempDir(), "atelier.db") }

// onFiles has the names of the running tests that have called UseFiles.
var onFiles sync.Map

// UseFiles has New give files for the rest of a test and its subtests, such as one on a simulated clock.
func UseFiles(t testing.TB) {
	onFiles.Store(t.Name(), true)
	t.Cleanup(func() { onFiles.Delete(t.Name()) })
}

func usesFiles(t testing.TB) bool {
	for name := t.Name(); name != "."; name = path.Dir(name) {
		if _, found := onFiles.Load(name); found {
			return true
		}
	}
	return false
}

// Postgres is New for a test of what only PostgreSQL has, which is skipped without one.
func Postgres(t testing.TB) string {
	t.Helper()
	skipWithoutPostgres(t)
	address, err := url.Parse(os.Getenv(Variable))
	require.NoError(t, err)
	schema := "test_" + strings.ToLower(rand.Text())
	Exec(t, os.Getenv(Variable), "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, os.Getenv(Variable), "DROP SCHEMA "+schema+" CASCADE") })
	query := address.Query()
	query.Set("search_path", schema)
	query.Set("application_name", schema)
	address.RawQuery = query.Encode()
	return address.String()
}

func skipWithoutPostgres(t testing.TB) {
	t.Helper()
	if !OnPostgres() {
		t.Skip("it needs PostgreSQL: run `make test-postgres`")
	}
}

func connect(t testing.TB, address string) *sql.DB {
	t.Helper()
	driver := "sqlite3"
	if isURL(address) {
		driver = "pgx"
	}
	db, err := sql.Open(driver, address)
	require.NoError(t, err)
	return db
}

func isURL(address string) bool { return strings.Contains(address, "://") }

// Exec runs a statement, as another program would.
func Exec(t testing.TB, address, statement string) {
	t.Helper()
	db := connect(t, address)
	_, err := db.ExecContext(context.Background(), statement)
	require.NoError(t, errors.Join(err, db.Close()))
}

// Value is Exec for a query of one value.
func Value[T any](t testing.TB, address, query string) (value T) {
	t.Helper()
	db := connect(t, address)
	require.NoError(t, errors.Join(db.QueryRowContext(context.Background(), query).Scan(&value), db.Close()))
	return value
}

// TablesWith returns the tables that have a column.
func TablesWith(t testing.TB, address, column string) []string {
	t.Helper()
	query := "SELECT group_concat(m.name) FROM sqlite_schema m, pragma_table_info(m.name) c WHERE c.name = '" + column + "'"
	if isURL(address) {
		query = "SELECT string_agg(table_name, ',') FROM information_schema.columns WHERE table_schema = current_schema() AND column_name = '" + column + "'"
	}
	return strings.Split(Value[string](t, address, query), ",")
}

// Contents returns a closed file's bytes, or on PostgreSQL the rows of the threads and their prompts, as text.
func Contents(t testing.TB, address string) (contents []byte) {
	t.Helper()
	if !isURL(address) {
		contents, err := os.ReadFile(address)
		require.NoError(t, err)
		return contents
	}
	for _, table := range append(TablesWith(t, address, "thread_id"), "threads", "prompts") {
		contents = append(contents, Value[string](t, address, "SELECT coalesce(string_agg(c.value, ' '), '') FROM "+table+" t, json_each_text(row_to_json(t)) c")...)
	}
	return contents
}
