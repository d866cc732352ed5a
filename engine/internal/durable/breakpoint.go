package durable

import "strings"

// Breakpoints is graph.Breakpoints.
type Breakpoints struct {
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

// Breakpoint is the request that a graph raises at one. Its answer is null.
type Breakpoint struct {
	Type string `json:"type"`
	// Breakpoints has the nodes that made the graph wait.
	Breakpoints
}

// BreakpointsOf returns those of a run's breakpoints that are meant for one graph. A run
// names a node of its top graph plainly, and any graph's as "<graph>:<node>".
func BreakpointsOf(b Breakpoints, graph string, top bool) Breakpoints {
	pick := func(names []string) (nodes []string) {
		for _, name := range names {
			colon := strings.LastIndex(name, ":")
			if (colon < 0 && top) || (colon >= 0 && name[:colon] == graph) {
				nodes = append(nodes, name[colon+1:])
			}
		}
		return nodes
	}
	return Breakpoints{pick(b.Before), pick(b.After)}
}
