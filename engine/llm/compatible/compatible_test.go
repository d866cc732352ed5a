package compatible_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/llm/compatible"
)

const (
	hello  = `{"choices":[{"delta":{"role":"assistant","content":"Hello"}}]}`
	finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	done   = "[DONE]"
)

var greeting = llm.Request{Messages: []llm.Message{{Role: llm.Human, Text: "Hi"}}}

var weather = llm.ToolSpec{
	Name:        "weather",
	Description: "Tells the weather.",
	Parameters:  json.RawMessage(`{"type":"object","properties":{"unit":{"enum":["C","F"]},"city":{"type":"string"}}}`),
}

func serve(t *testing.T, handler http.HandlerFunc) compatible.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return compatible.Config{BaseURL: server.URL + "/v1"}
}

func stream(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = fmt.Fprintf(w, "data: %s\n\n", event)
		}
		_ = http.NewResponseController(w).Flush()
	}
}

func generate(t *testing.T, cfg compatible.Config, req llm.Request) (reply llm.Message, chunks []string, err error) {
	t.Helper()
	cfg.Model = "qwen3"
	model, err := compatible.New(cfg)
	require.NoError(t, err)
	reply, err = model.Generate(t.Context(), req, func(c llm.Chunk) {
		if c.Text != "" {
			chunks = append(chunks, c.Text)
		}
	})
	return reply, chunks, err
}

func TestRequestCarriesTheWholeConversation(t *testing.T) {
	bodies := make(chan string, 1)
	cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/v1/chat/completions", r.URL.Path)
		assert.Equal(t, "Bearer own-key", r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		stream(hello, finish, done)(w, r)
	})
	cfg.APIKey, cfg.MaxTokens, cfg.Temperature = "own-key\n", 50, new(0.0)

	_, _, err := generate(t, cfg, llm.Request{System: "Be brief.", Tools: []llm.ToolSpec{weather}, Messages: []llm.Message{
		{Role: llm.Human, Text: "Weather?"},
		{Role: llm.AI, Stopped: true},
		{Role: llm.AI, ToolCalls: []llm.ToolCall{
			{ID: "a", Name: "weather", Args: json.RawMessage(`{"city":"Oslo"}`)},
			{ID: "b", Name: "weather", Malformed: `{"ci`},
		}},
		{Role: llm.Tool, ToolCallID: "a", Text: ""},
		{Role: llm.Tool, ToolCallID: "b", Text: "Error: not JSON", Failed: true},
	}})
	require.NoError(t, err)

	body := <-bodies
	assert.JSONEq(t, `{
		"model": "qwen3", "stream": true, "stream_options": {"include_usage": true}, "max_tokens": 50, "temperature": 0,
		"tools": [{"type": "function", "function": {"name": "weather", "description": "Tells the weather.", "parameters": `+string(weather.Parameters)+`}}],
		"messages": [
			{"role": "system", "content": "Be brief."},
			{"role": "user", "content": "Weather?"},
			{"role": "assistant", "tool_calls": [
				{"id": "ccf6d9263", "type": "function", "function": {"name": "weather", "arguments": "{\"city\":\"Oslo\"}"}},
				{"id": "c840fca44", "type": "function", "function": {"name": "weather", "arguments": "{}"}}]},
			{"role": "tool", "tool_call_id": "ccf6d9263", "content": "(empty)"},
			{"role": "tool", "tool_call_id": "c840fca44", "content": "Error: not JSON"}]
	}`, body)
	assert.Contains(t, body, string(weather.Parameters), "the schema keeps its order")
}

func TestTextArrivesInChunksWithUsage(t *testing.T) {
	reply, chunks, err := generate(t, serve(t, stream(
		hello, `{"choices":[{"delta":{"content":", Zoë"}}],"usage":null}`, finish,
		`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}`, done,
	)), greeting)
	require.NoError(t, err)
	assert.Equal(t, []string{"Hello", ", Zoë"}, chunks)
	assert.Equal(t, llm.Message{Role: llm.AI, Text: "Hello, Zoë", Usage: llm.Usage{Input: 9, Output: 3}}, reply)
}

func TestParallelToolCalls(t *testing.T) {
	piece := func(index int, id, name, arguments string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q,"arguments":%q}}]}}]}`, index, id, name, arguments)
	}
	for name, pieces := range map[string][]string{
		"interleaved":     {piece(0, "a", "weather", `{"city":`), piece(1, "b", "clock", ""), piece(0, "", "", `"Oslo"}`)},
		"as an object":    {`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"weather","arguments":{"city":"Oslo"}}}]}}]}`, piece(1, "b", "clock", "")},
		"all at index 0":  {piece(0, "a", "weather", `{"city":"Oslo"}`), piece(0, "b", "clock", "{}")},
		"header repeated": {piece(0, "a", "weather", `{"city":`), piece(0, "a", "weather", `"Oslo"}`), piece(1, "b", "clock", "{}")},
	} {
		t.Run(name, func(t *testing.T) {
			reply, chunks, err := generate(t, serve(t, stream(append(pieces, finish, done)...)), greeting)
			require.NoError(t, err)
			assert.Empty(t, chunks)
			assert.Equal(t, []llm.ToolCall{
				{ID: "a", Name: "weather", Args: json.RawMessage(`{"city":"Oslo"}`)},
				{ID: "b", Name: "clock", Args: json.RawMessage(`{}`)},
			}, reply.ToolCalls)
		})
	}
}

func TestReasoningCountedOnlyInTheTotalIsOutput(t *testing.T) {
	reply, _, err := generate(t, serve(t, stream(hello, finish, `{"usage":{"prompt_tokens":9,"completion_tokens":3,"total_tokens":52}}`, done)), greeting)
	require.NoError(t, err)
	assert.Equal(t, llm.Usage{Input: 9, Output: 43}, reply.Usage)
}

func TestDoneWithoutAReasonIsAFailure(t *testing.T) {
	_, _, err := generate(t, serve(t, stream(hello, done)), greeting)
	require.ErrorAs(t, err, new(*llm.TransientError))
	assert.ErrorContains(t, err, "before it was complete")
}
