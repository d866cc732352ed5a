package agent

import (
	"context"
	"fmt"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// Middleware adds behaviour to an agent's loop. Every field but Name is optional.
//
// A Hook is a node named "<Name>.<hook>", so it is saved, shown and resumed
// like any other, and can pause. Before hooks run first to last, and After hooks
// last to first. Of the wrappers, the first is the outermost.
type Middleware struct {
	Name string
	// BeforeAgent runs once for each input, and AfterAgent once the loop has ended.
	BeforeAgent, AfterAgent Hook
	// BeforeModel and AfterModel run around each model call.
	BeforeModel, AfterModel Hook
	// WrapModel may change, repeat or replace a model call. It changes nothing
	// that is stored but the reply.
	WrapModel func(ctx context.Context, req llm.Request, next ModelFunc) (llm.Message, error)
	// WrapTool may change or replace a tool call, after any review. Once next
	// has succeeded, calling it again gives the same result and runs nothing.
	WrapTool func(ctx context.Context, call llm.ToolCall, next ToolFunc) (tool.Result, error)
}

// Hook reads the state and may change it.
type Hook func(ctx context.Context, state graph.State) (graph.Update, error)

// ModelFunc makes a model call.
type ModelFunc func(ctx context.Context, req llm.Request) (llm.Message, error)

// ToolFunc makes a tool call.
type ToolFunc func(ctx context.Context, call llm.ToolCall) (tool.Result, error)

// buildLoop lays out: before agent, (before model, model, after model, tools)*, after agent.
func (a *Agent) buildLoop() (err error) {
	config := graph.Config{
		Name: a.Name(),
		Keys: append([]graph.Key{Messages}, a.config.Keys...),
		Nodes: []graph.Node{
			{Name: ModelNode, Run: a.limited},
			{Name: ToolsNode, Run: a.notingFailure, Gate: a.gateTool, Serial: a.usesFiles, Close: a.closeTool},
		},
	}
	config.Keys = append(config.Keys, a.todoKeys()...)
	config.Keys = withFiles(config.Keys)
	config.Keys = append(config.Keys, summaryKey, compactionKey, StructuredResponse)
	config.Cleared = []string{StructuredResponse.Name()}
	for i, m := range a.config.Middleware {
		if m.Name == "" {
			return fmt.Errorf("middleware %d needs a Name", i+1)
		}
	}
	hooks := func(suffix string, pick func(Middleware) Hook) (names []string) {
		for _, m := range a.config.Middleware {
			if hook := pick(m); hook != nil {
				name := m.Name + "." + suffix
				names = append(names, name)
				config.Nodes = append(config.Nodes, graph.Node{Name: name, Run: func(ctx context.Context, call *graph.Call) (graph.Update, error) {
					return hook(ctx, call.State)
				}})
			}
		}
		return names
	}
	beforeAgent := hooks("before_agent", func(m Middleware) Hook { return m.BeforeAgent })
	beforeModel := hooks("before_model", func(m Middleware) Hook { return m.BeforeModel })
	afterModel := hooks("after_model", func(m Middleware) Hook { return m.AfterModel })
	afterAgent := hooks("after_agent", func(m Middleware) Hook { return m.AfterAgent })
	slices.Reverse(afterModel)
	slices.Reverse(afterAgent)

	turn := slices.Concat(beforeModel, []string{ModelNode}, afterModel)
	exit := slices.Concat(afterAgent, []string{graph.End})
	for _, chain := range [][]string{slices.Concat([]string{graph.Start}, beforeAgent, turn), exit, {ToolsNode, turn[0]}} {
		for i := 1; i < len(chain); i++ {
			config.Edges = append(config.Edges, graph.Edge{From: chain[i-1], To: chain[i]})
		}
	}
	config.Inbox = turn[0]
	a.routeTurn(&config, turn, exit[0])
	a.graph, err = graph.New(config)
	return err
}
