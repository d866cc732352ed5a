//go:build unix

package handlers_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

func TestAPersonReadsAWholeCommandBeforeItRuns(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	shell, err := toolkit.Execute{Dir: work}.Tool()
	require.NoError(t, err)
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := lastMessage(req); last.Role == llm.Tool {
			return scripted.Say(last.Text), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("execute", `{"command":"echo $((6 * 7)) >out.txt &&\n  cat <out.txt"}`)}}, nil
	})
	b := siteOf(t, newAgent(t, agent.Config{Name: "coder", Model: model, Tools: []tool.Tool{shell}})).visit("/studio/ui/agents/coder")
	b.see(`.node[data-node="execute"] .gate`)
	b.send("Go.")
	b.see(pending, "coder wants to run execute")
	assert.Equal(t, "echo $((6 * 7)) >out.txt &&\n  cat <out.txt", b.text(pending+" .command"))
	assert.NoFileExists(t, filepath.Join(work, "out.txt"))
	b.inspect("execute-waiting")

	b.decide("Approve")
	b.replied("42", "exit code 0")
}
