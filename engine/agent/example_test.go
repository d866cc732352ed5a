package agent_test

import (
	"context"
	"fmt"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/example"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func printMessages(state graph.State) {
	for _, m := range example.Must(agent.Messages.Get(state)) {
		for _, call := range m.ToolCalls {
			m.Text += call.Name + string(call.Args)
		}
		fmt.Printf("%s: %s\n", m.Role, m.Text)
	}
}

func ExampleAgent() {
	type place struct {
		City string `json:"city"`
	}
	weather := tool.New("weather", "Returns a city's weather.", func(_ context.Context, p place) (string, error) {
		return "Rain in " + p.City, nil
	})
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		if last := req.Messages[len(req.Messages)-1]; last.Role == llm.Tool {
			return scripted.Say(last.Text + ", so take a coat."), nil
		}
		return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("weather", `{"city":"Oslo"}`)}}, nil
	})
	guide := example.Must(agent.New(agent.Config{Name: "guide", Prompt: "Advise travellers.", Model: model, Tools: []tool.Tool{weather}}))

	printMessages(example.Run(guide, agent.Say("What do I pack for Oslo?")))
	// Output:
	// human: What do I pack for Oslo?
	// ai: weather{"city":"Oslo"}
	// tool: Rain in Oslo
	// ai: Rain in Oslo, so take a coat.
}

// The writer shares the conversation, and the editor is given only its answer.
func ExampleAgent_AsNode() {
	saying := func(name string, reply func(string) string) *agent.Agent {
		return example.Must(agent.New(agent.Config{Name: name, Model: scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			return scripted.Say(reply(req.Messages[0].Text)), nil
		})}))
	}
	writer := saying("writer", func(topic string) string { return "All about " + topic })
	editor := saying("editor", strings.ToUpper)
	g := example.Must(graph.New(graph.Config{
		Name: "press",
		Keys: []graph.Key{agent.Messages},
		Nodes: []graph.Node{
			writer.AsNode(agent.NodeConfig{}),
			editor.AsNode(agent.NodeConfig{Input: func(call *graph.Call) (string, error) { return agent.FinalAnswer(call.State) }}),
		},
		Edges: []graph.Edge{{From: graph.Start, To: "writer"}, {From: "writer", To: "editor"}},
	}))

	printMessages(example.Run(agent.FromGraph(g, "Writes and edits."), agent.Say("tides")))
	// Output:
	// human: tides
	// ai: All about tides
	// ai: ALL ABOUT TIDES
}

// A wrapper changes what the model is sent, and a hook changes the state.
func ExampleMiddleware() {
	turns := graph.NewReduced("turns", func(sum, n int) int { return sum + n })
	house := agent.Middleware{
		Name: "house",
		WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
			req.System += " Be brief."
			return next(ctx, req)
		},
		AfterModel: func(context.Context, graph.State) (graph.Update, error) { return graph.Update{turns.Write(1)}, nil },
	}
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		return scripted.Say("I was told: " + req.System), nil
	})
	guide := example.Must(agent.New(agent.Config{
		Name: "guide", Prompt: "Advise travellers.", Model: model, Middleware: []agent.Middleware{house}, Keys: []graph.Key{turns},
	}))

	state := example.Run(guide, agent.Say("Hello"))
	fmt.Println(example.Must(agent.FinalAnswer(state)))
	fmt.Println(example.Must(turns.Get(state)))
	// Output:
	// I was told: Advise travellers. Be brief.
	// 1
}
