package studioapi

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/handlers/internal/wire"
)

// told is an event of this API.
type told struct {
	Event     string    `json:"event"`
	RunID     string    `json:"run_id"`
	Timestamp time.Time `json:"timestamp"`
	Node      *string   `json:"node"`
	Data      data      `json:"data"`
	Duration  *float64  `json:"duration_ms"`
}

// data has the members of every kind of event.
type data struct {
	// Namespace is set inside an inline subagent.
	Namespace string `json:"namespace,omitempty"`

	Agent        string      `json:"agent,omitempty"`
	ThreadID     string      `json:"thread_id,omitempty"`
	Input        wire.Object `json:"input,omitzero"`
	Capabilities []string    `json:"capabilities,omitempty"`

	Tags       []string        `json:"tags,omitzero"`
	Output     wire.Object     `json:"output,omitzero"`
	ToolCallID string          `json:"tool_call_id,omitempty"`
	ToolInput  json.RawMessage `json:"tool_input,omitempty"`
	ToolOutput *string         `json:"tool_output,omitempty"`
	Todos      json.RawMessage `json:"todos,omitempty"`

	MessageID string  `json:"message_id,omitempty"`
	Content   *string `json:"content,omitempty"`
	Reasoning string  `json:"reasoning,omitempty"`

	Reason        string          `json:"reason,omitempty"`
	Resumable     bool            `json:"resumable,omitempty"`
	InterruptType string          `json:"interrupt_type,omitempty"`
	InterruptID   string          `json:"interrupt_id,omitempty"`
	Value         json.RawMessage `json:"value,omitempty"`

	TaskID string `json:"task_id,omitempty"`
	Status string `json:"status,omitempty"`
	Error  string `json:"error,omitempty"`
	Type   string `json:"type,omitempty"`
}

// narrator turns a run's events into this API's.
type narrator struct {
	engine *engine.Engine
	run    engine.Run
	tools  wire.ToolCalls
	drafts wire.Drafts
	// seen holds the run, requests and namespaces that have had an event.
	seen map[string]bool
	// nodes names the calls that have begun, and inner holds the last namespace under each.
	nodes map[string]string
	inner map[string]subagent

	event engine.Event
	told  []json.RawMessage
}

type subagent struct{ name, namespace string }

func newNarrator(eng *engine.Engine, r engine.Run) *narrator {
	return &narrator{
		engine: eng, run: r, tools: wire.ToolCalls{Engine: eng, ThreadID: r.ThreadID},
		seen: map[string]bool{}, nodes: map[string]string{}, inner: map[string]subagent{},
	}
}

func (n *narrator) first(key string) bool {
	seen := n.seen[key]
	n.seen[key] = true
	return !seen
}

func (n *narrator) say(event, node string, d data, took *float64) {
	d.Namespace = cmp.Or(d.Namespace, n.event.Namespace)
	n.told = append(n.told, wire.JSON(told{event, n.run.ID, n.event.At.UTC(), orNull(node), d, took}))
}

func (n *narrator) resumes() bool { return n.run.Cause == engine.CauseAnswer }

// farewell closes a stream.
func (n *narrator) farewell() json.RawMessage {
	if n.resumes() {
		return json.RawMessage(`{"event":"done"}`)
	}
	return json.RawMessage("[DONE]")
}

func (n *narrator) tell(ctx context.Context, event engine.Event) (_ []json.RawMessage, err error) {
	n.event, n.told = event, nil
	if err := n.enter(ctx); err != nil {
		return nil, err
	}
	withdrawn := n.drafts.Note(event)
	switch event.Type {
	case engine.EventModel:
		if withdrawn != "" {
			n.say("message_retry", event.Model, data{MessageID: withdrawn, Error: "it broke off"}, nil)
		}
	case engine.EventRun:
		err = n.tellRun(ctx)
	case engine.EventCall:
		err = n.tellCall(ctx)
	case engine.EventTokens:
		for _, chunk := range event.Chunks {
			n.say("message_chunk", event.Model, data{Content: &chunk.Text, Reasoning: chunk.Reasoning, MessageID: event.MessageID}, nil)
		}
	case engine.EventRetry:
		n.say("message_retry", event.Retry.Next, data{MessageID: event.MessageID, Error: event.Retry.Error}, nil)
	case engine.EventProgress:
		n.say("node_progress", n.nodes[event.Subject], data{Content: &event.Progress}, nil)
	case engine.EventTask:
		n.say("async_task_update", event.Label, data{TaskID: event.Subject, Status: event.Status}, nil)
	case engine.EventRequest:
		if engine.RequestStatus(event.Status) == engine.RequestPending {
			var request engine.Request
			if request, err = n.engine.Request(ctx, event.Subject); err == nil {
				n.tellRequest(request)
			}
		}
	default:
	}
	return n.told, err
}

// enter announces a subagent at its first event in the run.
func (n *narrator) enter(ctx context.Context) error {
	namespace := n.event.Namespace
	if known := n.event.Type == engine.EventCall || n.event.Type == engine.EventCheckpoint; namespace == "" || !known || !n.first(namespace) {
		return nil
	}
	checkpointID, _ := graph.SplitCallID(n.event.Subject)
	at, err := n.engine.Snapshot(ctx, n.run.ThreadID, checkpointID)
	if err == nil {
		n.inner[graph.Caller(namespace)] = subagent{at.Agent, namespace}
		n.say("subagent_start", at.Agent, data{Tags: []string{}}, nil)
	}
	return err
}

func (n *narrator) tellRun(ctx context.Context) error {
	if n.first(n.run.ID) && !n.resumes() {
		n.say("run_start", "", data{Agent: n.run.Agent, ThreadID: n.run.ThreadID, Input: optionsOf(n.run).Input, Capabilities: capabilities}, nil)
	}
	switch status := engine.RunStatus(n.event.Status); status {
	case engine.RunFailed, engine.RunTimedOut:
		n.say("run_error", "", data{Error: n.event.Error, Type: wire.FailureType(status)}, nil)
	case engine.RunStopped, engine.RunRolledBack:
		n.say("run_cancelled", "", data{}, nil)
	case engine.RunSuccess, engine.RunPaused:
		left, err := n.engine.RunStanding(ctx, n.run.ID, true)
		if err != nil {
			return err
		}
		if status == engine.RunSuccess {
			n.say("run_complete", "", data{Output: wire.Values(left.State)}, milliseconds(n.event.At.Sub(n.run.CreatedAt)))
		}
		for _, call := range left.Calls { // Those that an earlier run raised, and a budget's.
			for _, request := range call.Requests {
				n.tellRequest(request)
			}
		}
	default:
	}
	return nil
}

func (n *narrator) tellRequest(request engine.Request) {
	if !n.first(request.ID) {
		return
	}
	var about struct{ Type, Action, Name string }
	var at graph.Breakpoint
	_, _ = json.Unmarshal(request.Value, &about), json.Unmarshal(request.Value, &at) // any JSON is allowed
	node := n.nodes[request.CallID]
	if nodes := slices.Concat(at.Before, at.After); request.CallID == "" && len(nodes) > 0 {
		node = nodes[0]
	}
	kind := cmp.Or(about.Type, "interrupt")
	n.say("breakpoint_hit", cmp.Or(node, "unknown"), data{
		Reason: cmp.Or(about.Action, about.Name, kind), Resumable: true, InterruptType: kind, InterruptID: request.ID, Value: request.Value,
	}, nil)
}

func (n *narrator) tellCall(ctx context.Context) (err error) {
	event, status := n.event, engine.CallStatus(n.event.Status)
	node, start := event.Node, data{Tags: []string{}}
	var tool llm.ToolCall
	if wire.IsTool(event) {
		if tool, err = n.tools.Of(ctx, event); err != nil {
			return err
		}
		node, start = "tool:"+tool.Name, data{ToolInput: tool.Args, ToolCallID: tool.ID}
	}
	if n.nodes[event.Subject] == "" {
		n.nodes[event.Subject] = node
		n.say("node_start", node, start, nil)
	}
	if status == engine.CallFailed {
		n.say("node_end", node, data{Error: event.Error, ToolCallID: tool.ID}, nil)
	}
	if status != engine.CallDone {
		return nil
	}
	call, err := n.engine.CallOutcome(ctx, n.run.ThreadID, event.Subject)
	if err != nil {
		return err
	}
	written, output := wire.Written(call), wire.Values(call.Result.Values())
	n.tools.Note(event.Namespace, written)
	if sub, found := n.inner[call.ID]; found {
		n.say("subagent_end", sub.name, data{Namespace: sub.namespace, Output: output}, nil)
	}
	end := data{Output: output}
	for _, m := range written {
		switch {
		case m.Role == llm.AI && m.Text != "" && m.Model != "" && !n.drafts.Streamed(m.ID): // Its model does not stream.
			n.say("message_chunk", m.Model, data{Content: &m.Text, Reasoning: m.Reasoning, MessageID: m.ID}, nil)
		case m.Role == llm.Tool && m.ToolCallID == tool.ID:
			end = data{ToolOutput: &m.Text, ToolCallID: tool.ID, Status: wire.MessageOf(m).Status}
			if tool.Name == agent.WriteTodosName && !m.Failed {
				n.say("task_update", "planning:"+tool.Name, data{Todos: tool.Args}, nil)
			}
		}
	}
	n.say("node_end", node, end, milliseconds(call.Took))
	return nil
}
