package engine

import (
	"slices"

	"atelier/engine/agent"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
)

// nodeEntries returns an entry for each unfinished node of a step that is
// running an agent, with what that has added to the step's messages so far.
func (n narrator) nodeEntries(at *durable.Checkpoint, calls []Call) (entries []Entry, _ error) {
	for i, call := range calls {
		if call.Status == CallDone || call.Node == agent.ModelNode || agent.ToolCallID(at.Next[i]) != "" {
			continue
		}
		inner, err := n.under(call.ID, true)
		if err != nil {
			return nil, err
		}
		if inner == nil {
			continue
		}
		known, err := agent.Messages.Get(at.Present())
		if err != nil {
			return nil, err
		}
		shared := func(e Entry) bool {
			return slices.ContainsFunc(known, func(m llm.Message) bool { return m.ID == e.Message.ID })
		}
		if slices.ContainsFunc(inner.Entries, shared) {
			inner.Entries, inner.Earlier = slices.DeleteFunc(inner.Entries, shared), 0
		}
		if len(inner.Entries) > 0 || slices.ContainsFunc(inner.Calls, func(c Call) bool { return c.Node == agent.ModelNode }) {
			entries = append(entries, Entry{Message: llm.Message{ID: call.ID, Role: llm.AI, Name: inner.Agent}, Subagent: inner, Call: &call})
		}
	}
	return entries, nil
}
