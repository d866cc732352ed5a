package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// shownChanges bounds the diffs of one step.
const shownChanges = 30

// shownChange is a change as two texts that are worth comparing line by line.
type shownChange struct{ key, name, verb, before, after string }

func stateChanges(changes []graph.Change) []shownChange {
	shown := make([]shownChange, len(changes))
	for i, c := range changes[:min(len(changes), shownChanges)] {
		s := &shown[i]
		s.key, s.verb = c.Key, "changed"
		oldName, before := itemText(c.Key, c.ID, c.Before)
		s.name, s.after = itemText(c.Key, c.ID, c.After)
		switch s.before = before; {
		case c.Before == nil:
			s.verb = "added"
		case c.After == nil:
			s.name, s.verb = oldName, "removed"
		case s.before == s.after: // the change is in what the text leaves out
			s.before, s.after = indented(c.Before)+"\n", indented(c.After)+"\n"
		}
	}
	return shown
}

// itemText names an item of a state, and writes it as lines: a message as its
// words and calls, a file as its content, and anything else as JSON.
func itemText(key, id string, value json.RawMessage) (name, text string) {
	if value == nil {
		return "", ""
	}
	name, text = strings.TrimSpace(key+" "+id), typed(value)
	if m, ok := messageOf(key, value); ok {
		name, text = messageName(m), m.Text
		for _, call := range m.ToolCalls {
			text += "\n" + call.Name + " " + indented(call.Args)
		}
		if len(m.Images) > 0 {
			text += "\n[" + count(len(m.Images), "image") + "]"
		}
		text = strings.TrimPrefix(text, "\n")
	} else if file, ok := fileOf(key, value); ok {
		if name, text = id, file.Content; file.Encoding == "base64" {
			text = "[binary, " + fileSize(int64(len(file.Content))*3/4) + "]"
		}
	}
	return name, strings.TrimSuffix(text, "\n") + "\n"
}

// messageOf is false where a graph of one's own keeps something else under the key.
func messageOf(key string, value json.RawMessage) (llm.Message, bool) {
	if key != agent.Messages.Name() {
		return llm.Message{}, false
	}
	m, ok := decoded[llm.Message](value)
	return m, ok && m.Role != ""
}

func fileOf(key string, value json.RawMessage) (files.File, bool) {
	if key != agent.Files.Name() {
		return files.File{}, false
	}
	file, ok := decoded[files.File](value)
	return file, ok && file.Encoding != ""
}

func roleOf(m llm.Message) string {
	if isNotification(m) {
		return "notification"
	}
	return string(m.Role)
}

func messageName(m llm.Message) string {
	switch {
	case isNotification(m):
		return "notification"
	case m.Role == llm.Human:
		return "message"
	case m.Role == llm.Tool:
		return "result of " + cmp.Or(m.Name, "a tool")
	}
	return "reply of " + cmp.Or(m.Name, "the agent")
}

func promptChanges(agentName string, before, after engine.Prompt) (shown []shownChange) {
	tools := func(p engine.Prompt) string {
		var text strings.Builder
		for _, spec := range p.Tools {
			fmt.Fprintf(&text, "%s: %s\n%s\n", spec.Name, spec.Description, indented(spec.Parameters))
		}
		return text.String()
	}
	for _, c := range []shownChange{
		{key: "prompt", name: "prompt of " + agentName, before: before.System + "\n", after: after.System + "\n"},
		{key: "tools", name: "tools of " + agentName, before: tools(before), after: tools(after)},
	} {
		if c.verb = "changed since its last reply"; c.before != c.after {
			shown = append(shown, c)
		}
	}
	return shown
}

// stateItem is an item of a state's list or map, as a row that unfolds.
type stateItem struct {
	// message is set for a message's item, and role and line sum the item up.
	message    string
	role, line string
	json       string
}

func sameItem(a, b graph.Item) bool { return a.ID == b.ID && bytes.Equal(a.JSON, b.JSON) }

func newStateItem(key string, item graph.Item) stateItem {
	if m, ok := messageOf(key, item.JSON); ok {
		shown := stateItem{message: m.ID, role: roleOf(m), line: messageLine(m)}
		if len(m.Images) == 0 {
			shown.json = indented(item.JSON)
			return shown
		}
		m.Images = nil
		brief, _ := json.Marshal(m) // it was just decoded
		shown.json = indented(brief) + "\n(without its images)"
		return shown
	}
	if file, ok := fileOf(key, item.JSON); ok {
		file.Content = clip(file.Content, 140)
		brief, _ := json.Marshal(file) // it was just decoded
		return stateItem{role: item.ID, line: file.Content, json: indented(brief)}
	}
	return stateItem{role: clip(item.ID, 40), line: glance(item.JSON), json: indented(item.JSON)}
}
