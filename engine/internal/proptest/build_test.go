package proptest_test

import (
	"context"
	"encoding/json"

	"atelier/engine/graph"
)

// One key of each kind.
var (
	ticks   = graph.NewReduced("ticks", func(sum, n int) int { return sum + n })
	reduced = graph.NewReduced("reduced", reduce)
	log     = graph.NewList[string]("log", nil)
	items   = graph.NewList("items", func(i item) string { return i.ID })
	table   = graph.NewMap[string]("table")
	// values has a key for each node, and for each id that an input can name.
	values = []string{"a", "b", "c", "n0", "n1", "n2", "n3", "n4", "n5"}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(s graph.State) world {
	w := world{must(ticks.Get(s)), map[string]string{}, must(reduced.Get(s)), must(log.Get(s)), must(items.Get(s)), must(table.Get(s))}
	for _, key := range values {
		if value := must(graph.NewValue[*string](key).Get(s)); value != nil {
			w.Values[key] = *value
		}
	}
	return w
}

func updateOf(changes []write) (update graph.Update) {
	for _, c := range changes {
		update = append(update, map[string]graph.Write{
			"tick": ticks.Write(1), "set": graph.NewValue[string](c.ID).Write(c.Text), "reduce": reduced.Write(c.Text),
			"append": log.Add(c.Text), "add": items.Add(item{c.ID, c.Text}), "remove": items.Delete(c.ID),
			"put": table.Put(c.ID, c.Text), "delete": table.Delete(c.ID),
		}[c.Kind])
	}
	return update
}

func names(lists ...[]int) (all []string) {
	for _, list := range lists {
		for _, node := range list {
			all = append(all, name(node))
		}
	}
	return all
}

// build makes a real graph of a program.
func (p *program) build() *graph.Graph {
	config := graph.Config{Name: "random", Keys: []graph.Key{ticks, reduced, log, items, table}}
	for _, key := range values {
		config.Keys = append(config.Keys, graph.NewValue[string](key))
	}
	for _, to := range p.Start {
		config.Edges = append(config.Edges, graph.Edge{From: graph.Start, To: name(to)})
	}
	for _, j := range p.Joins {
		config.Joins = append(config.Joins, graph.Join{From: names(j.From), To: name(j.To)})
	}
	for i, n := range p.Nodes {
		config.Nodes = append(config.Nodes, p.buildNode(i))
		for _, to := range n.Edges {
			config.Edges = append(config.Edges, graph.Edge{From: name(i), To: name(to)})
		}
		if n.Branch != nil {
			config.Branches = append(config.Branches, graph.Branch{From: name(i), To: names(n.Branch), Choose: func(s graph.State) ([]graph.Target, error) {
				return graph.To(name(n.Branch[read(s).Ticks%2])), nil
			}})
		}
		if n.Break {
			config.Breakpoints.Before = append(config.Breakpoints.Before, name(i))
		}
	}
	return must(graph.New(config))
}

func (p *program) buildNode(index int) graph.Node {
	n := p.Nodes[index]
	var invoke func(context.Context, graph.Update) (graph.State, error)
	if n.Shared {
		invoke = n.Child.build().InvokeShared
	} else if n.Child != nil {
		invoke = n.Child.build().Invoke
	}
	run := func(ctx context.Context, c *graph.Call) (_ graph.Update, err error) {
		var input, answer string
		var child graph.State
		if c.Input != nil {
			err = json.Unmarshal(c.Input, &input)
		}
		if err == nil && n.Pause {
			answer, err = graph.Pause[string](ctx, "?")
		}
		if err == nil && invoke != nil {
			child, err = invoke(ctx, nil)
		}
		changes, commands := p.act(call{index, input}, read(c.State), answer, read(child))
		update := updateOf(changes)
		for _, to := range commands {
			if to.input == "" {
				update = append(update, graph.Goto(name(to.node)))
			} else {
				update = append(update, graph.FanOut(graph.Send(name(to.node), to.input)))
			}
		}
		return update, err
	}
	return graph.Node{Name: name(index), Run: run, Goto: names(n.Goto, n.Back, n.Sends)}
}
