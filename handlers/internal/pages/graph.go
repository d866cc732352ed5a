package pages

import (
	"context"

	"atelier/engine"
	"atelier/engine/graph"
	"atelier/web"
)

func (s *studio) mountGraph() {
	s.post("threads/:id/breakpoints", s.changeBreakpoints)
	s.post("agents/:name/breakpoints", s.startWithBreakpoints)
}

// readGraph lays the graph out again only if the agent has changed.
func (s *studio) readGraph(ctx context.Context, page *web.Thread) (err error) {
	if page.Agent == nil || page.View.Tab != web.GraphTab {
		page.Graph = web.Graph{}
		return nil
	}
	if page.Graph.Diagram == nil || page.Graph.Diagram.Of != page.Agent {
		if page.Graph.Diagram, err = web.NewDiagram(page.Agent, page.View.Graph); err != nil {
			return err
		}
	}
	if page.Thread.ID == "" {
		return nil
	}
	if page.Graph.Activity, err = s.engine.Activity(ctx, page.Thread.ID, page.ActivityQuery()); err != nil {
		return err
	}
	page.Graph.Breakpoints, err = s.engine.Breakpoints(ctx, page.Thread.ID)
	return err
}

func (f form) breakpoints(before, after string) (_ graph.Breakpoints, given bool) {
	return graph.Breakpoints{Before: f.values[before], After: f.values[after]}, f.values.Has(before) || f.values.Has(after)
}

var errNoBreakpoint = unprocessable("The form names no breakpoint. Choose a node in the graph, and then Break before or Break after.")

func (s *studio) changeBreakpoints(ctx context.Context, f form) (outcome, error) {
	if b, given := f.breakpoints(web.SetBefore, web.SetAfter); given {
		return outcome{threadID: f.subject}, s.engine.SetBreakpoints(ctx, f.subject, b)
	}
	if b, given := f.breakpoints(web.ClearBefore, web.ClearAfter); given {
		return outcome{threadID: f.subject}, s.engine.ClearBreakpoints(ctx, f.subject, b)
	}
	return outcome{}, errNoBreakpoint
}

// startWithBreakpoints makes the thread that they need, and shows the same view of it.
func (s *studio) startWithBreakpoints(ctx context.Context, f form) (outcome, error) {
	b, given := f.breakpoints(web.SetBefore, web.SetAfter)
	if !given {
		return outcome{}, errNoBreakpoint
	}
	if err := s.engine.CheckBreakpoints(f.subject, b); err != nil {
		return outcome{}, err
	}
	thread, err := s.engine.CreateThread(ctx, engine.NewThread{Agent: f.subject})
	if err != nil {
		return outcome{}, err
	}
	next := web.ThreadPath(thread.ID)
	if f.page != nil && f.page.RawQuery != "" {
		next += "?" + f.page.Query().Encode()
	}
	return outcome{threadID: thread.ID, next: next}, s.engine.SetBreakpoints(ctx, thread.ID, b)
}
