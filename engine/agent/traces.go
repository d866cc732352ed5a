package agent

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// workNote is how long a tool call ran before it paused or was stopped.
const workNote = "work"

// notingFailure is the tools node.
func (a *Agent) notingFailure(ctx context.Context, call *graph.Call) (graph.Update, error) {
	update, err := a.callTool(ctx, call)
	if err != nil || len(update) == 0 {
		return update, err
	}
	// The state keeps what is decoded here.
	if result, _ := Messages.At(graph.State{}.With(update[:1]), 0); result.Failed {
		call.Note(host.FailureNote, shorten(result.Text, 160))
		if result.Extra.InDoubt {
			call.Note(host.DoubtNote, "yes")
		}
		if result.Extra.Rejected {
			call.Note(host.RejectNote, "yes")
		}
	}
	return update, nil
}

// IsHook reports whether a node's name is that of a middleware's hook.
func IsHook(node string) bool {
	return slices.ContainsFunc([]string{".before_agent", ".before_model", ".after_model", ".after_agent"},
		func(suffix string) bool { return strings.HasSuffix(node, suffix) })
}

// MakesRoom reports whether a write to a key is the model node's, as it makes room for a reply.
func MakesRoom(key string) bool { return key == compactionKey.Name() || key == summaryKey.Name() }

// WrittenMessage returns the message that a write to a key holds. Of a summary,
// that has the model's own words alone.
func WrittenMessage(key string, value json.RawMessage) (m llm.Message, found bool) {
	switch key {
	case Messages.Name():
		found = json.Unmarshal(value, &m) == nil
	case summaryKey.Name():
		var s Summary
		found = json.Unmarshal(value, &s) == nil
		m = s.Message
		m.Text = s.words()
	}
	return m, found
}
