package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine/toolkit/mcptest"
)

// terminal types commands of the real binary in a project's folder.
type terminal struct {
	t   *testing.T
	dir string
}

type printed struct{ out, err string }

func (term terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(term.t.Context(), binary, args...)
	cmd.Dir, cmd.Env = term.dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (term terminal) exits(status int, args ...string) printed {
	term.t.Helper()
	cmd := term.command(args...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	_ = cmd.Run() // the status says it all
	require.Equal(term.t, status, cmd.ProcessState.ExitCode(), "atelier %q\n%s\n%s", args, &stdout, &stderr)
	return printed{stdout.String(), stderr.String()}
}

func (term terminal) json(status int, args ...string) gjson.Result {
	term.t.Helper()
	got := term.exits(status, append(args, "--json")...)
	require.True(term.t, gjson.Valid(got.out), got.out)
	return gjson.Parse(got.out)
}

// ongoing is a command that has not been waited for.
type ongoing struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout strings.Builder
	stderr *bufio.Scanner
	said   string
}

// begin returns once the command's standard error has a text.
func (term terminal) begin(until string, args ...string) *ongoing {
	term.t.Helper()
	o := &ongoing{t: term.t, cmd: term.command(args...)}
	o.cmd.Stdout = &o.stdout
	stderr, err := o.cmd.StderrPipe()
	require.NoError(term.t, err)
	require.NoError(term.t, o.cmd.Start())
	for o.stderr = bufio.NewScanner(stderr); !strings.Contains(o.said, until); o.said += o.stderr.Text() + "\n" {
		require.True(term.t, o.stderr.Scan(), "it ended after: %s", o.said)
	}
	return o
}

func (o *ongoing) thread() string { return threadLine.FindStringSubmatch(o.said)[1] }

func (o *ongoing) exits(status int) printed {
	o.t.Helper()
	for o.stderr.Scan() {
		o.said += o.stderr.Text() + "\n"
	}
	_ = o.cmd.Wait() // the status says it all
	require.Equal(o.t, status, o.cmd.ProcessState.ExitCode(), o.said)
	return printed{o.stdout.String(), o.said}
}

var threadLine = regexp.MustCompile(`Thread (\S+)`)

// withAndWithoutServer runs a test on the database itself, and through a server.
func withAndWithoutServer(t *testing.T, project func(*testing.T) string, test func(*testing.T, terminal)) {
	t.Helper()
	t.Parallel()
	for name, serves := range map[string]bool{"on the file": false, "through a server": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := project(t)
			if serves {
				start(t, dir, "serve")
			}
			test(t, terminal{t, dir})
		})
	}
}

func quickBriefs(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() { awaitBackground(t, dir) })
	terminal{t, dir}.exits(0, "init", ".", "--template", "briefs")
	path := filepath.Join(dir, "agents", "researcher", "rules.yaml")
	rules, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(string(rules), "delay: 6s", "delay: 0s")), 0o600))
	return dir
}

const twoBriefs = `Compare these two project briefs in a short narrative, under the label task:research-01.

Cedar: $18,000, 6 weeks, two engineers.
Harbor: $12,000, 9 weeks, one engineer.

Rule: at most 8 weeks, then the lower cost. Say so if none qualifies.`

func TestBriefsIsPlayedFromTheTerminal(t *testing.T) {
	withAndWithoutServer(t, quickBriefs, func(t *testing.T, term terminal) {
		assert.Contains(t, term.exits(0, "requests").err, "Nothing waits")
		ran := term.exits(3, "run", "supervisor", twoBriefs)
		thread := threadLine.FindStringSubmatch(ran.err)[1]
		task := term.json(0, "tasks", thread, "--status", "waiting").Get("0.id").String()
		assert.Contains(t, ran.out, task)
		assert.Contains(t, ran.err, "· task "+task+" researcher: waiting")

		id := term.json(0, "requests", thread).Get("0.id").String()
		for _, shown := range []string{ran.err, term.exits(0, "requests").out} {
			assert.Contains(t, shown, "supervisor › researcher asks")
			assert.Contains(t, shown, "atelier answer "+id+" approve | reject [REASON]")
		}
		assert.Contains(t, term.exits(0, "__complete", "answer", "").out, id+"\t")
		assert.Contains(t, term.exits(0, "__complete", "answer", id, "").out, "approve\nreject\n")
		assert.Contains(t, term.exits(2, "answer", id, "yes").err, "approve | reject")

		answered := term.exits(0, "answer", id, "approve")
		assert.Contains(t, answered.out, "Cedar")
		assert.Contains(t, term.exits(1, "answer", id, "reject").err, "already answered")
		assert.Equal(t, answered.out, term.exits(0, "run", "supervisor", "--thread", thread).out)
		assert.Equal(t, answered.out, term.exits(0, "threads", thread).out)
		assert.Regexp(t, thread+` +supervisor +idle`, term.exits(0, "threads").out)
		assert.Contains(t, term.exits(2, "run", "supervisor", "Hi.", "--thread", task).err, "is researcher's")
		assert.Regexp(t, task+` +researcher +success`, term.exits(0, "tasks").out)
		assert.Contains(t, term.exits(0, "run", "researcher", "--thread", task).out, "Cedar")
	})
}

func desk(t *testing.T) string {
	t.Helper()
	dir := copyProject(t, "desk")
	t.Cleanup(func() { awaitBackground(t, dir) })
	return dir
}

// awaitBackground fails the test if a server that a command has started stays.
func awaitBackground(t *testing.T, dir string) {
	t.Helper()
	assert.Eventually(t, func() bool {
		lock := flock.New(defaultDB(dir)+".lock", flock.SetFlag(os.O_RDONLY))
		defer func() { _ = lock.Close() }()
		free, err := lock.TryRLock()
		return free || err != nil
	}, patience, glance, "the database is let go")
}

// release lets the tool named wait finish.
func (term terminal) release() {
	require.NoError(term.t, os.WriteFile(filepath.Join(term.dir, "agents", "clerk", "released"), nil, 0o600))
}

func TestRunTakesAContextAndKeepsAThread(t *testing.T) {
	withAndWithoutServer(t, desk, func(t *testing.T, term terminal) {
		first := term.json(0, "run", "clerk", "who", "--context", "user=a=b&c", "--context", `{"limit":5}`)
		assert.Contains(t, first.Get("answer").String(), "a=b&c")
		assert.JSONEq(t, `{"user":"a=b&c","limit":5}`, first.Get("answer").String())
		assert.JSONEq(t, first.Get("answer").String(), term.exits(0, "run", "clerk", "who", "--thread", first.Get("thread_id").String()).out)

		piped := term.command("run", "clerk", "-")
		piped.Stdin = strings.NewReader("red \x1b[31m alert")
		out, err := piped.Output()
		require.NoError(t, err)
		assert.Equal(t, "You said: red ‹U+001B›[31m alert\n", string(out))
	})
}

func TestAFileIsListedAndPrinted(t *testing.T) {
	withAndWithoutServer(t, desk, func(t *testing.T, term terminal) {
		thread := term.json(0, "run", "clerk", "report").Get("thread_id").String()
		assert.Regexp(t, thread+` +/report.md +15 .* report\n`, term.exits(0, "files").out)
		assert.Equal(t, "/report.md", term.json(0, "files", thread).Get("0.path").String())
		assert.Equal(t, "# Night\r\nAll ok", term.exits(0, "files", thread, "report.md").out)
		assert.Equal(t, "# Night\r\nAll ok", term.json(0, "files", thread, "/report.md").Get("content").String())
		assert.Contains(t, term.exits(2, "files", thread, "/other.md").err, "nothing at /other.md")
	})
}

func TestEveryDecisionOnAGatedCall(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	for _, c := range []struct {
		decision []string
		heard    string
	}{
		{[]string{"edit", `{"amount": 20}`}, "paid 20"}, {[]string{"reject", "too much"}, "too much"}, {[]string{"respond", "paid by hand"}, "paid by hand"},
		{[]string{"json", `{"type":"approve"}`}, "paid 500"},
	} {
		waiting := term.json(3, "run", "clerk", "pay").Get("requests.0")
		assert.Equal(t, `pay {"amount":500}`, waiting.Get("text").String())
		assert.Contains(t, term.exits(2, "answer", waiting.Get("id").String(), "edit", `{"amount": "a lot"}`).err, "still open")
		assert.Contains(t, term.exits(0, append([]string{"answer", waiting.Get("id").String()}, c.decision...)...).out, c.heard)
	}
}

func TestAPersonAndAToolReadJSONWithoutHTMLEscapes(t *testing.T) {
	t.Parallel()
	const args = `{"line":"a && b > <c>"}`
	dir := copyProject(t, "markup")
	defer awaitBackground(t, dir)
	term := terminal{t, dir}
	assert.Contains(t, term.exits(3, "run", "scribe", "go").err, "repeat "+args)
	answered := term.exits(0, "answer", term.json(0, "requests").Get("0.id").String(), "approve")
	assert.Equal(t, args+"\n", answered.out, "the rules give this answer only if the tool read the same")
	assert.NotContains(t, answered.err, `\u00`)
}

func TestAToolsFormEndsTheCommandAndKeepsItsCall(t *testing.T) {
	t.Parallel()
	term := terminal{t, shopProject(t, mcptest.NewShop(t), "tools: [shop/*]", "")}
	defer awaitBackground(t, term.dir)
	asked := term.exits(3, "run", "clerk", "shop_ask tea").err
	assert.Contains(t, asked, "Who wants tea?")
	id := term.json(0, "requests").Get("0.id").String()
	assert.Equal(t, "Result tea: accept the till\n", term.exits(0, "answer", id, "json", `{"action":"accept","content":{"name":"the till"}}`).out)
}

func TestCtrlCStopsTheRunAndLosesNothing(t *testing.T) {
	withAndWithoutServer(t, desk, func(t *testing.T, term terminal) {
		running := term.begin("· wait", "run", "clerk", "wait")
		require.NoError(t, running.cmd.Process.Signal(os.Interrupt))
		assert.Contains(t, running.exits(1).err, "go on with `atelier run clerk --thread "+running.thread()+"`")
		assert.Contains(t, term.exits(1, "run", "clerk", "--thread", running.thread(), "--timeout", "1s").err, "time-out of 1s")
		term.release()
		assert.Equal(t, "released\n", term.exits(0, "run", "clerk", "--thread", running.thread()).out)
	})
}

func TestADetachedRunGoesOn(t *testing.T) {
	withAndWithoutServer(t, desk, func(t *testing.T, term terminal) {
		assert.Contains(t, term.exits(2, "run", "nobody", "wait", "--detach").err, "nobody")
		thread := strings.TrimSpace(term.exits(0, "run", "clerk", "wait", "--detach").out)
		following := term.begin("· wait", "run", "clerk", "--thread", thread)
		term.release()
		assert.Equal(t, "released\n", following.exits(0).out)
	})
}

func TestCommandsShareOneDatabaseWithNoServer(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	first := term.begin("· wait", "run", "clerk", "wait")
	assert.Equal(t, "You said: hello\n", term.exits(0, "run", "clerk", "hello").out)
	second := term.begin("· wait", "run", "clerk", "wait")
	require.NoError(t, first.cmd.Process.Signal(os.Interrupt))
	first.exits(1)
	term.release()
	assert.Equal(t, "released\n", second.exits(0).out)
	assert.Equal(t, 1, strings.Count(second.said, "· wait"))

	var crowd sync.WaitGroup
	for range 4 {
		crowd.Go(func() {
			for range 3 {
				assert.NoError(t, term.command("run", "clerk", "report").Run())
				assert.NoError(t, term.command("threads").Run())
			}
		})
	}
	crowd.Wait()
	assert.Len(t, term.json(0, "threads").Array(), 15)
}

func TestABackgroundServerReloadsAndKeepsToItsModel(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	term.exits(0, "run", "clerk", "wait", "--detach")
	defer term.release()
	assert.Contains(t, term.exits(2, "run", "clerk", "hello", "--model", "scripted:agents/clerk/rules.yaml").err, "has chosen the models")
	assert.Contains(t, term.exits(1, "serve", "--addr", "127.0.0.1:0").err, "hand them over with `kill ")
	file, err := os.ReadFile(filepath.Join(term.dir, "agents/clerk/AGENTS.md"))
	require.NoError(t, err)
	put(t, term.dir, "agents/clerk/AGENTS.md", strings.Replace(string(file), "  pay: true", "  pay: true\n  who: true", 1))
	assert.Eventually(t, func() bool {
		cmd := term.command("run", "clerk", "who")
		_ = cmd.Run() // the status says it all
		return cmd.ProcessState.ExitCode() == 3
	}, patience, glance, "the new gate holds")
}

func TestCtrlCSendsNoPartOfAMessageAndAReaderHoldsNothingUp(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	typing := term.command("run", "clerk", "-")
	stdin, err := typing.StdinPipe()
	require.NoError(t, errors.Join(err, typing.Start()))
	long := strings.Repeat("long ", 40_000) // more than a pipe holds, so the command is reading once this is written
	_, err = io.WriteString(stdin, long)
	require.NoError(t, errors.Join(err, typing.Process.Signal(os.Interrupt), stdin.Close()))
	require.Error(t, typing.Wait())
	assert.Empty(t, term.json(0, "threads").Array())

	sending := term.command("run", "clerk", "-", "--json")
	sending.Stdin = strings.NewReader(strings.Repeat("x", 100_000))
	sent, err := sending.Output()
	require.NoError(t, err)
	paged := term.command("threads", gjson.GetBytes(sent, "thread_id").String())
	pager, err := paged.StdoutPipe()
	require.NoError(t, errors.Join(err, paged.Start()))
	_, err = pager.Read(make([]byte, 1))
	require.NoError(t, err)
	term.exits(0, "run", "clerk", "hello")
	_, err = io.Copy(io.Discard, pager)
	assert.NoError(t, errors.Join(err, paged.Wait()))
}

func TestACommandOutlastsItsServersRestartAndAReaderResumesNothing(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	s := start(t, term.dir, "serve")
	assert.Contains(t, term.exits(2, "run", "clerk", "hello", "--model", "openai:x").err, "has chosen the models")
	assert.Equal(t, "You said: hello\n", terminal{t, t.TempDir()}.exits(0, "run", "clerk", "hello", "--url", s.studio.String()).out)
	running := term.begin("· wait", "run", "clerk", "wait")
	s.end(os.Kill)
	term.release()
	term.exits(0, "tasks")
	start(t, term.dir, "serve")
	got := running.exits(0)
	assert.Equal(t, "released\n", got.out)
	assert.Equal(t, 1, strings.Count(got.err, "· wait"))
}

func TestAFailedRunAndAWrongCommandLine(t *testing.T) {
	t.Parallel()
	term := terminal{t, desk(t)}
	assert.Contains(t, term.exits(1, "run", "clerk", "fail").err, "out of order")
	assert.Contains(t, term.json(1, "run", "clerk", "fail").Get("error").String(), "out of order")
	assert.Contains(t, term.exits(1, "tasks", "--dir", "nowhere").err, "found no nowhere/agents/<name>/AGENTS.md: give --dir")
	assert.NoDirExists(t, filepath.Join(term.dir, "nowhere"))
	for _, c := range [][]string{
		{"name an agent", "run"}, {"give a message", "run", "clerk"}, {"did not expect", "run", "clerk", "two", "words"}, {"is empty", "run", "clerk", " "},
		{"clerk", "run", "clerc", "hello"}, {"no thread", "run", "clerk", "hello", "--thread", "none"}, {"name=value", "run", "clerk", "who", "--context", "user"},
		{"twice", "run", "clerk", "who", "--context", "a=1", "--context", "a=2"}, {"--timeout", "run", "clerk", "hello", "--timeout", "soon"},
		{"one or the other", "run", "clerk", "hello", "--timeout", "1s", "--detach"}, {"no web address", "tasks", "--url", "the-server"},
		{"status", "tasks", "--status", "busy"}, {"no request", "answer", "abc", "approve"}, {"unknown command", "walk"},
		{"--thread is empty", "run", "clerk", "hello", "--thread", ""}, {"no database", "tasks", "--db", "typo.db"},
		{"first argument is empty", "requests", ""}, {"first argument is empty", "answer", "", "approve"},
	} {
		assert.Contains(t, term.exits(2, c[1:]...).err, c[0])
	}
}
