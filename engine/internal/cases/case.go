// Package cases plays an agent's test cases, and reads what happened in a thread
// in the terms that a case uses.
package cases

import (
	"encoding/json"
	"reflect"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

// Case is a conversation to play, with what must come of it.
type Case struct {
	// Place is the file and line where it starts.
	Place    string
	Messages []Message
	Context  graph.RunContext
	Timeout  time.Duration
	// StandIns are by the name of an outside tool or a subagent.
	StandIns map[string][]Entry[Result]
	// Allowed names the outside tools and remote subagents that run for real.
	Allowed []string
	// RealWorkspace has the file tools use the agents' own folders, and no copy.
	RealWorkspace bool
	Answers       Answers
	// Expect is judged on the whole conversation, and on the replies to its last message.
	Expect []Expectation
}

// Message is sent once all that the one before set off has finished, or waits.
type Message struct {
	Text string
	// Context takes the place of the case's, unless it is nil.
	Context graph.RunContext
	// Answers go before the case's own. They and Expect hold until the next message.
	Answers Answers
	Expect  []Expectation
}

// Entry is a value for the calls whose arguments fit With. Of several, those
// with a pattern go first; they are used in order, and the last that fits repeats.
type Entry[T any] struct {
	With  Pattern
	Value T
	Place string
}

// Result is what a stand-in gives.
type Result struct {
	Text   string
	Failed bool
}

// JobArgument is the one argument of a subagent's stand-in.
const JobArgument = "job"

// Answers are by the name of the tool that a request is about.
type Answers map[string][]Entry[Answer]

// Answer is what the case says in a person's place.
type Answer struct {
	Verb agent.DecisionType
	// Text is a reason, a response, or an agent.FormAction.
	Text string
	// Object holds an edit's arguments, or a form's fields.
	Object json.RawMessage
	// Shared marks an answer that a file gives to all of its cases, of which some may not need it.
	Shared bool
}

// Form is the Verb that answers an MCP server's form.
const Form agent.DecisionType = "form"

// Expectation is one thing that must hold.
type Expectation struct {
	Kind Kind
	// Subject is an agent's name, a tool's name or a text.
	Subject string
	Args    Pattern
	Place   string
}

// Kind is a key of expect.
type Kind string

// The kinds of expectation.
const (
	DelegatedTo        Kind = "delegated_to"
	NeverDelegatedTo   Kind = "never_delegated_to"
	Called             Kind = "called"
	CalledWith         Kind = "called_with"
	NeverCalled        Kind = "never_called"
	AskedApproval      Kind = "asked_approval"
	NeverAskedApproval Kind = "never_asked_approval"
	ReplyContains      Kind = "reply_contains"
	ReplyLacks         Kind = "reply_lacks"
	ReplyMatches       Kind = "reply_matches"
)

var (
	inside = []tool.Tool{agent.RequestApproval(), agent.WriteTodos()}
	// RequestApproval is that tool's name.
	RequestApproval = inside[0].Name
)

// Outside reports whether a tool of an agent's Config may reach beyond the
// database. Any may, but the two built-ins that are known not to.
func Outside(t tool.Tool) bool {
	return !slices.ContainsFunc(inside, func(known tool.Tool) bool {
		return t.Version == known.Version && reflect.DeepEqual(t.ToolSpec, known.ToolSpec)
	})
}

// Team lists the agents, and every one below them, once.
func Team(agents ...*agent.Agent) (team []*agent.Agent) {
	for queue := slices.Clone(agents); len(queue) > 0; queue = queue[1:] {
		if a := queue[0]; !slices.Contains(team, a) {
			team = append(team, a)
			for _, sub := range a.Config().Subagents {
				queue = append(queue, sub.Agent)
			}
		}
	}
	return team
}
