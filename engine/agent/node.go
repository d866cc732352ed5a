package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// NodeConfig says how an agent works as a node of a graph. With the zero value
// it shares the graph's conversation: it reads Messages, and adds its own to them.
type NodeConfig struct {
	// Name is the node's. The default is the agent's.
	Name string
	// Input, if set, gives the agent a conversation of its own that starts with
	// this text. Only its final answer joins the graph's, and unfolds to the rest.
	Input func(call *graph.Call) (string, error)
	// Quiet keeps the agent's words out of the graph's conversation.
	Quiet bool
	// Output, if set, makes further writes of the agent's final state: see FinalAnswer.
	Output func(call *graph.Call, final graph.State) (graph.Update, error)
}

// cueID names the message that gives an agent its turn after another's reply,
// which a model would otherwise take for the start of its own. It is not shared.
const cueID = "cue"

// AsNode returns a node that runs the agent, with its gates, middleware and
// subagents. A notification from one of its tasks is new input for the top graph.
func (a *Agent) AsNode(config NodeConfig) graph.Node {
	n := agentNode{a, config}
	node := graph.Node{Name: cmp.Or(config.Name, a.Name()), Run: n.run, Close: n.close, Subgraph: a, Keys: []graph.Key{summaryKey}}
	if config.Input == nil || !config.Quiet {
		node.Needs = []graph.Key{Messages}
	}
	return node
}

type agentNode struct {
	agent *Agent
	NodeConfig
}

func (n agentNode) run(ctx context.Context, call *graph.Call) (graph.Update, error) {
	final, err := n.invoke(ctx, call)
	if err != nil {
		return nil, fmt.Errorf("agent %s: %w", n.agent.Name(), err)
	}
	if err := Unfinished(final); err != nil {
		return nil, err
	}
	answer, err := FinalAnswer(final)
	if err != nil {
		return nil, err
	}
	update := n.said(call, final, llm.Message{Text: answer})
	if n.Output == nil {
		return update, nil
	}
	more, err := n.Output(call, final)
	return append(update, more...), err
}

func (n agentNode) invoke(ctx context.Context, call *graph.Call) (graph.State, error) {
	g := n.agent.graph
	if n.Input != nil {
		text, err := n.Input(call)
		if err != nil {
			return graph.State{}, err
		}
		if strings.TrimSpace(text) == "" {
			return graph.State{}, fmt.Errorf("the Input of node %s gave it no text", call.Node)
		}
		news, err := n.news(call.State)
		if err != nil {
			return graph.State{}, err
		}
		return g.Invoke(ctx, append(Say(text), news...))
	}
	reply, later, err := lastReply(call.State)
	if err != nil {
		return graph.State{}, err
	}
	var cue graph.Update
	// A structured answer is followed by the result that accepts it.
	answered := len(later) == 0 || (reply.Extra.Response != nil && later[len(later)-1].Role == llm.Tool)
	if hasLoop := n.agent.tools != nil; hasLoop && reply.Role == llm.AI && answered {
		cue = graph.Update{Messages.Add(llm.Message{ID: cueID, Role: llm.Human, Text: "It is your turn, " + n.agent.Name() + ". Go on from the conversation above."})}
	}
	return g.InvokeShared(ctx, cue)
}

// news returns the notifications from the agent's tasks since a person last
// spoke. With its text alone, it would start them again.
func (n agentNode) news(s graph.State) (news graph.Update, _ error) {
	if !slices.ContainsFunc(n.agent.config.Subagents, func(sub Subagent) bool { return sub.Async || sub.Agent.depth > 0 }) {
		return nil, nil
	}
	for i := Messages.Len(s) - 1; i >= 0; i-- {
		m, err := Messages.At(s, i)
		if err != nil || m.Spoken() {
			return news, err
		}
		if notice := m.Extra.Notification; notice != nil && n.agent.starts(notice.Agent) {
			news = slices.Insert(news, 0, Messages.Add(m))
		}
	}
	return news, nil
}

// starts reports whether the agent, or an inline one below it, can start tasks of the named agent.
func (a *Agent) starts(name string) bool {
	return slices.ContainsFunc(a.config.Subagents, func(sub Subagent) bool {
		return (sub.Async && sub.Agent.Name() == name) || (!sub.Async && sub.Agent.starts(name))
	})
}

// close keeps what the agent had said and done when new input overtook it.
func (n agentNode) close(ctx context.Context, call *graph.Call) (graph.Update, error) {
	reached, started, err := n.agent.graph.Overtaken(ctx, call)
	if !started {
		return nil, err
	}
	return n.said(call, reached, llm.Message{Stopped: true}), nil
}

// said returns what the graph's conversation gains: the agent's messages if it shares that, and else the report.
func (n agentNode) said(call *graph.Call, reached graph.State, report llm.Message) graph.Update {
	switch {
	case n.Quiet && n.Input != nil:
		return nil
	case n.Quiet:
		return sharedSummary(call.State, reached, Messages.Len(call.State))
	case n.Input == nil:
		changes := slices.DeleteFunc(Messages.Changes(call.State, reached), func(w graph.Write) bool { return w.ID == cueID })
		shared := Messages.Len(reached)
		if _, index := graph.SplitCallID(call.ID); index > 0 { // what earlier calls say goes before its own messages
			shared = Messages.Len(call.State)
		}
		return append(changes, sharedSummary(call.State, reached, shared)...)
	}
	report.ID, report.Role, report.Name, report.Extra.Delegation = uuid.NewString(), llm.AI, n.agent.Name(), call.ID
	return graph.Update{Messages.Add(report)}
}

// adoptNodes lists the agents that a graph has as nodes as its subagents, so
// that an engine knows them and a supervisor's gates can name their tools.
func (a *Agent) adoptNodes() {
	for _, node := range a.graph.Nodes() {
		member, ok := a.graph.Subgraph(node).(*Agent)
		if ok && !slices.ContainsFunc(a.config.Subagents, func(s Subagent) bool { return s.Agent == member }) {
			a.config.Subagents = append(a.config.Subagents, Subagent{Agent: member})
			a.depth = max(a.depth, min(member.depth+1, maxDepth))
		}
	}
}
