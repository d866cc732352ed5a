// Package compatible talks to any server that speaks OpenAI's Chat Completions,
// such as llama.cpp, vLLM or LM Studio, and to Groq and OpenRouter.
package compatible

import (
	"context"

	"github.com/openai/openai-go/v3"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/openaisdk"
	"atelier/engine/llm/internal/provider"
)

// Config is the same for every provider. BaseURL is what precedes
// /chat/completions, and usually ends in /v1.
type Config = provider.Config

const path = "/chat/completions"

var (
	anyServer  = provider.Vendor{Name: "compatible", Path: path, SelfHosted: true}
	groq       = provider.Vendor{Name: "groq", Path: path, Catalogue: "groq", BaseURL: "https://api.groq.com/openai/v1"}
	openRouter = provider.Vendor{Name: "openrouter", Path: path, Catalogue: "openrouter", BaseURL: "https://openrouter.ai/api/v1"}
)

// New returns a model on the server at cfg.BaseURL, which it does not contact.
func New(cfg Config) (llm.Model, error) { return newModel(anyServer, cfg) }

// NewGroq is New with Groq's address and prices. It needs a key.
func NewGroq(cfg Config) (llm.Model, error) { return newModel(groq, cfg) }

// NewOpenRouter is New with OpenRouter's address, prices and settings for reasoning and caching. It needs a key.
func NewOpenRouter(cfg Config) (llm.Model, error) { return newModel(openRouter, cfg) }

type model struct {
	*provider.Base
	routed      bool // through OpenRouter
	completions openai.ChatCompletionService
}

func newModel(vendor provider.Vendor, cfg Config) (llm.Model, error) {
	base, err := provider.New(vendor, cfg)
	if err != nil {
		return nil, err
	}
	m := &model{base, vendor == openRouter, openai.NewChatCompletionService(openaisdk.Options(base.Config)...)}
	return base.Speaking(m.stream), nil
}

func (m *model) stream(ctx context.Context, req provider.Request, reply *provider.Reply) error {
	stream := m.completions.NewStreaming(ctx, m.params(req))
	defer func() { _ = stream.Close() }()
	r := reader{reply: reply}
	// The usage follows the reason for finishing.
	for stream.Next() {
		r.add(stream.Current())
	}
	switch r.finish {
	case "":
		return openaisdk.Failure(stream.Err())
	case "error", "abort", "insufficient_system_resource":
		return provider.Complain("it gave up with the reason " + r.finish)
	case "length", "model_length":
		reply.Ending = llm.CutOff
	case "content_filter":
		reply.Ending = llm.Refused
	}
	return nil
}
