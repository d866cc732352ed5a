//go:build unix

package project_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
	"atelier/engine/tool"
)

const inWork = model + "workspace: ./work\n"

func TestExecuteIsGatedUnlessItsOwnFileSaysOtherwise(t *testing.T) {
	t.Parallel()
	const shell = "workspace: ./work\ntools: [execute]\n"
	for _, c := range []struct {
		boss string
		want []bool
	}{
		{shell, []bool{true, true}},
		{shell + "interrupt_on: {execute: false}", []bool{false, true}},
		{"interrupt_on: {execute: false}", []bool{false, true}},
	} {
		agents := load(t, files{
			bossFile:   front(model + "subagents: [worker]\n" + c.boss),
			workerFile: front("description: Works.\n" + shell),
		}, project.Options{})
		for i, a := range agents {
			_, gated := a.Config().Gates["execute"]
			assert.Equal(t, c.want[i], gated, "%s, when the boss has %s", a.Name(), c.boss)
		}
	}

	boss := load(t, files{bossFile: front(model + shell + `interrupt_on: {execute: {when: 'args.command not in ["ls"]'}}`)}, project.Options{})[0]
	holds, err := boss.Config().Gates["execute"].When(t.Context(), json.RawMessage(`{"command":"ls"}`))
	require.NoError(t, err)
	assert.False(t, holds)
}

func TestExecuteTakesItsSettings(t *testing.T) {
	t.Parallel()
	shell := bossTools(t, files{
		".env":                             "EXECUTE_TEST_NAMED=yes\nEXECUTE_TEST_OTHER=no\n",
		"agents/boss/skills/sum/SKILL.md":  "---\nname: sum\ndescription: Adds.\n---\n",
		"agents/boss/skills/sum/script.sh": "echo $((1 + 2))",
		bossFile: front(inWork + "tools: [{tool: execute, prefix: [env, BY=prefix], shell: /bin/sh, env: [EXECUTE_TEST_NAMED], " +
			"timeout: 30s, max_timeout: 90s, max_bytes: 40}]"),
	})[0]
	assert.Contains(t, string(shell.Parameters), `"maximum":90,`)
	assert.Contains(t, string(shell.Parameters), "The default is 30.")
	assert.Equal(t, "work /bin/sh prefix yes 3\n[exit code 0]",
		outcome(t, shell, `{"command":"echo ${PWD##*/} $0 $BY $EXECUTE_TEST_NAMED $EXECUTE_TEST_OTHER $(sh $ATELIER_SKILLS/sum/script.sh)"}`))
	assert.Contains(t, outcome(t, shell, `{"command":"yes | head -c 100"}`), "60 bytes left out")
}

func TestWrongExecuteSettings(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		model + "tools: [execute]":                                        "3: execute runs in a folder on disk, and this file names none; add one, as in workspace: ./work",
		inWork + "tools: [execute, {tool: execute}]":                      "4: the tool execute is already listed on line 4",
		inWork + "tools: [exectue]":                                       `4: unknown tool "exectue"; did you mean "execute"?`,
		inWork + "tools: [{tool: exectue}]":                               `did you mean "execute"?`,
		inWork + "tools: [{name: execute, timeout: 5s}]":                  "4: to give the built-in execute settings, write tool: execute",
		inWork + "tools: [{tool: execute, prefx: [bwrap]}]":               `4: unknown key "prefx"; did you mean "prefix"?`,
		inWork + "tools: [{tool: execute, prefix: bwrap --unshare-all}]":  "4: prefix must be a list of words",
		inWork + "tools:\n- tool: execute\n  prefix:":                     "6: prefix must be a list of words",
		inWork + "tools: [{tool: execute, prefix: [env, {workspace}]}]":   "4: an entry of prefix must be text (in quotes",
		inWork + `tools: [{tool: execute, prefix: [env, "{skills}"]}]`:    "4: the prefix of execute names {skills}",
		inWork + "tools: [{tool: execute, timeout: 2m, max_timeout: 1m}]": "4: the timeout of execute, 2m0s, is over its maximum",
	} {
		_, err := project.Load(write(t, files{bossFile: front(text)}), project.Options{})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAMissingSandboxIsAnAlertAndRunsNothing(t *testing.T) {
	t.Parallel()
	w := watch(t, files{bossFile: front(inWork + "tools: [{tool: execute, prefix: [./jail]}]")})
	w.alerted("AGENTS.md:4: the tool execute cannot run: the program ./jail is missing")
	assert.Contains(t, outcome(t, w.tool("execute"), `{"command":"echo ran"}`), "./jail is missing")

	w.save("agents/boss/jail", "#!/bin/sh\necho jailed; exec \"$@\"\n")
	require.NoError(t, os.Chmod(w.path("agents/boss/jail"), 0o700))
	w.settled()
	assert.Equal(t, "jailed\nran\n[exit code 0]", outcome(t, w.tool("execute"), `{"command":"echo ran"}`))
}

func TestTheManualsBubblewrapPrefixConfinesACommand(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bwrap"); err != nil {
		if os.Getenv("CI") != "" && runtime.GOOS == "linux" {
			t.Fatal("this test needs bwrap on the PATH")
		}
		t.Skip("this test needs bwrap on the PATH")
	}
	manual, err := os.ReadFile("../../docs/tools.md")
	require.NoError(t, err)
	example := regexp.MustCompile("tools:\n.*\n +prefix: \\[bwrap[^`]*").Find(manual)
	w := watch(t, files{bossFile: front(inWork + string(example)), ".env": "KEY=outside\n", "work/in.txt": "inside\n"})
	shell := w.tool("execute")

	assert.Equal(t, "inside\n[exit code 0]", outcome(t, shell, `{"command":"cat in.txt | tee out.txt"}`))
	assert.FileExists(t, w.path("work/out.txt"))
	assert.Equal(t, "[no output]\n[exit code 1]", outcome(t, shell, `{"command":"test -e ../.env || test -e '`+w.path(".env")+`' || test -w /usr"}`))

	// The sandbox ends even a process that has left the group.
	fifo := filepath.Join(w.path("work"), "alive")
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result := make(chan error, 1)
	go func() {
		_, err := shell.Run(ctx, tool.Call{Args: json.RawMessage(`{"command":"setsid sh -c 'sleep 600 > alive' & wait"}`)})
		result <- err
	}()
	alive, err := os.Open(fifo)
	require.NoError(t, err)
	stop()
	_, err = io.ReadAll(alive)
	require.NoError(t, err)
	require.NoError(t, alive.Close())
	require.ErrorIs(t, <-result, tool.ErrCutOff)
}
