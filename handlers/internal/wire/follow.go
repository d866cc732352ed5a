package wire

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/handlers/internal/stream"
)

// Frame is an event of a run's stream.
type Frame struct {
	// Event is its name, if it has one.
	Event string
	// Data is called only if the frame is sent. Without it the frame is counted and not sent.
	Data func() (json.RawMessage, error)
}

// Plain is the Data of a frame that costs nothing to make.
func Plain[T any](value T) func() (json.RawMessage, error) {
	return func() (json.RawMessage, error) { return JSON(value), nil }
}

// Translate gives the frames of each event of a run, in order. How many there are may depend only on the log.
type Translate func(ctx context.Context, event engine.Event) ([]Frame, error)

// Place is where a reader starts. Frames are numbered from 0 in their run, the same for every reader.
type Place struct {
	// After is the last frame that the reader has, or -1.
	After int64
	// Live passes over the frames of all that had happened when the log was opened, but the run's end.
	Live bool
}

// Start is the Place before a run's first frame.
var Start = Place{After: -1}

// Rejoin is the Place that a request's Last-Event-ID names, or else usual.
func Rejoin(c echo.Context, usual Place) (Place, error) {
	last := c.Request().Header.Get("Last-Event-ID")
	if last == "" {
		return usual, nil
	}
	after, err := strconv.ParseInt(last, 10, 64)
	if err != nil || after < -1 {
		return usual, Invalid("Last-Event-ID", "%q is no id of this stream: give a frame's, or -1 for all", last)
	}
	return Place{After: after}, nil
}

// Follow streams a run until it ends or the reader leaves, and reports whether it was the reader who left.
func Follow(c echo.Context, log *engine.RunLog, from Place, translate Translate) (left bool, _ error) {
	if log.Pruned { // its frames would have other numbers than they had
		return false, echo.NewHTTPError(http.StatusGone, "this run's token events have been pruned, so its stream cannot be rejoined: get the run, or its thread's state")
	}
	number, ended := int64(-1), false
	var events []engine.Event
	err := stream.Pump{}.Serve(c.Response(), c.Request(), 0, func(ctx context.Context, _ int64) (out []stream.Frame, err error) {
		if len(events) == 0 {
			if events, err = log.Read(ctx); err != nil {
				ended = errors.Is(err, io.EOF)
				return nil, err
			}
		}
		event := events[0] // one at a time, since each may bring a whole state
		events = events[1:]
		frames, err := translate(ctx, event)
		past := from.Live && event.ID <= log.Present && !IsEnd(event)
		for _, frame := range frames {
			if number++; past || number <= from.After || frame.Data == nil {
				continue
			}
			data, err := frame.Data()
			if errors.Is(err, engine.ErrNotFound) { // rolled back
				continue
			} else if err != nil {
				return nil, err
			}
			out = append(out, stream.Frame{ID: number, Event: frame.Event, Data: string(data)})
		}
		if errors.Is(err, engine.ErrNotFound) {
			err = nil
		}
		return out, err
	})
	return !ended && err == nil && !ShuttingDown(c), err
}

// ErrShutdown is the cause with which a server ends its requests' contexts.
var ErrShutdown = errors.New("the server is shutting down")

// ShuttingDown tells a request that the server ended from one whose client left.
func ShuttingDown(c echo.Context) bool {
	return errors.Is(context.Cause(c.Request().Context()), ErrShutdown)
}

// IsEnd reports whether an event is that of a run's end.
func IsEnd(event engine.Event) bool {
	return event.Type == engine.EventRun && engine.RunStatus(event.Status).Ended()
}

// FailureType names the error of a run that has failed or timed out.
func FailureType(status engine.RunStatus) string {
	if status == engine.RunTimedOut {
		return "TimeoutError"
	}
	return "RunError"
}

// Drafts knows which replies have had tokens.
type Drafts struct {
	// latest holds each call's reply, until the call asks again.
	latest   map[string]string
	streamed map[string]bool
}

// Note takes every event, and returns the id of a reply that it withdraws: one whose call asks again, after a failure or a crash.
func (d *Drafts) Note(event engine.Event) (withdrawn string) {
	if d.latest == nil {
		d.latest, d.streamed = map[string]string{}, map[string]bool{}
	}
	switch event.Type {
	case engine.EventTokens:
		d.latest[event.Subject], d.streamed[event.MessageID] = event.MessageID, true
	case engine.EventRetry, engine.EventModel:
		withdrawn = d.latest[event.Subject]
		delete(d.latest, event.Subject)
		delete(d.streamed, withdrawn)
	default:
	}
	return withdrawn
}

// Streamed reports whether a reply has had tokens that still stand.
func (d *Drafts) Streamed(messageID string) bool { return d.streamed[messageID] }

// Written returns the messages that a call added.
func Written(call engine.CallOutcome) []llm.Message {
	messages, _ := agent.Messages.Get(graph.State{}.With(call.Result)) // a graph of one's own may keep something else there
	return messages
}

// ToolCalls finds the tool call that a call runs.
type ToolCalls struct {
	Engine   *engine.Engine
	ThreadID string
	// replies holds the latest reply's calls in each namespace, which spares reading a state.
	replies map[string][]llm.ToolCall
}

// Note keeps the tool calls among the messages that were written in a namespace.
func (t *ToolCalls) Note(namespace string, messages []llm.Message) {
	if t.replies == nil {
		t.replies = map[string][]llm.ToolCall{}
	}
	for _, m := range messages {
		if m.Role == llm.AI {
			t.replies[namespace] = m.ToolCalls
		}
	}
}

// Of returns the tool call of a call's event.
func (t *ToolCalls) Of(ctx context.Context, event engine.Event) (llm.ToolCall, error) {
	call, err := t.Engine.CallOutcome(ctx, t.ThreadID, event.Subject)
	if err != nil {
		return llm.ToolCall{}, err
	}
	if t.replies[event.Namespace] == nil {
		checkpointID, _ := graph.SplitCallID(call.ID)
		at, err := t.Engine.Snapshot(ctx, t.ThreadID, checkpointID)
		if err != nil {
			return llm.ToolCall{}, err
		}
		messages, _ := agent.Messages.Get(at.State) // as in Written
		t.Note(event.Namespace, messages)
	}
	for _, c := range t.replies[event.Namespace] {
		if c.ID == agent.ToolCallID(call.Target) {
			return c, nil
		}
	}
	return llm.ToolCall{ID: call.ID, Name: call.Label, Args: call.Input}, nil
}

// IsTool reports whether a call's event is a tool's.
func IsTool(event engine.Event) bool { return event.Node == agent.ToolsNode && event.Label != "" }
