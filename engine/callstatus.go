package engine

import (
	"encoding/json"
	"errors"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// The conversation, the timeline and the graph all say what became of a tool call by the rules here.

// The statuses that only a tool call has, in a ToolUse, a Span or a NodeCall.
const (
	CallEdited     CallStatus = "edited"     // done, with arguments that a person changed
	CallRejected   CallStatus = "rejected"   // a person said no, so it did not run
	CallUnknown    CallStatus = "unknown"    // cut off, and may have taken effect
	CallSuperseded CallStatus = "superseded" // new input came before it could run, or go on
)

func resultStatus(result *llm.Message) CallStatus {
	switch {
	case result.Extra.InDoubt:
		return CallUnknown
	case result.Extra.Overtaken:
		return CallSuperseded
	case result.Extra.Rejected:
		return CallRejected
	case result.Failed:
		return CallFailed
	case result.Extra.Edited != "":
		return CallEdited
	}
	return CallDone
}

// idleStatus is that of a tool call with no result, for which nothing runs or waits.
// Overtaken says that new input has closed a call that it is inside.
func idleStatus(saved durable.Status, acted, overtaken bool) CallStatus {
	switch {
	case acted:
		return CallUnknown
	case overtaken && saved == durable.Paused:
		return CallSuperseded
	}
	return CallOpen
}

// rawArgs is nil for an empty text.
func rawArgs(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

// closingWrites returns the effect of the checkpoint that ended a step, if new input did.
// That has the results of the step's unfinished tool calls.
func closingWrites(r models.Reader, t models.Thread, at models.Checkpoint) (_ graph.Update, overtaken bool, _ error) {
	end, err := r.StepEnd(at)
	if errors.Is(err, models.ErrNotFound) || (err == nil && durable.Source(end.Source) != durable.SourceInput) {
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	writes, err := decodeWrites(r, t, end.Effect)
	return writes, true, err
}

// concludeTools gives the tool calls among a run's spans their edits, and the statuses that no event has.
func (sr *spanReader) concludeTools(run models.Run) error {
	closing, ended, overtaken := map[int64]graph.Update{}, map[int64]bool{}, map[string]bool{}
	for _, id := range sr.order { // callers first
		c := sr.calls[id]
		last := c.row.RunID == run.ID || c.row.RunID == 0
		if edited := host.EditedArgs(c.progress); edited != "" && (last || c.Status != CallWaiting) {
			if c.Args, c.Edited = rawArgs(edited), true; c.Status == CallDone {
				c.Status = CallEdited
			}
		}
		if c.Status == CallFailed && host.InDoubt(c.progress) {
			c.Status = CallUnknown
		}
		if c.Status == CallFailed && host.WasRejected(c.progress) {
			c.Status = CallRejected
		}
		saved := durable.Status(c.row.Status)
		if c.at.Number == 0 || saved == durable.Done || (c.Status != CallOpen && c.Status != CallWaiting) {
			continue
		}
		if _, known := ended[c.at.Number]; !known {
			var err error
			if closing[c.at.Number], ended[c.at.Number], err = closingWrites(sr.reader, sr.thread, c.at); err != nil {
				return err
			}
		}
		overtaken[id] = ended[c.at.Number] || overtaken[c.caller]
		toolCall := agent.ToolCallID(c.target)
		switch result := resultOf(closing[c.at.Number], toolCall); {
		case toolCall == "" || (!last && c.Status == CallWaiting):
		case result != nil:
			c.Status = resultStatus(result)
		case c.Status == CallOpen || overtaken[id]:
			c.Status = idleStatus(saved, c.row.Acted, overtaken[id])
		}
	}
	return nil
}

// overtake gives the unfinished tool calls of a new trail's last step, which new input ended, their statuses.
func (tr *tracer) overtake(step *trail, closing graph.Update) {
	at := tr.steps[step.number]
	for i, saved := range at.calls {
		call := &step.calls[i]
		if call.ended != 0 {
			continue
		}
		if id := agent.ToolCallID(at.next[i]); id != "" {
			call.status = idleStatus(durable.Status(saved.Status), saved.Acted, true)
			if result := resultOf(closing, id); result != nil {
				call.status = resultStatus(result)
			}
		}
		for _, inner := range call.inner {
			tr.overtake(inner, nil)
		}
	}
}
