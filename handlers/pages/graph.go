package pages

import (
	"context"

	"atelier/web"
)

func (s *studio) mountGraph() {}

// readGraph lays the graph out again only if the agent has changed.
func (s *studio) readGraph(_ context.Context, page *web.Thread) (err error) {
	switch {
	case page.Agent == nil:
		page.Graph.Diagram = nil
	case page.Graph.Diagram == nil || page.Graph.Diagram.Of != page.Agent:
		page.Graph.Diagram, err = web.NewDiagram(page.Agent)
	}
	return err
}
