package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/cmd/atelier/templates"
)

// runTests runs atelier test in dir, checks its exit status, and returns what it printed.
func runTests(t *testing.T, dir string, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errs bytes.Buffer
	cmd := exec.CommandContext(t.Context(), binary, append([]string{"test"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errs
	_ = cmd.Run() // the status says it all
	require.Equal(t, status, cmd.ProcessState.ExitCode(), "it printed: %s%s", &out, &errs)
	return out.String(), errs.String()
}

// quickTemplate writes a template whose scripted models do not wait.
func quickTemplate(t *testing.T, name string) string {
	dir := t.TempDir()
	succeed(t, "init", dir, "--template", name)
	for file, text := range filesIn(t, dir) {
		if filepath.Base(file) == "rules.yaml" {
			put(t, dir, file, regexp.MustCompile(`(?m)^([- ]*(?:delay|pace)): .*$`).ReplaceAllString(text, "$1: 0s"))
		}
	}
	return dir
}

func readJUnit(t *testing.T, path string) (report junitReport) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, xml.Unmarshal(data, &report))
	return report
}

func TestEachTemplatesCasesPassAndWriteNothing(t *testing.T) {
	t.Parallel()
	for _, name := range templates.Names() {
		t.Run(name, func(t *testing.T) {
			dir := quickTemplate(t, name)
			before := filesIn(t, dir)
			var args []string
			if !templates.Scripted(name) {
				rules, err := filepath.Abs("testdata/research.yaml")
				require.NoError(t, err)
				args = []string{"--model", "scripted:" + rules}
			}
			out, _ := runTests(t, dir, 0, args...)
			assert.Regexp(t, `\n[2-9] passed, 0 failed, \d+ model calls\nA scripted model tests the wiring`, out)
			assert.Equal(t, before, filesIn(t, dir))
		})
	}
}

func TestSavedThreadPassesUntilTheSupervisorPicksTheWrongWorker(t *testing.T) {
	t.Parallel()
	dir := quickTemplate(t, "helpdesk")
	s := start(t, dir, "serve")
	s.logs = true
	thread := s.open("helpdesk", "Refund order A-17.")
	s.answer(s.pending(thread), "approve", "")
	s.see(thread, "is refunded", "idle")
	const ledger = "agents/billing_expert/ledger.txt"
	paid := filesIn(t, dir)[ledger]
	require.Equal(t, 1, strings.Count(paid, "A-17"))

	_, saved := s.request(t, http.MethodGet, thread+"/test.yaml", nil)
	put(t, dir, "agents/helpdesk/tests/saved.yaml", saved)
	out, _ := runTests(t, dir, 0, "--only", "saved")
	assert.Contains(t, out, "PASS  helpdesk/saved: Refund order A-17.")

	const rules = "agents/helpdesk/rules.yaml"
	put(t, dir, rules, strings.Replace(filesIn(t, dir)[rules], "tool: billing_expert", "tool: research_expert", 1))
	out, errs := runTests(t, dir, 1, "--only", "saved", "--junit", "reports/junit.xml")
	assert.Contains(t, out, "FAIL  helpdesk/saved: Refund order A-17.")
	assert.Regexp(t, `agents/helpdesk/tests/saved.yaml:\d+: expected a delegation to billing_expert, but helpdesk delegated to research_expert\n`, out)
	assert.Contains(t, out, "What happened:\n        person: Refund order A-17.\n        helpdesk delegates to research_expert: Refund order A-17.\n")
	assert.Equal(t, "atelier: 1 of 1 case failed\n", errs)
	assert.Equal(t, paid, filesIn(t, dir)[ledger], "no real refund ran")

	suites := readJUnit(t, filepath.Join(dir, "reports", "junit.xml")).Suites
	require.Len(t, suites, 1)
	assert.Equal(t, []any{"helpdesk", 1, 1}, []any{suites[0].Name, suites[0].Tests, suites[0].Failures})
	assert.Contains(t, suites[0].Cases[0].Failure.Message, "expected a delegation to billing_expert")
	assert.Contains(t, suites[0].Cases[0].Failure.Text, "helpdesk delegates to research_expert")
}

func TestRepeatGivesThePassRateOfANamedModel(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply := "Oslo"
		if calls.Add(1)%4 == 0 {
			reply = "<Bergen>"
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"index":0,"delta":{"content":%q},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n", reply)
	}))
	t.Cleanup(server.Close)
	dir := t.TempDir()
	succeed(t, "init", dir, "--agent", "guide")
	put(t, dir, ".env", "COMPATIBLE_BASE_URL="+server.URL)
	put(t, dir, "agents/guide/tests/capital.yaml", "messages: Name the capital.\nexpect: {reply_contains: Oslo}")
	args := []string{"--model", "compatible:flaky", "--repeat", "8"}

	out, _ := runTests(t, dir, 1, args...)
	assert.Contains(t, out, "FAIL  guide/capital (6 of 8 runs passed, 75%)")
	assert.Contains(t, out, `capital.yaml:2: expected a reply that contains "Oslo", but the reply was "<Bergen>" (in 2 runs)`)
	assert.NotContains(t, out, "scripted")
	runTests(t, dir, 1, append(args, "--pass-rate", "76")...)

	out, _ = runTests(t, dir, 0, append(args, "--pass-rate", "75", "--json")...)
	var summary testSummary
	require.NoError(t, json.Unmarshal([]byte(out), &summary))
	require.Len(t, summary.Cases, 1)
	assert.Equal(t, []any{1, 0, 8, "compatible:flaky", 75.0, 8},
		[]any{summary.Passed, summary.Failed, summary.ModelCalls, summary.Cases[0].Model, summary.Cases[0].PassRate, len(summary.Cases[0].Runs)})
}

func TestAFileRunsItsOwnCasesFromAnyFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	succeed(t, "init", dir, "--agent", "guide")
	const tests = "agents/guide/tests"
	put(t, dir, tests+"/tests/hello.yaml", "messages: Hello\nexpect: {reply_contains: Hello}")
	put(t, dir, tests+"/hello.yaml", "messages: Hello\nexpect: {reply_contains: Goodbye}")
	put(t, dir, tests+"/notes.txt", "")
	for from, file := range map[string]string{
		dir: tests + "/tests/hello.yaml", filepath.Join(dir, tests, "tests"): "hello.yaml", t.TempDir(): filepath.Join(dir, tests, "tests", "hello.yaml"),
	} {
		out, _ := runTests(t, from, 0, file)
		assert.Contains(t, out, "1 passed, 0 failed")
	}
	out, _ := runTests(t, dir, 1, tests+"/hello.yaml")
	assert.Contains(t, out, " "+tests+"/hello.yaml:2: expected")
	for file, want := range map[string]string{
		tests + "/helo.yaml": "there is no file", tests + "/notes.txt": "is no file of test cases", "agents/guide/rules.yaml": "is no file of test cases",
	} {
		_, errs := runTests(t, dir, 2, file)
		assert.Contains(t, errs, want)
	}
}

func TestWrongTestsRunNothingAndShowInTheReport(t *testing.T) {
	dir := quickTemplate(t, "helpdesk")
	for args, want := range map[string]string{
		"--repeat 0": "give 1 to", "--repeat many": "invalid argument", "--parallel 0": "give at least 1", "--pass-rate 101": "give a percentage",
		"--only zebra": "chooses none of the 7 cases", "--junit agents": "name a file that you can write", "--model nobody:x": "--model nobody:x",
	} {
		var out, errs bytes.Buffer
		t.Chdir(dir)
		assert.Equal(t, 2, run(t.Context(), append([]string{"test"}, strings.Fields(args)...), &out, &errs), args)
		assert.Contains(t, errs.String(), want)
		assert.Empty(t, out.String())
	}

	put(t, dir, "agents/helpdesk/tests/typo.yaml", "messages: Hello\nexpect:\n  never_called: refnud")
	const fault = `agents/helpdesk/tests/typo.yaml:3: unknown tool "refnud"; did you mean "refund"?`
	out, errs := runTests(t, dir, 1, "--junit", "junit.xml")
	assert.Empty(t, out)
	assert.Contains(t, errs, fault)
	assert.Contains(t, readJUnit(t, filepath.Join(dir, "junit.xml")).Suites[0].Cases[0].Error.Text, fault)
	assert.Contains(t, check(t, dir, 1), fault)
}
