package graph_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/graph"
)

// How graphs run is tested in package engine, on a real database.

func valid() graph.Config {
	nothing := func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil }
	return graph.Config{
		Name:  "flow",
		Keys:  []graph.Key{graph.NewValue[int]("count")},
		Nodes: []graph.Node{{Name: "a", Run: nothing}, {Name: "b", Run: nothing}},
		Edges: []graph.Edge{{From: graph.Start, To: "a"}},
		Branches: []graph.Branch{{From: "a", To: []string{"b", graph.End}, Choose: func(graph.State) ([]graph.Target, error) {
			return graph.To("b"), nil
		}}},
	}
}

func TestAGraphListsItsLinks(t *testing.T) {
	g, err := graph.New(valid())
	require.NoError(t, err)
	assert.Equal(t, []graph.Link{
		{From: graph.Start, To: "a"}, {From: "a", To: "b", Conditional: true}, {From: "a", To: graph.End, Conditional: true},
	}, g.Links())
}

func TestNewNamesEachMistake(t *testing.T) {
	for want, spoil := range map[string]func(*graph.Config){
		"it needs a Name":               func(c *graph.Config) { c.Name = "" },
		`two keys are named "count"`:    func(c *graph.Config) { c.Keys = append(c.Keys, graph.NewMap[int]("count")) },
		`two nodes are named "a"`:       func(c *graph.Config) { c.Nodes[1].Name = "a" },
		`cannot be named "a|b"`:         func(c *graph.Config) { c.Nodes[1].Name = "a|b" },
		`cannot be named "__end__"`:     func(c *graph.Config) { c.Nodes[1].Name = graph.End },
		`node "b" has nothing to run`:   func(c *graph.Config) { c.Nodes[1].Run = nil },
		"needs both To and Choose":      func(c *graph.Config) { c.Branches[0].Choose = nil },
		`from "a" to "c" must join two`: func(c *graph.Config) { c.Branches[0].To[0] = "c" },
		"nothing runs first":            func(c *graph.Config) { c.Edges = nil },
		`its Inbox "c"`:                 func(c *graph.Config) { c.Inbox = "c" },
		`from "b" to "d" must join two`: func(c *graph.Config) { c.Nodes[1].Goto = []string{"d"} },
		`from "d" to "b" must join two`: func(c *graph.Config) { c.Joins = []graph.Join{{From: []string{"a", "d"}, To: "b"}} },
		"waits for nothing":             func(c *graph.Config) { c.Joins = []graph.Join{{To: "b"}} },
		"has a negative number":         func(c *graph.Config) { c.Nodes[0].Retry = &graph.Retry{Wait: -1} },
		`a breakpoint names "c"`:        func(c *graph.Config) { c.Breakpoints.After = []string{"c"} },
	} {
		config := valid()
		spoil(&config)
		_, err := graph.New(config)
		assert.ErrorContains(t, err, want)
	}
}

func TestChangesLeadFromOneStateOfAListToALaterOne(t *testing.T) {
	type item struct{ ID, Text string }
	items := graph.NewList("items", func(i item) string { return i.ID })
	from := graph.State{}.With(graph.Update{items.Add(item{"kept", "1"}), items.Add(item{"", "2"}), items.Add(item{"edited", "3"}), items.Add(item{"gone", "4"})})
	to := from.With(graph.Update{items.Add(item{"edited", "5"}), items.Delete("gone"), items.Add(item{"", "6"}), items.Add(item{"new", "7"})})

	changes := items.Changes(from, to)
	assert.Len(t, changes, 4)
	got, err := items.Get(from.With(changes))
	require.NoError(t, err)
	assert.Equal(t, []item{{"kept", "1"}, {"", "2"}, {"edited", "5"}, {"", "6"}, {"new", "7"}}, got)
}
