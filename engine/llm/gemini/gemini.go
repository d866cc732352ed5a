// Package gemini talks to Google's Gemini Developer API. Its models are named
// google_genai:NAME.
package gemini

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"google.golang.org/genai"

	"atelier/engine/llm"
	"atelier/engine/llm/internal/provider"
)

// Config is the same for every provider. BaseURL is what precedes /v1beta.
type Config = provider.Config

// apiVersion is not the SDK's default, v1, which lacks previews and the -latest names.
const apiVersion = "v1beta"

// Models before Gemini 3 think within a budget, check no signature, and take no image in a result.
var early = regexp.MustCompile(`^(gemini-[12]\.|gemma-)`)

type model struct {
	*provider.Base
	models *genai.Models
	early  bool
}

// New returns a model, without contacting the server. It needs a key.
func New(cfg Config) (llm.Model, error) {
	cfg.Model = strings.TrimPrefix(cfg.Model, "models/")
	m := &model{early: early.MatchString(cfg.Model)}
	var err error
	m.Base, err = provider.New(provider.Vendor{
		Name: "google_genai", Catalogue: "gemini", BaseURL: "https://generativelanguage.googleapis.com", Path: "/" + apiVersion + "/models",
		OneMaker: true, ImagesInResults: !m.early,
	}, cfg)
	if err != nil {
		return nil, err
	}
	// The SDK takes from the environment whatever is left out here.
	client, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend: genai.BackendGeminiAPI, APIKey: m.APIKey, HTTPClient: provider.Client,
		HTTPOptions: genai.HTTPOptions{BaseURL: m.BaseURL, APIVersion: apiVersion},
	})
	if err != nil {
		return nil, errors.New("the Gemini SDK refused the model's settings") // its own words would show the key
	}
	m.models = client.Models
	return m.Speaking(m.stream), nil
}

func (m *model) stream(ctx context.Context, req provider.Request, reply *provider.Reply) error {
	ended := false
	// Usage may still follow the reason for finishing.
	for chunk, err := range m.models.GenerateContentStream(ctx, m.Model, nil, m.config(req)) {
		if reported, ok := errors.AsType[genai.APIError](err); ok {
			return serverError(reported)
		}
		if err != nil {
			return err
		}
		last, err := read(chunk, reply)
		if err != nil {
			return err
		}
		ended = ended || last
	}
	if !ended {
		return provider.ErrIncomplete
	}
	return nil
}
