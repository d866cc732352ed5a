package project_test

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/project"
)

func TestWrongSummarizeOrResponseFormat(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ front, want string }{
		{"summarize: true", "3: summarize must be a map, as in {max_tokens: 8000}"},
		{"summarize: {max_token: 8000}", `3: unknown key "max_token"; did you mean "max_tokens"?`},
		{"summarize: {max_tokens: 8k}", "3: max_tokens must be a whole number above 0"},
		{"summarize:\n  max_messages: 10\n  keep_messages: 10", "5: keep_messages would leave nothing to summarise"},
		{"response_format: json", "3: response_format must be a JSON Schema"},
		{"response_format:", "3: response_format must be a JSON Schema"},
		{"response_format: {city: string}", "3: response_format has no type"},
		{"response_format: {type: text}", "3: response_format is not a valid JSON Schema"},
		{"response_format: {$ref: 'file:///etc/schema.json'}", "3: response_format is not a valid JSON Schema"},
	} {
		assertOneFault(t, files{bossFile: front(model + tc.front)}, tc.want)
	}
}

func TestScriptedAgentSummarisesAndAnswersInItsFormat(t *testing.T) {
	t.Parallel()
	agents := load(t, files{
		bossFile: front(model + "summarize: {max_messages: 12, keep_messages: 2, keep_tokens: 900, max_tokens: 5000, instructions: Be brief.}\n" +
			"response_format: {type: array, items: {type: string}}"),
		"agents/boss/rules.yaml": `
- each: results
  fail: An answer is no tool result.
- when: mismatch != ""
  call: {tool: final_answer, args: {value: ["${message}", "${summary}"]}}
- say: Prose first.
`}, project.Options{})
	assert.Equal(t, agent.Summarize{MaxTokens: 5000, MaxMessages: 12, KeepTokens: 900, KeepMessages: 2, Instructions: "Be brief."}, agents[0].Config().Summarize)
	e, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "atelier.db"), DeferSync: true, Agents: agents, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer func() { require.NoError(t, e.Close()) }()
	thread, err := e.CreateThread(t.Context(), engine.NewThread{Agent: "boss"})
	require.NoError(t, err)

	for i := range 6 {
		run, err := e.Send(t.Context(), thread.ID, engine.Input{Text: fmt.Sprint("Message ", i)})
		require.NoError(t, err)
		run, err = e.Wait(t.Context(), run.ID)
		require.NoError(t, err)
		require.Empty(t, run.Error)
		snapshot, err := e.Snapshot(t.Context(), thread.ID, "")
		require.NoError(t, err)
		answer, err := agent.ResponseOf[[]string](snapshot.State)
		require.NoError(t, err)
		assert.Equal(t, fmt.Sprint("Message ", i), answer[0])
		assert.Equal(t, i >= 2, strings.Contains(answer[1], "A scripted model cannot summarise"), answer[1])
	}
}
