package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// sample is an engine with the agents of the sample database. Its counters start at 0 with each opening.
type sample struct {
	*rig
	// pay is gated. ship does not return while the sample is being written.
	pay, ship *probe
	// effects counts the graph's work that must not be repeated.
	effects atomic.Int32
}

func newSample(t *testing.T, writing bool) *sample {
	s := &sample{pay: newProbe("pay"), ship: heldProbe("ship")}
	if !writing {
		close(s.ship.release)
	}
	model := llm.With(sampleModel{writing}, llm.Settings{
		ContextWindow: 100_000, MaxRetries: 1, Price: &llm.Price{Input: 100, Output: 1000, CacheRead: 100, CacheWrite: 100},
	})
	wire := tool.New("wire", "", func(ctx context.Context, _ noArgs) (string, error) {
		graph.ShowProgress(ctx, "dialling")
		return "", fmt.Errorf("the line dropped: %w", graph.ErrCutOff)
	})
	book := tool.New("book", "", func(ctx context.Context, _ noArgs) (string, error) {
		answer, err := agent.Elicit(ctx, agent.Elicitation{Tool: "book", Message: "How many?", Fields: json.RawMessage(`{"type":"object","required":["seats"]}`)})
		return string(answer.Action) + string(answer.Content), err
	})
	worker, gates := gated("worker", calling(call("pay")), s.pay.Tool), map[string]agent.Gate{"pay": {}}
	reader := newAgent(agent.Config{Name: "reader", Model: sayingAlways(map[bool]string{true: "read once", false: "read again"}[writing])})
	tight := &narrow{t: t, window: 3500, reply: func(n int, _ llm.Request) (llm.Message, error) {
		switch {
		case !writing:
			return scripted.Say("Done"), nil
		case n < 3:
			return llm.Message{ToolCalls: []llm.ToolCall{listing("/")}}, nil
		default:
			return llm.Message{ToolCalls: []llm.ToolCall{call("pay")}}, nil
		}
	}}
	look := giving(tool.Result{Text: "seen again"})
	if look.Idempotent = false; writing {
		look.Run = giving(tool.Result{Text: "seen once", Images: fullMessage.Images}).Run
	}
	check := agent.Middleware{Name: "check", WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, c)
		if err == nil {
			_, err = graph.Pause[bool](ctx, "pass it on?")
		}
		return result, err
	}}
	s.rig = newFileRig(t,
		newAgent(agent.Config{
			Name: "boss", Model: model, Tools: []tool.Tool{s.pay.Tool, s.ship.Tool, wire, book, whoami, agent.RequestApproval()}, Gates: gates,
			Subagents: []agent.Subagent{{Agent: worker, Async: true}, {Agent: reader, Async: true}},
			Schedules: []agent.Schedule{{Name: "nightly", Cron: "5 0 * * *", Message: "report"}},
		}),
		newAgent(agent.Config{
			Name: "clerk", Model: model, DefaultTools: true, Tools: []tool.Tool{agent.WriteTodos()}, Memory: []string{notes},
			Subagents: []agent.Subagent{{Agent: worker, AsTool: true}, {Agent: reader, AsTool: true}},
		}),
		newAgent(agent.Config{Name: "brief", Model: model, Summarize: agent.Summarize{MaxMessages: 6, KeepMessages: 1}}),
		newAgent(agent.Config{Name: "edited", Prompt: "Be brief.", Model: model, Tools: []tool.Tool{whoami}, Middleware: []agent.Middleware{
			wrapping("remind", func(req *llm.Request) {
				tooLongToKeep := llm.Message{Role: llm.Human, Text: prose(8000)}
				req.Messages = slices.Concat([]llm.Message{tooLongToKeep}, req.Messages[2:], []llm.Message{{Role: llm.Human, Text: "be kind"}})
			}),
		}}),
		newAgent(agent.Config{Name: "thrifty", Model: model, Tools: []tool.Tool{s.pay.Tool}, Budget: agent.Allowance{ModelCalls: 1, Tokens: 5000, USD: 2}}),
		newAgent(agent.Config{
			Name: "tight", Model: tight, DefaultTools: true, Tools: []tool.Tool{s.pay.Tool}, Gates: gates,
			Summarize: agent.Summarize{MaxMessages: 5, KeepMessages: 2},
		}),
		newAgent(agent.Config{Name: "checked", Model: calling(call("look")), Tools: []tool.Tool{look}, Middleware: []agent.Middleware{check}}),
		newAgent(agent.Config{Name: "other", Model: otherModel{}}),
		boss("lead", calling(ask("worker")), worker),
		agent.FromGraph(s.flow(), ""),
	)
	return s
}

// flow joins early with sign, which fan starts once for each paper. Signing books first, and then asks.
func (s *sample) flow() *graph.Graph {
	stamp := newGraph(line("stamp", mark("stamped", &s.effects)))
	fan := graph.Node{Name: "fan", Goto: []string{"sign"}, Run: func(context.Context, *graph.Call) (graph.Update, error) {
		return graph.Update{total.Write(40), label.Write("papers"), graph.FanOut(graph.Send("sign", 1), graph.Send("sign", 2))}, nil
	}}
	sign := graph.Node{Name: "sign", Run: func(ctx context.Context, c *graph.Call) (graph.Update, error) {
		paper := string(c.Input)
		if paper == "1" {
			s.effects.Add(1)
			return graph.Update{trail.Add("1 needs no name"), total.Write(2)}, nil
		}
		booking, err := graph.Once(ctx, "book", func() (string, error) { s.effects.Add(1); return "booked", nil })
		if err == nil {
			_, err = stamp.Invoke(ctx, nil)
		}
		if err != nil {
			return nil, err
		}
		name, err := graph.Pause[string](ctx, "who signs "+paper+"?")
		return graph.Update{trail.Add(paper + " " + booking + " by " + name)}, err
	}}
	return newGraph(graph.Config{
		Nodes: []graph.Node{mark("early", &s.effects), fan, sign, mark("joined", nil)},
		Edges: []graph.Edge{{From: graph.Start, To: "early"}, {From: graph.Start, To: "fan"}},
		Joins: []graph.Join{{From: []string{"early", "sign"}, To: "joined"}},
	})
}

// sampleCalls are the calls with which sampleModel answers a message.
var sampleCalls = map[string][]llm.ToolCall{
	"pay":      {call("pay")},
	"ship":     {call("ship")},
	"wire":     {call("wire")},
	"book":     {call("book")},
	"propose":  {scripted.Call("request_approval", `{"action_description":"Buy the shed"}`)},
	"who":      {call("whoami")},
	"delegate": {startTask("worker")},
	"both":     {startTask("reader"), call("pay")},
	"plan":     {writing("/plan", "first"), writing("/scrap", "x"), remember("Likes tea."), writeTodo("Pack", agent.TodoInProgress)},
	"work":     {writing("/plan", "second"), deleting("/scrap"), ask("reader"), ask("worker")},
}

// sampleUsage is what each reply of sampleModel uses, for two cents.
var sampleUsage = llm.Usage{Input: 100, Output: 10, CacheRead: 30, CacheWrite: 20, Reasoning: 5}

// sampleModel makes sampleCalls, and repeats anything else. While the sample is being written, some words make it stall or fail.
type sampleModel struct{ writing bool }

func (sampleModel) Name() string { return "test:sample" }

func (m sampleModel) Generate(ctx context.Context, req llm.Request, emit func(llm.Chunk)) (llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	reply := llm.Message{Role: llm.AI, Usage: sampleUsage}
	switch {
	case req.Summary:
		reply.Text = "the notes"
	case last.Extra.Notification != nil:
		reply.Text = "the task is " + last.Extra.Notification.Status
	case sampleCalls[last.Text] != nil:
		reply.ToolCalls = slices.Clone(sampleCalls[last.Text])
	case m.writing && last.Text == "stall":
		emit(llm.Chunk{Text: "half a", Reasoning: "hmm"})
		<-ctx.Done()
		return llm.Message{}, ctx.Err()
	case m.writing && last.Text == "fail":
		return llm.Message{}, &llm.TransientError{Err: errors.New("overloaded"), RetryAfter: time.Second}
	default:
		reply.Text = "heard " + last.Text
	}
	return reply, nil
}

type otherModel struct{}

func (otherModel) Name() string { return "test:other" }

func (otherModel) Generate(context.Context, llm.Request, func(llm.Chunk)) (llm.Message, error) {
	return llm.Message{Role: llm.AI, Text: "another voice"}, nil
}

// launch makes a thread, and sends it a message.
func (s *sample) launch(thread, agentName, text string) engine.Run {
	must(s.CreateThread(s.ctx, engine.NewThread{ID: thread, Agent: agentName}))
	return s.send(thread, text, engine.Enqueue)
}

// chat makes a thread, and waits for the run of each message.
func (s *sample) chat(thread, agentName, first string, more ...string) {
	must(s.Wait(s.ctx, s.launch(thread, agentName, first).ID))
	for _, text := range more {
		s.say(thread, text)
	}
}

func (s *sample) say(thread, text string) {
	must(s.Wait(s.ctx, s.send(thread, text, engine.Enqueue).ID))
}

// settle answers a thread's only request, and waits for the thread to be idle.
func (s *sample) settle(thread, answer string) {
	s.t.Helper()
	s.answer(s.pending(thread, 1)[0], answer)
	s.rests(thread, engine.ThreadIdle)
}

func (s *sample) state(thread string) graph.State { return must(s.Snapshot(s.ctx, thread, "")).State }

func (s *sample) events(thread string, kind engine.EventType) []engine.Event {
	return slices.DeleteFunc(must(s.Events(s.ctx, thread, 0, 0)), func(e engine.Event) bool { return e.Type != kind })
}

func sentLines(request engine.ModelRequest) []string {
	var messages []llm.Message
	for _, m := range request.Messages {
		messages = append(messages, m.Message)
	}
	return linesOf(messages)
}
