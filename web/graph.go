package web

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"atelier/engine"
	"atelier/engine/graph"
)

// GraphView is the graph's part of an address.
type GraphView struct {
	// Open and Closed list the clusters that differ from their default, with "|" between them.
	Open, Closed string
	// Node is the one whose calls are shown, and Skip how many of the newest are passed over.
	Node engine.NodePath
	Skip int
}

// callPage is how many of a node's calls are shown at a time.
const callPage = 20

func parseGraphView(query url.Values) GraphView {
	skip, _ := strconv.Atoi(query.Get("skip")) // 0 if it is no number
	return GraphView{Open: query.Get("open"), Closed: query.Get("closed"), Node: engine.NodePath(query.Get("node")), Skip: max(skip, 0)}
}

func (v GraphView) addTo(query url.Values) {
	for name, value := range map[string]string{"open": v.Open, "closed": v.Closed, "node": string(v.Node)} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if v.Skip > 0 {
		query.Set("skip", strconv.Itoa(v.Skip))
	}
}

func (v GraphView) isOpen(n *node) bool {
	if n.openByDefault {
		return !slices.Contains(strings.Split(v.Closed, "|"), string(n.id))
	}
	return slices.Contains(strings.Split(v.Open, "|"), string(n.id))
}

func (v GraphView) toggled(n *node) GraphView {
	list := &v.Open
	if n.openByDefault {
		list = &v.Closed
	}
	ids := strings.FieldsFunc(*list, func(r rune) bool { return r == '|' })
	if slices.Contains(ids, string(n.id)) {
		ids = slices.DeleteFunc(ids, func(id string) bool { return id == string(n.id) })
	} else {
		ids = append(ids, string(n.id))
	}
	*list = strings.Join(ids, "|")
	return v
}

func (v GraphView) showing(id engine.NodePath, skip int) GraphView {
	v.Node, v.Skip = id, skip
	return v
}

// Graph is what GraphTab shows.
type Graph struct {
	// Diagram is nil if the project no longer has the thread's agent.
	Diagram     *Diagram
	Activity    engine.Activity
	Breakpoints graph.Breakpoints
}

// ActivityQuery asks for what the page's diagram shows.
func (p Thread) ActivityQuery() engine.ActivityQuery {
	query := engine.ActivityQuery{Checkpoint: p.View.Checkpoint, Offset: p.View.Graph.Skip, Limit: callPage}
	if n := p.chosenNode(); n != nil {
		query.CallsOf = n.covers
	}
	return query
}

func (p Thread) chosenNode() *node { return p.Graph.Diagram.find(p.View.Graph.Node) }

func (p Thread) graphLink(v GraphView) string {
	view := p.View
	view.Graph = v
	return p.link(view)
}

// nodeLink chooses a node, or lets go of the one that is chosen.
func (p Thread) nodeLink(n *node) string {
	if p.View.Graph.Node == n.id {
		return p.graphLink(p.View.Graph.showing("", 0))
	}
	return p.graphLink(p.View.Graph.showing(n.id, 0))
}

// nodeCallLink leads to a call in the timeline of the thread that made it, or to a task's page.
func (p Thread) nodeCallLink(call engine.NodeCall) string {
	if call.ID == "" {
		return ThreadPath(call.ThreadID)
	}
	view := View{Tab: TimelineTab, Wide: p.View.Wide}
	if call.ThreadID == p.Thread.ID {
		view = p.View.on(TimelineTab)
	}
	view.Timeline.Call = call.ID
	return withQuery(ThreadPath(call.ThreadID), view.query())
}

// hasPage reports whether the node runs an agent that has a page of its own. A general-purpose one has none.
func (p Thread) hasPage(n *node) bool { return n.of != nil && slices.Contains(p.Nav.Agents, n.of) }

const (
	iconNode     glyph = "M3 5a2 2 0 012-2h6a2 2 0 012 2v6a2 2 0 01-2 2H5a2 2 0 01-2-2zM7 6l2 2-2 2"
	iconExpand   glyph = "M5 6l3-3 3 3M5 10l3 3 3-3"
	iconCollapse glyph = "M5 3l3 3 3-3M5 13l3-3 3 3"
	iconZoomOut  glyph = "M3.5 8h9"
	iconFit      glyph = "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10"
	iconDismiss  glyph = "M4 4l8 8M12 4l-8 8"
)
