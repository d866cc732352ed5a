package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"atelier/cmd/internal/binarytest"
)

// capped starts a server that dies if it takes more than 1 GiB, and logs its peak.
func capped(t *testing.T, dir string) *server {
	t.Helper()
	s := start(t, dir, "serve", "--grace", "0")
	// The race detector's own memory would pass any cap.
	if !binarytest.Race() {
		s.limit(unix.RLIMIT_DATA, 1<<30)
	}
	return s
}

// survives checks that the server still does its work.
func (s *server) survives() {
	s.t.Helper()
	s.see(s.open("worker", "note:alive"), "Finished with alive.")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid))
	require.NoError(s.t, err)
	s.t.Log(regexp.MustCompile(`VmHWM.*`).FindString(string(status)))
}

// dial sends the head of a request, and leaves the connection to the caller.
func (s *server) dial(route string, headers ...string) net.Conn {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.studio.Host)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\n%s\r\n\r\n", route, strings.Join(append(headers, "Host: localhost"), "\r\n"))
	require.NoError(s.t, errors.Join(err, conn.SetDeadline(time.Now().Add(patience))))
	return conn
}

func (s *server) replyOn(conn net.Conn) reply {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // it ends with the connection
	require.NoError(s.t, err)
	return reply{s.t, response}
}

func TestABodyPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	s := capped(t, faults(t))
	const runs, form, terabyte = "/studio/agents/worker/runs", "/studio/ui/agents/worker/threads", "Content-Length: 1000000000000"

	// Not a byte of these bodies is sent, so the refusal cannot have waited for one.
	s.replyOn(s.dial("POST "+runs, terabyte)).refuses(413, "more than 16 MB")
	s.replyOn(s.dial("POST "+form, terabyte, "Content-Type: multipart/form-data; boundary=b")).refuses(413, "more than the 16 MB")
	s.replyOn(s.dial("POST "+form, terabyte, "Content-Type: application/x-www-form-urlencoded")).refuses(413, "more than the 4 MB")

	endless := s.dial("POST "+runs, "Transfer-Encoding: chunked")
	go func() {
		for chunk := "100000\r\n" + strings.Repeat(" ", 1<<20) + "\r\n"; ; {
			if _, err := io.WriteString(endless, chunk); err != nil {
				return
			}
		}
	}()
	s.replyOn(endless).refuses(413, "more than 16 MB")

	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	s.post("/threads", `{"metadata":{"a":`+nested(255)+`}}`).refuses(422, "nests 257 levels deep, and the limit is 256")
	assert.Equal(t, 200, s.post("/threads", `{"metadata":{"a":`+nested(254)+`,"b":"`+nested(999)+`"}}`).StatusCode)
	s.call("POST "+form, "application/x-www-form-urlencoded", strings.NewReader(`message=note:a&context={"a":`+nested(9000)+`}`)).refuses(422, "the limit is 256")
	messages := func(n int) string {
		return `{"assistant_id":"worker","input":{"messages":[` + strings.Repeat(`"a",`, n-1) + `"a"]}}`
	}
	s.post("/runs", messages(4_000_000)).refuses(413, "more than 250000 JSON values")
	s.post("/runs", messages(10_001)).refuses(422, "the limit is 10000")

	// Together these are more than the cap.
	var senders sync.WaitGroup
	deep := nested(8<<20 - 1)
	for range 70 {
		conn := s.dial("POST "+runs, fmt.Sprint("Content-Length: ", len(deep)))
		senders.Go(func() { _, _ = io.Copy(conn, strings.NewReader(deep)) }) // a refusal may break it off
		senders.Go(func() {
			status, _ := bufio.NewReader(conn).ReadString('\n')
			assert.Regexp(t, "422|429", status)
		})
	}
	senders.Wait()
	assert.Equal(t, "1", s.post("/threads/search", "{}").json("#"), "no refusal has made a thread")
	s.survives()
}

func TestTheLargestBodiesAreTakenUnderAMemoryCap(t *testing.T) {
	s := capped(t, faults(t))
	body := `{"assistant_id":"worker","input":{"messages":["note:a"],"files":{"/a":"` + strings.Repeat("x", 8e6) + `","/b":"` + strings.Repeat("x", 8e6) + `"}}}`
	var senders sync.WaitGroup
	for range 4 {
		conn := s.dial("POST /runs", fmt.Sprint("Content-Length: ", len(body)))
		senders.Go(func() {
			_, err := io.WriteString(conn, body)
			status, _ := bufio.NewReader(conn).ReadString('\n')
			assert.Regexp(t, "200|429", status, err)
		})
	}
	senders.Wait()
	awaitStep(t, s.cmd.Dir, "a")
	s.survives()
}

func TestAFloodingToolAndALongQueueUnderAMemoryCap(t *testing.T) {
	dir := faults(t)
	s := capped(t, dir)
	assert.Contains(t, s.post("/runs/wait", `{"assistant_id":"worker","input":{"messages":["flood:a"]}}`).json("messages.2.content"), "[output cut: 999737858 more bytes]")

	thread := "/threads/" + threadID(s.open("worker", "hold:b"))
	awaitStep(t, dir, "b")
	const message = `{"assistant_id":"worker","input":{"messages":["note:c"]}`
	for range 100 {
		require.NotEmpty(t, s.post(thread+"/runs", message+"}").json("run_id"))
	}
	s.post(thread+"/runs", message+"}").refuses(429, "100 runs are queued on this thread")
	s.call("POST /studio/ui"+thread+"/messages", "application/x-www-form-urlencoded", strings.NewReader("message=more")).refuses(429, "or stop the thread")
	assert.Contains(t, s.post(thread+"/runs/wait", message+`,"multitask_strategy":"interrupt"}`).json("messages.@reverse.0.content"), "Finished")
	s.survives()
}

func TestStreamsPastTheLimitAreRefusedUnderAMemoryCap(t *testing.T) {
	dir := faults(t)
	s := capped(t, dir)
	thread := "/threads/" + threadID(s.open("worker", "hold:a"))
	awaitStep(t, dir, "a")
	stream := "GET " + thread + "/runs/" + s.call("GET "+thread+"/runs", "", nil).json("0.run_id") + "/stream"
	var last net.Conn
	batch := make([]net.Conn, 64) // so that a busy machine is not waited for 4096 times
	for range 4096 / len(batch) {
		for i := range batch {
			batch[i] = s.dial(stream)
		}
		for _, last = range batch {
			require.Equal(t, 200, s.replyOn(last).StatusCode)
		}
	}
	const full = "4096 streams are open"
	s.call(stream, "", nil).refuses(429, full)
	s.call("GET /studio/ui/live/inbox", "", nil).refuses(429, full)
	s.post("/studio/agents/worker/runs/stream", `{"query":"note:refused"}`).refuses(429, full)
	s.post("/runs/wait", `{"assistant_id":"worker","input":{"messages":["note:refused"]}}`).refuses(429, full)
	s.survives()
	assert.Equal(t, []string{"a", "alive"}, steps(t, dir))

	require.NoError(t, last.Close())
	require.Eventually(t, func() bool { return s.call(stream, "", nil).StatusCode == http.StatusOK }, patience, glance)
	assert.Zero(t, s.end(syscall.SIGTERM))
}

func TestAStalledReaderHoldsUpNeitherItsRunNorAShutdown(t *testing.T) {
	dir := faults(t)
	s := capped(t, dir)
	// Each of the run's states is more than a connection buffers.
	body := `{"assistant_id":"worker","input":{"messages":["note:a note:b note:c"],"files":{"/big":"` + strings.Repeat("x", 6<<20) + `"}}}`
	stalled := s.dial("POST /runs/stream", fmt.Sprint("Content-Length: ", len(body)))
	_, err := io.WriteString(stalled, body)
	require.NoError(t, err)
	awaitStep(t, dir, "c")
	s.survives()
	assert.Zero(t, s.end(syscall.SIGTERM))
	got, _ := io.ReadAll(stalled) // it may have been reset
	assert.NotContains(t, string(got), "event: end", "the stream was stalled")
}
