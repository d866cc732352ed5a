package project

import (
	"encoding/json"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/internal/schema"
)

var summarizeKeys = vocabulary{noun: "key", known: []string{"max_tokens", "max_messages", "keep_tokens", "keep_messages", "instructions"}}

func readSummarize(v *value) agent.Summarize {
	if v.fields("{max_tokens: 8000}") == nil || !v.checkKeys(summarizeKeys) {
		return agent.Summarize{}
	}
	bounds := func(unit string) (most, kept int) {
		keep := v.get("keep_" + unit)
		if most, kept = readCount(v.get("max_"+unit)), readCount(keep); most > 0 && kept >= most {
			keep.failf("keep_%s would leave nothing to summarise; make it less than max_%[1]s", unit)
		}
		return most, kept
	}
	s := agent.Summarize{Instructions: v.get("instructions").text()}
	s.MaxTokens, s.KeepTokens = bounds("tokens")
	s.MaxMessages, s.KeepMessages = bounds("messages")
	return s
}

// shapingKeywords are those of which a schema needs one, if it is to refuse anything.
var shapingKeywords = []string{"type", "properties", "required", "items", "enum", "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if"}

func readResponseFormat(v *value) json.RawMessage {
	const want = "a JSON Schema, as in {type: object, properties: {city: {type: string}}, required: [city]}"
	if !v.expect(kindMap, want) {
		return nil
	}
	// JSON Schema ignores what it does not know, so {city: string} would accept any answer.
	if len(v.items) > 0 && !slices.ContainsFunc(v.items, func(field *value) bool { return slices.Contains(shapingKeywords, field.name) }) {
		v.failf("response_format has no type; write %s", want)
	}
	source := v.toJSON()
	if _, err := schema.Compile(source); err != nil {
		v.failf("response_format is %v", err)
	}
	return source
}
