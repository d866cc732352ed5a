package durable

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Source is what made a checkpoint.
type Source string

// The sources of a checkpoint.
const (
	SourceInput Source = "input"
	SourceStep  Source = "step"
	SourceFork  Source = "fork"
)

// Checkpoint is the state between two steps.
type Checkpoint struct {
	ID string
	// Row and ParentRow are the journal's own keys. ParentRow is 0 for a first checkpoint.
	Row, ParentRow int64
	// Namespace is empty at the top. A subgraph's is its caller's, then "|" if
	// that is not empty, then "<node>:<call id>".
	Namespace string
	Graph     string
	Step      int
	Source    Source
	// Effect is what changed since the parent, with the reducers already run.
	Effect Update
	State  State
	// Next is the step that starts here, and Records has an entry for each of its calls.
	Next    []Target
	Records []Record
	Flow    Flow
}

// Present returns the state with what the calls of the unfinished step have
// written so far, except through reducers.
func (c *Checkpoint) Present() State {
	var written Update
	for i := range c.Records {
		written = append(append(written, c.Records[i].Kept...), c.Records[i].Result...)
	}
	if len(written) == 0 {
		return c.State
	}
	return c.State.With(written)
}

// Empty takes all state and calls from the unsaved checkpoint of a fork.
func (c *Checkpoint) Empty() {
	c.Effect = append(Clearing(c.State, c.State.Keys()), c.Effect...)
	c.State, c.Next, c.Records, c.Flow = State{}, nil, nil, Flow{}
}

// Flow is what a checkpoint holds beside its state and its calls. It is stored as JSON.
type Flow struct {
	// Arrived lists, for each join that waits, the nodes that have run.
	Arrived map[string][]string `json:"arrived,omitempty"`
	// Break is the breakpoint at the checkpoint, and Request is its request, once raised.
	Break   *Breakpoint `json:"break,omitempty"`
	Request string      `json:"request,omitempty"`
	// Passed says that the branch was forked from somewhere beyond the breakpoint.
	Passed bool `json:"passed,omitempty"`
}

// Target is a call to make in the next step.
type Target struct {
	Node string `json:"node"`
	// Label tells a person one call of a node from another.
	Label string `json:"label,omitempty"`
	// Input makes the target a call of its own. Targets of one node without
	// Input are a single call.
	Input json.RawMessage `json:"input,omitempty"`
	err   error
}

// Send returns a target with a value's JSON as its input.
func Send[T any](node string, input T) Target {
	data, err := json.Marshal(input)
	if err != nil {
		err = fmt.Errorf("the input for %q: %w", node, err)
	}
	return Target{Node: node, Input: data, err: err}
}

// TargetErr returns why a target's input could not be encoded, which fails its step, or nil.
func TargetErr(t Target) error { return t.err }

// Record is what is saved of a call.
type Record struct {
	Status Status
	Result Update
	// Kept is what a stopped attempt left behind. It joins the state before Result.
	Kept Update
	// KeptAt has the time of each write in Kept.
	KeptAt    []time.Time
	Error     string
	StartedAt time.Time
	EndedAt   time.Time
	Progress  Progress
}

// Keep adds to Kept.
func (r *Record) Keep(update Update) {
	r.Kept, r.KeptAt = append(r.Kept, update...), append(r.KeptAt, Now(update)...)
}

// KeptBy returns Kept as it was at a time.
func (r *Record) KeptBy(until time.Time) Update {
	if later := slices.IndexFunc(r.KeptAt, func(at time.Time) bool { return at.After(until) }); later >= 0 {
		return r.Kept[:later]
	}
	return r.Kept
}

// Now gives the present time to each write of an update.
func Now(update Update) []time.Time { return slices.Repeat([]time.Time{time.Now()}, len(update)) }

// Status is how far a call is. Its values are stored, and so never change.
type Status string

// The statuses of a call.
const (
	Open   Status = ""
	Paused Status = "waiting"
	Done   Status = "done"
	Failed Status = "failed"
)
