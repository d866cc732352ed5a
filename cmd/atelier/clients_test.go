package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/remote/pythontest"
	"atelier/models/dbtest"
)

func (s *server) api() string { return "http://" + s.studio.Host }

// client runs a program against the server, and returns what it printed.
func (s *server) client(dir, program string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "AGENT_SERVER_URL="+s.api(), "LANGSMITH_TRACING=false", "PYTHONDONTWRITEBYTECODE=1")
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	return string(output)
}

// withNodeModules lets the scripts in a folder import the JavaScript SDK.
func withNodeModules(t *testing.T, dir string) string {
	t.Helper()
	modules := os.Getenv("ATELIER_TEST_NODE_MODULES")
	if modules == "" {
		const missing = "ATELIER_TEST_NODE_MODULES is not set: install the packages of testdata/conformance/package.json, and set it to their node_modules"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	require.NoError(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	return dir
}

func TestTheJavaScriptSDKsConformanceSuite(t *testing.T) {
	t.Parallel()
	dir := withNodeModules(t, copyProject(t, "conformance"))
	report := start(t, dir, "serve", "--db", dbtest.New(t)).client(dir, "node", "--test", "--test-reporter=tap", "conformance.test.mjs")
	assert.Contains(t, report, "# tests 45\n# suites 0\n# pass 45\n")
}

func TestAPythonScriptAnswersAWaitingTask(t *testing.T) {
	t.Parallel()
	python := pythontest.Python(t)
	assert.Contains(t, start(t, t.TempDir(), "demo").client("testdata/python", python, "answer_task.py"), "Cedar")
}

func TestAPythonSupervisorRunsItsTasksHere(t *testing.T) {
	t.Parallel()
	python := pythontest.Python(t)
	assert.Contains(t, start(t, copyProject(t, "python"), "serve").client("testdata/python", python, "supervisor.py"), "all steps passed")
}

func TestTheDocsExamplesOfTheAPIs(t *testing.T) {
	t.Parallel()
	python, dir := pythontest.Python(t), withNodeModules(t, t.TempDir())
	s := start(t, t.TempDir(), "demo")
	page, err := os.ReadFile("../../docs/api.md")
	require.NoError(t, err)
	for _, example := range []struct{ language, program, file, prints string }{
		{"sh", "sh", "example.sh", "run_complete"}, {"python", python, "example.py", "B-42"}, {"js", "node", "example.mjs", "30 days"},
	} {
		code := regexp.MustCompile("(?s)```" + example.language + "\n(.*?)```").FindStringSubmatch(string(page))[1]
		require.NoError(t, os.WriteFile(filepath.Join(dir, example.file), []byte(strings.ReplaceAll(code, "http://"+defaultAddr, s.api())), 0o600))
		assert.Contains(t, s.client(dir, example.program, example.file), example.prints)
	}
}
