package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"atelier/engine/llm"
	"atelier/engine/llm/compatible"
	"atelier/engine/llm/scripted"
)

// The server of a compatible model that names none, and that server's key.
const (
	baseURLVariable = "COMPATIBLE_BASE_URL"
	apiKeyVariable  = "COMPATIBLE_API_KEY"
)

const scriptedProvider = "scripted"

var (
	providers = vocabulary{
		noun:     "provider",
		known:    []string{"compatible", scriptedProvider},
		reserved: []string{"anthropic", "openai", "google_genai", "groq", "openrouter", "ollama"},
	}
	modelKeys = vocabulary{
		noun:     "key",
		known:    []string{"id", "base_url", "api_key_env", "max_tokens", "temperature"},
		reserved: []string{"context_window", "max_retries", "fallbacks"},
	}
)

// modelSettings is the map form of a model, apart from its id.
type modelSettings struct {
	baseURL     string
	keyVariable string
	maxTokens   int
	temperature *float64
}

// readModel returns nil for an agent that uses its supervisor's model. A model
// that the override replaces is read but not made, so it needs no key or server.
func (p *project) readModel(v *value, agentName string) llm.Model {
	if v == nil {
		return p.override
	}
	faults := len(v.file.faults)
	id, settings := readModelSettings(v)
	if len(v.file.faults) > faults || p.override != nil {
		return p.override
	}
	model, err := p.newModel(id, settings, func(name string) (llm.Model, error) {
		rules := path.Join(AgentsDir, agentName, name)
		if path.IsAbs(name) || !fs.ValidPath(rules) {
			return nil, fmt.Errorf("the rules file %s is outside the project; give a path relative to the agent's folder", name)
		}
		return scripted.Load(os.DirFS(p.dir), rules)
	})
	if err != nil {
		v.failf("%v", err)
	}
	return model
}

func readModelSettings(v *value) (id string, s modelSettings) {
	if v.is(kindText) {
		return v.text(), s
	}
	if !v.expect(kindMap, "provider:name, or a map with id") || !v.checkKeys(modelKeys) {
		return "", s
	}
	s.baseURL = v.get("base_url").text()
	s.keyVariable = readVariableName(v.get("api_key_env"))
	if n := v.get("max_tokens"); n != nil && (json.Unmarshal(n.json, &s.maxTokens) != nil || s.maxTokens <= 0) {
		n.mismatch("a whole number above 0")
	}
	if n := v.get("temperature"); n != nil && (json.Unmarshal(n.json, &s.temperature) != nil || *s.temperature < 0) {
		n.mismatch("a number, 0 or more")
	}
	return v.require("id", "compatible:qwen3").text(), s
}

func (p *project) overrideModel(id string) (llm.Model, error) {
	return p.newModel(id, modelSettings{}, func(name string) (llm.Model, error) {
		return scripted.Load(os.DirFS(filepath.Dir(name)), filepath.Base(name))
	})
}

func (p *project) newModel(id string, s modelSettings, loadRules func(name string) (llm.Model, error)) (llm.Model, error) {
	provider, name, _ := strings.Cut(id, ":")
	name = strings.TrimSpace(name)
	if name == "" {
		return nil, fmt.Errorf("write the model %q as provider:name, as in compatible:qwen3 or scripted:rules.yaml", id)
	}
	if err := providers.check(provider); err != nil {
		return nil, err
	}
	if provider != scriptedProvider {
		return p.compatibleModel(name, s)
	}
	if s != (modelSettings{}) {
		return nil, errors.New("a scripted model has no settings; keep only its id")
	}
	return loadRules(name)
}

func (p *project) compatibleModel(name string, s modelSettings) (llm.Model, error) {
	cfg := compatible.Config{Model: name, BaseURL: s.baseURL, KeySource: s.keyVariable, MaxTokens: s.maxTokens, Temperature: s.temperature}
	if s.keyVariable != "" && p.env.Get(s.keyVariable) == "" {
		return nil, fmt.Errorf("api_key_env names %s, which is not set; set it in the environment or in .env", s.keyVariable)
	}
	source := "base_url"
	if cfg.BaseURL == "" {
		source, cfg.BaseURL = baseURLVariable, p.env.Get(baseURLVariable)
		// The default key goes only to the default server.
		if cfg.KeySource == "" {
			cfg.KeySource = apiKeyVariable
		}
	}
	if cfg.BaseURL == "" {
		return nil, fmt.Errorf("a compatible model needs its server's address; set %s, as in %[1]s=http://127.0.0.1:8080/v1 (an agent's file may give base_url instead)", baseURLVariable)
	}
	cfg.APIKey = p.env.Get(cfg.KeySource)
	model, err := compatible.New(cfg)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return model, nil
}
