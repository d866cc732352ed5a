package agent

import (
	"context"
	"errors"
	"fmt"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
)

// What the model is told of a call that new input overtook.
var (
	errNotRun     = errors.New("this call did not run, because a new message came first")
	errUnanswered = errors.New("nobody answered, and a new message has superseded the request. Nothing was approved")
	errCutShort   = errors.New("this call was interrupted before it gave a result. It may have taken effect, in whole or in part: check before you repeat it")
)

func (a *Agent) closeTool(ctx context.Context, call *graph.Call) (graph.Update, error) {
	p, err := proposalOf(call)
	if err != nil {
		return nil, err
	}
	if text, made, err := a.madeChange(ctx, call); made || err != nil {
		return ending(call, success(p.ToolCall, text)), err
	}
	waiting, answers, err := call.Waiting(ctx)
	if err != nil {
		return nil, err
	}
	t := a.tools[p.Name]
	delegates := t != nil && t.delegates
	// Input may bring the result of a call that nothing has come of, as from a tool that a client runs.
	sent, _ := Messages.Get(call.Overtaker.Values())
	if _, brought := host.ResultOf(p.ToolCall, sent); brought && !delegates && !call.Acted() {
		return nil, nil
	}
	cause := errCutShort
	switch {
	case call.Acted():
	case waiting && len(answers) > 0:
		cause = errors.New("a new message came before this call could go on")
	case waiting:
		cause = errUnanswered
	case t != nil && !t.Idempotent: // it would have saved its start
		cause = errNotRun
	case a.fileTool(p.Name) != nil: // a read, which leaves no trace
		cause = errNotRun
	}
	for _, answer := range answers {
		cause = fmt.Errorf("%w. A person had answered %s, but nothing was done with that answer", cause, answer)
	}
	if waiting && delegates {
		cause = fmt.Errorf("%w. Whatever the subagent did before it asked still stands", cause)
	}
	result := failure(p.ToolCall, cause)
	result.Extra.Overtaken = true
	if delegates {
		result.Extra.Delegation = call.ID
	}
	return ending(call, result), nil
}
