package web

import (
	"strconv"
	"strings"

	"atelier/engine/graph"
)

// Box is a node that a diagram draws.
type Box struct {
	ID, Name, Caption string
	// Kind is start, end, join, agent, planning, subagent or tool.
	Kind string
	// Parent is the box that this one is drawn in.
	Parent            string
	Gated, Background bool
}

// Line is an edge between two boxes of one graph. A conditional one has a Label.
type Line struct{ From, To, Label string }

// Outline returns what a diagram draws, without its geometry.
func (d *Diagram) Outline() (boxes []Box, lines []Line) {
	var walk func(s *scene, parent string)
	walk = func(s *scene, parent string) {
		ids := map[*node]string{}
		for i, n := range s.nodes {
			b := Box{ID: string(n.id), Name: n.name, Caption: n.caption, Kind: n.kind, Parent: parent, Gated: n.gated, Background: n.background()}
			if n.id == "" {
				b.ID, b.Kind = pillID(parent, n.name, i)
			}
			if ids[n], boxes = b.ID, append(boxes, b); n.inside != nil {
				walk(n.inside, b.ID)
			}
		}
		for _, e := range s.edges {
			lines = append(lines, Line{ids[e.from], ids[e.to], e.label})
		}
	}
	walk(d.scene, "")
	return boxes, lines
}

func pillID(parent, name string, place int) (id, kind string) {
	switch name {
	case "start":
		id, kind = graph.Start, name
	case "end":
		id, kind = graph.End, name
	default:
		id, kind = "__join_"+strconv.Itoa(place)+"__", "join"
	}
	return strings.TrimPrefix(parent+"/"+id, "/"), kind
}
