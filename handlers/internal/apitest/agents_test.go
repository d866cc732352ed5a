package apitest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func newAgent(t *testing.T, config agent.Config) *agent.Agent {
	t.Helper()
	a, err := agent.New(config)
	require.NoError(t, err)
	return a
}

// calling makes the calls when it is spoken to, and otherwise repeats all that is new to it.
func calling(calls ...llm.ToolCall) llm.Model {
	return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if len(calls) > 0 && req.Messages[len(req.Messages)-1].Spoken() {
			return llm.Message{ToolCalls: append([]llm.ToolCall{}, calls...)}, nil
		}
		var news []string
		for _, m := range req.Messages {
			if news = append(news, m.Text); m.Role == llm.AI {
				news = nil
			}
		}
		return scripted.Say("heard: " + strings.Join(news, "; ")), nil
	})
}

func echo(t *testing.T) *agent.Agent {
	t.Helper()
	return newAgent(t, agent.Config{Name: "echo", Model: calling(), DefaultTools: true})
}

func boom(t *testing.T) *agent.Agent {
	t.Helper()
	return newAgent(t, agent.Config{Name: "boom", Model: scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
		return llm.Message{}, errors.New("out of order")
	})})
}

// outbox is what a mailer's tool has sent.
type outbox struct {
	mu sync.Mutex
	to []string
}

func (o *outbox) sent() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return append([]string{}, o.to...)
}

// mailer makes a gated call for each address.
func mailer(t *testing.T, addresses ...string) (*agent.Agent, *outbox) {
	t.Helper()
	box := &outbox{}
	send := tool.New("send_email", "Sends one email.", func(_ context.Context, args struct {
		To string `json:"to"`
	}) (string, error) {
		box.mu.Lock()
		defer box.mu.Unlock()
		box.to = append(box.to, args.To)
		return "sent to " + args.To, nil
	})
	var calls []llm.ToolCall
	for _, to := range addresses {
		calls = append(calls, scripted.Call("send_email", fmt.Sprintf(`{"to":%q}`, to)))
	}
	return newAgent(t, agent.Config{
		Name: "mailer", Description: "Sends mail.", Model: calling(calls...), Tools: []tool.Tool{send}, Gates: map[string]agent.Gate{"send_email": {}},
	}), box
}

func asker(t *testing.T) *agent.Agent {
	t.Helper()
	return newAgent(t, agent.Config{
		Name: "asker", Description: "Asks first.", Tools: []tool.Tool{agent.RequestApproval()},
		Model: calling(scripted.Call("request_approval", `{"action_description":"ship it"}`)),
	})
}

// digger's tool reports progress, and works until release is called.
func digger(t *testing.T) (_ *agent.Agent, release func()) {
	t.Helper()
	released := make(chan struct{})
	dig := tool.New("dig", "Digs.", func(ctx context.Context, _ struct{}) (string, error) {
		graph.ShowProgress(ctx, "halfway down")
		select {
		case <-released:
			return "gold", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	dig.Idempotent = true
	return newAgent(t, agent.Config{Name: "digger", Description: "Digs.", Model: calling(scripted.Call("dig", "{}")), Tools: []tool.Tool{dig}}), func() { close(released) }
}

// boss hands every message to a subagent.
func boss(t *testing.T, sub agent.Subagent) *agent.Agent {
	t.Helper()
	name := "task"
	if sub.Async {
		name = "start_async_task"
	}
	job := scripted.Call(name, fmt.Sprintf(`{"description":"Do it.","subagent_type":%q}`, sub.Agent.Name()))
	return newAgent(t, agent.Config{Name: "boss", Model: calling(job), Subagents: []agent.Subagent{sub}})
}

// greeter's tool reads who is asking from the run's context.
func greeter(t *testing.T) *agent.Agent {
	t.Helper()
	who := tool.New("who", "Names the asker.", func(ctx context.Context, _ struct{}) (string, error) {
		return graph.ContextValue[string](ctx, "user_id")
	})
	return newAgent(t, agent.Config{Name: "greeter", Description: "Greets.", Model: calling(scripted.Call("who", "{}")), Tools: []tool.Tool{who}})
}

// chain is a graph without messages, whose nodes a, b and c each add their name to a trail. The node b may ask first.
func chain(t *testing.T) *agent.Agent {
	t.Helper()
	trail, asks := graph.NewList[string]("trail", nil), graph.NewValue[bool]("asks")
	config := graph.Config{Name: "chain", Keys: []graph.Key{trail, asks}, Edges: []graph.Edge{{From: graph.Start, To: "a"}, {From: "a", To: "b"}, {From: "b", To: "c"}}}
	for _, name := range []string{"a", "b", "c"} {
		config.Nodes = append(config.Nodes, graph.Node{Name: name, Run: func(ctx context.Context, call *graph.Call) (graph.Update, error) {
			mark := name + string(call.Input)
			if asking, _ := asks.Get(call.State); asking && name == "b" {
				answer, err := graph.Pause[string](ctx, "Which mark?")
				if err != nil {
					return nil, err
				}
				mark = answer
			}
			return graph.Update{trail.Add(mark)}, nil
		}})
	}
	g, err := graph.New(config)
	require.NoError(t, err)
	return agent.FromGraph(g, "Three steps.")
}
