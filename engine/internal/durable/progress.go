package durable

import (
	"encoding/json"
	"strconv"
	"time"
)

// Progress is what a call needs in order to start again. It is stored as JSON.
type Progress struct {
	// Asked holds the call's own requests, by the key of their question.
	Asked map[string]Asked `json:"asked,omitempty"`
	// Waits lists the requests, its subgraphs' too, that a paused call waits for.
	Waits   []string          `json:"waits,omitempty"`
	Effects map[string]Effect `json:"effects,omitempty"`
	Notes   map[string]string `json:"notes,omitempty"`
	// Entries holds, by a subgraph's index, the Progress with which it was started.
	Entries map[string]Progress `json:"entries,omitempty"`
	Marks   []Mark              `json:"marks,omitempty"`
}

// Asked is the request that a question became.
type Asked struct {
	Request string `json:"request"`
	Version string `json:"version,omitempty"`
}

// Effect is what a call remembers of something that it did to the world.
type Effect struct {
	Attempts int `json:"attempts"`
	// InDoubt is saved before each attempt, and cleared when its outcome is known.
	InDoubt bool            `json:"in_doubt,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
}

// Mark is something that took time within a call, for a timeline to show. It is stored as JSON.
type Mark struct {
	Kind  MarkKind  `json:"kind"`
	Name  string    `json:"name"`
	Text  string    `json:"text,omitempty"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// MarkKind says what a Mark is. Its values are stored, and so never change.
type MarkKind string

// Acted reports whether any attempt of the call began an effect.
func (p Progress) Acted() bool {
	for _, e := range p.Effects {
		if e.Attempts > 0 {
			return true
		}
	}
	return false
}

// Before returns how far a call was when it started the subgraph with this
// namespace, and the namespaces of those that it had started earlier. A fork
// inside the subgraph keeps both.
func (p Progress) Before(namespace string) (_ Progress, earlier []string) {
	above, node, callID, index := SplitNamespace(namespace)
	before, entries := p.Entries[strconv.Itoa(index)], map[string]Progress{}
	for i := range index + 1 {
		if entry, found := p.Entries[strconv.Itoa(i)]; found {
			entries[strconv.Itoa(i)] = entry
		}
		earlier = append(earlier, Namespace(above, node, callID, i))
	}
	before.Entries = entries
	return before, earlier[:index]
}
