package project

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

var (
	// serverKeys are those that mean nothing to a scripted model.
	serverKeys = []string{"base_url", "api_key_env", "max_tokens", "temperature", "reasoning", "resend_reasoning"}
	modelKeys  = vocabulary{
		noun:  "key",
		known: slices.Concat([]string{"id"}, serverKeys, []string{"context_window", "price", "max_retries", "idle_timeout", "fallbacks"}),
	}
	priceKeys = vocabulary{noun: "key", known: []string{"input", "output", "cache_read", "cache_write"}}
)

// modelSpec is a model as a file or --model describes it. What is left out is zero.
type modelSpec struct {
	at          *value
	id          string
	keyVariable string
	config      modelConfig
	price       *llm.Price
	maxRetries  *int
	idleTimeout time.Duration
	fallbacks   []modelSpec
}

// readModel returns nil for an agent that uses its supervisor's model. A model
// that the override replaces is read but not made, so it needs no key or server.
func (p *project) readModel(v *value, agentName string) llm.Model {
	if v == nil {
		return p.override
	}
	faults := len(v.file.faults)
	spec := readModelSpec(v)
	if len(v.file.faults) > faults || p.override != nil {
		return p.override
	}
	return p.makeModel(spec, func(name string) (llm.Model, error) {
		rules := path.Join(AgentsDir, agentName, name)
		if path.IsAbs(name) || !fs.ValidPath(rules) {
			return nil, fmt.Errorf("the rules file %s is outside the project; give a path relative to the agent's folder", name)
		}
		p.watch(filepath.Join(p.dir, rules))
		return scripted.Load(os.DirFS(p.dir), rules)
	})
}

// overrideModel returns the model of --model.
func (p *project) overrideModel(id string) (llm.Model, error) {
	model, lack, err := p.newModel(modelSpec{id: id}, func(name string) (llm.Model, error) {
		p.watch(name)
		return scripted.Load(os.DirFS(filepath.Dir(name)), filepath.Base(name))
	})
	if lack != nil {
		return unavailable{id, lack}, nil
	}
	return model, err
}

// makeModel returns nil after a fault.
func (p *project) makeModel(spec modelSpec, loadRules rulesLoader) llm.Model {
	model, lack, err := p.newModel(spec, loadRules)
	if err != nil {
		spec.at.failf("%v", err)
		return nil
	}
	if lack != nil {
		spec.at.lackf("%v", lack)
	}
	settings := llm.SettingsOf(model)
	if spec.config.ContextWindow > 0 {
		settings.ContextWindow = spec.config.ContextWindow
	}
	if spec.price != nil {
		settings.Price = spec.price
	}
	if spec.maxRetries != nil {
		settings.MaxRetries = *spec.maxRetries
	}
	if spec.idleTimeout > 0 {
		settings.IdleTimeout = spec.idleTimeout
	}
	for _, fallback := range spec.fallbacks {
		settings.Fallbacks = append(settings.Fallbacks, p.makeModel(fallback, loadRules))
	}
	return llm.With(model, settings)
}

func readModelSpec(v *value) modelSpec {
	spec := modelSpec{at: v}
	if v.is(kindText) {
		spec.id = v.text()
		return spec
	}
	// Within braces, the YAML parser takes [provider:name] for a list of one map.
	if v.is(kindMap) && len(v.items) == 1 && v.items[0].scalar != "" && !slices.Contains(modelKeys.known, v.items[0].name) {
		spec.id = v.items[0].name + ":" + v.items[0].scalar
		return spec
	}
	if !v.expect(kindMap, "provider:name, or a map with id") || !v.checkKeys(modelKeys) {
		return spec
	}
	spec.id = v.require("id", "anthropic:claude-sonnet-5").text()
	spec.keyVariable = readVariableName(v.get("api_key_env"))
	spec.config = modelConfig{
		BaseURL:       v.get("base_url").text(),
		MaxTokens:     readCount(v.get("max_tokens")),
		ContextWindow: readCount(v.get("context_window")),
		Temperature:   readAmount(v.get("temperature")),
		Reasoning:     readEffort(v.get("reasoning")),
	}
	if resend := v.get("resend_reasoning"); resend != nil {
		spec.config.OmitReasoning = !resend.boolean()
	}
	if n := v.get("max_retries"); n != nil && (json.Unmarshal(n.json, &spec.maxRetries) != nil || *spec.maxRetries < 0) {
		n.mismatch("a whole number, 0 or more")
	}
	spec.price = readPrice(v.get("price"))
	spec.idleTimeout = readDuration(v.get("idle_timeout"))
	for _, entry := range v.get("fallbacks").list("[openai:gpt-5.5]") {
		spec.fallbacks = append(spec.fallbacks, readModelSpec(entry))
	}
	return spec
}

func readCount(v *value) int { return int(readCountTo(v, math.MaxInt32)) }

func readCountTo(v *value, most int64) (n int64) {
	switch {
	case v == nil:
	case json.Unmarshal(v.json, &n) != nil || n <= 0:
		v.mismatch("a whole number above 0")
	case n > most:
		v.mismatch(fmt.Sprint("at most ", most))
	}
	return n
}

func readAmount(v *value) *float64 {
	if v == nil {
		return nil
	}
	var n float64
	if json.Unmarshal(v.json, &n) != nil || n < 0 {
		v.mismatch("a number, 0 or more")
	}
	return &n
}

func readEffort(v *value) llm.Effort {
	efforts := vocabulary{noun: "reasoning effort"}
	for _, effort := range llm.Efforts() {
		efforts.known = append(efforts.known, string(effort))
	}
	if v != nil && !v.is(kindText) {
		v.mismatch(fmt.Sprintf("one of %v", efforts.known))
		return ""
	}
	return llm.Effort(v.oneOf(efforts))
}

// readPrice charges cached tokens as fresh ones unless it is told otherwise.
func readPrice(v *value) *llm.Price {
	if !v.expect(kindMap, "dollars per million tokens, as in {input: 3, output: 15}") || !v.checkKeys(priceKeys) {
		return nil
	}
	or := func(amount *value, otherwise float64) float64 {
		if n := readAmount(amount); n != nil {
			return *n
		}
		return otherwise
	}
	input := or(v.require("input", "3"), 0)
	return &llm.Price{
		Input: input, Output: or(v.require("output", "15"), 0),
		CacheRead: or(v.get("cache_read"), input), CacheWrite: or(v.get("cache_write"), input),
	}
}
