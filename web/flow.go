package web

import (
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// addFlow draws the ways between a graph's steps. A join's sources meet in a
// small node of its own, and a step from which nothing follows leads to the end.
func (s *scene) addFlow(g *graph.Graph, steps map[string]*node, loop bool) {
	links, joins := g.Links(), map[int]*node{}
	for _, link := range links {
		from, to := steps[link.From], steps[link.To]
		switch {
		case loop && from == to: // every agent may go round again, after a summary
		case link.Join > 0:
			if joins[link.Join] == nil {
				joins[link.Join] = s.add(pill("all"))
			}
			s.connect(from, joins[link.Join], "")
			s.connect(joins[link.Join], to, "")
		case link.Conditional && loop:
			s.connect(from, to, turnLabel(link))
		case link.Conditional:
			s.connect(from, to, choiceLabel(link))
		default:
			s.connect(from, to, "")
		}
	}
	for _, name := range g.Nodes() {
		if !slices.ContainsFunc(links, func(l graph.Link) bool { return l.From == name }) {
			s.connect(steps[name], steps[graph.End], "")
		}
	}
}

// connect adds an edge, which is conditional if it has a label. Of two between the same nodes, the first stands.
func (s *scene) connect(from, to *node, label string) {
	if !slices.ContainsFunc(s.edges, func(e *edge) bool { return e.from == from && e.to == to }) {
		s.edges = append(s.edges, &edge{from: from, to: to, label: label})
	}
}

// turnLabel says when an agent's loop takes one of its branches.
func turnLabel(link graph.Link) string {
	switch {
	case link.To == agent.ToolsNode:
		return "tool calls"
	case link.To == graph.End || strings.HasSuffix(link.To, ".after_agent"):
		return "answer"
	case link.From == agent.ModelNode:
		return "reply"
	}
	return "answer refused"
}

func choiceLabel(link graph.Link) string {
	switch {
	case strings.TrimSpace(link.Label) != "":
		return link.Label
	case link.To == graph.End:
		return "finish"
	case link.To == link.From:
		return "again"
	}
	return "to " + link.To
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
	for _, side := range []struct {
		word  string
		names []string
	}{{"after ", b.After}, {"before ", b.Before}} {
		var names []string
		for _, name := range side.names {
			names = append(names, breakpointNames.Replace(name))
		}
		if len(names) > 0 {
			parts = append(parts, side.word+strings.Join(names, ", "))
		}
	}
	return "Paused " + strings.Join(parts, " and ")
}

var breakpointNames = strings.NewReplacer(graph.Start, "its first step", graph.End, "its last step", agent.ToolsNode+"/", "")
