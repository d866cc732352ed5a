package web

import (
	"slices"
	"strconv"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// addFlow draws the ways between a graph's steps. A join's sources meet in a
// small node of its own, and a step from which nothing follows leads to the end.
func (d *Diagram) addFlow(g *graph.Graph, steps map[string]*node) {
	connect := func(from, to *node, kind string) {
		if !slices.ContainsFunc(d.edges, func(e *edge) bool { return e.from == from && e.to == to }) {
			d.edges = append(d.edges, &edge{from: from, to: to, kind: kind})
		}
	}
	links := g.Links()
	for _, link := range links {
		from, to := steps[link.From], steps[link.To]
		switch {
		case link.From == agent.ModelNode && link.To == link.From: // every agent may go round again, after a summary
		case link.Join > 0:
			join := d.add("join:"+strconv.Itoa(link.Join), member{name: "all", kind: "end"})
			connect(from, join, "flow")
			connect(join, to, "flow")
		case link.Conditional:
			connect(from, to, "branch")
		default:
			connect(from, to, "flow")
		}
	}
	for _, name := range g.Nodes() {
		if !slices.ContainsFunc(links, func(l graph.Link) bool { return l.From == name }) {
			connect(steps[name], steps[graph.End], "flow")
		}
	}
}

// modelOf names the model behind a reply, or behind the report of an agent that is a node.
func modelOf(e engine.Entry) string {
	if e.Subagent == nil || len(e.Subagent.Entries) == 0 {
		return e.Message.Model
	}
	return modelOf(e.Subagent.Entries[len(e.Subagent.Entries)-1])
}

// whereabouts says which nodes a breakpoint lies between.
func whereabouts(b graph.Breakpoint) string {
	var parts []string
	if len(b.After) > 0 {
		parts = append(parts, "after "+strings.Join(b.After, ", "))
	}
	if len(b.Before) > 0 {
		parts = append(parts, "before "+strings.Join(b.Before, ", "))
	}
	return "Paused " + strings.Join(parts, " and ")
}
