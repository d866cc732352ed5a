package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// CallDetail is one call, over all the runs that worked on it.
type CallDetail struct {
	// Span has no subagent's calls among its Parts.
	Span
	// ThreadID is the thread that was asked, or a task below it.
	ThreadID string
	// CheckpointID is where the call's step starts. RunID is the last run that worked on it.
	CheckpointID, RunID string
	// Previous and Next are the ids of its thread's calls beside it, in the order of their checkpoints.
	Previous, Next string
	// Error is why the call failed its step.
	Error string
	// Spent counts its model calls, with its subagents'.
	Spent Usage

	// Requests counts what a model call sent: more than one if middleware
	// repeated it, or it started again. Retries send the same one.
	Requests int
	// Reply is a model call's: whole, stopped, or as far as it has come.
	Reply *llm.Message
	// FirstToken is how long its last request waited for a reply to begin, if that was streamed.
	FirstToken time.Duration

	// Tool is a tool call as the model made it, and Result what the model was told of it.
	Tool   *llm.ToolCall
	Result *llm.Message
	// Writes is what any other node changed.
	Writes graph.Update
}

// ModelRequest is what a model was sent.
type ModelRequest struct {
	Model string `json:"model"`
	Prompt
	Messages []agent.SentMessage `json:"messages"`
	// Summary marks a request for a summary.
	Summary bool `json:"summary,omitempty"`
	// ChangedBy names the middleware that changed the request. All of it is as it was after them.
	ChangedBy []string `json:"changed_by,omitempty"`
	// Fault, if set, says why there are no Messages.
	Fault string `json:"fault,omitempty"`
}

// maxWaits bounds the requests among a call's parts.
const maxWaits = 50

// CallDetail returns a call of a thread, of its inline subagents or of a task below it.
func (e *Engine) CallDetail(ctx context.Context, threadID, callID string) (detail CallDetail, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		c, err := traceCall(r, t, callID)
		if err != nil {
			return err
		}
		detail, err = c.detail()
		return err
	})
	return detail, err
}

// ModelRequest rebuilds one of a model call's requests, counted from 0, out of
// its checkpoint and the stored prompt. It does not need the agent.
func (e *Engine) ModelRequest(ctx context.Context, threadID, callID string, index int) (request ModelRequest, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		c, err := traceCall(r, t, callID)
		if err != nil {
			return err
		}
		if index < 0 || index >= len(c.requests) {
			return notFound("call %s has no such request: it sent %d", callID, len(c.requests))
		}
		sent, err := sentOf(c.requests[index])
		if err != nil {
			return err
		}
		request = ModelRequest{Model: c.requests[index].Model, Summary: sent.Summary != nil, ChangedBy: sent.ChangedBy}
		if request.Prompt, err = promptOf(r, sent.Prompt); err != nil {
			return err
		}
		at, err := e.load(r, c.thread, c.at, false)
		if err != nil {
			return err
		}
		if request.Messages, err = agent.Rebuild(sent, at.State); errors.Is(err, host.ErrNotRebuilt) {
			request.Fault, err = err.Error(), nil
		}
		return err
	})
	return request, err
}

func sentOf(request Event) (sent host.Sent, _ error) {
	err := json.Unmarshal(request.Sent, &sent)
	return sent, err
}

// tracedCall is a call with all of its own events.
type tracedCall struct {
	*spanReader
	*callTrace
	run models.Run
	// end is the checkpoint after its step, if there is one yet.
	end    models.Checkpoint
	filter models.EventFilter
}

func traceCall(r models.Reader, top models.Thread, callID string) (c tracedCall, _ error) {
	missing := notFound("neither this thread nor its tasks have a call %q: it may have been rolled back", callID)
	id, _ := graph.SplitCallID(callID)
	at, err := r.CheckpointInTree(top.ID, checkpointNumber(id), id)
	if errors.Is(err, models.ErrNotFound) {
		return c, missing
	} else if err != nil {
		return c, err
	}
	t, err := r.Thread(at.ThreadID)
	if err != nil {
		return c, err
	}
	if c.end, err = r.StepEnd(at); err != nil && !errors.Is(err, models.ErrNotFound) {
		return c, err
	}
	c.filter = models.EventFilter{After: at.Event, Subject: callID, Types: tracedEvents}
	if c.end.Number != 0 {
		c.filter.Before = c.end.Event + 1
	}
	rows, err := r.FindEvents(t.ID, c.filter)
	if err != nil {
		return c, err
	}
	events, err := convert(rows, eventOf)
	if err != nil {
		return c, err
	}
	runID := at.RunID
	if len(rows) > 0 {
		runID = rows[len(rows)-1].RunID
	}
	if c.run, err = r.Run(runID); err != nil && !errors.Is(err, models.ErrNotFound) { // a rollback deletes it
		return c, err
	}
	c.spanReader = newSpanReader(r, t)
	c.callTrace = c.call(callID, at.Namespace)
	if err := c.follow(c.run, events); err != nil {
		return c, err
	}
	if c.at.Number == 0 {
		return c, missing
	}
	if len(events) == 0 && c.row.Ended == 0 { // it never started
		if c.End = c.Start; c.Status == CallRunning {
			c.Status = CallOpen
		}
	}
	return c, nil
}

func (c tracedCall) detail() (d CallDetail, err error) {
	r, t := c.reader, c.thread
	waits, err := r.RequestsOfCall(t.ID, c.CallID, maxWaits)
	if err != nil {
		return d, err
	}
	for _, row := range waits {
		c.Parts = append(c.Parts, waitFor(t, row))
	}
	d = CallDetail{
		Span: c.span(), ThreadID: t.UUID, CheckpointID: c.at.UUID, RunID: c.run.UUID, Error: c.row.Error,
		Requests: len(c.requests), Tool: c.proposal,
	}
	if inner, err := r.LastCheckpointUnder(t.ID, c.CallID, ""); err == nil {
		if d.Kind = SpanSubagent; d.Tool != nil {
			d.Name = inner.Agent
		}
	} else if !errors.Is(err, models.ErrNotFound) {
		return d, err
	}
	var previousErr, nextErr, spentErr error
	d.Previous, previousErr = c.beside(-1)
	d.Next, nextErr = c.beside(1)
	d.Spent, spentErr = callUsage(r, t, c.CallID)
	switch {
	case d.Tool != nil:
		// New input closes an unfinished call in the checkpoint after it.
		var update graph.Update
		update, err = decodeWrites(r, t, cmp.Or(c.row.Result, c.end.Effect))
		d.Result = resultOf(update, d.Tool.ID)
	case d.Kind == SpanModel || d.Kind == SpanSummary || d.Kind == SpanLimit:
		err = c.readReply(&d)
	default:
		d.Writes, err = decodeWrites(r, t, c.row.Result)
	}
	return d, errors.Join(err, previousErr, nextErr, spentErr)
}

func (c tracedCall) readReply(d *CallDetail) error {
	if d.Reply = c.reply; len(c.requests) == 0 {
		return nil
	}
	filter := c.filter
	filter.After, filter.Types = c.requests[len(c.requests)-1].ID, []string{string(EventTokens), string(EventRetry)}
	if c.Status != CallRunning && c.failures == 0 {
		filter.Limit = 1
	}
	events, err := findEvents(c.reader, c.thread.ID, filter)
	var arriving draft
	for _, event := range events {
		arriving.add(event)
	}
	if at := slices.IndexFunc(events, func(e Event) bool { return e.Type == EventTokens && e.MessageID == arriving.id }); at >= 0 {
		d.FirstToken = max(0, events[at].At.Sub(c.attempt))
		if c.Status == CallRunning {
			d.Reply = new(arriving.message())
		}
	}
	return err
}

// beside returns the id of the call before this one, for -1, or after it, for 1.
func (c tracedCall) beside(way int) (string, error) {
	at, err := outline(c.at)
	if err != nil {
		return "", err
	}
	if _, index := graph.SplitCallID(c.CallID); index+way >= 0 && index+way < len(at.Next) {
		return graph.CallID(at.ID, index+way), nil
	}
	row, err := c.reader.StepBeside(c.thread.ID, at.Row, way > 0)
	if errors.Is(err, models.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if at, err = outline(row); way > 0 {
		return graph.CallID(at.ID, 0), err
	}
	return graph.CallID(at.ID, len(at.Next)-1), err
}
