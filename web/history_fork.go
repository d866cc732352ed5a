package web

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

const (
	iconPencil glyph = "M10.8 2.7l2.5 2.5-7.6 7.6-3.2.7.7-3.2zM9.3 4.2l2.5 2.5"
	iconPast   glyph = "M2.6 6.2A5.7 5.7 0 112.3 8M2.3 3v3.3h3.3M8 5v3.2l2.2 1.3"
	iconEarly  glyph = "M10 4L6 8l4 4"
)

// The ids of the errors beside a fork's fields.
const (
	ForkFieldError = "fork-field-error"
	ForkCallsError = "fork-calls-error"
)

// forkReason says what a branch's fork changed.
func forkReason(b engine.Branch, all []engine.Branch) string {
	if b.Parent == 0 {
		return "the first"
	}
	var parts []string
	if len(b.Edited) > 0 {
		parts = append(parts, "edited "+strings.Join(b.Edited, ", "))
	}
	if b.Input {
		parts = append(parts, "a new message")
	}
	if !maps.Equal(b.Models, all[b.Parent-1].Models) {
		parts = append(parts, "another model")
	}
	if len(parts) == 0 {
		parts = []string{"replay"}
	}
	if b.From.Namespace != "" {
		return strings.Join(parts, ", ") + " inside " + b.From.Agent
	}
	return strings.Join(parts, ", ")
}

// branchOrigin is forkReason with where the branch began.
func branchOrigin(b engine.Branch, all []engine.Branch) string {
	if b.Parent == 0 {
		return "where the thread began"
	}
	return fmt.Sprintf("%s, from step %d of Branch %d", forkReason(b, all), b.From.Step, b.Parent)
}

// chosenModels says which agents a branch runs on other models than their own.
func chosenModels(b engine.Branch) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Models)) {
		lines = append(lines, name+" runs on "+b.Models[name])
	}
	return lines
}

// forkKind is the form to show. Where nothing comes next, only a new message can start a branch.
func (p Thread) forkKind() ForkKind {
	kind := p.View.History.Fork.Kind
	if kind == ForkReplay && p.finishedThere() && p.Task == nil {
		return ForkInput
	}
	return kind
}

func (p Thread) finishedThere() bool {
	return len(p.Travel.Place.Checkpoint.Next) == 0 && p.Travel.Place.Namespace == ""
}

// inlineAgents lists the agents that call a model in the thread's runs, the thread's own first.
func inlineAgents(a *agent.Agent) (names []string) {
	if a == nil || a.Name() == agent.GeneralPurpose {
		return nil
	}
	if slices.Contains(a.Graph().Nodes(), agent.ModelNode) {
		names = append(names, a.Name())
	}
	for _, sub := range a.Config().Subagents {
		if sub.Async {
			continue
		}
		for _, name := range inlineAgents(sub.Agent) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// editedMessage finds the message that the form edits.
func (p Thread) editedMessage() (llm.Message, bool) {
	items, _ := p.Travel.Snapshot.State.Items(agent.Messages.Name())
	for _, item := range slices.Backward(items) {
		if item.ID == p.View.History.Fork.Subject {
			return messageOf(agent.Messages.Name(), item.JSON)
		}
	}
	return llm.Message{}, false
}

func callsText(m llm.Message) string {
	calls, _ := json.Marshal(append([]llm.ToolCall{}, m.ToolCalls...)) // they were just decoded
	return indented(calls)
}

// linesFor is the height of a field that starts with a text.
func linesFor(text string) string {
	return fmt.Sprint(max(2, min(10, strings.Count(text, "\n")+1+len(text)/400)))
}

// lasting parts what a fork would not undo into what it also starts again, and the rest since its checkpoint.
func (p Thread) lasting() (again engine.Repeats, effects engine.ToolEffects, tasks []engine.Task) {
	if p.forkKind() != ForkInput { // a new message takes the place of the calls
		again = p.Travel.Repeats
	}
	effects = p.Travel.Effects
	effects.List = slices.DeleteFunc(slices.Clone(effects.List), func(e engine.ToolEffect) bool {
		return slices.ContainsFunc(again.Effects.List, func(other engine.ToolEffect) bool { return e.CallID != "" && other.CallID == e.CallID })
	})
	tasks = slices.DeleteFunc(slices.Clone(p.Travel.Tasks), func(t engine.Task) bool {
		return slices.ContainsFunc(again.Tasks, func(other engine.Task) bool { return other.ID == t.ID })
	})
	return again, effects, tasks
}
