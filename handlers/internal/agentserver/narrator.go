package agentserver

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/handlers/internal/wire"
)

// narrator turns a run's events into the frames of every mode, and gives data to those that are wanted.
type narrator struct {
	engine *engine.Engine
	run    engine.Run
	kwargs
	tools  wire.ToolCalls
	drafts wire.Drafts
	// started holds the calls that have begun.
	started map[string]engine.CallOutcome
	// announced says that the metadata is out, and begun that the run has started.
	announced, begun bool
}

type data = func() (json.RawMessage, error)

func (n *narrator) frame(mode string, event engine.Event, content data) wire.Frame {
	frame := wire.Frame{Event: strings.TrimSuffix(mode, "-tuple")}
	if event.Namespace != "" {
		frame.Event += "|" + event.Namespace
	}
	if slices.Contains(n.StreamMode, mode) && (event.Namespace == "" || n.StreamSubgraphs) {
		frame.Data = content
	}
	return frame
}

func (n *narrator) translate(ctx context.Context, event engine.Event) (frames []wire.Frame, _ error) {
	if id := n.drafts.Note(event); id != "" {
		frames = append(frames, n.tuple(event, wire.MessageOf(llm.Message{ID: id, Role: "remove"})))
	}
	switch event.Type {
	case engine.EventRun:
		return n.runFrames(ctx, event), nil
	case engine.EventCheckpoint:
		return []wire.Frame{n.frame("values", event, func() (json.RawMessage, error) {
			at, err := n.engine.Snapshot(ctx, n.run.ThreadID, event.Subject)
			return wire.JSON(wire.Values(at.State)), err
		})}, nil
	case engine.EventTokens:
		for _, chunk := range event.Chunks {
			frames = append(frames, n.tuple(event, wire.ChunkOf(llm.Message{ID: event.MessageID, Role: llm.AI, Text: chunk.Text, Reasoning: chunk.Reasoning})))
		}
	case engine.EventProgress:
		frames = append(frames, n.frame("custom", event, wire.Plain(event.Progress)))
	case engine.EventCall:
		return n.callFrames(ctx, event)
	default:
	}
	return frames, nil
}

func (n *narrator) runFrames(ctx context.Context, event engine.Event) (frames []wire.Frame) {
	status := engine.RunStatus(event.Status)
	standing := func(atEnd bool, shape func(engine.Standing) wire.Object) data {
		return func() (json.RawMessage, error) {
			at, err := n.engine.RunStanding(ctx, n.run.ID, atEnd)
			return wire.JSON(shape(at)), err
		}
	}
	values := func(at engine.Standing) wire.Object { return valuesOf(at, status == engine.RunPaused) }
	if !n.announced {
		n.announced = true
		frames = append(frames, wire.Frame{Event: "metadata", Data: wire.Plain(wire.Object{
			"run_id": wire.JSON(n.run.ID), "thread_id": wire.JSON(n.run.ThreadID), "attempt": wire.JSON(1),
		})})
	}
	switch status {
	case engine.RunRunning:
		if goesOn := n.run.Cause == engine.CauseAnswer || n.run.Cause == engine.CauseContinue; goesOn && !n.begun {
			frames = append(frames, n.frame("values", event, standing(false, values)))
		}
		n.begun = true
	case engine.RunPaused:
		frames = append(frames, n.frame("updates", event, standing(true, func(at engine.Standing) wire.Object {
			return wire.Object{"__interrupt__": wire.JSON(interruptsOf(at))}
		})), n.frame("values", event, standing(true, values)))
	case engine.RunStopped: // It keeps the text that had arrived.
		frames = append(frames, n.frame("values", event, standing(true, values)))
	case engine.RunFailed, engine.RunTimedOut:
		frames = append(frames, wire.Frame{Event: "error", Data: wire.Plain(failureOf(status, event.Error))})
	default:
	}
	if status.Ended() {
		frames = append(frames, wire.Frame{Event: "end", Data: wire.Plain(map[string]string{"run_id": n.run.ID, "status": statusName(runStatuses, status)})})
	}
	return frames
}

// toolEvent is the data of the tools mode.
type toolEvent struct {
	Event  string          `json:"event"`
	ID     string          `json:"toolCallId"`
	Name   string          `json:"name"`
	Input  json.RawMessage `json:"input,omitempty"`
	Output *wire.Message   `json:"output,omitempty"`
}

func (n *narrator) callFrames(ctx context.Context, event engine.Event) (frames []wire.Frame, _ error) {
	_, begun := n.started[event.Subject]
	done := engine.CallStatus(event.Status) == engine.CallDone
	if begun && !done {
		return nil, nil
	}
	call, err := n.engine.CallOutcome(ctx, n.run.ThreadID, event.Subject)
	if err != nil {
		return nil, err
	}
	n.started[call.ID] = engine.CallOutcome{Target: graph.Target{Node: call.Node}, Step: call.Step}
	if !begun && wire.IsTool(event) {
		frames = append(frames, n.frame("tools", event, func() (json.RawMessage, error) {
			c, err := n.tools.Of(ctx, event)
			return wire.JSON(toolEvent{Event: "on_tool_start", ID: c.ID, Name: c.Name, Input: c.Args}), err
		}))
	}
	if !done {
		return frames, nil
	}
	written := wire.Written(call)
	n.tools.Note(event.Namespace, written)
	for _, m := range written {
		switch {
		case m.Role == llm.Tool:
			result := wire.MessageOf(m)
			frames = append(frames, n.tuple(event, result), n.frame("tools", event, wire.Plain(toolEvent{Event: "on_tool_end", ID: m.ToolCallID, Name: m.Name, Output: &result})))
		case m.Role == llm.AI && n.drafts.Streamed(m.ID): // Only what its tokens lacked.
			if m.Text, m.Reasoning = "", ""; len(m.ToolCalls) > 0 || m.Usage != (llm.Usage{}) {
				frames = append(frames, n.tuple(event, wire.ChunkOf(m)))
			}
		default:
			frames = append(frames, n.tuple(event, wire.ChunkOf(m)))
		}
	}
	return append(frames, n.frame("updates", event, func() (json.RawMessage, error) {
		return wire.JSON(map[string]wire.Object{call.Node: wire.Values(call.Result.Values())}), nil
	})), nil
}

func (n *narrator) tuple(event engine.Event, m wire.Message) wire.Frame {
	call := n.started[event.Subject]
	return n.frame("messages-tuple", event, func() (json.RawMessage, error) {
		own := strings.TrimPrefix(event.Namespace+"|"+call.Node+":"+event.Subject, "|")
		return wire.JSON([]json.RawMessage{wire.JSON(m), wire.JSON(struct {
			Node      string   `json:"langgraph_node"`
			Step      int      `json:"langgraph_step"`
			Namespace string   `json:"langgraph_checkpoint_ns"`
			RunID     string   `json:"run_id"`
			ThreadID  string   `json:"thread_id"`
			Tags      []string `json:"tags"`
		}{call.Node, call.Step + 1, own, n.run.ID, n.run.ThreadID, []string{}})}), nil
	})
}
