package compatible_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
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

var weather = llm.ToolSpec{
	Name:        "weather",
	Description: "Tells the weather.",
	Parameters:  json.RawMessage(`{"type":"object","properties":{"unit":{"enum":["C","F"]},"city":{"type":"string"}}}`),
}

func ask(text string) llm.Request {
	return llm.Request{Messages: []llm.Message{{Role: llm.Human, Text: text}}}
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

func isTransient(err error) bool {
	_, ok := errors.AsType[*llm.TransientError](err)
	return ok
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

func TestOpenAIVariablesAreNeverSent(t *testing.T) {
	for _, name := range []string{"API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"} {
		t.Setenv("OPENAI_"+name, "private")
	}
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: private")
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("OPENAI_BASE_URL was used") })
	t.Setenv("OPENAI_BASE_URL", other.BaseURL)

	_, _, err := generate(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.NotContains(t, fmt.Sprint(r.Header), "private")
		assert.NotContains(t, r.Header, "Authorization")
		stream(hello, finish, done)(w, r)
	}), ask("Hi"))
	require.NoError(t, err)
}

func TestTextArrivesInChunksWithUsage(t *testing.T) {
	reply, chunks, err := generate(t, serve(t, stream(
		hello, `{"choices":[{"delta":{"content":", Zoë"}}],"usage":null}`, finish,
		`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":3}}`, done,
	)), ask("Hi"))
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
		"all at index 0":  {piece(0, "a", "weather", `{"city":"Oslo"}`), piece(0, "b", "clock", "{}")},
		"header repeated": {piece(0, "a", "weather", `{"city":`), piece(0, "a", "weather", `"Oslo"}`), piece(1, "b", "clock", "{}")},
	} {
		t.Run(name, func(t *testing.T) {
			reply, chunks, err := generate(t, serve(t, stream(append(pieces, finish, done)...)), ask("Hi"))
			require.NoError(t, err)
			assert.Empty(t, chunks)
			assert.Equal(t, []llm.ToolCall{
				{ID: "a", Name: "weather", Args: json.RawMessage(`{"city":"Oslo"}`)},
				{ID: "b", Name: "clock", Args: json.RawMessage(`{}`)},
			}, reply.ToolCalls)
		})
	}
}

func TestFailuresNameCauseAndFix(t *testing.T) {
	const key = "sk-very-secret"
	status := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
	}
	cutOff := func(w http.ResponseWriter, r *http.Request) {
		stream(hello)(w, r)
		panic(http.ErrAbortHandler)
	}
	for name, tc := range map[string]struct {
		handler   http.HandlerFunc
		transient bool
		want      string
	}{
		"wrong key":        {status(401, `{"error":{"message":"Bad key `+key+`."}}`), false, "401 Unauthorized: Bad key [key]; check the key in MY_KEY"},
		"unknown model":    {status(404, `{"error":"no such model"}`), false, `no such model; check that the server has a model named "qwen3"`},
		"bad request":      {status(400, `{"message":"context too long"}`), false, "400 Bad Request: context too long"},
		"timeout":          {status(408, ""), true, "408 Request Timeout"},
		"rate limit":       {status(429, `{"error":{"message":"slow down"}}`), true, "slow down; wait and try again"},
		"proxy's page":     {status(502, "<h1>Bad\ngateway</h1>"), true, "<h1>Bad gateway</h1>"},
		"not an API":       {status(200, "welcome"), true, "not a stream; check that base_url"},
		"stream just ends": {stream(hello), true, "before it was complete"},
		"done, no reason":  {stream(hello, done), true, "before it was complete"},
		"connection cut":   {cutOff, true, "before it was complete (unexpected EOF)"},
		"broken chunk":     {stream(hello, `{"choi`), true, "before it was complete"},
		"error in stream":  {stream(hello, `{"error":{"message":"overloaded `+key+`"}}`), true, "failed during its reply: overloaded [key]"},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				tc.handler(w, r)
			})
			cfg.APIKey, cfg.KeySource = key, "MY_KEY"
			reply, _, err := generate(t, cfg, ask("Hi"))
			require.ErrorContains(t, err, tc.want)
			require.ErrorContains(t, err, "compatible:qwen3 at "+cfg.BaseURL)
			assert.NotContains(t, err.Error(), key)
			assert.Equal(t, tc.transient, isTransient(err))
			assert.Zero(t, reply)
			assert.EqualValues(t, 1, requests.Load(), "the SDK must not retry")
		})
	}
}

func TestUnreachableServer(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, _, err := generate(t, compatible.Config{BaseURL: server.URL}, ask("Hi"))
	require.ErrorContains(t, err, "connection refused); start the server, or correct base_url")
	assert.True(t, isTransient(err))
}

func TestStopEndsASilentStream(t *testing.T) {
	cfg := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		stream(hello)(w, r)
		<-r.Context().Done()
	})
	cfg.Model = "qwen3"
	model, err := compatible.New(cfg)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err = model.Generate(ctx, ask("Hi"), func(llm.Chunk) { stop() })
	require.ErrorIs(t, err, context.Canceled)
	assert.False(t, isTransient(err))
}

func TestWrongBaseURL(t *testing.T) {
	for address, want := range map[string]string{
		"localhost:8080/v1":                    "must start with http://",
		"http://me:hunter2@localhost/v1":       "no password",
		"http://localhost/v1?key=hunter2":      "no password or query",
		"http://localhost/v1/chat/completions": "remove that part",
	} {
		_, err := compatible.New(compatible.Config{Model: "qwen3", BaseURL: address})
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
