// Package aimocktest runs @copilotkit/aimock, a model server written by others,
// so that tests check the wire format against more than our own reading of it.
package aimocktest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

var listening = regexp.MustCompile(`listening on (http://127\.0\.0\.1:\d+)`)

// Start serves a fixtures file until the test ends, and returns the base URL.
// Without aimock the test is skipped, or fails if the CI variable is set.
func Start(t *testing.T, fixtures string) string {
	t.Helper()
	program, err := exec.LookPath("llmock")
	if err != nil {
		const missing = "llmock is not on PATH: install it with `npm install -g @copilotkit/aimock@1.44.0`"
		if os.Getenv("CI") != "" {
			t.Fatal(missing)
		}
		t.Skip(missing)
	}
	cmd := exec.CommandContext(t.Context(), program, "--port", "0", "--strict", "--chunk-size", "7", "--fixtures", fixtures)
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by then

	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if match := listening.FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return match[1] + "/v1"
		}
	}
	t.Fatal("aimock ended before it listened")
	return ""
}
