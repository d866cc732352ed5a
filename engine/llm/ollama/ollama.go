// Package ollama talks to Ollama through its own API, since its OpenAI-style one
// ignores the context size and silently clips a long conversation.
//
// It does without Ollama's Go client, whose types drop most of a JSON Schema,
// and which may sign requests with a key from the user's home folder.
package ollama

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// Config is the same for every provider. BaseURL is what precedes /api/chat, and
// ContextWindow is the size that the model is loaded with.
type Config = provider.Config

var vendor = provider.Vendor{Name: "ollama", BaseURL: "http://127.0.0.1:11434", Path: "/api/chat", SelfHosted: true, Free: true}

type model struct{ *provider.Base }

// New returns a model, without contacting the server.
func New(cfg Config) (llm.Model, error) {
	base, err := provider.New(vendor, cfg)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(base.BaseURL, "/v1") {
		return nil, errors.New("the base URL ends in /v1, which is Ollama's OpenAI-style API: remove that part")
	}
	return base.Speaking(model{base}.stream), nil
}

// chunk is one line of a reply.
type chunk struct {
	Message    message         `json:"message"`
	Error      json.RawMessage `json:"error"`
	Done       bool            `json:"done"`
	DoneReason string          `json:"done_reason"`
	Input      int             `json:"prompt_eval_count"`
	Cached     int             `json:"prompt_eval_cached_count"`
	Output     int             `json:"eval_count"`
}

func (m model) post(ctx context.Context, path string, payload any) (*http.Response, error) {
	body, err := json.Marshal(payload)
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, m.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.Header.Set("Content-Type", "application/json")
	if m.APIKey != "" {
		post.Header.Set("Authorization", "Bearer "+m.APIKey)
	}
	return provider.Client.Do(post)
}

// blind reports whether the server says that the model cannot see. Ollama may drop
// such a model's images without a word, and the model then makes up what they show.
func (m model) blind(ctx context.Context) bool {
	response, err := m.post(ctx, "/api/show", map[string]string{"model": m.Model})
	if err != nil {
		return false // the request itself will tell what is wrong
	}
	defer func() { _ = response.Body.Close() }()
	var shown struct{ Capabilities []string }
	return json.NewDecoder(response.Body).Decode(&shown) == nil && len(shown.Capabilities) > 0 && !slices.Contains(shown.Capabilities, "vision")
}

func (m model) stream(ctx context.Context, req provider.Request, reply *provider.Reply) error {
	if req.HasImages() && m.blind(ctx) {
		return provider.Complain("the model takes no images")
	}
	response, err := m.post(ctx, vendor.Path, m.request(req))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	for lines := json.NewDecoder(response.Body); ; {
		var c chunk
		switch err := lines.Decode(&c); {
		case errors.Is(err, io.EOF):
			return provider.ErrIncomplete
		case err != nil:
			return err
		case c.Error != nil:
			return &provider.ServerError{Body: c.Error}
		}
		if c.addTo(reply); c.Done {
			return nil
		}
	}
}

func (c chunk) addTo(reply *provider.Reply) {
	reply.Write(provider.Reasoning, c.Message.Thinking)
	reply.Write(provider.Text, c.Message.Content)
	for _, call := range c.Message.ToolCalls {
		draft := reply.Open(provider.Call)
		draft.ID, draft.Name = call.ID, call.Function.Name
		if arguments := string(call.Function.Arguments); arguments != "null" {
			draft.Write(arguments)
		}
	}
	reply.Usage = llm.Usage{Input: c.Input, CacheRead: c.Cached, Output: c.Output}
	if c.DoneReason == "length" {
		reply.Ending = llm.CutOff
	}
}
