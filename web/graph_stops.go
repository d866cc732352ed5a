package web

import (
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
)

// The fields of the breakpoints' form. Each value is a breakpoint's name.
const (
	SetBefore   = "set-before"
	SetAfter    = "set-after"
	ClearBefore = "clear-before"
	ClearAfter  = "clear-after"
)

// stop is a breakpoint that a node can have.
type stop struct {
	// name is the engine's, "<agent>:<node>".
	name  string
	after bool
	// fixed says that the graph's code sets it.
	fixed bool
}

// stopsAt returns those before and after a node, or one tool's calls.
func stopsAt(g *graph.Graph, name string) []stop {
	own := g.Breakpoints()
	fixed := func(names []string) bool { return slices.Contains(names, name) || slices.Contains(names, "*") }
	return []stop{{g.Name() + ":" + name, false, fixed(own.Before)}, {g.Name() + ":" + name, true, fixed(own.After)}}
}

// stopsAround returns those at a subagent's start and end.
func stopsAround(g *graph.Graph) []stop {
	own := g.Breakpoints()
	return []stop{
		{g.Name() + ":" + graph.Start, false, slices.Contains(own.Before, graph.Start)},
		{g.Name() + ":" + graph.End, true, slices.Contains(own.After, graph.End)},
	}
}

func (s stop) side() string {
	if s.after {
		return "after"
	}
	return "before"
}

func (g Graph) holds(s stop) bool {
	if s.after {
		return s.fixed || slices.Contains(g.Breakpoints.After, s.name)
	}
	return s.fixed || slices.Contains(g.Breakpoints.Before, s.name)
}

// toggleField is the form's field that sets the breakpoint, or clears it if it is set.
func (g Graph) toggleField(s stop) string {
	switch held := g.holds(s); {
	case held && s.after:
		return ClearAfter
	case held:
		return ClearBefore
	case s.after:
		return SetAfter
	}
	return SetBefore
}

// standing lists the thread's breakpoints, those inside closed clusters too.
func (g Graph) standing() (stops []stop) {
	for _, name := range g.Breakpoints.Before {
		stops = append(stops, stop{name: name})
	}
	for _, name := range g.Breakpoints.After {
		stops = append(stops, stop{name: name, after: true})
	}
	return stops
}

func (s stop) String() string {
	colon := strings.LastIndex(s.name, ":")
	return s.name[:max(colon, 0)] + ", " + s.side() + " " + breakpointNames.Replace(s.name[colon+1:])
}

// reach says what a breakpoint on the node covers.
func (n *node) reach() string {
	switch name := n.stops[0].name; {
	case strings.HasSuffix(name, ":"+graph.Start):
		return "Holds " + n.name + " before its first step or after its last, inline or as a task."
	case strings.HasSuffix(name, ":"+agent.ToolsNode+"/"+n.name):
		return "Holds each step that calls " + n.name + ", with the other calls of that step."
	case n.tray():
		return "Holds each step that calls any tool or subagent here."
	}
	return "Holds each step that runs " + n.name + ", until you continue."
}
