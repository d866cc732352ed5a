package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Breakpoints returns those that hold for all of a thread's runs, each named
// "<agent>:<node>". A task has those of its root thread.
func (e *Engine) Breakpoints(ctx context.Context, threadID string) (graph.Breakpoints, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return graph.Breakpoints{}, err
	}
	return threadBreakpoints(r, t)
}

func threadBreakpoints(r models.Reader, t models.Thread) (graph.Breakpoints, error) {
	root, err := r.Thread(t.Root())
	if err != nil {
		return graph.Breakpoints{}, err
	}
	return decodeBreakpoints(root.Breakpoints)
}

// SetBreakpoints adds to a thread's breakpoints. Each is named "<agent>:<node>", and
// holds wherever that agent runs for the root thread: at the top, inline or as a
// task. An active run takes them up from its next step.
func (e *Engine) SetBreakpoints(ctx context.Context, threadID string, b graph.Breakpoints) error {
	return e.editBreakpoints(ctx, threadID, func(t models.Thread, standing *graph.Breakpoints) error {
		standing.Before, standing.After = sortedUnion(standing.Before, b.Before), sortedUnion(standing.After, b.After)
		return e.CheckBreakpoints(t.Agent, b)
	})
}

// ClearBreakpoints removes some of a thread's breakpoints. A run that waits at one still waits to be continued.
func (e *Engine) ClearBreakpoints(ctx context.Context, threadID string, b graph.Breakpoints) error {
	return e.editBreakpoints(ctx, threadID, func(_ models.Thread, standing *graph.Breakpoints) error {
		standing.Before = slices.DeleteFunc(standing.Before, func(name string) bool { return slices.Contains(b.Before, name) })
		standing.After = slices.DeleteFunc(standing.After, func(name string) bool { return slices.Contains(b.After, name) })
		return nil
	})
}

func sortedUnion(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (e *Engine) editBreakpoints(ctx context.Context, threadID string, edit func(models.Thread, *graph.Breakpoints) error) error {
	return e.write(ctx, func(c *change) error {
		t, err := findThread(c.Reader, threadID)
		if err != nil {
			return err
		}
		standing, err := threadBreakpoints(c.Reader, t)
		if err != nil {
			return err
		}
		if err := edit(t, &standing); err != nil {
			return err
		}
		c.signal(topic{about: aboutBreakpoints})
		c.signalAll()
		data, _ := json.Marshal(standing) // strings cannot fail
		return c.SetBreakpoints(t.Root(), string(data))
	})
}

// CheckBreakpoints reports one that SetBreakpoints would refuse on a thread of the named agent.
func (e *Engine) CheckBreakpoints(agentName string, b graph.Breakpoints) error {
	top, err := e.Agent(agentName)
	if err != nil {
		return err
	}
	team := gatherTeam(nil, top)
	for _, name := range slices.Concat(b.Before, b.After) {
		colon := strings.LastIndex(name, ":")
		owner := name[:max(colon, 0)]
		// Each agent has a general-purpose subagent of its own, so several may share the name.
		named := slices.DeleteFunc(slices.Clone(team), func(member graph.Subgraph) bool { return member.Graph().Name() != owner })
		if len(named) == 0 {
			return invalid("the breakpoint %q names no agent of %s's team: write <agent>:<node>, as in %s:*", name, agentName, agentName)
		}
		if err := named[0].Graph().CheckBreakpoints(durable.BreakpointsOf(b, owner, false)); err != nil {
			return invalid("%v", err)
		}
		tool, atTool := strings.CutPrefix(name[colon+1:], agent.ToolsNode+"/")
		mayCall := func(member graph.Subgraph) bool {
			a, ok := member.(*agent.Agent)
			return !ok || !a.HasLoop() || a.HasTool(tool)
		}
		if atTool && !slices.ContainsFunc(named, mayCall) {
			return invalid("the breakpoint %q names a tool that %s lacks: choose one from its graph", name, owner)
		}
	}
	return nil
}

// gatherTeam adds an agent or subgraph to a list, with all below it.
func gatherTeam(team []graph.Subgraph, member graph.Subgraph) []graph.Subgraph {
	g := member.Graph()
	if slices.ContainsFunc(team, func(known graph.Subgraph) bool { return known.Graph() == g }) {
		return team
	}
	team = append(team, member)
	for _, node := range g.Nodes() {
		if below := g.Subgraph(node); below != nil {
			team = gatherTeam(team, below)
		}
	}
	if a, ok := member.(*agent.Agent); ok {
		for _, sub := range a.Subagents() {
			team = gatherTeam(team, sub.Agent)
		}
	}
	return team
}
