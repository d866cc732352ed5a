package contract

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine/llm"
	"atelier/engine/llm/anthropic"
	"atelier/engine/llm/compatible"
	"atelier/engine/llm/gemini"
	"atelier/engine/llm/internal/provider"
	"atelier/engine/llm/ollama"
	"atelier/engine/llm/openai"
)

const (
	key = "sk-very/secret"
	// signature is base64 of bytes that are not UTF-8, as Gemini's are.
	signature = "/v8AgMP+c2lnbmVk+w=="
	schema    = `{"type":"object","properties":{"unit":{"enum":["C","F"]},"city":{"$ref":"#/$defs/name"},` +
		`"days":{"anyOf":[{"type":"integer","maximum":9007199254740993},{"type":"null"}]}},` +
		`"required":["city"],"additionalProperties":false,"$defs":{"name":{"type":"string","minLength":1}}}`
)

var (
	weather = llm.ToolSpec{Name: "weather", Description: "Tells the weather.", Parameters: json.RawMessage(schema)}
	picture = llm.Image{MediaType: "image/png", Data: []byte("a picture")}
	// pictureData is picture in base64.
	pictureData = "YSBwaWN0dXJl"
)

// subject is a provider under test.
type subject struct {
	dialect
	name, model string
	create      func(provider.Config) (llm.Model, error)
	// prefix is the path that its base URL usually has, and path that of a request.
	prefix, path string
	keyHeader    string
	// signs says that its replies carry a signature.
	signs bool
}

var (
	claude     = subject{messagesAPI{}, "anthropic", "claude-sonnet-5", anthropic.New, "", "/v1/messages", "Authorization", true}
	gpt        = subject{responsesAPI{}, "openai", "gpt-5.5", openai.New, "/v1", "/v1/responses", "Authorization", true}
	google     = subject{geminiAPI{}, "google_genai", "gemini-3-pro-preview", gemini.New, "", "/v1beta/models/gemini-3-pro-preview:streamGenerateContent", "X-Goog-Api-Key", true}
	local      = subject{ollamaAPI{}, "ollama", "qwen3", ollama.New, "", "/api/chat", "Authorization", false}
	anyServer  = subject{chatAPI{"reasoning_content"}, "compatible", "deepseek-reasoner", compatible.New, "/v1", "/v1/chat/completions", "Authorization", true}
	groq       = subject{chatAPI{"reasoning"}, "groq", "qwen/qwen3.6-27b", compatible.NewGroq, "/openai/v1", "/openai/v1/chat/completions", "Authorization", false}
	openRouter = subject{chatAPI{"reasoning_details"}, "openrouter", "anthropic/claude-haiku-4.5", compatible.NewOpenRouter, "/api/v1", "/api/v1/chat/completions", "Authorization", true}

	subjects = []subject{claude, gpt, google, local, anyServer, groq, openRouter}
)

func (s subject) named(model string) subject {
	s.model = model
	return s
}

func forEach(t *testing.T, test func(t *testing.T, s subject)) {
	for _, s := range subjects {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

// at returns the subject's model on the server at an address.
func (s subject) at(t *testing.T, address string, cfg provider.Config) llm.Model {
	t.Helper()
	cfg.Model, cfg.BaseURL, cfg.APIKey, cfg.KeySource = s.model, address+s.prefix, key, "MY_KEY"
	model, err := s.create(cfg)
	require.NoError(t, err)
	return model
}

// script is a reply, in no wire format.
type script struct {
	reasoning, signature string
	text                 []string
	calls                []llm.ToolCall
	ending               llm.Ending
}

// spent is the usage of every script.
var spent = llm.Usage{Input: 100, CacheRead: 60, Output: 30, Reasoning: 10}

func saying(text ...string) script { return script{text: text} }

func call(id, city string) llm.ToolCall {
	return llm.ToolCall{ID: id, Name: "weather", Args: json.RawMessage(`{"city":"` + city + `"}`)}
}

// calling is a signed reply with reasoning, text and two calls.
var calling = script{
	reasoning: "Two cities <& two> calls.", signature: signature, text: []string{"Let me ", "look."},
	calls: []llm.ToolCall{call("first", "Zürich"), call("second", "Oslo")},
}

// server answers each request with the next handler, and repeats the last.
type server struct {
	subject
	*httptest.Server
	mu       sync.Mutex
	requests []received
	// shown answers Ollama's question about a model, which is not counted. Without it the path is unknown.
	shown string
}

type received struct {
	*http.Request
	body gjson.Result
}

func (s subject) serve(t *testing.T, handlers ...http.HandlerFunc) *server {
	srv := &server{subject: s}
	srv.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		assert.True(t, json.Valid(body), "%s", body)
		if r.URL.Path == "/api/show" {
			if srv.shown == "" {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, srv.shown)
			return
		}
		srv.mu.Lock()
		handler := handlers[min(len(srv.requests), len(handlers)-1)]
		srv.requests = append(srv.requests, received{r, gjson.ParseBytes(body)})
		srv.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(srv.Close)
	return srv
}

func (s *server) client(t *testing.T) llm.Model { return s.at(t, s.URL, provider.Config{}) }

func (s *server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.requests)
}

func (s *server) last() received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[len(s.requests)-1]
}

// heard checks the last request against the API's rules, and returns its conversation in short.
func (s *server) heard(t *testing.T) []string {
	t.Helper()
	tr := transcript{t: t}
	s.read(&tr, s.last().body)
	assert.Empty(t, tr.open, "every call needs its result")
	return tr.lines
}

func (s subject) sending(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", s.contentType())
		for _, event := range events {
			_, _ = io.WriteString(w, event)
			_ = http.NewResponseController(w).Flush()
		}
	}
}

func (s subject) playing(reply script) http.HandlerFunc {
	body, end := s.write(reply)
	return s.sending(append(body, end...)...)
}

// failing answers with a status, a body and pairs of a header and its value.
func failing(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		http.Error(w, body, status)
	}
}

func complaining(status int, message string) http.HandlerFunc {
	return failing(status, js(`{"error":{"message":%s}}`, message))
}

func human(text string, images ...llm.Image) llm.Message {
	return llm.Message{Role: llm.Human, Text: text, Images: images}
}

func result(c llm.ToolCall, text string, images ...llm.Image) llm.Message {
	return llm.Message{Role: llm.Tool, Name: c.Name, ToolCallID: c.ID, Text: text, Images: images}
}

// answered is a reply followed by a result for each of its calls.
func answered(reply llm.Message) []llm.Message {
	messages := []llm.Message{reply}
	for _, c := range reply.ToolCalls {
		messages = append(messages, result(c, "3 degrees"))
	}
	return messages
}

func request(messages ...llm.Message) llm.Request {
	return llm.Request{System: "Be brief.", Tools: []llm.ToolSpec{weather}, Messages: messages}
}

// generate returns a reply as a thread would store and reload it, and checks that it is what was streamed.
func generate(t *testing.T, model llm.Model, messages ...llm.Message) llm.Message {
	t.Helper()
	before, err := json.Marshal(messages)
	require.NoError(t, err)
	var shown llm.Chunk
	reply, err := model.Generate(t.Context(), request(messages...), func(c llm.Chunk) {
		shown = llm.Chunk{Text: shown.Text + c.Text, Reasoning: shown.Reasoning + c.Reasoning}
	})
	require.NoError(t, err)
	assert.Equal(t, llm.Chunk{Text: reply.Text, Reasoning: reply.Reasoning}, shown)
	after, err := json.Marshal(messages)
	require.NoError(t, err)
	assert.Equal(t, string(before), string(after), "the request must stay as it was")

	stored, err := json.Marshal(reply)
	require.NoError(t, err)
	var reloaded llm.Message
	require.NoError(t, json.Unmarshal(stored, &reloaded))
	return reloaded
}

// failure returns the error of a request that must fail, and the TransientError in it, if any.
func failure(t *testing.T, model llm.Model, messages ...llm.Message) (*llm.TransientError, error) {
	t.Helper()
	reply, err := model.Generate(t.Context(), request(messages...), func(llm.Chunk) {})
	require.Error(t, err)
	assert.Zero(t, reply)
	assert.NotContains(t, err.Error(), "secret")
	transient, _ := errors.AsType[*llm.TransientError](err)
	return transient, err
}
