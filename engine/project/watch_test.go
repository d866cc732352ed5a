package project_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/project"
	"atelier/engine/tool"
)

// watched is an open project, with the last state that a test has seen of it.
type watched struct {
	t      *testing.T
	dir    string
	state  project.State
	states chan project.State
}

func watch(t *testing.T, given files) *watched {
	t.Helper()
	dir := write(t, given)
	p, err := project.Open(t.Context(), dir, project.Options{})
	require.NoError(t, err)
	w := &watched{t, dir, p.State(), make(chan project.State, 100)}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		p.Watch(ctx, func(state project.State) { w.states <- state })
	}()
	t.Cleanup(func() {
		stop()
		<-ended
		p.Close()
	})
	return w
}

func (w *watched) path(name string) string { return filepath.Join(w.dir, name) }

func (w *watched) save(name, content string) {
	w.t.Helper()
	require.NoError(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	require.NoError(w.t, os.WriteFile(w.path(name), []byte(content), 0o600))
	w.state.Reloaded = false
}

func (w *watched) until(holds func(project.State) bool) project.State {
	w.t.Helper()
	for deadline := time.After(time.Minute); !holds(w.state); {
		select {
		case w.state = <-w.states:
		case <-deadline:
			require.FailNow(w.t, "the state never came", "alerts: %v", w.state.Alerts)
		}
	}
	return w.state
}

func (w *watched) settled() project.State {
	w.t.Helper()
	return w.until(func(state project.State) bool { return len(state.Alerts) == 0 })
}

func (w *watched) alerted(text string) project.State {
	w.t.Helper()
	return w.until(func(state project.State) bool { return strings.Contains(fmt.Sprint(state.Alerts), text) })
}

// tool waits until the first agent has a tool.
func (w *watched) tool(name string) tool.Tool {
	w.t.Helper()
	boss := w.until(func(state project.State) bool { return slices.Contains(toolNames(state.Agents[0]), name) }).Agents[0]
	return boss.Config().Tools[slices.Index(toolNames(boss), name)]
}

// call returns a tool's result or error.
func (w *watched) call(name, what string) string {
	w.t.Helper()
	result, err := w.tool(name).Run(w.t.Context(), tool.Call{Args: json.RawMessage(`{"what":"` + what + `"}`)})
	if err != nil {
		return err.Error()
	}
	return result.Text
}

// prompts waits until the agents have these prompts.
func (w *watched) prompts(want ...string) {
	w.t.Helper()
	w.until(func(state project.State) bool {
		var got []string
		for _, a := range state.Agents {
			got = append(got, a.Config().Prompt)
		}
		return slices.Equal(got, want) && len(state.Alerts) == 0
	})
}

func prompted(prompt string) string { return "---\nmodel: scripted:../boss/rules.yaml\n---\n" + prompt }

func TestReloadFollowsEveryWayOfSaving(t *testing.T) {
	t.Parallel()
	p := watch(t, files{bossFile: prompted("first")})
	p.save(bossFile, prompted("in place"))
	p.prompts("in place")
	for _, prompt := range []string{"renamed over", "renamed again"} {
		p.save("agents/boss/.AGENTS.md.tmp", prompted(prompt))
		require.NoError(t, os.Rename(p.path("agents/boss/.AGENTS.md.tmp"), p.path(bossFile)))
		p.prompts(prompt)
	}

	require.NoError(t, os.Mkdir(p.path("agents/worker"), 0o700))
	p.alerted(workerFile + ": missing")
	p.save(workerFile, prompted("new"))
	p.prompts("renamed again", "new")

	// As a checkout does it.
	p.save("next/boss/rules.yaml", "- say: Hi")
	p.save("next/boss/AGENTS.md", prompted("swapped"))
	require.NoError(t, os.Rename(p.path("agents"), p.path("last")))
	require.NoError(t, os.Rename(p.path("next"), p.path("agents")))
	p.prompts("swapped")
	p.save(bossFile, prompted("still watched"))
	p.prompts("still watched")

	elsewhere := filepath.Join(t.TempDir(), "shared.md")
	require.NoError(t, os.WriteFile(elsewhere, []byte(prompted("linked")), 0o600))
	require.NoError(t, os.Mkdir(p.path("agents/worker"), 0o700))
	require.NoError(t, os.Symlink(elsewhere, p.path(workerFile)))
	p.prompts("still watched", "linked")
	require.NoError(t, os.WriteFile(elsewhere, []byte(prompted("behind the link")), 0o600))
	p.prompts("still watched", "behind the link")

	require.NoError(t, os.RemoveAll(p.path("agents/worker")))
	p.prompts("still watched")
}

func TestBrokenEditKeepsTheLastGoodAgents(t *testing.T) {
	t.Parallel()
	p := watch(t, files{bossFile: prompted("good"), ".env": ""})
	for name, tc := range map[string]struct{ broken, mended, want string }{
		bossFile:                 {front(model + "interupt_on: {}"), prompted("good"), bossFile + `:3: unknown key "interupt_on"`},
		"agents/boss/rules.yaml": {"- sya: Hi", "- say: Mended", "agents/boss/rules.yaml:1"},
		".env":                   {"A=1\nB", "A=1", ".env:2: "},
		"tools/new.yaml":         {"descripton: New.", "description: New.\nrun: [cat]", "tools/new.yaml:1: unknown key"},
		mcpFile:                  {"{\n,", "{}", mcpFile + ":2: not valid JSON"},
	} {
		before := p.settled().Agents
		p.save(name, tc.broken)
		assert.Same(t, before[0], p.alerted(tc.want).Agents[0])
		p.save(name, tc.mended)
		assert.NotSame(t, before[0], p.settled().Agents[0])
	}
	reply, err := p.state.Agents[0].Config().Model.Generate(t.Context(), llm.Request{}, func(llm.Chunk) {})
	require.NoError(t, err)
	assert.Equal(t, "Mended", reply.Text)
}

func TestScriptsAreWatchedAndDataIsNot(t *testing.T) {
	t.Parallel()
	p := watch(t, files{
		bossFile:                front(model + "tools:\n- {name: note, description: Notes., run: [tee, -a, notes.txt]}\n- {name: run, description: Runs., run: [sh, lib/run.sh]}"),
		"agents/boss/notes.txt": "",
	})
	p.alerted(bossFile + ":5: the script lib/run.sh does not exist")
	p.save("agents/boss/lib/run.sh", "echo one")
	p.settled()
	note, run := p.tool("note"), p.tool("run")

	p.call("note", "A")
	for _, name := range []string{".atelier/atelier.db", "agents/boss/.AGENTS.md.swp", "agents/boss/lib/cache", "agents/ledger.csv", "README.md"} {
		p.save(name, "data")
	}
	assert.Never(t, func() bool { return len(p.states) > 0 }, 500*time.Millisecond, 50*time.Millisecond)

	p.save("agents/boss/lib/run.sh", "echo two")
	p.until(func(state project.State) bool { return state.Reloaded })
	assert.NotEqual(t, run.Version, p.tool("run").Version, "an approval lapses with the script")
	assert.Equal(t, note.Version, p.tool("note").Version, "and not with the data")
}

func TestMissingProgramIsAnAlertUntilItIsInstalled(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	p := watch(t, files{
		bossFile:          front(model + "tools:\n- {name: a, description: A., run: [sendmail2]}\n- {name: b, description: B., run: [./own]}"),
		"agents/boss/own": "#!/bin/sh",
	})
	p.alerted(bossFile + ":4: the program sendmail2 was not found; install it")
	p.alerted(bossFile + ":5: ./own is not executable")
	require.NoError(t, os.Chmod(p.path("agents/boss/own"), 0o700))
	p.until(func(state project.State) bool { return !strings.Contains(fmt.Sprint(state.Alerts), "./own") })
	require.NoError(t, os.WriteFile(filepath.Join(bin, "sendmail2"), nil, 0o700))
	p.settled()
}
