package project

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"atelier/engine/llm"
	"atelier/engine/llm/anthropic"
	"atelier/engine/llm/compatible"
	"atelier/engine/llm/gemini"
	"atelier/engine/llm/ollama"
	"atelier/engine/llm/openai"
)

// modelConfig is the one Config that all providers share.
type modelConfig = compatible.Config

// rulesLoader makes a scripted model from the name of its file.
type rulesLoader func(name string) (llm.Model, error)

// provider is how to make one provider's models from the environment.
type provider struct {
	make func(modelConfig) (llm.Model, error)
	// keys are the variables that may hold the key. The first that is set wins,
	// and the last is the one to suggest.
	keys        []string
	keyOptional bool
	// address is the variable that may hold the base URL.
	address string
	// complete turns that variable's value into a base URL, as the vendor's own clients do.
	complete func(value string) string
}

const (
	scriptedProvider   = "scripted"
	compatibleProvider = "compatible"
)

var providers = map[string]provider{
	"anthropic":        {make: anthropic.New, keys: []string{"ANTHROPIC_API_KEY"}, address: "ANTHROPIC_BASE_URL"},
	"openai":           {make: openai.New, keys: []string{"OPENAI_API_KEY"}, address: "OPENAI_BASE_URL"},
	"google_genai":     {make: gemini.New, keys: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"}, address: "GOOGLE_GEMINI_BASE_URL"},
	"ollama":           {make: ollama.New, keys: []string{"OLLAMA_API_KEY"}, keyOptional: true, address: "OLLAMA_HOST", complete: ollamaAddress},
	"groq":             {make: compatible.NewGroq, keys: []string{"GROQ_API_KEY"}, address: "GROQ_BASE_URL", complete: groqAddress},
	"openrouter":       {make: compatible.NewOpenRouter, keys: []string{"OPENROUTER_API_KEY"}, address: "OPENROUTER_BASE_URL"},
	compatibleProvider: {make: compatible.New, keys: []string{"COMPATIBLE_API_KEY"}, keyOptional: true, address: "COMPATIBLE_BASE_URL"},
}

// newModel returns a fault as err. With a lack it returns a model that fails in the lack's words.
func (p *project) newModel(spec modelSpec, loadRules rulesLoader) (model llm.Model, lack, err error) {
	name, modelName, _ := strings.Cut(spec.id, ":")
	if spec.config.Model = strings.TrimSpace(modelName); spec.config.Model == "" {
		return nil, nil, fmt.Errorf("write the model %q as provider:name, as in anthropic:claude-sonnet-5, ollama:qwen3 or scripted:rules.yaml", spec.id)
	}
	names := vocabulary{noun: "provider", known: append(slices.Sorted(maps.Keys(providers)), scriptedProvider)}
	if err := names.check(name); err != nil {
		return nil, nil, err
	}
	if name != scriptedProvider {
		return p.servedModel(name, spec)
	}
	for _, key := range serverKeys {
		if spec.at.get(key) != nil {
			return nil, nil, fmt.Errorf("a scripted model has no %s; remove it", key)
		}
	}
	model, err = loadRules(spec.config.Model)
	return model, nil, err
}

func (p *project) servedModel(name string, spec modelSpec) (model llm.Model, lack, err error) {
	from, cfg := providers[name], spec.config
	if name == compatibleProvider && cfg.BaseURL != "" {
		from.keys = nil // the default key goes only to the default server
	}
	var source string
	var noAddress, noKey error
	cfg.BaseURL, source, noAddress = p.modelAddress(name, cfg.BaseURL)
	cfg.APIKey, cfg.KeySource, noKey = p.modelKey(from, spec.keyVariable)
	if lack = cmp.Or(noAddress, noKey); lack != nil {
		// The model is made all the same, never to be called, so that its other settings are checked.
		cfg.APIKey = "none"
		if noAddress != nil {
			cfg.BaseURL = "http://none.invalid"
		}
	}
	if _, err := from.make(modelConfig{Model: cfg.Model, BaseURL: cfg.BaseURL, APIKey: cfg.APIKey}); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", source, err)
	}
	if model, err = from.make(cfg); err != nil || lack == nil {
		return model, nil, err
	}
	lack = fmt.Errorf("%s cannot be used: %w", model.Name(), lack)
	return llm.With(unavailable{model.Name(), lack}, llm.SettingsOf(model)), lack, nil
}

// modelAddress returns the base URL, which is empty for the provider's own, and where it was set.
func (p *project) modelAddress(name, written string) (address, source string, lack error) {
	if written != "" {
		address, _, lack = p.env.expand(written)
		return address, "base_url", lack
	}
	source = providers[name].address
	address = strings.TrimSpace(p.env.Get(source))
	switch {
	case address == "" && name == compatibleProvider:
		lack = fmt.Errorf("it needs its server's address; set %s, as in %[1]s=http://127.0.0.1:8080/v1 (an agent's file may give base_url instead)", source)
	case address != "" && providers[name].complete != nil:
		address = providers[name].complete(strings.TrimRight(address, "/"))
	}
	return address, source, lack
}

func groqAddress(value string) string {
	if strings.HasSuffix(value, "/v1") {
		return value
	}
	return value + "/openai/v1"
}

// ollamaAddress also takes a host, a port after a colon, or both.
func ollamaAddress(value string) string {
	switch {
	case strings.Contains(value, "://"):
		return value
	case value == "ollama.com":
		return "https://" + value
	}
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		host, port = strings.Trim(value, "[]"), "11434"
	}
	// The same variable tells the server where to listen.
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}

// modelKey returns the key and its variable. Named is the one in api_key_env, if any.
func (p *project) modelKey(from provider, named string) (key, variable string, lack error) {
	if named != "" {
		from.keys, from.keyOptional = []string{named}, false
	}
	for _, variable = range from.keys {
		if key = strings.TrimSpace(p.env.Get(variable)); key != "" {
			return key, variable, nil
		}
	}
	if !from.keyOptional {
		lack = fmt.Errorf("%s is not set; set it to the key, in the environment or in the project's .env", variable)
	}
	return "", variable, lack
}

// unavailable is a model for which the machine lacks something. Its fallbacks still run.
type unavailable struct {
	name string
	lack error
}

func (u unavailable) Name() string { return u.name }

func (u unavailable) Generate(context.Context, llm.Request, func(llm.Chunk)) (llm.Message, error) {
	return llm.Message{}, u.lack
}
