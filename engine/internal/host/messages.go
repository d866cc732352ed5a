package host

import (
	"slices"

	"atelier/engine/llm"
)

// ResultOf finds a tool call's result among the messages after the call's own.
// It looks no further than the next reply, since models reuse ids across turns.
func ResultOf(call llm.ToolCall, later []llm.Message) (llm.Message, bool) {
	for i := range later {
		switch m := &later[i]; {
		case m.Role == llm.AI:
			return llm.Message{}, false
		case m.Role == llm.Tool && m.ToolCallID == call.ID:
			return *m, true
		}
	}
	return llm.Message{}, false
}

// OwnMessages leaves out the messages that a subagent was given as a copy of its supervisor's.
func OwnMessages(messages []llm.Message) []llm.Message {
	for i := range slices.Backward(messages) {
		if messages[i].Extra.Forked {
			return messages[i:]
		}
	}
	return messages
}
