package host

import "atelier/engine/internal/durable"

// A call's notes, by which a timeline knows what became of it without reading its result.
const (
	FailureNote  = "failure"
	OverflowNote = "overflow"
	DoubtNote    = "doubt"
	RejectNote   = "rejection"
	EditNote     = "edit"
)

// Setback returns the start of the error with which a finished call ended without
// failing its step: a tool's error result, or a request that overflowed the model's window.
func Setback(p durable.Progress) string { return p.Notes[FailureNote] + p.Notes[OverflowNote] }

// InDoubt reports whether a finished tool call's result has Extra.InDoubt.
func InDoubt(p durable.Progress) bool { return p.Notes[DoubtNote] != "" }

// WasRejected reports whether a finished tool call's result has Extra.Rejected.
func WasRejected(p durable.Progress) bool { return p.Notes[RejectNote] != "" }

// EditedArgs returns the Extra.Edited of a tool call that has started, even before its result.
func EditedArgs(p durable.Progress) string { return p.Notes[EditNote] }
