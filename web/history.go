package web

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// HistoryView is time travel's part of an address.
type HistoryView struct {
	// Page is the page of checkpoints. If it is 0, the page follows the chosen checkpoint.
	Page int
	// Fork is the form that is open at that checkpoint.
	Fork ForkView
	// Note says what has just happened to the thread.
	Note Note
}

// ForkView chooses a fork's form. Its zero value is a replay.
type ForkView struct {
	Kind ForkKind
	// Subject is the id of the message, or the state key, that is being edited.
	Subject string
}

// ForkKind is what a fork changes.
type ForkKind string

// The kinds of fork.
const (
	ForkReplay  ForkKind = ""
	ForkModel   ForkKind = "model"
	ForkInput   ForkKind = "input"
	ForkMessage ForkKind = "message"
	ForkState   ForkKind = "state"
)

// Note is a remark that a thread's page makes once.
type Note string

// The notes of time travel.
const (
	Forked   Note = "forked"
	Switched Note = "switched"
)

func parseHistoryView(query url.Values) HistoryView {
	page, _ := strconv.Atoi(query.Get("history"))
	view := HistoryView{Page: max(0, page), Note: Note(query.Get("note"))}
	if kind := ForkKind(query.Get("fork")); slices.Contains([]ForkKind{ForkModel, ForkInput, ForkMessage, ForkState}, kind) {
		view.Fork = ForkView{kind, query.Get("edit")}
	}
	return view
}

func (h HistoryView) addTo(query url.Values) {
	if h.Page > 0 {
		query.Set("history", strconv.Itoa(h.Page))
	}
	query.Set("fork", string(h.Fork.Kind))
	query.Set("edit", h.Fork.Subject)
	query.Set("note", string(h.Note))
}

// rewoundTo is the view of a checkpoint, or of the present for an empty id.
func (v View) rewoundTo(checkpointID string) View {
	v.Checkpoint, v.History = checkpointID, HistoryView{}
	return v
}

func (v View) onHistoryPage(page int) View {
	v.History.Page = page
	return v
}

func (v View) forking(kind ForkKind, subject string) View {
	v.History.Fork = ForkView{kind, subject}
	return v
}

// EditPath is the address of the form that edits a message, at the checkpoint where it arrived.
func EditPath(threadID string, v View, checkpointID, messageID string) string {
	return withQuery(ThreadPath(threadID), v.rewoundTo(checkpointID).forking(ForkMessage, messageID).query())
}

// PresentPath is the address of a thread's present, on the view's tab and with a note.
func PresentPath(threadID string, v View, note Note) string {
	v = v.on(v.Tab).rewoundTo("")
	v.History.Note = note
	return withQuery(ThreadPath(threadID), v.query())
}

// editLink leads to EditPath, once the server has found the checkpoint.
func editLink(threadPath string, v View, messageID string) string {
	return withQuery(threadPath+"/edit", v.forking(ForkMessage, messageID).query())
}

// Travel is what a thread's page shows of its past.
type Travel struct {
	Branches []engine.Branch
	// Tree, Changes and Prompts are for HistoryTab. Prompts has the earlier one first.
	Tree    engine.Tree
	Changes []graph.Change
	Prompts []engine.Prompt
	// Snapshot is for StateTab, and for a form that edits the state.
	Snapshot engine.Snapshot
	// Saved is the state of Snapshot's checkpoint, which is all that a fork can edit.
	// At the present it lacks what the calls of an unfinished step have written.
	Saved graph.State

	// The rest is set while the page is rewound. Effects and Tasks are what a fork would not undo,
	// and Repeats what it would do again beside them.
	Place   engine.Place
	Effects engine.ToolEffects
	Tasks   []engine.Task
	Repeats engine.Repeats
	Models  []string
}

// branch is the one that the thread is on.
func (t Travel) branch() engine.Branch {
	if at := slices.IndexFunc(t.Branches, func(b engine.Branch) bool { return b.Tip.Head }); at >= 0 {
		return t.Branches[at]
	}
	return engine.Branch{}
}

func (t Travel) branchOf(s engine.Step) engine.Branch {
	if s.Branch < 1 || s.Branch > len(t.Branches) { // a rollback came between two reads
		return engine.Branch{}
	}
	return t.Branches[s.Branch-1]
}

// runOf returns a step's run with its number, if the step is the run's first row.
func (t Travel) runOf(row int) (engine.Run, int) {
	steps := t.Tree.Steps
	at := slices.IndexFunc(t.Tree.Runs, func(r engine.Run) bool { return r.ID == steps[row].RunID })
	if at < 0 || (row > 0 && steps[row-1].RunID == steps[row].RunID) {
		return engine.Run{}, 0
	}
	return t.Tree.Runs[at], t.Tree.EarlierRuns + at + 1
}

func cause(c engine.Cause) string {
	return cmp.Or(map[engine.Cause]string{
		engine.CauseInput:    "a message",
		engine.CauseAnswer:   "an answer",
		engine.CauseContinue: "continued",
		engine.CauseFork:     "from a checkpoint",
		engine.CauseWake:     "a notification",
		engine.CauseSchedule: "a schedule",
		engine.CauseUpdate:   "an edit, not run",
		engine.CauseSwitch:   "a switch of branch",
	}[c], string(c))
}

// targetNames lists calls by their tool or node, and counts those of one name.
func targetNames(targets []graph.Target) string {
	var names []string
	times := map[string]int{}
	for _, target := range targets {
		name := cmp.Or(target.Label, target.Node)
		if times[name]++; times[name] == 1 {
			names = append(names, name)
		}
	}
	for i, name := range names {
		if times[name] > 1 {
			names[i] = fmt.Sprintf("%s ×%d", name, times[name])
		}
	}
	return strings.Join(names, ", ")
}

// upcoming says what runs from a checkpoint.
func upcoming(c engine.Checkpoint) string {
	if len(c.Next) == 0 {
		return "finished"
	}
	return "before " + targetNames(c.Next)
}

// deed says what a step did: who, and then what.
func (t Travel) deed(s engine.Step) (actor, text string) {
	var last llm.Message
	if len(s.Messages) > 0 {
		last = s.Messages[len(s.Messages)-1]
	}
	switch text = messageLine(last); {
	case s.Source == engine.SourceFork && text != "":
		return "fork", "edited: " + text
	case s.Source == engine.SourceFork:
		return "fork", forkReason(t.branchOf(s), t.Branches)
	case s.Source == engine.SourceInput && isNotification(last):
		return "notification", text
	case s.Source == engine.SourceInput:
		return "input", text
	case text == "" && slices.ContainsFunc(s.Keys, isInternal):
		return targetNames(s.Ran), "made room in the context window"
	}
	return targetNames(s.Ran), text
}

// isInternal reports whether a state key is Atelier's own bookkeeping.
func isInternal(key string) bool { return strings.HasPrefix(key, "_") }

// markdownMarks are those that only clutter a preview.
var markdownMarks = strings.NewReplacer("**", "", "`", "", "### ", "", "## ", "")

// messageLine is a message on one line.
func messageLine(m llm.Message) string {
	if isNotification(m) {
		return m.Extra.Notification.Agent + ": " + m.Extra.Notification.Status
	}
	text := clip(ownWords(m), 140)
	if m.Role == llm.AI || m.Extra.Delegation != "" {
		text = markdownMarks.Replace(text)
	}
	for _, call := range m.ToolCalls {
		text += " " + call.Name + "(" + clip(glance(call.Args), 60) + ")"
	}
	return strings.TrimSpace(text)
}

func stepKind(s engine.Step) string {
	switch {
	case s.Namespace != "":
		return "subagent"
	case len(s.Ran) == 0:
		return "end"
	case s.Ran[0].Node != agent.ToolsNode:
		return "agent"
	case s.Ran[0].Label == agent.WriteTodosName:
		return "planning"
	case slices.Contains(taskTools, s.Ran[0].Label), slices.ContainsFunc(s.Messages, func(m llm.Message) bool { return m.Extra.Delegation != "" }):
		return "subagent"
	}
	return "tool"
}

// stepTags names what a step changed beside the messages.
func stepTags(s engine.Step) []string {
	tags := slices.DeleteFunc(slices.Clone(s.Keys), isInternal)
	if len(tags) > 2 {
		tags = []string{count(len(tags), "key")}
	}
	if len(s.Files) > 0 {
		tags = append(tags, count(len(s.Files), "file"))
	}
	return tags
}
