// Package testcase turns a thread into a case for `atelier test`.
package testcase

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/cases"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// refusal is one of the engine's kinds of refusal, in words for a person.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// FromThread returns a file, and a name for it, that plays the present branch of a root
// thread again: its messages with their contexts, its outside tools' results as stand-ins, and a
// person's answers. It expects the same delegations, calls and approvals, and allows nothing.
func FromThread(ctx context.Context, eng *engine.Engine, threadID string) (name string, content []byte, _ error) {
	overview, err := eng.Overview(ctx, threadID)
	if err != nil {
		return "", nil, err
	}
	thread := overview.Thread
	root, err := eng.Agent(thread.Agent)
	if err != nil {
		return "", nil, err
	}
	switch {
	case thread.ParentID != "":
		return "", nil, refusal{engine.ErrInvalid, "this thread is a task: save its supervisor's thread, whose case covers it"}
	case !root.HasLoop():
		return "", nil, refusal{engine.ErrInvalid, root.Name() + " is a graph written in Go, and cases are for agents that files describe: test it in Go"}
	case overview.Status == engine.ThreadBusy:
		return "", nil, refusal{engine.ErrConflict, "this thread or one of its tasks is still at work: save it once it has finished, or waits for you"}
	}
	from, err := readSource(ctx, eng, threadID)
	if err != nil {
		return "", nil, err
	}
	d := newDraft(root, from)
	if len(d.turns) == 0 {
		return "", nil, refusal{engine.ErrConflict, "this thread has no message to play again: send it one"}
	}
	name = fileName(thread.Title)
	return name, d.write(thread, name), nil
}

var notInFileName = regexp.MustCompile(`[^\pL\pN]+`)

func fileName(title string) string {
	stem := strings.Trim(fmt.Sprintf("%.48s", notInFileName.ReplaceAllString(strings.ToLower(title), "-")), "-")
	if stem == "" {
		stem = "case"
	}
	return stem + ".yaml"
}

// draft sorts a thread's record into the parts of a case.
type draft struct {
	source
	root *agent.Agent
	// outside has the team's tools that need a stand-in, and remote its agents that do.
	outside map[string]tool.Tool
	remote  map[string]bool

	turns    []turn
	standIns uses
	// calls are those of outside tools, and asked the tools that an approval was asked for.
	calls []*cases.Call
	asked []string
	// nested are the agents that some subagent delegated to.
	nested []string
}

// turn is a person's message, and what followed it.
type turn struct {
	engine.Origin
	text string
	// waiting are the tools whose approval it asked for and never got.
	delegates, waiting []string
	answers            uses
}

func newDraft(root *agent.Agent, from source) *draft {
	record := from.record
	d := &draft{source: from, root: root, outside: map[string]tool.Tool{}, remote: map[string]bool{}}
	for _, a := range cases.Team(root) {
		d.remote[a.Name()] = !a.HasLoop()
		for _, t := range a.Config().Tools {
			if cases.Outside(t) {
				d.outside[t.Name] = t
			}
		}
	}
	var turnOf []int // by step
	for _, step := range record.Steps {
		if step.Depth == 0 && step.Call == nil && step.Message.Spoken() && strings.TrimSpace(step.Message.Text) != "" {
			d.turns = append(d.turns, turn{Origin: from.origins[step.Message.ID], text: step.Message.Text})
		}
		turnOf = append(turnOf, len(d.turns)-1)
	}
	for i := 0; i < len(record.Steps); i++ {
		step, at := record.Steps[i], turnOf[i]
		if step.Call == nil || at < 0 || step.Call.Refused() {
			continue
		}
		d.addCall(step, at)
		if d.remote[step.Call.Delegate] { // what it did there is not the case's to play
			inner := record.Below(i)
			d.addReports(step.Call, inner)
			i += len(inner)
		}
	}
	return d
}

func (d *draft) addCall(step *cases.Step, at int) {
	call := step.Call
	switch {
	case call.Delegate == "":
	case step.Depth == 0:
		d.turns[at].delegates = appendNew(d.turns[at].delegates, call.Delegate)
	default:
		d.nested = appendNew(d.nested, call.Delegate)
	}
	args, ran := call.Args, call.Result != nil && !call.Result.Extra.Repeated
	if request := call.Request; request != nil {
		d.asked = appendNew(d.asked, call.Name)
		switch { // a task can outlast several messages
		case request.ThreadID == request.RootID:
		case request.Status == engine.RequestAnswered:
			at = max(at, d.turnAt(request.ClosedAt))
		default:
			at = max(at, d.turnAt(d.setOff[request.ID]))
		}
		if request.Status != engine.RequestAnswered {
			d.turns[at].waiting = appendNew(d.turns[at].waiting, call.Name)
		}
		answer := request.Given()
		d.turns[at].answers.add(call.Name, d.declared(call.Name, request.Args), writtenAnswer(answer))
		if ran = ran && (answer.Verb == agent.Approve || answer.Verb == agent.Edit); answer.Verb == agent.Edit {
			args = answer.Object
		}
	}
	if _, outside := d.outside[call.Name]; outside {
		if d.calls = append(d.calls, call); ran {
			d.standIns.add(call.Name, d.declared(call.Name, args), writtenResult(*call.Result))
		}
	}
}

// declared leaves out the arguments that a model made up, which no case may name.
func (d *draft) declared(toolName string, args json.RawMessage) mapping {
	var schema struct{ Properties map[string]json.RawMessage }
	_ = json.Unmarshal(d.outside[toolName].Parameters, &schema) // a built-in tool has none here
	all, _ := fromJSON(args).(mapping)
	return slices.DeleteFunc(all, func(f field) bool { return schema.Properties != nil && schema.Properties[f.key] == nil })
}

// turnAt returns the last message that had been sent by a time.
func (d *draft) turnAt(moment time.Time) int {
	if later := slices.IndexFunc(d.turns, func(t turn) bool { return t.SentAt.After(moment) }); later >= 0 {
		return later - 1
	}
	return len(d.turns) - 1
}

// addReports gives a remote subagent a stand-in that reports what it last did.
func (d *draft) addReports(call *cases.Call, steps []*cases.Step) {
	report := llm.Message{Text: "Done."}
	for _, step := range steps {
		if step.Call == nil && step.Message.Role == llm.AI && step.Message.Text != "" {
			report = step.Message
		}
	}
	if call.Task != nil && call.Task.Status.Failed() {
		report = llm.Message{Text: call.Task.Error, Failed: true}
	}
	d.standIns.add(call.Delegate, nil, writtenResult(report))
}

func appendNew(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}
