package agent

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"atelier/engine/internal/schema"
	"atelier/engine/llm"
)

// wrapper is the argument that holds an answer whose schema cannot be a tool's parameters.
const wrapper = "value"

// responseFormat is a ResponseFormat made ready for use. It is offered as a tool,
// which every provider has, with any schema and beside other tools.
type responseFormat struct {
	schema  *schema.Schema
	wrapped bool
}

func (a *Agent) bindFormat() error {
	source := a.config.ResponseFormat
	if source == nil {
		return nil
	}
	compiled, err := schema.Compile(source)
	if err != nil {
		return fmt.Errorf("response_format: %w", err)
	}
	if a.tools[AnswerTool] != nil {
		return fmt.Errorf("response_format needs the name %s, which a tool has: rename the tool", AnswerTool)
	}
	// Providers want an object, and several refuse these keywords at its top.
	top := gjson.ParseBytes(source).Map()
	a.format = &responseFormat{schema: compiled, wrapped: top["type"].Str != "object" ||
		slices.ContainsFunc([]string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const"}, func(k string) bool { return top[k].Exists() })}
	spec := llm.ToolSpec{
		Name: AnswerTool, Parameters: source,
		Description: "Give your final answer and end your turn. An answer in plain text is not accepted. Call this alone, once you have all the results that you need.",
	}
	if a.format.wrapped {
		spec.Parameters = wrapSchema(source)
	}
	if slices.ContainsFunc(a.config.Subagents, func(s Subagent) bool { return s.Async }) {
		spec.Description += " To wait for a background task first, say so in plain text: its notification will wake you."
	}
	a.specs = append(a.specs, spec)
	return nil
}

// localRef matches a pointer into the schema, up to the end of its first step.
var localRef = regexp.MustCompile(`("\$ref"\s*:\s*"#)(/[^/"]*|")`)

// wrapSchema makes a schema the one property of an object. Its definitions move
// to the new top, and its other pointers follow it down.
func wrapSchema(source json.RawMessage) json.RawMessage {
	var definitions string
	if gjson.ParseBytes(source).IsObject() {
		source = localRef.ReplaceAllFunc(source, func(ref []byte) []byte {
			parts := localRef.FindSubmatch(ref)
			if step := string(parts[2]); step == "/$defs" || step == "/definitions" {
				return ref
			}
			return slices.Concat(parts[1], []byte("/properties/"+wrapper), parts[2])
		})
		source = mapMembers(source, func(name string, value gjson.Result) string {
			if slices.Contains([]string{"$defs", "definitions", "$schema", "$id"}, name) {
				definitions += fmt.Sprintf(",%q:%s", name, value.Raw)
				return ""
			}
			return value.Raw
		})
	} else if gjson.ParseBytes(source).Bool() {
		source = json.RawMessage(`{}`) // the same as true, which not every provider reads
	}
	return fmt.Appendf(nil, `{"type":"object","properties":{%q:%s},"required":[%[1]q]%[3]s}`, wrapper, source, definitions)
}
