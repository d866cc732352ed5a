// Package compatible talks to any server that speaks OpenAI's Chat Completions,
// such as llama.cpp, vLLM or LM Studio.
package compatible

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"atelier/engine/llm"
)

// Config describes a model on a server.
type Config struct {
	// Model is the name that the server knows the model by.
	Model string
	// BaseURL is what precedes /chat/completions. It usually ends in /v1.
	BaseURL string
	// APIKey may be empty. No key is ever taken from the environment.
	APIKey string
	// KeySource names where the key comes from, for the message when it is refused.
	KeySource string
	// MaxTokens bounds a reply. Zero leaves that to the server.
	MaxTokens int
	// Temperature is the server's default when nil.
	Temperature *float64
}

type model struct {
	cfg         Config
	completions openai.ChatCompletionService
}

// New checks cfg and returns its model. It does not contact the server.
func New(cfg Config) (llm.Model, error) {
	if cfg.Model == "" {
		return nil, errors.New("the model has no name: give the one that the server knows it by")
	}
	if err := checkBaseURL(cfg.BaseURL); err != nil {
		return nil, err
	}
	cfg.APIKey = strings.TrimSpace(cfg.APIKey)
	// openai.NewClient would read the OPENAI_* variables, and send their
	// secrets to this server. A service made on its own reads none.
	options := []option.RequestOption{option.WithBaseURL(cfg.BaseURL), option.WithMaxRetries(0)}
	if cfg.APIKey != "" {
		options = append(options, option.WithAPIKey(cfg.APIKey))
	}
	return &model{cfg: cfg, completions: openai.NewChatCompletionService(options...)}, nil
}

// checkBaseURL also keeps secrets out of the URL, since messages quote it.
func checkBaseURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("the base URL must start with http:// or https:// and a host, as in http://127.0.0.1:8080/v1")
	case u.User != nil || u.RawQuery != "":
		return errors.New("the base URL may hold no password or query: remove it, and give a key through api_key_env")
	case strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"):
		return errors.New("the base URL ends in /chat/completions, which is added to it: remove that part")
	}
	return nil
}

func (m *model) Name() string { return "compatible:" + m.cfg.Model }

func (m *model) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	params, err := m.params(req)
	if err != nil {
		return llm.Message{}, fmt.Errorf("%s: %w", m.Name(), err)
	}
	var response *http.Response
	stream := m.completions.NewStreaming(ctx, params, option.WithResponseInto(&response))
	defer func() { _ = stream.Close() }()

	var reply reply
	for stream.Next() {
		if text := reply.add(stream.Current()); text != "" {
			emit(llm.Chunk{Text: text})
		}
	}
	switch {
	case ctx.Err() != nil:
		return llm.Message{}, ctx.Err()
	case stream.Err() != nil || !reply.finished:
		return llm.Message{}, m.explain(response, stream.Err())
	}
	return reply.message(), nil
}
