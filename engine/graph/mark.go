package graph

import (
	"strings"

	"atelier/engine/internal/durable"
)

// Mark is something that took time within a call, for a timeline to show. Its fields are Kind
// (MarkWrapper or MarkAttempt), the strings Name and Text, and the times Start and End.
type Mark = durable.Mark

// The kinds of mark.
const (
	MarkWrapper durable.MarkKind = "wrapper" // code around the call's work; Text is what it changed
	MarkAttempt durable.MarkKind = "attempt" // an attempt that failed and was followed by another; Text is its error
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
