package engine

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// tracedEvents are the types of event from which spans are made.
var tracedEvents = []string{string(EventCall), string(EventModel), string(EventRetry)}

// spanReader makes spans of one thread's events and rows. It loads no state.
type spanReader struct {
	reader models.Reader
	thread models.Thread
	// calls has those that events named, and order their ids as they first came.
	calls map[string]*callTrace
	order []string
	// payloads holds what has been read, by its key.
	payloads map[int64]json.RawMessage
}

func newSpanReader(r models.Reader, t models.Thread) *spanReader {
	return &spanReader{reader: r, thread: t, calls: map[string]*callTrace{}, payloads: map[int64]json.RawMessage{}}
}

// callTrace is what is known of one call.
type callTrace struct {
	Span
	caller string
	// starts counts the events that said it was running, and heard is the time of its last event.
	starts int
	heard  time.Time
	// attempt is when the model was last asked, and failures counts the attempts before that.
	attempt  time.Time
	failures int
	// requests has its EventModel events.
	requests []Event

	at       models.Checkpoint
	target   graph.Target
	row      models.Call
	progress durable.Progress
	// reply is a model call's, and proposal a tool call's.
	reply    *llm.Message
	proposal *llm.ToolCall
}

// call returns a call's trace, and makes sure of its callers', whose events may be on an earlier page.
func (sr *spanReader) call(id, namespace string) *callTrace {
	if c := sr.calls[id]; c != nil {
		return c
	}
	c := &callTrace{Span: Span{CallID: id}, caller: graph.Caller(namespace)}
	if c.caller != "" {
		sr.call(c.caller, namespace[:max(0, strings.LastIndex(namespace, "|"))])
	}
	sr.calls[id], sr.order = c, append(sr.order, id)
	return c
}

func (c *callTrace) part(kind SpanKind, status CallStatus, start, end time.Time) *Span {
	c.Parts = append(c.Parts, Span{Kind: kind, CallID: c.CallID, Status: status, Start: start, End: end})
	return &c.Parts[len(c.Parts)-1]
}

func (c *callTrace) hear(e Event) {
	switch status := CallStatus(e.Status); {
	case e.Type == EventModel:
		c.Name, c.attempt, c.requests = e.Model, e.At, append(c.requests, e)
	case e.Type == EventRetry && status == CallOpen: // no failure: the call's new start shows that it was cut off
		return
	case e.Type == EventRetry:
		c.failures++
		failed := c.part(SpanAttempt, CallFailed, cmp.Or(c.attempt, e.At), e.At)
		failed.Name, failed.Text = fmt.Sprint("attempt ", c.failures), glimpse(e.Retry.Error)
		if c.Name, c.attempt = e.Retry.Next, e.At.Add(e.Retry.Wait); e.Retry.Wait > 0 {
			c.part(SpanBackoff, CallDone, e.At, c.attempt).Name = e.Retry.Next
		}
	case status != CallRunning:
		c.Status, c.End, c.Text = status, e.At, glimpse(e.Error)
	default:
		switch c.Status {
		case CallRunning:
			c.part(SpanCutOff, CallDone, c.heard, e.At)
		case CallOpen:
			c.part(SpanTurn, CallDone, c.End, e.At)
		case CallFailed:
			failed := c.part(SpanAttempt, CallFailed, cmp.Or(c.attempt, c.Start, c.End), c.End)
			failed.Name, failed.Text = "failed attempt", c.Text
			c.part(SpanBackoff, CallDone, c.End, e.At)
		default:
		}
		c.starts++
		c.Status, c.Start, c.End, c.Text = status, cmp.Or(c.Start, e.At), time.Time{}, ""
	}
	c.heard = e.At
}

// spans returns the top calls among a run's events, and its waits between calls.
func (sr *spanReader) spans(run models.Run, events []Event, requests []models.Request) ([]Span, error) {
	if err := sr.follow(run, events); err != nil {
		return nil, err
	}
	var top []Span
	for _, row := range slices.Backward(requests) {
		wait := waitFor(sr.thread, row)
		if c := sr.calls[row.CallID]; c != nil {
			c.Parts = append(c.Parts, wait)
		} else if row.CallID == "" {
			top = append(top, wait)
		}
	}
	// Callers come before their calls, so each is whole by the time that it is copied.
	for _, id := range slices.Backward(sr.order) {
		c := sr.calls[id]
		if c.at.Number == 0 {
			continue // rolled back
		}
		if caller := sr.calls[c.caller]; caller != nil {
			caller.Kind, caller.Parts = SpanSubagent, slices.Insert(caller.Parts, 0, c.span())
			if caller.proposal != nil {
				caller.Name = c.Agent
			}
		} else {
			top = slices.Insert(top, 0, c.span())
		}
	}
	return byStart(top), nil
}

func (c *callTrace) span() Span {
	c.Parts = byStart(c.Parts)
	return c.Span
}

func byStart(spans []Span) []Span {
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start.Compare(b.Start) })
	return spans
}

func waitFor(t models.Thread, row models.Request) Span {
	row.ThreadUUID = t.UUID
	request := requestOf(row)
	wait := Span{Kind: SpanPerson, CallID: row.CallID, Request: &request, Status: CallDone, Start: request.CreatedAt, End: request.ClosedAt}
	if request.Status == RequestPending {
		wait.Status = CallWaiting
	}
	return wait
}

// follow fills in the traces of the calls that events name. The run is the last that worked on them.
func (sr *spanReader) follow(run models.Run, events []Event) error {
	for _, e := range events {
		sr.call(e.Subject, e.Namespace).hear(e)
	}
	if err := sr.readRows(); err != nil {
		return err
	}
	for _, c := range sr.calls {
		c.settle(run)
	}
	if err := sr.describe(); err != nil {
		return err
	}
	return sr.concludeTools(run)
}

// checkpointNumber is the number that checkpointID has put into an id.
func checkpointNumber(id string) int64 {
	parsed, _ := uuid.Parse(id) // what is no UUID matches no row
	return int64(binary.BigEndian.Uint64(parsed[:]) >> 16)
}

func (sr *spanReader) readRows() error {
	numbers := map[int64]bool{}
	for id := range sr.calls {
		checkpoint, _ := graph.SplitCallID(id)
		numbers[checkpointNumber(checkpoint)] = true
	}
	if len(numbers) == 0 {
		return nil
	}
	wanted := slices.Collect(maps.Keys(numbers))
	checkpoints, err := sr.reader.CheckpointsByNumber(sr.thread.ID, wanted)
	if err != nil {
		return err
	}
	rows, err := sr.reader.CallsOf(sr.thread.ID, wanted)
	if err != nil {
		return err
	}
	ids := map[int64]string{}
	for _, row := range checkpoints {
		at, err := outline(row)
		if err != nil {
			return err
		}
		ids[row.Number] = row.UUID
		for i, target := range at.Next {
			if c := sr.calls[graph.CallID(row.UUID, i)]; c != nil {
				c.at, c.target, c.Agent = row, target, row.Agent
			}
		}
	}
	for _, row := range rows {
		if c := sr.calls[graph.CallID(ids[row.Checkpoint], row.Position)]; c != nil {
			c.row = row
			if err := json.Unmarshal([]byte(row.Progress), &c.progress); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle fills in the times that the events lack. A call's row has the exact ones of its last attempt.
func (c *callTrace) settle(run models.Run) {
	if c.starts == 0 {
		c.Start = max(c.at.Created, run.Started).Time()
	}
	switch {
	case c.row.RunID == run.ID && c.row.Ended != 0 && c.Status != CallOpen:
		if c.starts == 1 && c.row.Started.Time().After(c.Start) && len(c.Parts) == 0 {
			c.Start = c.row.Started.Time()
		}
		c.Status, c.End = CallStatus(c.row.Status), c.row.Ended.Time()
	case !c.End.IsZero():
	case RunStatus(run.Status) == RunRunning:
		c.Status = CallRunning
	default:
		c.Status, c.End = CallOpen, cmp.Or(run.Ended.Time(), c.heard, c.Start)
	}
	if !c.End.IsZero() && c.End.Before(c.Start) {
		c.Start = c.End
	}
	for i := range c.Parts {
		if wait := &c.Parts[i]; wait.Kind == SpanBackoff && wait.End.After(cmp.Or(c.End, time.Now())) {
			if wait.End = c.End; c.End.IsZero() {
				wait.Status = CallWaiting
			}
		}
	}
	for _, m := range c.progress.Marks {
		if m.End.Before(c.Start) || (!c.End.IsZero() && m.Start.After(c.End)) {
			continue // of another run
		}
		kind, status := SpanWrapper, CallDone
		if m.Kind == graph.MarkAttempt {
			kind, status = SpanAttempt, CallFailed
		}
		part := c.part(kind, status, m.Start, m.End)
		part.Name, part.Text = m.Name, glimpse(m.Text)
	}
}
