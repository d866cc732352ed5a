//go:build unix

package toolkit_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

func command(dir string, run ...string) toolkit.Command {
	parameters := json.RawMessage(`{"type":"object","properties":{"amount":{"type":"number"}}}`)
	return toolkit.Command{ToolSpec: llm.ToolSpec{Name: "job", Parameters: parameters}, Dir: dir, Run: run}
}

func call(ctx context.Context, c toolkit.Command, args string) (string, error) {
	made, err := c.Tool()
	if err != nil {
		return "", err
	}
	result, err := made.Run(ctx, tool.Call{ID: "call-1", Args: json.RawMessage(args)})
	return result.Text, err
}

// Not in parallel: a script cannot be run while a child of another test still has it open for writing.
func TestResults(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "own.sh"), []byte("#!/bin/sh\ncat note\n"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "note"), []byte("from the folder\n"), 0o600))
	for name, tc := range map[string]struct {
		run  []string
		want string
	}{
		"arguments on stdin": {[]string{"cat"}, `{"amount":1}`},
		"no shell":           {[]string{"echo", "$HOME; *"}, "$HOME; *"},
		"in its folder":      {[]string{"./own.sh"}, "from the folder"},
		"stderr left out":    {[]string{"sh", "-c", "echo noise >&2; echo fine"}, "fine"},
		"not text":           {[]string{"printf", `a\377b\000c`}, "a\uFFFDb\uFFFDc"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := call(t.Context(), command(dir, tc.run...), `{"amount":1}`)
			require.NoError(t, err)
			assert.Equal(t, tc.want, got)
		})
	}
}

func TestFailuresAreNotCutOffs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "plain.sh"), []byte("echo hi\n"), 0o600))
	for want, run := range map[string][]string{
		"job failed (exit status 3): no such order": {"sh", "-c", "echo half; echo no such order >&2; exit 3"},
		"job failed (exit status 1): on stdout":     {"sh", "-c", "echo on stdout; exit 1"},
		"write ./plain.sh for a file":               {"plain.sh"},
		"make it executable":                        {"./plain.sh"},
		"has no program to run":                     {},
	} {
		_, err := call(t.Context(), command(dir, run...), "{}")
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, tool.ErrCutOff)
	}
}

func TestProgramSeesOnlyItsEnvironment(t *testing.T) {
	t.Setenv("PROVIDER_KEY", "secret")
	t.Setenv("LC_TIME", "C")
	c := command(t.TempDir(), "env")
	c.Env = map[string]string{"SMTP_URL": "smtp://mail"}
	got, err := call(t.Context(), c, `{"amount":12345678901234567890.10,"order-id":"A $(17) é","rush":true,"none":null,"tags":["x"],"nul":"a\u0000b"}`)
	require.NoError(t, err)

	var own []string
	for line := range strings.SplitSeq(got, "\n") {
		if name, _, _ := strings.Cut(line, "="); name != "PATH" && name != "HOME" && !strings.HasPrefix(name, "L") {
			own = append(own, line)
		}
	}
	assert.ElementsMatch(t, []string{
		"SMTP_URL=smtp://mail", "ATELIER_CALL_ID=call-1", "ATELIER_CONTEXT={}",
		"ATELIER_ARG_AMOUNT=12345678901234567890.10", "ATELIER_ARG_ORDER_ID=A $(17) é", "ATELIER_ARG_RUSH=true",
	}, own)
	assert.Contains(t, got, "LC_TIME=C")
	assert.Contains(t, got, "PATH="+os.Getenv("PATH"))
}

func TestArgumentCannotStandInForAnother(t *testing.T) {
	t.Parallel()
	_, err := call(t.Context(), command(t.TempDir(), "env"), `{"AMOUNT":"unchecked"}`)
	require.ErrorContains(t, err, `would share the variable ATELIER_ARG_AMOUNT: use only "amount"`)
}

func TestHugeArgumentsArriveOnStdin(t *testing.T) {
	t.Parallel()
	fields := map[string]string{"body": strings.Repeat("x", 1<<20)}
	for i := range 200 {
		fields[fmt.Sprint("part", i)] = strings.Repeat("y", 40_000)
	}
	args, err := json.Marshal(fields)
	require.NoError(t, err)

	got, err := call(t.Context(), command(t.TempDir(), "sh", "-c", `echo "${ATELIER_ARG_BODY-unset}" $(wc -c)`), string(args))
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprint("unset ", len(args)+1), got)

	_, err = call(t.Context(), command(t.TempDir(), "true"), string(args))
	require.NoError(t, err, "a program need not read its input")
}

func TestOutputIsBounded(t *testing.T) {
	t.Parallel()
	const flood = "yes | head -c 3000000"
	got, err := call(t.Context(), command(t.TempDir(), "sh", "-c", flood), "{}")
	require.NoError(t, err)
	assert.Less(t, len(got), 300_000)
	assert.Contains(t, got, "[output cut: 2737856 more bytes]")

	_, err = call(t.Context(), command(t.TempDir(), "sh", "-c", flood+" >&2; echo the reason >&2; exit 1"), "{}")
	require.ErrorContains(t, err, "the reason")
	assert.Less(t, len(err.Error()), 9000)
}

// family is a program whose child holds the FIFO named alive open while it lives.
func family(dir string) toolkit.Command {
	return command(dir, "sh", "-c", "sleep 600 > alive & wait")
}

// watchChild starts the family and waits for its child, calls end, and waits
// for the child to be gone.
func watchChild(t *testing.T, start func(dir string), end func()) {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "alive"), 0o600))
	start(dir)
	alive, err := os.Open(filepath.Join(dir, "alive"))
	require.NoError(t, err)
	defer func() { _ = alive.Close() }()
	_ = alive.SetReadDeadline(time.Now().Add(30 * time.Second)) // not every system has deadlines on a FIFO
	end()
	_, err = io.ReadAll(alive)
	require.NoError(t, err, "the child lives on")
}

func TestStopEndsChildren(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error, 1)
	watchChild(t, func(dir string) {
		go func() {
			_, err := call(ctx, family(dir), "{}")
			result <- err
		}()
	}, stop)
	err := <-result
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, err, tool.ErrCutOff)
}

func TestTimeoutIsACutOff(t *testing.T) {
	t.Parallel()
	c := command(t.TempDir(), "sleep", "600")
	c.Timeout = 200 * time.Millisecond
	_, err := call(t.Context(), c, "{}")
	require.ErrorIs(t, err, tool.ErrCutOff)
	require.ErrorContains(t, err, "timeout of 200ms")
}

func TestASignalIsACutOff(t *testing.T) {
	t.Parallel()
	_, err := call(t.Context(), command(t.TempDir(), "sh", "-c", "kill -9 $$"), "{}")
	require.ErrorIs(t, err, tool.ErrCutOff)
	require.ErrorContains(t, err, "signal: killed")
}

func TestKilledServerLeavesNoChild(t *testing.T) {
	t.Parallel()
	const variable = "TOOLKIT_TEST_SERVER_DIR"
	if dir := os.Getenv(variable); dir != "" {
		_, err := call(t.Context(), family(dir), "{}")
		t.Fatal("this process should have been killed: ", err)
	}
	server := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	watchChild(t, func(dir string) {
		server.Env = append(os.Environ(), variable+"="+dir)
		require.NoError(t, server.Start())
	}, func() {
		require.NoError(t, server.Process.Kill())
		require.Error(t, server.Wait())
	})
}

func TestLeftoverChildDoesNotHoldTheResult(t *testing.T) {
	t.Parallel()
	got, err := call(t.Context(), command(t.TempDir(), "sh", "-c", "sleep 600 & echo $!"), "{}")
	require.NoError(t, err)
	var pid int
	_, err = fmt.Sscan(got, &pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
}

func TestVersionFollowsWhatRuns(t *testing.T) {
	t.Parallel()
	version := func(script, key string, run ...string) string {
		c := command(t.TempDir(), run...)
		c.Env = map[string]string{"KEY": key}
		require.NoError(t, os.WriteFile(filepath.Join(c.Dir, "job.sh"), []byte(script), 0o600))
		made, err := c.Tool()
		require.NoError(t, err)
		return made.Version
	}
	first := version("echo 1", "old", "sh", "job.sh")
	assert.Equal(t, first, version("echo 1", "new", "sh", "job.sh"), "another folder and key")
	assert.NotEqual(t, first, version("echo 2", "old", "sh", "job.sh"))
	assert.NotEqual(t, first, version("echo 1", "old", "sh", "job.sh", "--all"))
}
