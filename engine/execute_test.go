//go:build unix

package engine_test

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

func shell(command string) llm.ToolCall {
	return scripted.Call("execute", `{"command":`+string(must(json.Marshal(command)))+`}`)
}

func TestExecuteIsGatedInWhicheverAgentTakesIt(t *testing.T) {
	t.Parallel()
	for _, who := range []string{"the agent", "a subagent", agent.GeneralPurpose} {
		t.Run(who, func(t *testing.T) {
			work, model := t.TempDir(), newPuppet(t)
			a := newAgent(agent.Config{Name: "coder", Model: model, DefaultTools: true, Tools: []tool.Tool{must(toolkit.Execute{Dir: work}.Tool())}})
			if who == "a subagent" {
				a = boss("lead", model, a)
			}
			r := newRig(t, a)
			thread := r.start("go")
			switch who {
			case "a subagent":
				model.next().call(ask("coder"))
			case agent.GeneralPurpose:
				model.next().call(scripted.Call("task", `{"subagent_type":"general-purpose","description":"go"}`))
			}
			model.next().call(shell("echo made | tee made"))
			request := r.pending(thread, 1)[0]
			assert.NoFileExists(t, filepath.Join(work, "made"))
			r.answer(request, approve)
			assert.Equal(t, "made\n[exit code 0]", model.next().last().Text)
		})
	}
}

func TestAConditionOnExecuteHoldsInTheGeneralPurposeSubagent(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	removes := func(_ context.Context, args json.RawMessage) (bool, error) {
		return strings.Contains(string(args), "rm "), nil
	}
	r := newRig(t, newAgent(agent.Config{
		Name: "coder", Model: model, DefaultTools: true,
		Tools: []tool.Tool{must(toolkit.Execute{Dir: t.TempDir()}.Tool())}, Gates: map[string]agent.Gate{"execute": {When: removes}},
	}))
	thread := r.start("go")
	model.next().call(scripted.Call("task", `{"subagent_type":"general-purpose","description":"go"}`))
	model.next().call(shell("touch made"))
	model.next().call(shell("rm made"))
	assert.Contains(t, string(r.pending(thread, 1)[0].Value), "rm made")
}

func TestExecuteAndTheFileToolsShareTheWorkspace(t *testing.T) {
	t.Parallel()
	work, model := t.TempDir(), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "coder", Model: model, DefaultTools: true, Workspace: work, Tools: []tool.Tool{must(toolkit.Execute{Dir: work, Ungated: true}.Tool())},
	}))
	r.start("go")
	model.next().call(
		scripted.Call("write_file", `{"file_path":"/src/hello.sh","content":"echo hello"}`),
		shell("sh src/hello.sh > said"),
		scripted.Call("read_file", `{"file_path":"/said"}`),
	)
	turn := model.next()
	assert.Contains(t, turn.last().Text, "hello", "one turn's calls go in order")

	turn.call(shell("yes | head -c 500000; echo the end"))
	turn = model.next()
	assert.Contains(t, turn.last().Text, "/large_tool_results/")
	assert.Contains(t, turn.last().Text, "[exit code 0]")

	turn.call(scripted.Call("execute", `{"command":"true","timeout":3601}`))
	turn = model.next()
	assert.Contains(t, turn.last().Text, "timeout: maximum")
	turn.call(scripted.Call("execute", `{"command":"sleep 600","timeout":1}`))
	assert.Contains(t, model.next().last().Text, "timed out after 1s", "the model hears of it, and no person is asked")
}

func TestACommandThatWasCutOffEndsAndDoesNotRunAgainUnasked(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	require.NoError(t, syscall.Mkfifo(filepath.Join(work, "alive"), 0o600))
	r := newRig(t, solo(calling(shell("echo run >> runs; sleep 600 > alive & wait")), must(toolkit.Execute{Dir: work, Ungated: true}.Tool())))
	thread := r.start("go")
	alive := must(os.Open(filepath.Join(work, "alive")))
	r.restart()
	must(io.ReadAll(alive)) // it ends when the child does
	require.NoError(t, alive.Close())

	request := r.pending(thread, 1)[0]
	assert.Contains(t, string(request.Value), "unknown_outcome")
	r.answer(request, `{"result":"it was done"}`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "run\n", string(must(os.ReadFile(filepath.Join(work, "runs")))))
}
