package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/models/dbtest"
	"atelier/web"
)

// These tests put several real processes on one PostgreSQL database.

// startWorker runs a copy with the role worker, and returns it with the address of its health.
func startWorker(t *testing.T, dir string, args ...string) (*exec.Cmd, string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"serve", "--role", "worker", "--addr", "127.0.0.1:0"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test, or the end of its context, has stopped it
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		assert.NotContains(t, lines.Text(), dbtest.Password)
		if address, ok := strings.CutPrefix(lines.Text(), "Health"); ok {
			return cmd, strings.TrimSpace(address)
		}
	}
	t.Fatal("the worker ended before it was ready")
	return nil, ""
}

func fetch(t require.TestingT, client *http.Client, address string) *http.Response {
	response, err := client.Get(address) //nolint:noctx // the server ends with the test
	require.NoError(t, err)
	return response
}

func statusAt(t require.TestingT, client *http.Client, address string) int {
	response := fetch(t, client, address)
	require.NoError(t, response.Body.Close())
	return response.StatusCode
}

func TestOnPostgreSQLBriefsIsStartedOnOneCopyWatchedOnASecondAndApprovedOnAThird(t *testing.T) {
	t.Parallel()
	db, dir := dbtest.Postgres(t), quickBriefs(t)
	first, second, third := start(t, dir, "serve", "--db", db), start(t, dir, "serve", "--db", db, "--role", "web"), start(t, dir, "serve", "--db", db)
	thread := first.open("supervisor", twoBriefs)

	watching := fetch(t, &http.Client{Timeout: patience}, second.api()+web.LivePath+"threads/"+path.Base(thread))
	defer func() { require.NoError(t, watching.Body.Close()) }()
	form := second.pending(thread)
	third.answer(form, "approve", "")
	frames := bufio.NewScanner(watching.Body)
	for frames.Buffer(nil, 1<<20); !strings.Contains(frames.Text(), "with your approval"); {
		require.True(t, frames.Scan(), "the stream ended: %v", frames.Err())
	}
	for _, s := range []*server{first, second, third} {
		s.see(thread, "The researcher has finished, with your approval.", "Cedar")
	}

	term := terminal{t, dir}
	assert.Regexp(t, `researcher +success`, term.exits(0, "tasks", "--db", db).out)
	assert.Contains(t, term.exits(2, "run", "supervisor", "Hi.", "--db", db).err, "give --url")
	assert.Contains(t, term.exits(0, "prune", "--tokens", "1s", "--dry-run", "--db", db).out, "Would delete")
	assert.NoDirExists(t, dir+"/.atelier")
}

func TestOnPostgreSQLARollingRestartFailsNoRun(t *testing.T) {
	t.Parallel()
	db, dir := dbtest.Postgres(t), t.TempDir()
	put(t, dir, "agents/clerk/AGENTS.md", "---\nmodel: scripted:rules.yaml\ntools:\n  - {name: stamp, description: Stamps., run: [sh, -c, 'sleep 0.2; echo $ATELIER_CALL_ID >> stamps.txt']}\n---\n")
	put(t, dir, "agents/clerk/rules.yaml", "- when: len(all_results) < 12\n  delay: 100ms\n  call: {tool: stamp, args: {}}\n- say: All stamped.\n")
	stamps := func() []string {
		data, _ := os.ReadFile(dir + "/agents/clerk/stamps.txt") // it may not exist yet
		return strings.Fields(string(data))
	}
	front := start(t, dir, "serve", "--db", db, "--role", "web")
	// With this lease, only a handover can move a run.
	worker, _ := startWorker(t, dir, "--db", db, "--lease", "1h")
	var threads []string
	for range 4 {
		threads = append(threads, front.open("clerk", "go"))
	}
	for round := range 3 {
		require.Eventually(t, func() bool { return len(stamps()) > 8*round }, patience, glance)
		next, _ := startWorker(t, dir, "--db", db, "--lease", "1h")
		require.NoError(t, worker.Process.Signal(syscall.SIGTERM))
		require.NoError(t, worker.Wait())
		worker = next
	}
	for _, thread := range threads {
		front.see(thread, "All stamped.")
	}
	assert.Len(t, stamps(), 4*12)
	assert.Equal(t, "success", dbtest.Value[string](t, db, "SELECT string_agg(DISTINCT status, ' ') FROM runs"))
	assert.Greater(t, dbtest.Value[int](t, db, "SELECT max(attempts) FROM runs"), 1, "no run was moved")
}

func TestOnPostgreSQLHealthFollowsTheDatabaseAndAWorkerServesNothingElse(t *testing.T) {
	t.Parallel()
	database, dir := dbtest.NewServer(t), quickBriefs(t)
	_, health := startWorker(t, dir, "--db", database.URL)
	base := strings.TrimSuffix(health, "/ok")
	for route, want := range map[string]int{"/ok": 200, "/metrics": 200, "/studio/ui/": 421, "/studio/agents": 421} {
		assert.Equal(t, want, statusAt(t, http.DefaultClient, base+route), route)
	}
	database.Stop("fast")
	assert.Equal(t, http.StatusServiceUnavailable, statusAt(t, http.DefaultClient, health))
	database.Start()
	assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, http.StatusOK, statusAt(c, http.DefaultClient, health)) }, patience, glance)

	said := failedStart(t, dir, "serve", "--addr", "127.0.0.1:0", "--db", strings.Replace(database.URL, dbtest.Password, "hunter2", 1))
	assert.Regexp(t, `^atelier: database postgres://atelier@127.0.0.1:\d+/postgres: PostgreSQL refused the user or the password: check both in the URL\n$`, said)
}

func TestOnPostgreSQLASignInHoldsOnEveryCopy(t *testing.T) {
	t.Parallel()
	const token = "a-token-that-is-long-enough-0123"
	db, dir := dbtest.Postgres(t), quickBriefs(t)
	put(t, dir, ".env", "ATELIER_TOKEN="+token)
	copies := []*server{start(t, dir, "serve", "--db", db), start(t, dir, "serve", "--db", db, "--role", "web")}
	jar, err := cookiejar.New(nil)
	require.NoError(t, err)
	turn := 0
	balanced := &http.Client{Jar: jar, Transport: roundTrip(func(r *http.Request) (*http.Response, error) {
		r, turn = r.Clone(r.Context()), turn+1
		r.Host, r.URL.Host = copies[0].studio.Host, copies[turn%2].studio.Host
		return http.DefaultTransport.RoundTrip(r)
	})}
	inbox := copies[0].studio.String() + "inbox"
	asked := fetch(t, balanced, inbox)
	require.NoError(t, asked.Body.Close())
	signedIn, err := balanced.PostForm(copies[0].api()+asked.Request.URL.RequestURI(), url.Values{"token": {token}}) //nolint:noctx // as in fetch
	require.NoError(t, err)
	require.NoError(t, signedIn.Body.Close())
	for range copies {
		response := fetch(t, balanced, inbox)
		page, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, "/studio/ui/inbox", response.Request.URL.Path)
		assert.Contains(t, visibleText(string(page)), "Sign out")
	}
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOnPostgreSQLCopyMovesAWaitingRequestAndAnUnfinishedRun(t *testing.T) {
	t.Parallel()
	db, dir := dbtest.Postgres(t), quickBriefs(t)
	put(t, dir, "agents/slow/AGENTS.md", "---\nmodel: scripted:rules.yaml\n---\n")
	put(t, dir, "agents/slow/rules.yaml", "- {delay: 1h, say: Never.}\n")
	term, old := terminal{t, dir}, start(t, dir, "serve")
	thread, unfinished := old.open("supervisor", twoBriefs), old.open("slow", "go")
	form := old.pending(thread)
	move := []string{"copy", "--from", defaultDB("."), "--to", db}
	assert.Contains(t, term.exits(1, move...).err, "stop its server first")
	old.end(syscall.SIGKILL)

	assert.Contains(t, term.exits(2, "copy", "--from", "a.db").err, "name both databases")
	assert.Contains(t, term.exits(1, "copy", "--from", "missing.db", "--to", db).err, "there is no database at missing.db")
	assert.Contains(t, term.exits(1, "copy", "--from", db, "--to", defaultDB(".")).err, "name the file to copy from")
	assert.Contains(t, term.exits(0, move...).out, "Copied")
	assert.Contains(t, term.exits(1, move...).err, "choose an empty one")

	put(t, dir, "agents/slow/rules.yaml", "- say: At last.\n")
	startWorker(t, dir, "--db", db, "--lease", "3s")
	moved := start(t, dir, "serve", "--db", db, "--role", "web", "--lease", "1h")
	require.Equal(t, form, moved.pending(thread))
	moved.answer(form, "approve", "")
	moved.see(thread, "with your approval")
	moved.see(unfinished, "At last.")
}
