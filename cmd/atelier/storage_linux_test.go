package main

import (
	"bytes"
	"database/sql"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// limit sets a soft limit of the running server, and returns how to lift it.
func (s *server) limit(resource int, value uint64) (lift func()) {
	s.t.Helper()
	var old unix.Rlimit
	require.NoError(s.t, unix.Prlimit(s.cmd.Process.Pid, resource, nil, &old))
	require.NoError(s.t, unix.Prlimit(s.cmd.Process.Pid, resource, &unix.Rlimit{Cur: value, Max: old.Max}, nil))
	return func() { require.NoError(s.t, unix.Prlimit(s.cmd.Process.Pid, resource, &old, nil)) }
}

// shell opens the project's database as another program would.
func shell(t *testing.T, dir string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", defaultDB(dir)+"?_txlock=immediate")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

func TestARunWaitsOutAFullDiskOrALockAndLosesNothing(t *testing.T) {
	t.Parallel()
	for fix, fault := range map[string]func(t *testing.T, s *server, dir string) (mend func()){
		"make room on its disk": func(_ *testing.T, s *server, _ string) func() { return s.limit(unix.RLIMIT_FSIZE, 1) },
		"end the transaction of the program": func(t *testing.T, _ *server, dir string) func() {
			tx, err := shell(t, dir).BeginTx(t.Context(), nil)
			require.NoError(t, err)
			return func() { require.NoError(t, tx.Rollback()) }
		},
	} {
		t.Run(fix, func(t *testing.T) {
			dir := faults(t)
			s := start(t, dir, "serve")
			thread := s.open("worker", "charge:a note:b")
			awaitStep(t, dir, "a")

			mend := fault(t, s, dir)
			finish(t, dir, "a")
			s.see(thread, "Work cannot be saved", fix)
			s.post("/studio/agents/worker/runs", `{"query":"note:refused"}`).refuses(http.StatusServiceUnavailable, fix)
			assert.Equal(t, []string{"a"}, steps(t, dir), "nothing starts that cannot be recorded")

			mend()
			s.see(thread, "Finished with b.")
			assert.NotContains(t, s.text(thread), "cannot be saved")
			assert.Equal(t, []string{"a", "b"}, steps(t, dir))
			assert.Equal(t, "1", s.post("/threads/search", "{}").json("#"))
			status, log := s.stop(syscall.SIGTERM)
			assert.Zero(t, status)
			assert.Equal(t, 1, strings.Count(log, "the database has a fault"), log)
			var verdict string
			require.NoError(t, shell(t, dir).QueryRowContext(t.Context(), "PRAGMA integrity_check").Scan(&verdict))
			assert.Equal(t, "ok", verdict)
		})
	}
}

func TestAServerEndsWhileItsDiskIsFull(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve")
	thread := s.open("worker", "charge:a")
	awaitStep(t, dir, "a")
	s.limit(unix.RLIMIT_FSIZE, 1)
	finish(t, dir, "a")
	s.see(thread, "Work cannot be saved")
	status, _ := s.stop(syscall.SIGTERM)
	assert.NotEqual(t, -1, status)

	start(t, dir, "serve").see(thread, "was cut off in charge")
	assert.Equal(t, []string{"a"}, steps(t, dir))
}

func TestADamagedDatabaseIsNamedWithTheFix(t *testing.T) {
	dir := faults(t)
	term := terminal{t, dir}
	id := term.json(0, "run", "worker", "note:a").Get("thread_id").String()
	whole, err := os.ReadFile(defaultDB(dir))
	require.NoError(t, err)
	var page, size int
	db := shell(t, dir)
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'checkpoints'").Scan(&page, &size))
	require.NoError(t, db.Close())

	half := whole[:len(whole)/size/2*size]
	require.NoError(t, os.WriteFile(defaultDB(dir), half, 0o600))
	assert.Regexp(t, `atelier.db: the database is damaged.*restore a backup`, failedStart(t, dir, "serve", "--addr", "127.0.0.1:0"))
	left, err := os.ReadFile(defaultDB(dir))
	require.NoError(t, err)
	assert.True(t, bytes.Equal(half, left), "the file is left as it was")

	// Damage that only a later query meets.
	copy(whole[(page-1)*size:], bytes.Repeat([]byte("x"), size))
	require.NoError(t, os.WriteFile(defaultDB(dir), whole, 0o600))
	s := start(t, dir, "serve")
	s.call("GET /threads/"+id+"/state", "", nil).refuses(http.StatusServiceUnavailable, "the database is damaged")
	s.call("GET /studio/ui/threads/"+id, "", nil).refuses(http.StatusServiceUnavailable, "restore a backup")
	assert.Contains(t, term.exits(1, "run", "worker", "note:b").err, "the database is damaged")
	s.see("inbox", "Work cannot be read", "restore a backup")
	assert.Equal(t, []string{"a"}, steps(t, dir))
	status, log := s.stop(syscall.SIGTERM)
	assert.Zero(t, status)
	assert.Contains(t, log, "the database is damaged")
}

func TestASecondServerUnderAnotherNameDisturbsNoRun(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve")
	thread := s.open("worker", "charge:a")
	awaitStep(t, dir, "a")
	link := filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(defaultDB(dir), link))
	assert.Contains(t, failedStart(t, dir, "serve", "--addr", "127.0.0.1:0", "--db", link), "another Atelier process is using it")
	finish(t, dir, "a")
	s.see(thread, "Finished with a.")
	assert.Equal(t, []string{"a"}, steps(t, dir))
}
