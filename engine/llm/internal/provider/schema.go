package provider

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
)

// withProperties completes the schema of a tool without parameters, which
// several servers otherwise refuse. Any other passes untouched.
func withProperties(schema json.RawMessage) json.RawMessage {
	parsed := gjson.ParseBytes(schema)
	switch {
	case !parsed.IsObject() || len(parsed.Map()) == 0:
		return json.RawMessage(`{"type":"object","properties":{}}`)
	case parsed.Get("properties").Exists():
		return schema
	}
	return slices.Concat(bytes.TrimSuffix(bytes.TrimSpace(schema), []byte("}")), []byte(`,"properties":{}}`))
}

// plain returns a tool as Anthropic and OpenAI take it: with no alternatives at
// the top of its schema, and with items on every array. What is taken out goes
// into the description, and the agent still checks calls against the whole.
func plain(spec llm.ToolSpec) llm.ToolSpec {
	var schema map[string]any
	decoder := json.NewDecoder(bytes.NewReader(spec.Parameters))
	decoder.UseNumber()
	if decoder.Decode(&schema) != nil {
		return spec
	}
	properties, _ := schema["properties"].(map[string]any)
	rules := map[string]any{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "enum"} {
		rule, found := schema[keyword]
		if !found {
			continue
		}
		rules[keyword] = rule
		delete(schema, keyword)
		branches, _ := rule.([]any)
		for _, branch := range branches {
			members, _ := branch.(map[string]any)
			own, _ := members["properties"].(map[string]any)
			for name, property := range own {
				// Branches may disagree on a property, so one that is in several takes any of its forms.
				if other := properties[name]; other != nil && keyword != "allOf" {
					property = map[string]any{"anyOf": []any{other, property}}
				}
				if properties != nil {
					properties[name] = property
				}
			}
		}
	}
	// Any other keeps its bytes, and so the order of its properties.
	if completed := completeArrays(schema); completed || len(rules) > 0 {
		spec.Parameters, _ = json.Marshal(schema) // it came from JSON
	}
	if len(rules) > 0 {
		text, _ := json.Marshal(rules)
		spec.Description = paragraphs(spec.Description, "The arguments must also fit this JSON Schema: "+jsontext.Plain(text))
	}
	return spec
}

// completeArrays reports whether it found an array's schema without items.
func completeArrays(schema any) (changed bool) {
	switch node := schema.(type) {
	case []any:
		for _, item := range node {
			changed = completeArrays(item) || changed
		}
	case map[string]any:
		types, _ := node["type"].([]any)
		isArray := func(name any) bool { text, _ := name.(string); return text == "array" }
		if node["items"] == nil && (isArray(node["type"]) || slices.ContainsFunc(types, isArray)) {
			node["items"], changed = map[string]any{}, true
		}
		for _, member := range node {
			changed = completeArrays(member) || changed
		}
	}
	return changed
}
