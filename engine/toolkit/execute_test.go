//go:build unix

package toolkit_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

func execute(ctx context.Context, e toolkit.Execute, command string) (string, error) {
	args, err := json.Marshal(map[string]string{"command": command})
	if err != nil {
		return "", err
	}
	return executeArgs(ctx, e, string(args))
}

func executeArgs(ctx context.Context, e toolkit.Execute, args string) (string, error) {
	made, err := e.Tool()
	if err != nil {
		return "", err
	}
	result, err := made.Run(ctx, tool.Call{ID: "call-1", Args: json.RawMessage(args)})
	return result.Text, err
}

func TestExecuteGivesOutputAndExitCode(t *testing.T) {
	t.Parallel()
	e := toolkit.Execute{Dir: filepath.Join(t.TempDir(), "not yet made")}
	for command, want := range map[string]string{
		"echo one; echo two >&2; echo three": "one\ntwo\nthree\n[exit code 0]",
		"echo broken >&2; exit 3":            "broken\n[exit code 3]",
		"cat":                                "[no output]\n[exit code 0]",
		`basename "$PWD"`:                    "not yet made\n[exit code 0]",
		`printf 'a\000\377b'`:                "a\uFFFD\uFFFDb\n[exit code 0]",
		"echo bye; kill -9 $$":               "bye\n[ended by signal: killed]",
	} {
		got, err := execute(t.Context(), e, command)
		require.NoError(t, err, command)
		assert.Equal(t, want, got, command)
	}
}

func TestExecuteSaysWhyACommandDidNotRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for want, c := range map[string]struct{ shell, command string }{
		"no-such-shell could not start": {"no-such-shell", "true"},
		"holds a NUL":                   {"", "echo \x00"},
		"too long":                      {"", "echo " + strings.Repeat("x", 4<<20)},
	} {
		_, err := execute(t.Context(), toolkit.Execute{Dir: dir, Shell: c.shell}, c.command)
		require.ErrorContains(t, err, want)
		require.NotErrorIs(t, err, tool.ErrCutOff)
	}
}

func TestExecuteSeesOnlyNamedVariablesAndMasksThem(t *testing.T) {
	t.Setenv("SERVER_KEY", "the-server's-own")
	got, err := execute(t.Context(), toolkit.Execute{Dir: t.TempDir(), Env: map[string]string{"DEPLOY_TOKEN": "hunter2hunter2"}}, "env")
	require.NoError(t, err)
	assert.NotContains(t, got, "SERVER_KEY")
	assert.Contains(t, got, "DEPLOY_TOKEN=${DEPLOY_TOKEN}\n")
	assert.Contains(t, got, "ATELIER_CALL_ID=call-1\n")
}

func TestExecuteKeepsBothEndsOfLongOutput(t *testing.T) {
	t.Parallel()
	got, err := execute(t.Context(), toolkit.Execute{Dir: t.TempDir(), MaxBytes: 12}, "echo start; yes | head -c 5000000; echo finis")
	require.NoError(t, err)
	assert.Equal(t, "start\n[output cut: 5000000 bytes left out here]\nfinis\n[exit code 0]", got)
}

func TestExecuteShowsNoPartOfASecretAtACut(t *testing.T) {
	t.Parallel()
	e := toolkit.Execute{Dir: t.TempDir(), MaxBytes: 20, Env: map[string]string{"TOKEN": "zzzzzzzzzzzzzzzz"}}
	got, err := execute(t.Context(), e, `echo "a $TOKEN"; yes | head -c 500000; echo "$TOKEN b"`)
	require.NoError(t, err)
	assert.Regexp(t, `^a \$\{TOKEN\}\n.*\n\$\{TOKEN\} b\n`, got)
	assert.NotContains(t, got, "z")
}

func TestExecuteReportsItsOwnTimeout(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := execute(t.Context(), toolkit.Execute{Dir: dir, Timeout: 200 * time.Millisecond, MaxTimeout: time.Minute}, "sleep 600")
	require.ErrorContains(t, err, "timed out after 200ms")
	require.ErrorContains(t, err, "set timeout, to at most 60")
	require.NotErrorIs(t, err, tool.ErrCutOff)

	_, err = executeArgs(t.Context(), toolkit.Execute{Dir: dir}, `{"command":"echo so far; sleep 600","timeout":2}`)
	require.ErrorContains(t, err, "timed out after 2s")
	require.ErrorContains(t, err, "so far:\nso far")
}

func TestExecuteLeavesNoProcessBehind(t *testing.T) {
	t.Parallel()
	t.Run("on a stop", func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		result := make(chan error, 1)
		watchChild(t, func(dir string) {
			go func() {
				_, err := execute(ctx, toolkit.Execute{Dir: dir}, "trap '' TERM; sleep 600 > alive & wait")
				result <- err
			}()
		}, stop)
		require.ErrorIs(t, <-result, tool.ErrCutOff)
	})
	t.Run("when the shell exits", func(t *testing.T) {
		result := make(chan error, 1)
		watchChild(t, func(dir string) {
			go func() {
				_, err := execute(t.Context(), toolkit.Execute{Dir: dir}, "exec 3> alive; sleep 600 &")
				result <- err
			}()
		}, func() { require.NoError(t, <-result) })
	})
}

func TestExecutePutsThePrefixBeforeTheShell(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	got, err := execute(t.Context(), toolkit.Execute{Dir: dir, Prefix: []string{"printf", "<%s>", "{workspace}:/work"}}, "echo {workspace}")
	require.NoError(t, err)
	assert.Equal(t, fmt.Sprintf("<%s:/work><sh><-c><echo {workspace}>\n[exit code 0]", dir), got)
}

func TestExecuteSettings(t *testing.T) {
	t.Parallel()
	for want, e := range map[string]toolkit.Execute{
		"set Dir":                   {},
		"over its maximum of 1s":    {Dir: os.TempDir(), Timeout: time.Minute, MaxTimeout: time.Second},
		"must start with a program": {Dir: os.TempDir(), Prefix: []string{""}},
	} {
		_, err := e.Tool()
		require.ErrorContains(t, err, want)
	}

	plain, err := toolkit.Execute{Dir: "work", MaxTimeout: 30 * time.Second}.Tool()
	require.NoError(t, err)
	assert.True(t, plain.Gated)
	assert.Contains(t, string(plain.Parameters), `"maximum":30,`)
	confined, err := toolkit.Execute{Dir: "work", Prefix: []string{"bwrap"}, Ungated: true}.Tool()
	require.NoError(t, err)
	assert.False(t, confined.Gated)
	assert.NotEqual(t, plain.Version, confined.Version)
}
