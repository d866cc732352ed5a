// Package openaisdk is what the two providers built on OpenAI's SDK share.
package openaisdk

import (
	"cmp"
	"errors"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"atelier/engine/llm/internal/provider"
)

// Options sets up one service of the SDK. openai.NewClient would read the
// OPENAI_* variables, and send their secrets to the server; a service reads none.
func Options(cfg provider.Config) []option.RequestOption {
	options := []option.RequestOption{option.WithBaseURL(cfg.BaseURL), option.WithHTTPClient(provider.Client), option.WithMaxRetries(0)}
	if cfg.APIKey != "" {
		options = append(options, option.WithAPIKey(cfg.APIKey))
	}
	return options
}

// Failure is the result of a stream that ended, with err or without, before its terminal event.
func Failure(err error) error {
	if reported, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return &provider.ServerError{Body: reported.Event.Data}
	}
	return cmp.Or(err, provider.ErrIncomplete)
}
