package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// Limits bound one agent's own work on one message, wake-up or delegation. 0 is
// no bound. They are counted from the conversation, so they outlast pauses and restarts.
type Limits struct {
	// ModelCalls counts replies, and so leaves summaries out.
	ModelCalls int
	// ToolCalls counts the calls that the model makes, whether or not they succeed.
	ToolCalls int
}

// maxRepeats is how often an agent may make a call that a person has rejected before it is ended.
const maxRepeats = 3

// work is what an agent has done since it was last spoken to or last gave its answer.
type work struct{ replies, toolCalls, repeats int }

func workOf(s graph.State) (w work, _ error) {
	sentBack := false
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		m, err := Messages.At(s, i)
		switch {
		case err != nil || m.Spoken():
			return w, err
		case m.Extra.Repeated:
			w.repeats++
		case m.Extra.Source == llm.FromResponseFormat:
			sentBack = true
		case m.Role != llm.AI || m.Stopped:
		case m.Extra.Response != nil || (len(m.ToolCalls) == 0 && !sentBack):
			return w, nil
		default:
			w.replies, w.toolCalls, sentBack = w.replies+1, w.toolCalls+len(m.ToolCalls), false
		}
	}
	return w, nil
}

// reached says why the agent may make no further model call, or returns "".
func (a *Agent) reached(s graph.State) (string, error) {
	limits := a.config.Limits
	_, results, err := lastReply(s)
	repeated := slices.IndexFunc(results, func(m llm.Message) bool { return m.Extra.Repeated })
	if err != nil || (limits == Limits{} && repeated < 0) {
		return "", err
	}
	w, err := workOf(s)
	switch {
	case repeated >= 0 && w.repeats >= maxRepeats:
		return fmt.Sprintf("it kept repeating a call of %s that a person had rejected", results[repeated].Name), err
	case limits.ToolCalls > 0 && w.toolCalls > limits.ToolCalls:
		return fmt.Sprintf("it reached its limit on tool calls (limits.tool_calls: %d)", limits.ToolCalls), err
	case limits.ModelCalls > 0 && w.replies >= limits.ModelCalls:
		return fmt.Sprintf("it reached its limit on model calls (limits.model_calls: %d)", limits.ModelCalls), err
	}
	return "", err
}

// excess returns the error for a tool call of the last reply that is past the limit.
func (a *Agent) excess(s graph.State, id string) (refusal, _ error) {
	limit := a.config.Limits.ToolCalls
	if limit == 0 {
		return nil, nil
	}
	reply, _, err := lastReply(s)
	if err != nil {
		return nil, err
	}
	w, err := workOf(s)
	at := slices.IndexFunc(reply.ToolCalls, func(c llm.ToolCall) bool { return c.ID == id })
	if w.toolCalls-len(reply.ToolCalls)+at < limit {
		return nil, err
	}
	return fmt.Errorf("this call did not run, because it is past the limit on tool calls (%d)", limit), err
}

// limitedProposal is proposalOf under the agent's limit on tool calls.
func (a *Agent) limitedProposal(call *graph.Call) (proposal, error) {
	p, err := proposalOf(call)
	if err == nil && p.unfinished == nil {
		p.unfinished, err = a.excess(call.State, p.ID)
	}
	return p, err
}

// limited is the model node. It ends the loop with a notice at a limit, or at a declined budget.
func (a *Agent) limited(ctx context.Context, call *graph.Call) (graph.Update, error) {
	why, err := a.reached(call.State)
	if err != nil {
		return nil, err
	}
	if why == "" {
		update, err := a.callModel(ctx, call)
		if !errors.Is(err, host.ErrDeclined) {
			return update, err
		}
		why = host.ErrDeclined.Error()
	}
	return graph.Update{Messages.Add(llm.Message{
		ID: uuid.NewString(), Role: llm.AI, Name: a.Name(), Extra: llm.Extra{Source: llm.FromLimit},
		Text: fmt.Sprintf("Atelier ended %s before it had finished: %s.", a.Name(), why),
	})}, nil
}

// Unfinished returns an error with the notice at which a conversation ends, if a
// limit or a declined budget ended it.
func Unfinished(s graph.State) error {
	n := Messages.Len(s)
	if n == 0 {
		return nil
	}
	// A graph of one's own may keep something else under that name.
	if last, _ := Messages.At(s, n-1); last.Extra.Source == llm.FromLimit {
		return errors.New(last.Text + " What its tools did still stands")
	}
	return nil
}

// asNotice words a limit's message for a model, which must not take it for its own.
func asNotice(m llm.Message) llm.Message {
	m.Role, m.Name, m.Text = llm.Human, "", "[An automatic notice, which the person did not write] "+m.Text
	return m
}

// repeatResult is the result of a call that a person has already rejected.
func repeatResult(c llm.ToolCall, reason string) llm.Message {
	result := failure(c, fmt.Errorf("nobody was asked again, because earlier in this turn %w", rejection(reason)))
	result.Extra.Rejected, result.Extra.Repeated = true, true
	return result
}
