package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/d2lang/dagro"

	"atelier/engine/agent"
	"atelier/engine/graph"
)

// Diagram is an agent and its team, laid out. It never changes, so a page can
// keep one for as long as it shows that agent.
type Diagram struct {
	Of            *agent.Agent
	width, height float64
	nodes         []*node
	edges         []*edge
}

// node is a box of the diagram. Its id is a graph node's name, or a path of
// members below the tools node.
type node struct {
	id string
	member
	// x and y are the centre.
	x, y, width, height float64
}

type edge struct {
	from, to *node
	// kind is flow or branch between steps, and inline or background to a member.
	kind string
	// loop marks an edge that leads back to a step before its own.
	loop bool
	// drop is how many rows further down than the next its target stands.
	drop        int
	path, arrow string
}

// teamDepth is how many levels of subagents the diagram opens.
const teamDepth = 3

// NewDiagram lays an agent out.
func NewDiagram(a *agent.Agent) (*Diagram, error) {
	d := &Diagram{Of: a}
	members := team(a.Config())
	steps := map[string]*node{graph.Start: d.add(graph.Start, member{name: "start", kind: "end"})}
	for _, name := range a.Graph().Nodes() {
		step := member{name: name, caption: "step", kind: "agent", icon: iconAgent}
		switch name {
		case agent.ModelNode:
			step.caption = modelCaption(a)
		case agent.ToolsNode:
			step.caption, step.kind, step.icon = "in parallel", "tool", iconTools
			if len(members) == 0 {
				step.caption = "none"
			}
		}
		if a.Graph().Subgraph(name) != nil {
			step.caption, step.kind, step.icon = "agent", "subagent", iconSubagent
		}
		steps[name] = d.add(name, step)
	}
	steps[graph.End] = d.add(graph.End, member{name: "end", kind: "end"})

	d.addFlow(a.Graph(), steps)
	if tools := steps[agent.ToolsNode]; tools != nil {
		d.addTeam(tools, []agent.Config{a.Config()})
	}
	if err := d.layOut(); err != nil {
		return nil, fmt.Errorf("lay out the graph of %s: %w", a.Name(), err)
	}
	return d, nil
}

func modelCaption(a *agent.Agent) string {
	if isScripted(modelName(a)) {
		return "scripted"
	}
	return cmp.Or(modelName(a), "its caller's")
}

func (d *Diagram) addTeam(owner *node, chain []agent.Config) {
	for _, m := range team(chain...) {
		n := d.add(memberID(owner.id, m.name, m.sub != nil && m.sub.Async), m)
		e := &edge{from: owner, to: n, kind: "inline"}
		d.edges = append(d.edges, e)
		if m.sub == nil {
			continue
		}
		if m.sub.Async {
			e.kind = "background"
		}
		if len(chain) < teamDepth {
			d.addTeam(n, append(slices.Clip(chain), m.sub.Agent.Config()))
		}
	}
}

// memberID keeps a background subagent apart from the same agent used inline.
func memberID(owner, name string, background bool) string {
	if background {
		return owner + "/&" + name
	}
	return owner + "/" + name
}

// The measures of a node, in pixels. Names are monospaced, so their width is known.
const (
	nodeHeight   = 44
	nodePadding  = 46 // the icon and both margins
	gateWidth    = 20
	nameAdvance  = 7.3
	smallAdvance = 6.2
	labelLimit   = 26
)

func (d *Diagram) add(id string, m member) *node {
	if at := slices.IndexFunc(d.nodes, func(n *node) bool { return n.id == id }); at >= 0 {
		return d.nodes[at]
	}
	n := &node{id: id, member: m, width: 52, height: 22}
	if m.kind != "end" {
		// The caption gives way to a status, which must fit too.
		text := max(labelWidth(m.name, nameAdvance), labelWidth(m.caption, smallAdvance), 64)
		n.width, n.height = math.Ceil(nodePadding+text), nodeHeight
	}
	if m.gated {
		n.width += gateWidth
	}
	d.nodes = append(d.nodes, n)
	return n
}

func labelWidth(text string, advance float64) float64 {
	return advance * float64(min(labelLimit, utf8.RuneCountInString(text)))
}

func (d *Diagram) layOut() error {
	g := dagro.NewGraph(dagro.GraphOptions{Multigraph: true}).SetGraph(dagro.Attrs{
		"rankdir": "TB", "nodesep": 24, "ranksep": 36, "marginx": 16, "marginy": 8,
	})
	for _, n := range d.nodes {
		g.SetNode(n.id, dagro.Attrs{"width": n.width, "height": n.height})
	}
	// Loops are left out: they are drawn around the nodes, which then stay in line.
	d.markLoops(d.nodes[0], map[*node]bool{})
	d.stagger()
	for _, e := range d.edges {
		if !e.loop {
			g.SetEdge(e.from.id, e.to.id, dagro.Attrs{"minlen": 1 + e.drop})
		}
	}
	if err := dagro.Layout(g); err != nil {
		return err
	}
	for _, n := range d.nodes {
		placed, _ := g.Node(n.id).(dagro.Attrs)
		n.x, _ = placed["x"].(float64)
		n.y, _ = placed["y"].(float64)
		d.width = max(d.width, n.x+n.width/2+loopReach)
		d.height = max(d.height, n.y+n.height/2+8)
	}
	for _, e := range d.edges {
		placed, _ := g.EdgeByArgs(e.from.id, e.to.id).(dagro.Attrs)
		points, _ := placed["points"].([]dagro.Point)
		e.route(points)
	}
	return nil
}

// markLoops walks from a node. A node in open has been visited, and is true while the walk is below it.
func (d *Diagram) markLoops(from *node, open map[*node]bool) {
	open[from] = true
	for _, e := range d.edges {
		if e.from != from {
			continue
		}
		above, visited := open[e.to]
		if e.loop = above; !visited {
			d.markLoops(e.to, open)
		}
	}
	open[from] = false
}
