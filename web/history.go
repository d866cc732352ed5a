package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// HistoryView is the history's part of an address.
type HistoryView struct {
	// Before is the checkpoint after which the history's page starts, and Line
	// is the newest of the head's ancestors that no earlier page has listed.
	Before, Line string
}

func parseHistoryView(query url.Values) HistoryView {
	return HistoryView{Before: query.Get("before"), Line: query.Get("line")}
}

func (h HistoryView) addTo(query url.Values) {
	query.Set("before", h.Before)
	query.Set("line", h.Line)
}

// at is the view of a checkpoint's state. It keeps the history's page, for the way back.
func (v View) at(checkpointID string) View {
	v.Tab, v.Checkpoint = StateTab, checkpointID
	return v
}

// list is the view of the history's page.
func (v View) list() View {
	v.Tab, v.Checkpoint = HistoryTab, ""
	return v
}

// Travel is what a thread's page shows of its past.
type Travel struct {
	// History is for HistoryTab, and Snapshot for StateTab.
	History  History
	Snapshot engine.Snapshot
}

// History is one page of a thread's checkpoints.
type History struct {
	// Checkpoints are newest first, and More says that older ones follow.
	Checkpoints []engine.Checkpoint
	More        bool
	Runs        []engine.Run
}

// historyRow is a checkpoint in its place in the tree.
type historyRow struct {
	engine.Checkpoint
	// aside marks a checkpoint that the head does not descend from.
	aside bool
	// run is set on the first row of each run, and number counts the runs from 1.
	run    *engine.Run
	number int
}

// rows follows the head's ancestry down the page, from the ancestor line if
// the head was on an earlier one. It returns the ancestor that comes next.
func (h History) rows(line string) ([]historyRow, string) {
	rows := make([]historyRow, len(h.Checkpoints))
	// A subagent's steps go with the step above that took their result. A fork takes none.
	abandoned := false
	for i, c := range h.Checkpoints {
		row := historyRow{Checkpoint: c, aside: abandoned}
		if i == 0 || c.RunID != rows[i-1].RunID {
			if at := slices.IndexFunc(h.Runs, func(r engine.Run) bool { return r.ID == c.RunID }); at >= 0 {
				row.run, row.number = &h.Runs[at], at+1
			}
		}
		if c.Namespace == "" {
			if row.aside = !c.Head && c.ID != line; !row.aside {
				line = c.ParentID
			}
			abandoned = row.aside || c.Source == graph.SourceFork
		}
		rows[i] = row
	}
	return rows, line
}

// older is the view of the page after rows.
func older(v View, rows []historyRow, line string) View {
	v.History = HistoryView{rows[len(rows)-1].ID, line}
	return v
}

func cause(c engine.Cause) string {
	return cmp.Or(map[engine.Cause]string{
		engine.CauseInput:    "a message",
		engine.CauseAnswer:   "an answer",
		engine.CauseContinue: "continued",
		engine.CauseFork:     "from a checkpoint",
		engine.CauseWake:     "a notification",
	}[c], string(c))
}

// upcoming says what runs from a checkpoint.
func upcoming(c engine.Checkpoint) string {
	if len(c.Next) == 0 {
		return "finished"
	}
	names := make([]string, len(c.Next))
	for i, target := range c.Next {
		names[i] = cmp.Or(target.Label, target.Node)
	}
	return "before " + strings.Join(names, ", ")
}

func checkpointKind(c engine.Checkpoint) string {
	switch {
	case c.Namespace != "", len(c.Next) > 0 && slices.Contains(taskTools, c.Next[0].Label):
		return "subagent"
	case len(c.Next) == 0:
		return "end"
	case c.Next[0].Node == agent.ToolsNode:
		return "tool"
	}
	return "agent"
}

// stateKey is one key of a state. A list is shown by its last items, and anything else whole.
type stateKey struct {
	field
	list    bool
	items   []json.RawMessage
	earlier int
}

func stateKeys(state graph.State) ([]stateKey, error) {
	whole, err := json.Marshal(state)
	if err != nil {
		return nil, fmt.Errorf("show the state: %w", err)
	}
	members, _ := fields(whole)
	keys := make([]stateKey, len(members))
	for i, member := range members {
		if member.name == agent.Files.Name() {
			member.value = withoutContents(state, member.value)
		}
		items, list := decoded[[]json.RawMessage](member.value)
		earlier := max(0, len(items)-entryPage)
		keys[i] = stateKey{member, list, items[earlier:], earlier}
	}
	return keys, nil
}

// stateItem is a list's item on one line: a message's role and text, or any other value's start.
func stateItem(key string, item json.RawMessage) (role, text string) {
	m, ok := decoded[llm.Message](item)
	switch {
	case key != "messages" || !ok:
		return "", glance(item)
	case isNotification(m):
		return "notification", m.Extra.Notification.Agent + ": " + m.Extra.Notification.Status
	}
	text = clip(m.Text, 140)
	for _, call := range m.ToolCalls {
		text += " " + call.Name + "(…)"
	}
	return string(m.Role), text
}

// withoutContents returns the files of a state with only the start of each.
func withoutContents(state graph.State, whole json.RawMessage) json.RawMessage {
	all, err := agent.Files.Get(state)
	if err != nil {
		return whole
	}
	for path, file := range all {
		if file.Encoding == "" {
			return whole // a graph of one's own keeps something else under the key
		}
		file.Content = clip(file.Content, 140)
		all[path] = file
	}
	brief, _ := json.Marshal(all) // it was just decoded
	return brief
}
