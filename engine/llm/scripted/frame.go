package scripted

import (
	"encoding/json"
	"html"
	"maps"
	"strings"

	"github.com/expr-lang/expr/types"

	"atelier/engine/llm"
)

// itemName is what a rule with each calls the present item.
const itemName = "it"

// frame holds the values of one reply that expressions read.
type frame struct {
	env map[string]any
	// known keeps each let once it is worked out. The frame of a rule has the
	// rule's own, and the outer frame has those that rules share.
	known map[*binding]any
	outer *frame
}

// result is a tool call with what came of it.
type result struct {
	Tool   string         `expr:"tool" json:"tool"`
	Args   map[string]any `expr:"args" json:"args"`
	Text   string         `expr:"text" json:"text"`
	Failed bool           `expr:"failed" json:"failed"`
}

// notification is a task's change of status.
type notification struct {
	TaskID   string `expr:"task_id" json:"task_id"`
	RunID    string `expr:"run_id" json:"run_id"`
	Agent    string `expr:"agent" json:"agent"`
	Status   string `expr:"status" json:"status"`
	Decision string `expr:"decision" json:"decision"`
	Result   string `expr:"result" json:"result"`
	Details  string `expr:"details" json:"details"`
}

// inputs is what a stretch of conversation told the model.
type inputs struct {
	messages      []string
	results       []result
	notifications []notification
}

func newFrame(req llm.Request) *frame {
	all, unseen := readInputs(req.Messages)
	var last string
	if n := len(all.messages); n > 0 {
		last = all.messages[n-1]
	}
	tools := make([]string, len(req.Tools))
	for i, t := range req.Tools {
		tools[i] = t.Name
	}
	return &frame{known: map[*binding]any{}, env: map[string]any{
		"message":           last,
		"asked":             len(unseen.messages) > 0,
		"messages":          unseen.messages,
		"results":           unseen.results,
		"notifications":     unseen.notifications,
		"all_messages":      all.messages,
		"all_results":       all.results,
		"all_notifications": all.notifications,
		"tools":             tools,
		"subagents":         subagents(req.Tools),
		"summary":           summaryIn(req.Messages),
		"mismatch":          mismatchIn(req.Messages),
	}}
}

// subagents lists those that the tool named task offers.
func subagents(tools []llm.ToolSpec) []string {
	var schema struct {
		Properties struct {
			Type struct {
				Enum []string `json:"enum"`
			} `json:"subagent_type"`
		} `json:"properties"`
	}
	for _, t := range tools {
		if t.Name == "task" && json.Unmarshal(t.Parameters, &schema) == nil {
			return schema.Properties.Type.Enum
		}
	}
	return []string{}
}

// givenTypes describes the values that every frame starts with.
func givenTypes() types.Map {
	given := types.Map{}
	for name, v := range newFrame(llm.Request{}).env {
		given[name] = types.TypeOf(v)
	}
	return given
}

// enter returns the frame in which a rule is tried on one item.
func (f *frame) enter(item any) *frame {
	env := maps.Clone(f.env)
	env[itemName] = item
	return &frame{env: env, known: map[*binding]any{}, outer: f}
}

// resolve works out a let, at most once.
func (f *frame) resolve(b *binding) (any, error) {
	if b.shared && f.outer != nil {
		return f.outer.resolve(b)
	}
	if v, ok := f.known[b]; ok {
		return v, nil
	}
	v, err := b.value.eval(f)
	if err != nil {
		return nil, err
	}
	f.known[b] = v
	return v, nil
}

// readInputs returns all inputs, and those since the model's last reply. A
// reply that was stopped does not count, as it may have left some unanswered.
func readInputs(conversation []llm.Message) (all, unseen inputs) {
	calls := map[string]llm.ToolCall{}
	all = inputs{[]string{}, []result{}, []notification{}} // so that JSON shows [], not null
	var seen inputs
	answered := false
	for _, m := range conversation {
		switch {
		case m.Role == llm.AI:
			for _, c := range m.ToolCalls {
				calls[c.ID] = c
			}
			if !m.Stopped {
				seen = all
			}
			answered = m.Extra.Response != nil
		case m.Extra.Source != "", m.Role == llm.Tool && answered: // the loop's own words
		case m.Role == llm.Tool:
			all.results = append(all.results, readResult(calls[m.ToolCallID], m))
		case m.Extra.Notification != nil:
			all.notifications = append(all.notifications, readNotification(m))
		default:
			all.messages = append(all.messages, m.Text)
		}
	}
	return all, inputs{
		messages:      all.messages[len(seen.messages):],
		results:       all.results[len(seen.results):],
		notifications: all.notifications[len(seen.notifications):],
	}
}

func readResult(c llm.ToolCall, m llm.Message) result {
	r := result{Tool: c.Name, Text: m.Text, Failed: m.Failed}
	if json.Unmarshal(c.Args, &r.Args) != nil {
		r.Args = nil // a malformed call has no arguments, and its result says why
	}
	return r
}

func readNotification(m llm.Message) notification {
	element := func(name string) string {
		_, rest, _ := strings.Cut(m.Text, "<"+name+">")
		inner, _, _ := strings.Cut(rest, "</"+name+">")
		return html.UnescapeString(strings.TrimSpace(inner))
	}
	n := m.Extra.Notification
	return notification{
		TaskID: n.TaskID, RunID: n.RunID, Agent: n.Agent, Status: n.Status,
		Decision: element("decision"), Result: element("result"), Details: element("details"),
	}
}
