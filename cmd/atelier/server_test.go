package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/internal/binarytest"
)

const (
	// patience bounds every wait. A passing test never uses it up.
	patience = 3 * time.Minute
	glance   = 50 * time.Millisecond
)

// binary is the real program, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	status, err := testWithBinary(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "build atelier:", err)
	}
	os.Exit(status)
}

func testWithBinary(m *testing.M) (int, error) {
	dir, err := os.MkdirTemp("", "atelier")
	if err != nil {
		return 1, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "atelier")
	if err := binarytest.Build(context.Background(), binary); err != nil {
		return 1, err
	}
	// A developer's own settings must not point the tests at their database or model.
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); (strings.HasPrefix(name, "ATELIER_") && !strings.HasPrefix(name, "ATELIER_TEST_")) || strings.HasPrefix(name, "COMPATIBLE_") {
			if err := os.Unsetenv(name); err != nil {
				return 1, err
			}
		}
	}
	return m.Run(), nil
}

// server is a running binary, used as a browser without scripts would use it.
type server struct {
	t      *testing.T
	cmd    *exec.Cmd
	stderr bytes.Buffer
	studio *url.URL
	// logs says that the test expects reloads and alerts in the log.
	logs bool
}

var projectLog = regexp.MustCompile(`(?m)^time=\S+ level=\w+ msg=(reloaded|alert|"alert cleared") .*\n`)

// start runs the binary in dir on a free port, and waits until it is ready.
func start(t *testing.T, dir string, args ...string) *server {
	t.Helper()
	return startWith(t, nil, dir, args...)
}

// startWith adds entries to the binary's environment.
func startWith(t *testing.T, env []string, dir string, args ...string) *server {
	t.Helper()
	s := &server{t: t, cmd: exec.CommandContext(t.Context(), binary, append(args, "--addr", "127.0.0.1:0")...)}
	s.cmd.Dir, s.cmd.Stderr = dir, &s.stderr
	s.cmd.Env = append(s.cmd.Environ(), env...)
	stdout, err := s.cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, s.cmd.Start())
	t.Cleanup(func() {
		_ = s.cmd.Wait() // the test, or the end of its context, has stopped it
		log := s.stderr.String()
		if s.logs {
			log = projectLog.ReplaceAllString(log, "")
		}
		assert.Empty(t, log, "the server's log")
	})
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Studio"); ok {
			s.studio, err = url.Parse(strings.TrimSpace(address))
			require.NoError(t, err)
			return s
		}
	}
	t.Fatal("atelier ended before it was ready")
	return nil
}

// end sends a signal, and returns the exit status: -1 if the signal killed it.
func (s *server) end(signal os.Signal) int {
	s.t.Helper()
	require.NoError(s.t, s.cmd.Process.Signal(signal))
	_ = s.cmd.Wait() // the status says it all
	return s.cmd.ProcessState.ExitCode()
}

// request follows redirects, and returns the path of the page that it ends on.
func (s *server) request(t require.TestingT, method, path string, form url.Values) (landed, page string) {
	address := s.studio.ResolveReference(&url.URL{Path: path})
	req, err := http.NewRequestWithContext(s.t.Context(), method, address.String(), strings.NewReader(form.Encode()))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s %s: %s", method, path, visibleText(string(body)))
	return response.Request.URL.Path, string(body)
}

// open starts a thread with an agent, and returns the thread's path.
func (s *server) open(agent, message string) string {
	s.t.Helper()
	thread, _ := s.request(s.t, http.MethodPost, "agents/"+agent+"/threads", url.Values{"message": {message}})
	return thread
}

func (s *server) send(thread, message string) {
	s.t.Helper()
	s.request(s.t, http.MethodPost, thread+"/messages", url.Values{"message": {message}})
}

var (
	markup     = regexp.MustCompile(`<[^>]*>`)
	answerForm = regexp.MustCompile(`action="([^"]+/answer)"`)
)

func visibleText(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, " "))), " ")
}

func (s *server) text(path string) string {
	s.t.Helper()
	_, page := s.request(s.t, http.MethodGet, path, nil)
	return visibleText(page)
}

// see waits until a page shows all the texts.
func (s *server) see(path string, texts ...string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		_, page := s.request(c, http.MethodGet, path, nil)
		for _, text := range texts {
			require.Contains(c, visibleText(page), text)
		}
	}, patience, glance)
}

// pending waits until a thread's page has one request to answer, and returns its form's path.
func (s *server) pending(thread string) (form string) {
	s.t.Helper()
	require.EventuallyWithT(s.t, func(c *assert.CollectT) {
		_, page := s.request(c, http.MethodGet, thread, nil)
		var forms []string
		for _, match := range answerForm.FindAllStringSubmatch(page, -1) {
			forms = append(forms, match[1])
		}
		require.Len(c, slices.Compact(forms), 1, visibleText(page))
		form = forms[0]
	}, patience, glance)
	return form
}

func (s *server) answer(form, decision, text string) {
	s.t.Helper()
	s.request(s.t, http.MethodPost, form, url.Values{"decision": {decision}, "text": {text}})
}

// copyProject gives a test its own copy of a project in testdata.
func copyProject(t *testing.T, name string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
	return dir
}
