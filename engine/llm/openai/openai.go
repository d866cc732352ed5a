// Package openai talks to OpenAI through the Responses API. OpenAI stores
// nothing: reasoning comes back encrypted, and is kept with the thread.
package openai

import (
	"context"

	"github.com/openai/openai-go/v3/responses"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/openaisdk"
	"atelier/engine/llm/internal/provider"
)

// Config is the same for every provider. BaseURL is what precedes /responses.
type Config = provider.Config

var vendor = provider.Vendor{
	Name: "openai", Catalogue: "openai", BaseURL: "https://api.openai.com/v1", Path: "/responses",
	OneMaker: true, ImagesInResults: true,
}

type model struct {
	*provider.Base
	responses responses.ResponseService
}

// New returns a model, without contacting the server. It needs a key.
func New(cfg Config) (llm.Model, error) {
	base, err := provider.New(vendor, cfg)
	if err != nil {
		return nil, err
	}
	m := &model{base, responses.NewResponseService(openaisdk.Options(base.Config)...)}
	return base.Speaking(m.stream), nil
}

func (m *model) stream(ctx context.Context, req provider.Request, reply *provider.Reply) error {
	stream := m.responses.NewStreaming(ctx, m.params(req))
	defer func() { _ = stream.Close() }()
	r := reader{reply: reply, drafts: map[place]*provider.Draft{}}
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "response.completed", "response.incomplete":
			r.end(event.Response)
			return nil
		case "response.failed":
			return &provider.ServerError{Body: []byte(event.Response.Error.RawJSON())}
		case "error":
			return &provider.ServerError{Body: []byte(event.RawJSON())}
		default:
			r.add(event)
		}
	}
	return openaisdk.Failure(stream.Err())
}
