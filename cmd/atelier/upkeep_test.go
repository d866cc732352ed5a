package main

import (
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// till is a project whose agent pays, once approved, when a message starts with "pay".
func till(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	put(t, dir, "agents/till/AGENTS.md", `---
model: scripted:rules.yaml
tools: [{name: pay, description: Pays., parameters: {type: object}, run: [echo, paid]}]
interrupt_on: {pay: true}
---
You keep the till.`)
	put(t, dir, "agents/till/rules.yaml", `- each: results
  say: The till said ${it.text}
- when: message startsWith "pay"
  call: {tool: pay, args: {note: "${message}"}}
- when: message startsWith "fail"
  fail: ${message}
- say: You said ${message}, and that is all that there is to say about it.
  pace: 15ms
`)
	return dir
}

func TestABackupWhileServingIsRestoredAndContinued(t *testing.T) {
	t.Parallel()
	term := terminal{t, till(t)}
	s := start(t, term.dir, "serve")
	waiting := term.json(3, "run", "till", "pay Ann")
	assert.Equal(t, "saved/first.db\n", term.exits(0, "backup", "saved/first.db").out)
	later := term.json(0, "run", "till", "later").Get("thread_id").String()

	saved := filesIn(t, filepath.Join(term.dir, "saved"))
	assert.Len(t, saved, 1)
	assert.Contains(t, term.exits(1, "backup", "saved/first.db").err, "never overwrites")
	assert.Contains(t, term.exits(1, "backup", ".atelier/atelier.db").err, "never overwrites")
	assert.Contains(t, term.exits(1, "restore", "saved/first.db").err, "stop the server")
	s.end(syscall.SIGKILL)
	afterCrash := strings.TrimSpace(term.exits(0, "backup", "dated/").out)
	assert.Regexp(t, `^dated/atelier-\d{8}-\d{6}\.db$`, afterCrash)

	assert.Contains(t, term.exits(0, "restore", "saved/first.db").out, "is now .atelier/atelier.db.replaced-")
	assert.Equal(t, saved, filesIn(t, filepath.Join(term.dir, "saved")))
	for name, want := range map[string]os.FileMode{"saved": 0o700, "saved/first.db": 0o600, ".atelier/atelier.db": 0o600} {
		info, err := os.Stat(filepath.Join(term.dir, name))
		require.NoError(t, err)
		assert.Equal(t, want, info.Mode().Perm(), name)
	}
	assert.Contains(t, term.exits(2, "run", "till", "--thread", later).err, "there is no thread")
	assert.Contains(t, term.exits(0, "answer", waiting.Get("requests.0.id").String(), "approve").out, "The till said paid")
	assert.Contains(t, term.exits(0, "run", "till", "--thread", later, "--db", afterCrash).out, "You said later")
}

func TestCommandsThatOnlyReadChangeNoFile(t *testing.T) {
	t.Parallel()
	term := terminal{t, till(t)}
	assert.Contains(t, term.exits(0, "threads").err, "There are no threads")
	assert.NoDirExists(t, filepath.Dir(defaultDB(term.dir)))

	thread := term.json(3, "run", "till", "pay Ann").Get("thread_id").String()
	term.exits(0, "backup", "saved/a.db")
	saved := filesIn(t, filepath.Join(term.dir, "saved"))
	for line, want := range map[string]string{
		"threads": thread, "requests": "pay Ann", "tasks": "", "files": "", "prune --threads 0s --dry-run": "Would spare 1 old thread",
	} {
		assert.Contains(t, term.exits(0, append(strings.Fields(line), "--db", "saved/a.db")...).out, want)
		assert.True(t, maps.Equal(saved, filesIn(t, filepath.Join(term.dir, "saved"))), line)
	}
}

func TestPruneFromTheTerminal(t *testing.T) {
	withAndWithoutServer(t, till, func(t *testing.T, term terminal) {
		done := term.json(0, "run", "till", "hello").Get("thread_id").String()
		request := term.json(3, "run", "till", "pay Ann").Get("requests.0.id").String()
		assert.Contains(t, term.exits(0, "prune", "--threads", "1d", "--tokens", "1h").out, "Deleted 0 threads, with 0 tasks.\nDeleted 0 token events of 0 runs.")

		assert.Positive(t, term.json(0, "prune", "--tokens", "0s").Get("token_events").Int())
		assert.Contains(t, term.exits(0, "run", "till", "--thread", done).out, "You said hello, and that is all that there is to say about it.")

		assert.Contains(t, term.exits(0, "prune", "--threads", "0s", "--dry-run").out, "Would delete 1 thread, with 0 tasks.\nWould spare 1 old thread")
		assert.Regexp(t, `(?s)Deleted 1 thread, .*now takes 0\.\d MB`, term.exits(0, "prune", "--threads", "0s").out)
		term.exits(2, "files", done)
		assert.Contains(t, term.exits(0, "answer", request, "approve").out, "The till said paid")
	})
}

func TestUpkeepOnAFullDiskSaysSoAndLosesNothing(t *testing.T) {
	t.Parallel()
	term := terminal{t, till(t)}
	request := term.json(3, "run", "till", "pay Ann").Get("requests.0.id").String()
	cramped := func(line string) string { // no file may pass 100 KB, which is less than an empty database
		cmd := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 200; exec "$0" `+line, binary)
		cmd.Dir = term.dir
		said, _ := cmd.CombinedOutput() // what it says is checked
		return string(said)
	}
	assert.Contains(t, cramped("backup saved/a.db"), "atelier: copy .atelier/atelier.db to saved/a.db: ")
	assert.Empty(t, filesIn(t, filepath.Join(term.dir, "saved")))
	assert.Regexp(t, `still takes .* since rewriting it failed .* MB free`, cramped("prune --threads 0s"))
	assert.Contains(t, term.exits(0, "answer", request, "approve").out, "The till said paid")
}

func TestUpkeepRefusesWhatIsUnclearAndMakesNoFile(t *testing.T) {
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"prune", 2, "say what to prune"},
		{"prune --threads 30", 2, "a whole number with s, min, h, d or w"},
		{"prune --threads 3m", 2, "a whole number with s, min, h, d or w"},
		{"prune --tokens -1d", 2, "a whole number"},
		{"prune --threads 99999999999999999999w", 2, "less than 100 years"},
		{"prune --threads 1d", 1, "there is no database at .atelier/atelier.db"},
		{"backup", 2, "name the file to write"},
		{"backup a/b.db", 1, "there is no database at .atelier/atelier.db"},
		{"backup b.db --db postgres://me:hunter2@127.0.0.1:1/x", 1, "back it up with pg_dump"},
		{"restore b.db", 1, "there is no database at b.db"},
		{"demo --log-level loud", 2, "give debug, info, warn or error"},
		{"demo --log-format xml", 2, "give text or json"},
	} {
		t.Run(c.line, func(t *testing.T) {
			t.Chdir(t.TempDir())
			t.Setenv("ATELIER_ADDR", "127.0.0.1:0") // so that a refusal which breaks takes nobody's port
			assert.Contains(t, exits(t, c.status, strings.Fields(c.line)...), c.want)
			assert.Empty(t, filesIn(t, "."))
		})
	}
	t.Setenv("ATELIER_URL", "http://127.0.0.1:1")
	assert.Contains(t, exits(t, 2, "backup", "b.db"), "backup works on a file")
}

func TestTheLogHasPublicIDsAndNoText(t *testing.T) {
	t.Parallel()
	term := terminal{t, till(t)}
	const token = "hush-0123456789abcdef0123456789abcdef"
	put(t, term.dir, ".env", "ATELIER_LOG_FORMAT=json\nATELIER_TOKEN="+token)
	s := start(t, term.dir, "serve", "--log-level", "debug")
	waiting := term.json(3, "run", "till", "pay hush", "--context", "user=hush")
	thread, request := waiting.Get("thread_id").String(), waiting.Get("requests.0.id").String()
	term.exits(0, "answer", request, "reject", "hush")
	term.exits(1, "run", "till", "fail hush")
	term.exits(2, "files", thread, "hush.txt")
	stray, err := http.Get("http://" + s.studio.Host + "/hush?key=hush")
	require.NoError(t, err)
	require.NoError(t, stray.Body.Close())
	require.Zero(t, s.end(syscall.SIGTERM))

	log := s.stderr.String()
	s.stderr.Reset() // the rig expects an empty one
	assert.NotContains(t, log, "hush")
	lines := gjson.Parse("[" + strings.ReplaceAll(strings.TrimSpace(log), "\n", ",") + "]")
	require.True(t, gjson.Valid(lines.Raw), log)
	own := lines.Get(`#(thread=="` + thread + `")#`)
	run := waiting.Get("runs.0.id").String()
	assert.JSONEq(t, `["run queued","run started","request raised","run ended","request closed"]`, own.Get(`#(run=="`+run+`")#|#(msg!%"http *")#.msg`).Raw)
	assert.JSONEq(t, `["paused","success"]`, own.Get(`#(msg=="run ended")#.status`).Raw)
	assert.Equal(t, request, own.Get(`#(msg=="request closed").request`).String())
	assert.Equal(t, "/studio/threads/:thread_id/file", own.Get(`#(status==404).route`).String())
	assert.Equal(t, lines.Get(`#(msg=="http started")#|#`).Int(), lines.Get(`#(msg=="http ended")#|#`).Int())
}
