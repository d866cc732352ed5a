package agent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

func (a *Agent) callModel(ctx context.Context, call *graph.Call) (graph.Update, error) {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return nil, err
	}
	system, err := a.system(ctx)
	if err != nil {
		return nil, err
	}
	t, err := a.newTurn(runtime, call, llm.Request{System: runtime.leadPrompt + system, Tools: a.offered(ctx)})
	if err != nil {
		return nil, err
	}
	return t.take(ctx)
}

// ask makes a model call through the middleware.
func (t *turn) ask(ctx context.Context, req llm.Request, sent host.Sent) (llm.Message, error) {
	a, summary, own, estimate := t.agent, req.Summary, req.Messages, requestSize(req)
	next := keepingReplies(t.call, fmt.Sprint(summary, ":", estimate), func(ctx context.Context, req llm.Request) (llm.Message, error) {
		req.Summary = summary // even if middleware has made the request anew
		sent := sent
		if sent.ChangedBy = changers(ctx); sent.ChangedBy != nil && !alike(own, req.Messages) {
			sent = withEdits(sent, own, req.Messages)
		}
		return a.generate(ctx, t.runtime, t.call, req, sent)
	})
	for _, m := range slices.Backward(a.config.Middleware) {
		if m.WrapModel != nil {
			next = wrapModel(t.call, m, next)
		}
	}
	// Middleware further up may have run this agent from within its own model call.
	reply, err := next(context.WithValue(ctx, changersKey{}, nil), req)
	if ctx.Err() != nil {
		return llm.Message{}, context.Cause(ctx) // a reply that arrives after a stop is not taken
	}
	if err != nil {
		return llm.Message{}, err
	}
	reply.ID, reply.Role, reply.Name = cmp.Or(reply.ID, uuid.NewString()), llm.AI, a.Name()
	reply.ToolCalls = tidyCalls(reply.ToolCalls)
	if reply.Usage.Input > 0 {
		reply.Extra.Estimate = estimate
	}
	return reply, nil
}

// model returns the agent's model, or else its nearest delegator's, or nil.
func (a *Agent) model(runtime runtime) (model llm.Model) {
	for _, link := range runtime.chain(a) {
		if chosen := runtime.Models[link.Name()]; chosen != nil {
			model = chosen
		} else if link.config.Model != nil {
			model = link.config.Model
		}
	}
	return model
}

// generate calls the agent's model.
func (a *Agent) generate(ctx context.Context, runtime runtime, call *graph.Call, req llm.Request, sent host.Sent) (llm.Message, error) {
	model := a.model(runtime)
	if model == nil {
		return llm.Message{}, fmt.Errorf("agent %s has no model: give it one, or reach it through its supervisor", a.Name())
	}
	prompt := a.prompt
	if req.System != a.config.Prompt || len(req.Tools) != len(a.specs) || slices.ContainsFunc(a.config.Middleware, func(m Middleware) bool { return m.WrapModel != nil }) {
		prompt = newPrompt(req.System, req.Tools)
	}
	if err := runtime.Log.Prompt(ctx, prompt); err != nil {
		return llm.Message{}, err
	}
	call.Note("prompt", prompt.Hash)
	sent.Prompt = prompt.Hash
	return (&attempts{agent: a, log: runtime.Log, call: call, request: req, sent: sent}).paid(ctx, runtime.Budget, model)
}

// tidyCalls gives each call an id of its own and arguments that are an object.
func tidyCalls(calls []llm.ToolCall) []llm.ToolCall {
	calls = slices.Clone(calls)
	seen := map[string]bool{}
	for i := range calls {
		c := &calls[i]
		if c.ID == "" || seen[c.ID] {
			c.ID = "call_" + fingerprint([]byte(uuid.NewString()))[:24]
		}
		seen[c.ID] = true
		args := bytes.TrimSpace(c.Args)
		if len(args) == 0 || args[0] != '{' || !json.Valid(args) {
			c.Args, c.Malformed = json.RawMessage(`{}`), cmp.Or(string(args), c.Malformed)
		}
	}
	return calls
}

// wellFormed returns the history in the form that every provider accepts: each
// tool call has a result right after its message, no result lacks a call, no
// reply is empty, and stopped text stays only if a person went on from it.
func wellFormed(messages []llm.Message) []llm.Message {
	sound := soundStart(messages)
	if sound == len(messages) {
		return messages
	}
	history := append(make([]llm.Message, 0, len(messages)), messages[:sound]...)
	messages = messages[sound:]
	for i, m := range messages {
		switch {
		case m.Role == llm.Tool: // placed with its call
		case m.Extra.Source == llm.FromLimit:
			history = append(history, asNotice(m))
		case m.Role == llm.AI && m.Text == "" && len(m.ToolCalls) == 0:
		case m.Stopped && (i+1 == len(messages) || messages[i+1].Role != llm.Human):
		default:
			history = append(history, m)
			for _, c := range m.ToolCalls {
				result, found := host.ResultOf(c, messages[i+1:])
				if !found {
					result = failure(c, errNotRun)
					result.ID = m.ID + ":" + c.ID // the same whenever the request is rebuilt
				}
				history = append(history, result)
			}
		}
	}
	return history
}

// soundStart counts the first messages that wellFormed leaves as they are, which are mostly all.
func soundStart(messages []llm.Message) (count int) {
	for count < len(messages) {
		m := &messages[count]
		results := messages[count+1:]
		empty := m.Role == llm.AI && m.Text == "" && len(m.ToolCalls) == 0
		if m.Role == llm.Tool || m.Extra.Source == llm.FromLimit || m.Stopped || empty || len(results) < len(m.ToolCalls) {
			return count
		}
		for i := range m.ToolCalls {
			if results[i].Role != llm.Tool || results[i].ToolCallID != m.ToolCalls[i].ID {
				return count
			}
		}
		count += 1 + len(m.ToolCalls)
	}
	return count
}
