package pages

import (
	"encoding/json"
	"fmt"
	"strings"

	"atelier/engine/graph"
)

// parseContext reads a JSON object, or lines of name=value whose values are text.
func parseContext(text string) (graph.RunContext, error) {
	var values graph.RunContext
	if text = strings.TrimSpace(text); strings.HasPrefix(text, "{") {
		if err := json.Unmarshal([]byte(text), &values); err != nil {
			return nil, unprocessable(fmt.Sprintf("The context is not valid JSON: %v. Check its quotes, commas and braces.", err))
		}
		return values, nil
	}
	values = graph.RunContext{}
	for i, line := range strings.Split(text, "\n") {
		name, value, paired := strings.Cut(line, "=")
		switch name = strings.TrimSpace(name); {
		case name == "" && !paired:
		case name == "" || !paired:
			return nil, unprocessable(fmt.Sprintf("Line %d of the context is not name=value. Write it as in user=ana, or give one JSON object.", i+1))
		case values[name] != nil:
			return nil, unprocessable(fmt.Sprintf("The context gives %s twice. Keep one.", name))
		default:
			values[name], _ = json.Marshal(strings.TrimSpace(value)) // a string always marshals
		}
	}
	return values, nil
}
