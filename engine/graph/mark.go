package graph

import (
	"strings"
	"time"
)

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

// The kinds of mark.
const (
	MarkWrapper MarkKind = "wrapper" // code around the call's work; Text is what it changed
	MarkAttempt MarkKind = "attempt" // an attempt that failed and was followed by another; Text is its error
)

// A call keeps its last maxMarks marks, each with up to maxMarkText bytes of text.
const (
	maxMarks    = 32
	maxMarkText = 300
)

// Mark adds a mark to the call. It is saved with the call's result, in no commit of its own.
func (c *Call) Mark(m Mark) {
	if len(m.Text) > maxMarkText {
		m.Text = strings.ToValidUTF8(m.Text[:maxMarkText], "") + "…"
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	marks := &c.record().Progress.Marks
	*marks = append((*marks)[max(0, len(*marks)-maxMarks+1):], m)
}
