package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/models"
)

// Caller is who asks the engine for something.
type Caller struct {
	// Name is saved with each answer.
	Name string
	// ChatOnly binds CreateThread, SearchThreads, Permit, Submit and CancelRun to
	// threads that were made under the same Name, and to what cannot get round a
	// gate. No method takes such a caller's answer. A server must offer it no other.
	ChatOnly bool
}

type callerKey struct{}

// WithCaller returns the context in which to call the engine for someone.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the zero Caller, who may do anything, if none was set.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// owner is what the threads that the caller makes are marked with.
func (caller Caller) owner() string {
	if caller.ChatOnly {
		return "chat:" + caller.Name
	}
	return ""
}

func (caller Caller) permit(t models.Thread) error {
	if caller.ChatOnly && t.Owner != caller.owner() {
		return chatCannot("use a thread that it did not make")
	}
	return nil
}

func chatCannot(what string) error {
	return &refusal{ErrForbidden, "a token that is limited to chatting cannot " + what + ": use one with full rights"}
}

// Permit refuses a thread that exists, and that the caller may not use.
func (e *Engine) Permit(ctx context.Context, threadID string) error {
	t, err := e.db.Read(ctx).ThreadByUUID(threadID)
	if errors.Is(err, models.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return CallerOf(ctx).permit(t)
}

// limitToChat refuses all in an order that could get round a gate or change the past.
func (c *change) limitToChat(t models.Thread, order *Order) error {
	a, err := c.engine.Agent(cmp.Or(order.Agent, t.Agent))
	if err := cmp.Or(c.caller.permit(t), err); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(c.engine.Agents(), func(above *agent.Agent) bool {
		return slices.ContainsFunc(above.Config().Subagents, func(sub agent.Subagent) bool {
			return sub.Agent.Name() == a.Name() && sub.Agent.Remote() == nil
		})
	}):
		return chatCannot("talk to a subagent, which would lack its supervisor's gates")
	case len(order.Context) > 0:
		return chatCannot("set a context, which gates may read")
	case order.Checkpoint != "":
		return chatCannot("fork")
	case order.Amend || len(order.Goto) > 0 || order.Strategy == Rollback:
		return chatCannot("change the state, or choose what runs")
	case len(order.Breakpoints.Before)+len(order.Breakpoints.After) > 0 || order.Webhook != "":
		return chatCannot("set breakpoints or a webhook")
	}
	order.Context, order.Breakpoints = graph.RunContext{}, graph.Breakpoints{}
	if a.Graph().Takes(agent.Messages) {
		order.Update, err = c.onlyWords(t, order.Update)
	} else if slices.ContainsFunc(order.Update, func(w graph.Write) bool { return !a.Graph().Takes(a.Graph().Key(w.Key)) }) {
		err = chatCannot("write a state key that is not part of the graph's input")
	}
	return err
}

// onlyWords returns a person's new messages. It drops the results with which front ends close open calls: the agent closes those itself.
func (c *change) onlyWords(t models.Thread, update graph.Update) (words graph.Update, _ error) {
	messages, err := agent.Messages.Get(update.Values())
	if err != nil || len(messages) != len(update) || slices.ContainsFunc(messages, func(m llm.Message) bool { return m.Role != llm.Tool && !m.Spoken() }) {
		return nil, chatCannot("send anything but a person's messages")
	}
	head, err := c.engine.checkpointAt(c.Reader, t, "")
	if err != nil {
		return nil, err
	}
	taken := agent.Messages.Copies(head.State)
	for _, m := range messages {
		if _, found := taken[m.ID]; found {
			return nil, chatCannot("edit a message")
		}
		if ThreadStatus(t.Status) == ThreadBusy { // its id may be that of a reply which is not saved yet
			m.ID = uuid.NewString()
		}
		if m.Spoken() {
			words = append(words, agent.Messages.Add(m))
		}
	}
	return words, nil
}
