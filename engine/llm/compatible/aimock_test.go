package compatible_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/compatible"
	"atelier/engine/llm/compatible/aimocktest"
)

func TestAgainstAimock(t *testing.T) {
	cfg := compatible.Config{BaseURL: aimocktest.Start(t, "testdata/aimock.json")}

	t.Run("parallel calls, then an answer", func(t *testing.T) {
		req := ask("Weather in Paris and Oslo?")
		req.Tools = []llm.ToolSpec{weather}
		calls, _, err := generate(t, cfg, req)
		require.NoError(t, err)
		require.Equal(t, []llm.ToolCall{
			{ID: "call_paris", Name: "weather", Args: json.RawMessage(`{"city":"Paris"}`)},
			{ID: "call_oslo", Name: "weather", Args: json.RawMessage(`{"city":"Oslo"}`)},
		}, calls.ToolCalls)

		req.Messages = append(req.Messages, calls,
			llm.Message{Role: llm.Tool, ToolCallID: "call_paris", Text: "14"},
			llm.Message{Role: llm.Tool, ToolCallID: "call_oslo", Text: "3"})
		answer, chunks, err := generate(t, cfg, req)
		require.NoError(t, err)
		assert.Equal(t, "Paris is mild, and Oslo is cold: 3 °C.", answer.Text)
		assert.Greater(t, len(chunks), 1)
		assert.Equal(t, answer.Text, strings.Join(chunks, ""))
		assert.Positive(t, answer.Usage.Input)
		assert.Positive(t, answer.Usage.Output)
	})

	t.Run("a cut connection", func(t *testing.T) {
		_, _, err := generate(t, cfg, ask("Break off"))
		assert.True(t, isTransient(err), "got %v", err)
	})
}
