package main

import (
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func faults(t *testing.T) string {
	t.Helper()
	t.Parallel()
	return copyProject(t, "faults")
}

// finish lets a step of the faults project end.
func finish(t *testing.T, dir, step string) {
	t.Helper()
	put(t, dir, workerFolder+"/"+step, "")
}

func times(t require.TestingT, dir, step string) int {
	return len(slices.DeleteFunc(steps(t, dir), func(s string) bool { return s != step }))
}

func awaitTimes(t *testing.T, dir, step string, n int) {
	t.Helper()
	require.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, n, times(c, dir, step)) }, patience, glance)
}

// wait returns the exit status, and takes the log, which then need not be empty.
func (s *server) wait() (status int, log string) {
	_ = s.cmd.Wait() // the status says it all
	defer s.stderr.Reset()
	return s.cmd.ProcessState.ExitCode(), s.stderr.String()
}

// stop sends a signal, and waits.
func (s *server) stop(signal os.Signal) (status int, log string) {
	s.t.Helper()
	require.NoError(s.t, s.cmd.Process.Signal(signal))
	return s.wait()
}

func TestSIGTERMClosesStreamsLetsAToolFinishAndStartsNoOther(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve", "--grace", "1m")
	thread := s.open("worker", "charge:a note:b")
	awaitStep(t, dir, "a")
	following := terminal{t, dir}.begin("· charge", "run", "worker", "--thread", threadID(thread))
	stream := s.call("GET /studio/ui/live/inbox", "", nil)

	require.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	require.Equal(t, http.StatusOK, stream.StatusCode)
	stream.text() // it ends while the tool still runs
	finish(t, dir, "a")
	status, log := s.wait()
	assert.Zero(t, status)
	assert.NotContains(t, log, "cut off")
	assert.Equal(t, []string{"a"}, steps(t, dir))

	start(t, dir, "serve").see(thread, "Finished with b.")
	assert.Equal(t, []string{"a", "b"}, steps(t, dir))
	assert.Equal(t, "Finished with b.\n", following.exits(0).out)
}

func TestTheNextServerWaitsForOneThatGivesItsToolsTheirGrace(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve", "--grace", "1m")
	thread := s.open("worker", "charge:a note:b")
	awaitStep(t, dir, "a")
	require.NoError(t, s.cmd.Process.Signal(syscall.SIGTERM))
	require.Eventually(t, func() bool { return signOf(defaultDB(dir)).URL == "" }, patience, glance)

	next := terminal{t, dir}.begin("waiting for another process", "serve", "--addr", "127.0.0.1:0")
	finish(t, dir, "a")
	status, _ := s.wait()
	assert.Zero(t, status)
	require.Eventually(t, func() bool { return signOf(defaultDB(dir)).PID == next.cmd.Process.Pid }, patience, glance)
	assert.Contains(t, terminal{t, dir}.exits(0, "run", "worker", "--thread", threadID(thread)).out, "Finished with b.")
	require.NoError(t, next.cmd.Process.Signal(syscall.SIGTERM))
	next.exits(0)
}

func TestAToolThatOutlastsTheGraceOrASecondSignalIsCutOff(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve", "--grace", "100ms")
	first := s.open("worker", "charge:a")
	awaitStep(t, dir, "a")
	status, log := s.stop(syscall.SIGTERM)
	assert.Zero(t, status)
	assert.Contains(t, log, "the grace period is over")

	s = start(t, dir, "serve", "--grace", "1h")
	second := s.open("worker", "charge:b")
	awaitStep(t, dir, "b")
	require.NoError(t, s.cmd.Process.Signal(os.Interrupt))
	require.Eventually(t, func() bool { return signOf(defaultDB(dir)).URL == "" }, patience, glance, "it has heard the first")
	status, _ = s.stop(os.Interrupt)
	assert.Equal(t, -1, status)

	s = start(t, dir, "serve")
	s.see(first, "was cut off in charge")
	s.see(second, "was cut off in charge")
	assert.Equal(t, []string{"a", "b"}, steps(t, dir))
}

// dies runs a server that a tool kills, perhaps before it is ready.
func dies(t *testing.T, dir string, meanwhile func()) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binary, "serve", "--addr", "127.0.0.1:0")
	cmd.Dir = dir
	require.NoError(t, cmd.Start())
	meanwhile()
	require.EqualError(t, cmd.Wait(), "signal: killed")
}

func TestARunThatAlwaysCrashesIsFailedAndThoseBesideItGoOn(t *testing.T) {
	dir := faults(t)
	s := start(t, dir, "serve")
	// The innocent runs finish no call either, for as long as both are resumed.
	before := s.open("worker", "hold:before")
	guilty := s.open("worker", "crash:x")
	after := s.open("worker", "hold:after")
	for _, step := range []string{"before", "x", "after"} {
		awaitStep(t, dir, step)
	}
	s.stop(os.Kill)
	dies(t, dir, func() {
		awaitTimes(t, dir, "before", 2)
		awaitTimes(t, dir, "after", 2)
		finish(t, dir, "x")
	})

	// From here they take turns. One that is alone has all the time that it needs.
	for times(t, dir, "x") < 5 {
		crashes := times(t, dir, "x")
		dies(t, dir, func() {
			require.Eventually(t, func() bool {
				for _, step := range []string{"before", "after"} {
					if times(t, dir, step) > 2 {
						finish(t, dir, step)
					}
				}
				return times(t, dir, "x") > crashes
			}, patience, glance)
		})
	}
	finish(t, dir, "before")
	finish(t, dir, "after")
	s = start(t, dir, "serve")
	s.see(guilty, "The run failed", "the process died 5 times in a row while worker was in crash")
	s.see(before, "Finished with before.")
	s.see(after, "Finished with after.")
	assert.Equal(t, []int{3, 5, 3}, []int{times(t, dir, "before"), times(t, dir, "x"), times(t, dir, "after")})

	finish(t, dir, "mended")
	s.request(t, "POST", guilty+"/continue", nil)
	s.see(guilty, "Finished with x.")
	_, log := s.stop(syscall.SIGTERM)
	assert.Regexp(t, `keeps crashing the process.*agent=worker calls=\[crash\]`, log)
}

func TestKillsAmidProgressAndCleanRestartsFailNoRun(t *testing.T) {
	dir := faults(t)
	serve := func() *server { return start(t, dir, "serve", "--crash-limit", "2", "--grace", "0") }
	s := serve()
	thread := s.open("worker", "hold:a hold:b hold:c hold:d hold:e")
	for _, step := range []string{"a", "b", "c", "d"} {
		awaitStep(t, dir, step)
		s.end(os.Kill)
		s = serve()
		awaitTimes(t, dir, step, 2)
		finish(t, dir, step)
	}
	for n := 1; n <= 4; n++ {
		awaitTimes(t, dir, "e", n)
		require.Zero(t, s.end(syscall.SIGTERM))
		s = serve()
	}
	finish(t, dir, "e")
	s.see(thread, "Finished with e.")
}

func TestATimeOutShowsInTheStudioBothAPIsAndTheTerminal(t *testing.T) {
	dir := faults(t)
	s, term := start(t, dir, "serve"), terminal{t, dir}
	const why = "hasty worked for longer than its timeout of 300ms"
	thread := s.open("lead", "go")
	s.see(thread, "Heard of timeout.", why)
	s.see("tasks", "Timed out", why)
	task := term.json(0, "tasks", "--status", "timeout").Get("0")
	assert.Contains(t, task.Get("error").String(), why)
	id := task.Get("id").String()
	s.see("threads/"+id, "The run timed out", why)
	assert.Equal(t, "timeout", s.call("GET /threads/"+id+"/runs", "", nil).json("0.status"))
	assert.Equal(t, "timeout", s.call("GET /studio/agents/hasty/runs", "", nil).json("0.status"))

	const input = `{"assistant_id":"hasty","input":{"messages":["go"]}}`
	assert.Equal(t, "TimeoutError", s.post("/runs/wait", input).json("__error__.error"))
	assert.Regexp(t, `(?s)TimeoutError.*"status":"timeout"`, s.post("/runs/stream", input).text())
	assert.Regexp(t, `run_error.*TimeoutError`, s.post("/studio/agents/hasty/runs/stream", `{"query":"go"}`).text())
	assert.Contains(t, term.exits(1, "run", "hasty", "go").err, why)
}

func TestAHungToolIsEndedAndTheModelIsTold(t *testing.T) {
	s := start(t, faults(t), "serve")
	s.see(s.open("worker", "hang:a"), "Finished with Error:", "200ms")
}

func threadID(page string) string { return path.Base(page) }

// reply is a response whose body has yet to be read.
type reply struct {
	t *testing.T
	*http.Response
}

// call sends a route such as "GET /ok".
func (s *server) call(route, contentType string, body io.Reader) reply {
	s.t.Helper()
	method, address, _ := strings.Cut(route, " ")
	ctx, cancel := context.WithTimeout(s.t.Context(), patience) // so that reading an unexpected stream ends
	s.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.studio.Host+address, body)
	require.NoError(s.t, err)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{s.t, response}
}

func (s *server) post(address, body string) reply {
	s.t.Helper()
	return s.call("POST "+address, "application/json", strings.NewReader(body))
}

func (r reply) text() string {
	body, _ := io.ReadAll(r.Body) // a stream may be broken off
	return string(body)
}

func (r reply) json(path string) string { return gjson.Get(r.text(), path).String() }

func (r reply) refuses(status int, naming string) {
	r.t.Helper()
	text := r.text()
	assert.Equal(r.t, status, r.StatusCode, "%.300s", text)
	assert.Contains(r.t, text, naming)
}
