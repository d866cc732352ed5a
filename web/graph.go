package web

import "net/url"

// GraphView is the graph's part of an address.
type GraphView struct{}

func parseGraphView(url.Values) GraphView { return GraphView{} }

func (GraphView) addTo(url.Values) {}

// Graph is what GraphTab shows.
type Graph struct {
	// Diagram is nil if the project no longer has the thread's agent.
	Diagram *Diagram
}
