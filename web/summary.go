package web

import (
	"encoding/json"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

// items lists an array's items, and none for any other value.
func items(array json.RawMessage) (list []json.RawMessage) {
	if json.Unmarshal(array, &list) != nil {
		return nil
	}
	return list
}

// isBareResponse reports whether a reply's text is just its structured answer.
func isBareResponse(m llm.Message) bool { return m.Extra.Response != nil && len(m.ToolCalls) == 0 }

// occupation says what an agent is doing while its model has shown nothing.
func occupation(c engine.Conversation) string {
	for _, call := range c.Calls {
		if call.Node == agent.ModelNode && call.Progress == agent.Summarizing {
			return " is summarising earlier messages"
		}
	}
	return " is thinking"
}
