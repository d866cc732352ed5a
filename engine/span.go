package engine

import (
	"encoding/json"
	"time"

	"atelier/engine/llm"
)

// Span is a stretch of time in a run: a call, a part of one, or a wait.
type Span struct {
	Kind SpanKind
	// CallID is the call that the span is, or is a part of. A wait between calls has none.
	CallID string
	// Agent is whose call it is.
	Agent string
	// Name is the model, tool, subagent, middleware or node.
	Name string
	// Text is the start of what was said, of an error, or of what middleware did.
	Text string
	// Args are a tool's arguments, or a node's input.
	Args json.RawMessage
	// Edited says that a person changed Args from the model's.
	Edited bool
	// Request is what a SpanPerson waits for.
	Request *Request
	// Status is CallFailed for a tool's error result too.
	Status CallStatus
	// End is zero while the span lasts.
	Start, End time.Time
	// Usage and Cost are those of a model's reply. Cost is nil if unknown.
	Usage llm.Usage
	Cost  *float64
	// Parts has a subagent's calls, and any call's attempts, middleware and waits, by their starts.
	Parts []Span
}

// SpanKind says what a Span is.
type SpanKind string

// The kinds of span that are calls.
const (
	SpanModel    SpanKind = "model"
	SpanSummary  SpanKind = "summary" // the model node made room, mostly by a summary
	SpanLimit    SpanKind = "limit"   // the model node ended the agent at a limit
	SpanTool     SpanKind = "tool"
	SpanSubagent SpanKind = "subagent" // a tool or node that ran an agent or a graph inline
	SpanHook     SpanKind = "hook"     // a middleware's hook
	SpanNode     SpanKind = "node"     // any other node
)

// The kinds of span that are work within a call.
const (
	SpanWrapper SpanKind = "wrapper" // a middleware around a model or tool call
	SpanAttempt SpanKind = "attempt" // an attempt that failed, and was followed by another
)

// The kinds of span that are waits.
const (
	SpanPerson  SpanKind = "person"
	SpanSlot    SpanKind = "slot"    // for a worker slot
	SpanTurn    SpanKind = "turn"    // for an earlier run of the thread, or an earlier call's outcome
	SpanBackoff SpanKind = "backoff" // between attempts
	SpanCutOff  SpanKind = "cut_off" // from a stop or a crash until the call started again
)

// IsWait reports whether no work is done during such a span.
func (k SpanKind) IsWait() bool {
	return k == SpanPerson || k == SpanSlot || k == SpanTurn || k == SpanBackoff || k == SpanCutOff
}

// IsCall reports whether such a span is a whole call.
func (k SpanKind) IsCall() bool { return !k.IsWait() && k != SpanWrapper && k != SpanAttempt }

// glimpse is the start of a text, on one line.
func glimpse(text string) string {
	const length = 200
	return oneLine(text[:min(len(text), 8*length)], length)
}
