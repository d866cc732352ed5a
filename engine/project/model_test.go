package project_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/llm"
	"atelier/engine/project"
)

// complainer is a model server whose complaint shows what it was sent. The key is in
// capitals, so that it is not masked. No provider's variable is left set.
func complainer(t *testing.T) string {
	for _, vendor := range []string{"ANTHROPIC", "OPENAI", "GOOGLE", "GEMINI", "GOOGLE_GEMINI", "GROQ", "OPENROUTER", "OLLAMA", "COMPATIBLE"} {
		t.Setenv(vendor+"_API_KEY", "")
		t.Setenv(vendor+"_BASE_URL", "")
	}
	t.Setenv("OLLAMA_HOST", "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-Goog-Api-Key")
		http.Error(w, fmt.Sprintf("%s [%s] %s", r.URL.Path, strings.ToUpper(key), body), http.StatusBadRequest)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func modelOf(t *testing.T, settings string, opts project.Options) llm.Model {
	t.Helper()
	return load(t, files{bossFile: front("model: " + settings)}, opts)[0].Config().Model
}

func complaintOf(t *testing.T, model llm.Model) string {
	t.Helper()
	_, err := model.Generate(t.Context(), llm.Request{}, func(llm.Chunk) {})
	require.Error(t, err)
	return err.Error()
}

func TestEachProviderReadsItsVendorsVariables(t *testing.T) {
	for _, c := range []struct{ provider, key, address, path string }{
		{"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1/messages"},
		{"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", "/responses"},
		{"google_genai", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:streamGenerateContent"},
		{"google_genai", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:streamGenerateContent"},
		{"groq", "GROQ_API_KEY", "GROQ_BASE_URL", "/openai/v1/chat/completions"},
		{"openrouter", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "/chat/completions"},
		{"ollama", "OLLAMA_API_KEY", "OLLAMA_HOST", "/api/chat"},
		{"compatible", "COMPATIBLE_API_KEY", "COMPATIBLE_BASE_URL", "/chat/completions"},
	} {
		t.Run(c.key, func(t *testing.T) {
			server, id := complainer(t), c.provider+":m"
			t.Setenv("OPENAI_API_KEY", "another's")
			t.Setenv(c.key, "mine")
			t.Setenv(c.address, server+"/")
			assert.Contains(t, complaintOf(t, modelOf(t, id, project.Options{})), ": "+c.path+" [MINE]")
			assert.Contains(t, complaintOf(t, modelOf(t, "scripted:gone.yaml", project.Options{Model: id})), ": "+c.path+" [MINE]")

			t.Setenv("PROJECT_TEST_SERVER", server)
			t.Setenv("PROJECT_TEST_KEY", "named")
			own := modelOf(t, `{id: "`+id+`", base_url: "${PROJECT_TEST_SERVER}/own", api_key_env: PROJECT_TEST_KEY}`, project.Options{})
			assert.Regexp(t, `: /own/\S+ \[NAMED\]`, complaintOf(t, own))
		})
	}
}

func TestOllamaHostInItsShortForms(t *testing.T) {
	address := strings.TrimPrefix(complainer(t), "http://")
	_, port, _ := strings.Cut(address, ":")
	for _, host := range []string{address, ":" + port, "0.0.0.0:" + port} {
		t.Setenv("OLLAMA_HOST", host)
		assert.Contains(t, complaintOf(t, modelOf(t, "ollama:m", project.Options{})), "at http://"+address+" answered")
	}
}

func TestMissingKeyOrAddressFailsOnlyAtUse(t *testing.T) {
	server := `base_url: "` + complainer(t) + `"`
	for settings, want := range map[string]string{
		`{id: "anthropic:m", ` + server + `}`:                                   "anthropic:m cannot be used: ANTHROPIC_API_KEY is not set; set it to the key",
		`{id: "google_genai:m", ` + server + `}`:                                "GEMINI_API_KEY is not set",
		`{id: "compatible:m", ` + server + `, api_key_env: PROJECT_TEST_UNSET}`: "PROJECT_TEST_UNSET is not set",
		`{id: "compatible:m", base_url: "${PROJECT_TEST_UNSET}/v1"}`:            "PROJECT_TEST_UNSET is not set",
		`compatible:m`: "it needs its server's address; set COMPATIBLE_BASE_URL",
	} {
		assert.Contains(t, complaintOf(t, modelOf(t, settings, project.Options{})), want)
	}
	assert.Contains(t, complaintOf(t, modelOf(t, "scripted:gone.yaml", project.Options{Model: "compatible:m"})), "set COMPATIBLE_BASE_URL")
}

func TestModelKeysBecomeSettings(t *testing.T) {
	server := complainer(t)
	model := modelOf(t, `
  id: anthropic:claude-sonnet-5
  max_retries: 0
  idle_timeout: 90s
  fallbacks:
    - {id: "ollama:qwen3:8b", base_url: "`+server+`", context_window: 32000, reasoning: low, fallbacks: [groq:qwen/qwen3-32b, openai:gpt-5.5]}
    - {id: "openai:gpt-5.5", context_window: 9000, price: {input: 2, output: 8, cache_read: 0}}
    - openai:unheard-of`, project.Options{})

	settings := llm.SettingsOf(model)
	fallbacks := settings.Fallbacks
	require.Len(t, fallbacks, 3, "a model without its key keeps its fallbacks")
	assert.Equal(t, llm.Settings{
		ContextWindow: 1000000, MaxTokens: 32000, Price: &llm.Price{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5}, IdleTimeout: 90 * time.Second, Fallbacks: fallbacks,
	}, settings)

	assert.Contains(t, complaintOf(t, fallbacks[0]), `"options":{"num_ctx":32000},"think":"low"`)
	assert.Equal(t, &llm.Price{}, llm.SettingsOf(fallbacks[0]).Price)
	var nested []string
	for _, m := range llm.SettingsOf(fallbacks[0]).Fallbacks {
		nested = append(nested, m.Name())
	}
	assert.Equal(t, []string{"groq:qwen/qwen3-32b", "openai:gpt-5.5"}, nested)

	assert.Equal(t, llm.Settings{
		ContextWindow: 9000, Price: &llm.Price{Input: 2, Output: 8, CacheWrite: 2}, MaxRetries: llm.DefaultMaxRetries, IdleTimeout: llm.DefaultIdleTimeout,
	}, llm.SettingsOf(fallbacks[1]))
	assert.Nil(t, llm.SettingsOf(fallbacks[2]).Price)
}

func TestResendReasoningReachesTheProvider(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"reasoning_content":"Hmm","content":"%t"},"finish_reason":"stop"}]}`+"\n\n", strings.Contains(string(body), "Hmm"))
	}))
	defer server.Close()
	for setting, want := range map[string]string{"": "true", ", resend_reasoning: true": "true", ", resend_reasoning: false": "false"} {
		model := modelOf(t, `{id: "compatible:m", base_url: "`+server.URL+`"`+setting+`}`, project.Options{})
		var history []llm.Message
		for range 2 {
			reply, err := model.Generate(t.Context(), llm.Request{Messages: history}, func(llm.Chunk) {})
			require.NoError(t, err)
			history = append(history, reply)
		}
		assert.Equal(t, want, history[1].Text, setting)
	}
}

func TestScriptedModelIsFree(t *testing.T) {
	t.Parallel()
	boss := load(t, files{bossFile: front("model: {id: scripted:own.yaml, max_retries: 1}"), "agents/boss/own.yaml": "- say: Hi\n"}, project.Options{})[0]
	settings := llm.SettingsOf(boss.Config().Model)
	assert.Equal(t, &llm.Price{}, settings.Price)
	assert.Equal(t, 1, settings.MaxRetries)
}
