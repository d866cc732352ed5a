package web

import (
	"cmp"
	"fmt"
	"slices"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// Diagram is an agent and its team, laid out with some clusters open. It never
// changes, so a page can keep one for as long as it shows that agent.
type Diagram struct {
	Of *agent.Agent
	*scene
}

// scene is the top graph, or what an open cluster holds. Its nodes' places are relative to it.
type scene struct {
	// left is the least x of what it holds.
	left, width, height float64
	nodes               []*node
	edges               []*edge
}

// node is a box of the diagram. A pill, which marks a start, an end or a join, has no id.
type node struct {
	id engine.NodePath
	member
	box
	// covers has the paths whose calls it stands for: its own, or those of a group's tools.
	covers []engine.NodePath
	// stops has the breakpoints that can be set on it.
	stops []stop
	// of is the agent that it runs, if it runs one.
	of *agent.Agent
	// cluster says that it opens and closes, and openByDefault how it starts.
	cluster, openByDefault bool
	// inside is set for an open cluster, and for the tools node, which always shows its members.
	inside *scene
}

type edge struct {
	from, to *node
	// label is set for a conditional edge, and labelBox is where it stands.
	label    string
	labelBox box
	// loop marks an edge that leads back to a step before its own.
	loop   bool
	curves []curve
	arrow  string
}

// The most room that a diagram may take for its subagents to start open. The panel then hardly shrinks it.
const openWidth, openHeight = 580, 430

// NewDiagram lays an agent out, with the clusters open that the view chooses.
func NewDiagram(a *agent.Agent, view GraphView) (*Diagram, error) {
	top, err := drafter{openTeam: true}.graphScene(a, "", nil)
	if err == nil && slices.ContainsFunc(top.nodes, func(n *node) bool { return n.inside != nil }) {
		if fits := top.width <= openWidth && top.height <= openHeight; !fits || view.Open+view.Closed != "" {
			top, err = drafter{view: view, openTeam: fits}.graphScene(a, "", nil)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("lay out the graph of %s: %w", a.Name(), err)
	}
	return &Diagram{a, top}, nil
}

// drafter turns agents into scenes, from the innermost outwards.
type drafter struct {
	view GraphView
	// openTeam opens the top agent's own subagents by default.
	openTeam bool
}

// graphScene draws an agent or subgraph. Chain has the agents above it, whose gates hold in it too.
func (d drafter) graphScene(of graph.Subgraph, at engine.NodePath, chain []agent.Config) (*scene, error) {
	g := of.Graph()
	a, _ := of.(*agent.Agent)
	loop := a != nil && a.HasLoop()
	if loop {
		chain = append(slices.Clip(chain), a.Config())
	}
	s := &scene{}
	steps := map[string]*node{graph.Start: s.add(pill("start"))}
	for _, name := range g.Nodes() {
		n := s.add(newNode(at.Child(name), member{name: name, caption: "step", kind: "agent", icon: iconNode}))
		steps[name], n.stops = n, stopsAt(g, name)
		var err error
		switch sub := g.Subgraph(name); {
		case sub != nil:
			n.caption, n.kind, n.icon = "subgraph", "subagent", iconSubagent
			if _, isAgent := sub.(*agent.Agent); isAgent {
				n.caption = "agent"
			}
			err = d.addCluster(n, sub, chain, at == "")
		case !loop:
		case name == agent.ModelNode:
			n.caption, n.icon = modelCaption(a), iconAgent
		case name == agent.ToolsNode:
			n.caption, n.kind, n.icon = "none", "tool", iconTools
			err = d.addTools(n, a, chain, at == "")
		default:
			n.caption = "middleware"
		}
		if err != nil {
			return nil, err
		}
	}
	steps[graph.End] = s.add(pill("end"))
	s.addFlow(g, steps, loop)
	s.markLoops()
	if loop && at != "" { // Its frame is where it starts and ends.
		s.remove(func(n *node) bool { return n.id == "" || (n == steps[agent.ToolsNode] && n.inside == nil) })
	}
	return s, s.layOut(loop)
}

func (d drafter) addCluster(n *node, of graph.Subgraph, chain []agent.Config, ofTopAgent bool) (err error) {
	n.of, _ = of.(*agent.Agent)
	n.cluster, n.openByDefault = true, ofTopAgent && d.openTeam
	if d.view.isOpen(n) {
		n.inside, err = d.graphScene(of, n.id, chain)
	}
	return err
}

// addTools fills an agent's tools node with its subagents and tools.
func (d drafter) addTools(tools *node, a *agent.Agent, chain []agent.Config, top bool) error {
	members := team(chain...)
	if a.HasTool(agent.StartTaskTool) {
		members = append(members, backgroundTools(chain))
	}
	tray := &scene{}
	for _, m := range members {
		n := newNode(tools.id.Child(m.name), m)
		switch {
		case m.sub != nil && m.sub.Async:
			n = newNode(tools.id.Background(m.name), m)
		case m.group != "":
			n = d.groupNode(tools.id, m, a.Graph())
		case m.kind != "subagent":
			n.stops = stopsAt(a.Graph(), agent.ToolsNode+"/"+m.name)
		}
		if tray.find(n.id) != nil { // one subagent, offered in two ways
			continue
		}
		if tray.add(n); m.kind != "subagent" || m.group != "" {
			continue
		}
		subagents := a.Subagents()
		sub := subagents[slices.IndexFunc(subagents, func(s agent.Subagent) bool { return s.Agent.Name() == m.name })].Agent
		n.stops = stopsAround(sub.Graph())
		if err := d.addCluster(n, sub, chain, top && m.sub != nil); err != nil {
			return err
		}
	}
	if len(tray.nodes) > 0 {
		tools.caption, tools.inside = "", tray.pack(top)
	}
	return nil
}

func (d drafter) groupNode(tools engine.NodePath, m member, owner *graph.Graph) *node {
	n := &node{id: tools.Child("@" + m.group), member: m, cluster: true}
	inside := &scene{}
	for _, t := range m.tools {
		one := inside.add(newNode(tools.Child(t.name), t))
		one.stops, n.covers = stopsAt(owner, agent.ToolsNode+"/"+t.name), append(n.covers, one.id)
	}
	if d.view.isOpen(n) {
		n.inside = inside.pack(true)
	}
	return n
}

func newNode(id engine.NodePath, m member) *node {
	return &node{id: id, member: m, covers: []engine.NodePath{id}}
}

func pill(name string) *node { return &node{member: member{name: name, kind: "end"}} }

func modelCaption(a *agent.Agent) string {
	if isScripted(modelName(a)) {
		return "scripted"
	}
	return cmp.Or(modelName(a), "its caller's")
}

// tray reports whether the node is a tools node that shows its members.
func (n *node) tray() bool { return n.inside != nil && !n.cluster }

func (n *node) background() bool { return n.sub != nil && n.sub.Async }

func (s *scene) add(n *node) *node {
	s.nodes = append(s.nodes, n)
	return n
}

func (s *scene) remove(gone func(*node) bool) {
	s.nodes = slices.DeleteFunc(s.nodes, gone)
	s.edges = slices.DeleteFunc(s.edges, func(e *edge) bool { return gone(e.from) || gone(e.to) })
}

// find returns a node that is drawn, at any depth, or nil.
func (s *scene) find(id engine.NodePath) *node {
	if s == nil || id == "" {
		return nil
	}
	for _, n := range s.nodes {
		if n.id == id {
			return n
		}
		if found := n.inside.find(id); found != nil {
			return found
		}
	}
	return nil
}

// markLoops finds the edges that lead back, on a walk from the first node and then from any that it missed.
func (s *scene) markLoops() {
	below := map[*node]bool{} // true while the walk is below a node, and false after that
	var walk func(*node)
	walk = func(from *node) {
		if _, visited := below[from]; visited {
			return
		}
		below[from] = true
		for _, e := range s.edges {
			if e.from == from {
				e.loop = below[e.to]
				walk(e.to)
			}
		}
		below[from] = false
	}
	for _, n := range s.nodes {
		walk(n)
	}
}
