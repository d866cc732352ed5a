package web

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

func namedTools(names ...string) (tools []tool.Tool) {
	for _, name := range names {
		t := agent.RequestApproval()
		t.Name = name
		tools = append(tools, t)
	}
	return tools
}

func drawn(t testing.TB, a *agent.Agent, view GraphView) *Diagram {
	t.Helper()
	d, err := NewDiagram(a, view)
	require.NoError(t, err)
	return d
}

func builtAgent(t testing.TB, config agent.Config) *agent.Agent {
	t.Helper()
	config.Description = "Works."
	a, err := agent.New(config)
	require.NoError(t, err)
	return a
}

func (s *scene) each(visit func(*node)) {
	for i := 0; s != nil && i < len(s.nodes); i++ {
		visit(s.nodes[i])
		s.nodes[i].inside.each(visit)
	}
}

func TestASupervisorsGateIsMarkedInsideItsSubagents(t *testing.T) {
	worker := builtAgent(t, agent.Config{Name: "worker", Tools: namedTools("pay", "look")})
	d := drawn(t, builtAgent(t, agent.Config{
		Name: "lead", Gates: map[string]agent.Gate{"pay": {}},
		Subagents: []agent.Subagent{{Agent: worker}, {Agent: worker, AsTool: true}, {Agent: worker, Async: true}},
	}), GraphView{Open: "tools:worker|tools:~worker"})
	var gated []engine.NodePath
	d.each(func(n *node) {
		if n.gated {
			gated = append(gated, n.id)
		}
	})
	assert.Equal(t, []engine.NodePath{"tools:worker:tools:pay", "tools:~worker:tools:pay"}, gated)
}

func TestManyToolsShareAClusterThatLightsUp(t *testing.T) {
	config := agent.Config{Name: "clerk", Gates: map[string]agent.Gate{"tool_0": {}}}
	for i := range 30 {
		config.Tools = append(config.Tools, namedTools(fmt.Sprint("tool_", i))...)
	}
	clerk := builtAgent(t, config)
	d := drawn(t, clerk, GraphView{})
	rest := d.find("tools:@tool")
	assert.Equal(t, "29 tools", rest.name)
	busy := Graph{Activity: engine.Activity{Nodes: map[engine.NodePath]engine.Tally{"tools:tool_7": {Running: 1, Done: 2}, "tools:tool_8": {Running: 1}}}}
	assert.Equal(t, glow{status{running, "2 running"}, 2, 0}, busy.glow(rest))
	assert.Zero(t, busy.glow(d.find("tools:tool_0")))

	assert.Nil(t, d.find("tools:tool_7"))
	assert.NotNil(t, drawn(t, clerk, GraphView{}.toggled(rest)).find("tools:tool_7"))
}

// dice makes random teams and graphs, with cycles, joins, long names and nodes that nothing reaches.
type dice struct {
	*rand.Rand
	t     testing.TB
	named int
}

func (d *dice) name() string {
	d.named++
	return fmt.Sprint("n", d.named, strings.Repeat("x", []int{0, 4, 12, 40}[d.IntN(4)]))
}

func (d *dice) agent(depth int) *agent.Agent {
	if d.IntN(2) == 0 {
		return d.graph(depth, 1+d.IntN([]int{4, 8, 40}[depth]))
	}
	config := agent.Config{Name: d.name(), DefaultTools: d.IntN(4) == 0}
	for range d.IntN(8) {
		config.Tools = append(config.Tools, namedTools(d.name())...)
		config.Tools[len(config.Tools)-1].Gated = d.IntN(3) == 0
	}
	hook := func(context.Context, graph.State) (graph.Update, error) { return nil, nil }
	for range d.IntN(3) {
		m := agent.Middleware{Name: d.name()}
		*[]*agent.Hook{&m.BeforeAgent, &m.BeforeModel, &m.AfterModel, &m.AfterAgent}[d.IntN(4)] = hook
		config.Middleware = append(config.Middleware, m)
	}
	for range d.IntN(2*depth + 1) {
		config.Subagents = append(config.Subagents, agent.Subagent{Agent: d.agent(depth - 1), Async: d.IntN(3) == 0})
	}
	return builtAgent(d.t, config)
}

func (d *dice) graph(depth, size int) *agent.Agent {
	config := graph.Config{Name: d.name(), Keys: []graph.Key{agent.Messages}}
	for range size {
		n := graph.Node{Name: d.name(), Run: func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }}
		if depth > 0 && d.IntN(10) == 0 {
			n = d.agent(depth - 1).AsNode(agent.NodeConfig{})
		}
		config.Nodes = append(config.Nodes, n)
	}
	pick := func() string { return config.Nodes[d.IntN(size)].Name }
	config.Edges = []graph.Edge{{From: graph.Start, To: pick()}}
	for range d.IntN(size + size/2 + 2) {
		switch from, to := pick(), pick(); d.IntN(7) {
		case 0:
			config.Joins = append(config.Joins, graph.Join{From: []string{from, pick()}, To: to})
		case 1, 2:
			config.Branches = append(config.Branches, graph.Branch{
				From: from, To: []string{to, graph.End}, Labels: map[string]string{to: d.name()},
				Choose: func(graph.State) ([]graph.Target, error) { return nil, nil },
			})
		default:
			config.Edges = append(config.Edges, graph.Edge{From: from, To: to})
		}
	}
	g, err := graph.New(config)
	require.NoError(d.t, err)
	return agent.FromGraph(g, "Works.")
}

func (b box) holds(p point, slack float64) bool {
	return p.x >= b.x-slack && p.x <= b.x+b.width+slack && p.y >= b.y-slack && p.y <= b.y+b.height+slack
}

func (c curve) at(t float64) point {
	mix := func(a, b, c, d float64) float64 { return (1-t)*(1-t)*((1-t)*a+3*t*b) + t*t*(3*(1-t)*c+t*d) }
	return point{mix(c.start.x, c.first.x, c.second.x, c.end.x), mix(c.start.y, c.first.y, c.second.y, c.end.y)}
}

// faults lists what overlaps or sticks out, and the edges that cross a node or miss their own.
func (s *scene) faults() (faults []string) {
	check := func(fine bool, format string, args ...any) {
		if !fine {
			faults = append(faults, fmt.Sprintf(format, args...))
		}
	}
	bounds, boxes := box{s.left, 0, s.width, s.height}, map[*box]string{}
	for _, n := range s.nodes {
		boxes[&n.box] = n.name
		if n.inside != nil {
			check(n.inside.width < n.width && n.insideAt().y+n.inside.height < n.height, "%s is too small for what it holds", n.name)
			faults = append(faults, n.inside.faults()...)
		}
	}
	for _, e := range s.edges {
		name := e.from.name + " to " + e.to.name
		if e.label != "" {
			boxes[&e.labelBox] = "the label of " + name
		}
		check(e.from.holds(e.curves[0].start, 1) && e.to.holds(e.curves[len(e.curves)-1].end, 3), "%s misses its nodes", name)
		check(!strings.Contains(e.arrow, "NaN"), "%s has no arrow", name)
		for _, c := range e.curves {
			for i := range 17 {
				p := c.at(float64(i) / 16)
				check(bounds.holds(p, 1), "%s is clipped", name)
				for _, n := range s.nodes {
					if n.holds(p, -1) {
						check(false, "%s crosses %s", name, n.name)
					}
				}
			}
		}
	}
	for a, name := range boxes {
		check(bounds.holds(point{a.x, a.y}, 1) && bounds.holds(point{a.x + a.width, a.y + a.height}, 1), "%s is clipped", name)
		for b, other := range boxes {
			apart := math.Abs(a.centre().x-b.centre().x) >= (a.width+b.width)/2 || math.Abs(a.centre().y-b.centre().y) >= (a.height+b.height)/2
			if a != b && !apart {
				check(false, "%s overlaps %s", name, other)
			}
		}
	}
	return faults
}

func TestNothingOverlapsOrIsClippedInRandomGraphs(t *testing.T) {
	for seed := range uint64(120) {
		roll := &dice{Rand: rand.New(rand.NewPCG(seed, 0)), t: t}
		a := roll.agent(2)
		var view GraphView
		for range 3 { // Each round opens or closes clusters, which brings more into view.
			d := drawn(t, a, view)
			require.Empty(t, d.faults(), "seed %d, %+v", seed, view)
			d.each(func(n *node) {
				if n.cluster && roll.IntN(3) > 0 {
					view = view.toggled(n)
				}
			})
		}
	}
}

func BenchmarkDiagram(b *testing.B) {
	roll := &dice{Rand: rand.New(rand.NewPCG(1, 0)), t: b}
	worker := func(name string) agent.Subagent {
		return agent.Subagent{Agent: builtAgent(b, agent.Config{Name: name, Tools: namedTools("search")})}
	}
	for name, a := range map[string]*agent.Agent{
		"a team of three": builtAgent(b, agent.Config{Name: "lead", DefaultTools: true, Subagents: []agent.Subagent{worker("one"), worker("two")}}),
		"40 nodes":        roll.graph(0, 40),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				p := Thread{Agent: a, Graph: Graph{Diagram: drawn(b, a, GraphView{})}}
				require.NoError(b, graphTab(p).Render(b.Context(), &strings.Builder{}))
			}
		})
	}
}
