package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// ToolEffect is a call that has acted outside the database or changed a memory,
// which no fork, rollback or cancellation undoes. A tool declared idempotent makes none.
type ToolEffect struct {
	// ThreadID is the thread or task that made the call.
	ThreadID string
	// CallID, Agent and Args are empty if a rollback has deleted the call's step.
	CallID string
	Agent  string
	// Tool is the tool's name, or the names that a node gave to graph.Once.
	Tool string
	// Args are those that the tool ran with, after any edit by a person.
	Args    json.RawMessage
	Outcome EffectOutcome
	// Result is what the tool returned, or its error.
	Result string
	At     time.Time
}

// EffectOutcome is what is known of an effect.
type EffectOutcome string

// The outcomes of an effect.
const (
	EffectRunning EffectOutcome = "running"
	EffectDone    EffectOutcome = "done"
	EffectFailed  EffectOutcome = "failed"  // the tool reported an error
	EffectUnknown EffectOutcome = "unknown" // it was cut off, and may have happened
)

// EffectQuery chooses effects. Its zero value chooses all of the thread's own,
// on every branch, its inline subagents' included.
type EffectQuery struct {
	// After is a checkpoint. It leaves out what was done before it.
	After string
	// Tasks adds the effects of the thread's tasks, at any depth.
	Tasks bool
	// Limit keeps only the newest.
	Limit int
}

// ToolEffects is a list of effects, oldest first.
type ToolEffects struct {
	List []ToolEffect
	// Earlier counts those left out before the first.
	Earlier int
}

// ToolEffects returns what a thread's tools have done that lasts.
func (e *Engine) ToolEffects(ctx context.Context, threadID string, query EffectQuery) (effects ToolEffects, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		acted := models.ActedQuery{ThreadID: t.ID, Tasks: query.Tasks}
		if query.After != "" {
			after, err := findCheckpoint(r, t.ID, query.After)
			if err != nil {
				return err
			}
			acted.From, acted.TasksSince = after.Number, after.Created
		}
		var err error
		if acted.Also, err = memoryCalls(r, t); err != nil {
			return err
		}
		calls, total, err := r.ActedCalls(acted, query.Limit)
		if err != nil {
			return err
		}
		slices.Reverse(calls)
		effects.Earlier = int(total) - len(calls)
		effects.List, err = effectsOf(r, t, calls)
		return err
	})
	return effects, err
}

// memoryCalls names the calls of a thread and its tasks that changed a memory, for ActedQuery.Also.
func memoryCalls(r models.Reader, t models.Thread) (calls []string, _ error) {
	changes, err := r.ItemChanges(t.ID)
	for _, change := range changes {
		checkpointID, position := graph.SplitCallID(change.Calls[strings.LastIndex(change.Calls, " ")+1:])
		calls = append(calls, fmt.Sprintf("%d:%d:%d", change.ThreadID, checkpointNumber(checkpointID), position))
	}
	return calls, err
}

func effectsOf(r models.Reader, t models.Thread, calls []models.ActedCall) ([]ToolEffect, error) {
	return convert(calls, func(call models.ActedCall) (_ ToolEffect, err error) {
		if call.ThreadID != t.ID {
			if t, err = r.Thread(call.ThreadID); err != nil {
				return ToolEffect{}, err
			}
		}
		return effectOf(r, t, call)
	})
}

// TasksSince returns a thread's own tasks that began or went on after a
// checkpoint. A fork there does not take them back.
func (e *Engine) TasksSince(ctx context.Context, threadID, checkpointID string) (tasks []Task, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		at, atErr := findCheckpoint(r, t.ID, checkpointID)
		rows, err := r.Tasks(t.ID)
		for _, row := range rows {
			if !TaskStatus(row.TaskStatus).Ended() || row.Updated > at.Created {
				tasks = append(tasks, taskOf(row))
			}
		}
		return cmp.Or(atErr, err)
	})
	return tasks, err
}

func effectOf(r models.Reader, t models.Thread, call models.ActedCall) (ToolEffect, error) {
	effect := ToolEffect{ThreadID: t.UUID, Agent: call.Agent, Outcome: EffectDone, Result: call.Error, At: call.Started.Time()}
	var progress durable.Progress
	if err := json.Unmarshal([]byte(call.Progress), &progress); err != nil {
		return effect, err
	}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(progress.Effects)) {
		_, name, _ := strings.Cut(key, ":")
		names = append(names, name)
		switch {
		case !progress.Effects[key].InDoubt:
		case call.RunID == t.ActiveRunID && durable.Status(call.Status) == durable.Open:
			effect.Outcome = EffectRunning
		default:
			effect.Outcome = EffectUnknown
		}
	}
	effect.Tool = strings.Join(names, ", ")
	written, err := messagesIn(r, t, call.Result)
	if err != nil {
		return effect, err
	}
	failed := durable.Status(call.Status) == durable.Failed
	if at := slices.IndexFunc(written, func(m llm.Message) bool { return m.Role == llm.Tool }); at >= 0 {
		effect.Result, failed = written[at].Text, written[at].Failed
	}
	if failed && effect.Outcome == EffectDone {
		effect.Outcome = EffectFailed
	}
	if call.CheckpointUUID == "" {
		return effect, nil
	}
	effect.CallID = graph.CallID(call.CheckpointUUID, call.Position)
	var next []graph.Target
	if err := json.Unmarshal([]byte(call.Next), &next); err != nil {
		return effect, err
	}
	if id := agent.ToolCallID(next[call.Position]); id != "" {
		proposed, err := proposedCall(r, t, call.Checkpoint, id)
		if err != nil {
			return effect, err
		}
		edited, err := editedArgs(r, progress)
		if effect.Tool, effect.Args = cmp.Or(proposed.Name, effect.Tool), proposed.Args; edited != nil {
			effect.Args = edited
		}
		return effect, err
	}
	return effect, nil
}

// messagesIn returns the messages that a stored list of writes adds. A graph of
// one's own may keep something else under their key, and then there are none.
func messagesIn(r models.Reader, t models.Thread, list string) ([]llm.Message, error) {
	update, err := decodeWrites(r, t, list)
	if err != nil {
		return nil, err
	}
	messages, _ := agent.Messages.Get(graph.State{}.With(update))
	return messages, nil
}

// proposedCall finds a tool call in the newest reply at a checkpoint, which is
// seldom more than a step above it, without loading the state.
func proposedCall(r models.Reader, t models.Thread, checkpoint int64, id string) (llm.ToolCall, error) {
	for checkpoint != 0 {
		row, err := r.Checkpoint(t.ID, checkpoint)
		if err != nil {
			return llm.ToolCall{}, err
		}
		messages, err := messagesIn(r, t, row.Effect)
		if err != nil {
			return llm.ToolCall{}, err
		}
		for _, m := range slices.Backward(messages) {
			if at := slices.IndexFunc(m.ToolCalls, func(c llm.ToolCall) bool { return c.ID == id }); at >= 0 {
				return m.ToolCalls[at], nil
			}
		}
		checkpoint = row.Parent
	}
	return llm.ToolCall{}, nil
}

// editedArgs returns the arguments that a person gave a call in its review, or nil.
func editedArgs(r models.Reader, progress durable.Progress) (json.RawMessage, error) {
	var ids []string
	for _, asked := range progress.Asked {
		ids = append(ids, asked.Request)
	}
	requests, err := r.RequestsByUUID(ids)
	for _, request := range requests {
		var decision agent.Decision
		if json.Unmarshal([]byte(request.Answer), &decision) == nil && decision.Type == agent.Edit && decision.Edited != nil {
			return decision.Edited.Args, err
		}
	}
	return nil, err
}
