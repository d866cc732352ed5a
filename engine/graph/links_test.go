package graph_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine/graph"
)

func TestALabelMustNameOneOfTheChoices(t *testing.T) {
	_, err := graph.New(graph.Config{
		Name: "press", Edges: []graph.Edge{{From: graph.Start, To: "check"}},
		Nodes: []graph.Node{{
			Name: "check", Goto: []string{graph.End}, Labels: map[string]string{"end": "done"},
			Run: func(context.Context, *graph.Call) (graph.Update, error) { return nil, nil },
		}},
	})
	assert.ErrorContains(t, err, `a label is for the way from "check" to "end", which is not among its choices`)
}
