package graph_test

import (
	"context"
	"encoding/json"
	"fmt"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/example"
)

// One node fans out to a call for each word, and a reducer adds up what they write.
func ExampleGraph() {
	words := graph.NewValue[[]string]("words")
	letters := graph.NewReduced("letters", func(sum, n int) int { return sum + n })

	split := func(_ context.Context, call *graph.Call) (graph.Update, error) {
		list, err := words.Get(call.State)
		var targets []graph.Target
		for _, word := range list {
			targets = append(targets, graph.Send("count", word))
		}
		return graph.Update{graph.FanOut(targets...)}, err
	}
	count := func(_ context.Context, call *graph.Call) (graph.Update, error) {
		var word string
		err := json.Unmarshal(call.Input, &word)
		return graph.Update{letters.Write(len(word))}, err
	}
	g := example.Must(graph.New(graph.Config{
		Name:  "counter",
		Keys:  []graph.Key{words, letters},
		Nodes: []graph.Node{{Name: "split", Run: split, Goto: []string{"count"}}, {Name: "count", Run: count}},
		Edges: []graph.Edge{{From: graph.Start, To: "split"}},
	}))

	state := example.Run(agent.FromGraph(g, ""), graph.Update{words.Write([]string{"tide", "bee"})})
	fmt.Println(example.Must(letters.Get(state)))
	// Output: 7
}
