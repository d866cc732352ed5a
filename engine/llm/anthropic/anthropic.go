// Package anthropic talks to Claude through the Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// Config is the same for every provider. BaseURL is what precedes /v1/messages.
type Config = provider.Config

var vendor = provider.Vendor{
	Name: "anthropic", Catalogue: "anthropic", BaseURL: "https://api.anthropic.com", Path: "/v1/messages",
	OneMaker: true, ImagesInResults: true,
}

// The API has no default for max_tokens. Every Claude since version 4 allows the first.
const (
	claudeMaxTokens = 32000
	otherMaxTokens  = 8192
	minBudget       = 1024
)

// Claude up to version 4.5 thinks within a budget of tokens, and later ones by effort.
var budgeted = regexp.MustCompile(`claude-3|[a-z]-4([-.][015])?(-\d{8}|-latest)?$`)

type model struct {
	*provider.Base
	messages  sdk.MessageService
	maxTokens int
	// adaptive says that the model takes an effort and not a budget.
	adaptive bool
}

// New returns a model, without contacting the server. It needs a key.
func New(cfg Config) (llm.Model, error) {
	base, err := provider.New(vendor, cfg)
	if err != nil {
		return nil, err
	}
	claude := strings.Contains(cfg.Model, "claude")
	m := &model{Base: base, maxTokens: cmp.Or(cfg.MaxTokens, otherMaxTokens), adaptive: claude && !budgeted.MatchString(cfg.Model)}
	if cfg.MaxTokens == 0 && claude && !strings.Contains(cfg.Model, "claude-3") {
		m.maxTokens = claudeMaxTokens
	}
	switch thinks := cfg.Reasoning != "" && cfg.Reasoning != llm.EffortNone; {
	case thinks && cfg.Temperature != nil && *cfg.Temperature != 1:
		return nil, errors.New("a Claude model takes no temperature while it thinks: remove temperature or reasoning")
	case thinks && !m.adaptive && m.maxTokens <= minBudget:
		return nil, fmt.Errorf("reasoning needs a max_tokens above %d: raise it, or remove reasoning", minBudget)
	}
	// sdk.NewClient would read the ANTHROPIC_* variables and the profiles on disk. A service reads none.
	m.messages = sdk.NewMessageService(option.WithBaseURL(base.BaseURL), option.WithAPIKey(base.APIKey),
		option.WithHTTPClient(provider.Client), option.WithMaxRetries(0))
	base.MaxTokens = m.maxTokens
	return base.Speaking(m.stream), nil
}

func (m *model) stream(ctx context.Context, req provider.Request, reply *provider.Reply) error {
	stream := m.messages.NewStreaming(ctx, m.params(req))
	defer func() { _ = stream.Close() }()
	r := reader{reply: reply, blocks: map[int64]*block{}}
	for stream.Next() {
		if event := stream.Current(); event.Type != "message_stop" {
			r.add(event)
			continue
		}
		return nil
	}
	if reported, ok := errors.AsType[*sdk.Error](stream.Err()); ok {
		return &provider.ServerError{Body: []byte(reported.RawJSON())}
	}
	return cmp.Or(stream.Err(), provider.ErrIncomplete)
}
