package graph

import (
	"fmt"
	"maps"
	"slices"
)

// Link is a way from one node to another, for drawing the graph.
type Link struct {
	From, To string
	// Conditional marks a choice of a branch or of a node's Goto.
	Conditional bool
	// Label says when a conditional link is taken, if the graph tells.
	Label string
	// Join is the link's place in Config.Joins, counting from 1, or 0.
	Join int
}

// Links lists the edges, the branches' choices, the nodes' own, and then the joins' sources.
func (g *Graph) Links() []Link {
	var links []Link
	for _, edge := range g.config.Edges {
		links = append(links, Link{From: edge.From, To: edge.To})
	}
	for _, branch := range g.config.Branches {
		for _, to := range branch.To {
			links = append(links, Link{From: branch.From, To: to, Conditional: true, Label: branch.Labels[to]})
		}
	}
	for _, node := range g.config.Nodes {
		for _, to := range node.Goto {
			links = append(links, Link{From: node.Name, To: to, Conditional: true, Label: node.Labels[to]})
		}
	}
	for i, join := range g.config.Joins {
		for _, from := range join.From {
			links = append(links, Link{From: from, To: join.To, Join: i + 1})
		}
	}
	return links
}

func checkLabels(from string, labels map[string]string, targets []string) error {
	for _, to := range slices.Sorted(maps.Keys(labels)) {
		if !slices.Contains(targets, to) {
			return fmt.Errorf("a label is for the way from %q to %q, which is not among its choices: correct or remove the label", from, to)
		}
	}
	return nil
}
