package engine

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// ContinueWith is Continue with other breakpoints than the last run's. With none,
// the thread runs on until its graph's own.
func (e *Engine) ContinueWith(ctx context.Context, threadID string, breakpoints graph.Breakpoints) (Run, error) {
	return e.submitTo(ctx, threadID, func(c *change, t models.Thread) (models.Run, error) { return c.carryOn(t, &breakpoints) })
}

// encodeBreakpoints checks a run's breakpoints, and returns them as they are
// stored. Those of a subgraph that is no agent cannot be checked.
func (e *Engine) encodeBreakpoints(top string, b graph.Breakpoints) (string, error) {
	if len(b.Before)+len(b.After) == 0 {
		return "", nil
	}
	own, _ := e.Agent(top) // a remote task's is in no roster
	for _, name := range slices.Concat(b.Before, b.After) {
		if colon := strings.LastIndex(name, ":"); colon >= 0 && own != nil && graphNamed(own, name[:colon]) == nil {
			return "", invalid("the breakpoint %q names no subagent or declared subgraph of %s: write a node, tools/TOOL, or AGENT:NODE", name, top)
		}
	}
	for _, a := range e.Agents() {
		if err := a.Graph().CheckBreakpoints(durable.BreakpointsOf(b, a.Name(), a.Name() == top)); err != nil {
			return "", invalid("%v", err)
		}
	}
	data, err := json.Marshal(b)
	return string(data), err
}

func decodeBreakpoints(stored string) (b graph.Breakpoints, err error) {
	if stored != "" {
		err = json.Unmarshal([]byte(stored), &b)
	}
	return b, err
}

// breakpoints returns a function that gives the run's breakpoints, and its thread's as they change.
func (w *worker) breakpoints() (func() graph.Breakpoints, error) {
	own, err := decodeBreakpoints(w.run.Breakpoints)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	all, seen := own, int64(-1)
	return func() graph.Breakpoints {
		mu.Lock()
		defer mu.Unlock()
		if edits := w.engine.breakpointEdits.Load(); edits != seen {
			standing, err := threadBreakpoints(w.read(), w.thread)
			if err != nil {
				w.engine.log.Error("cannot read a thread's breakpoints; trying again after the next step", "thread", w.thread.UUID, "run", w.run.UUID, "error", err)
				return all
			}
			all, seen = graph.Breakpoints{Before: slices.Concat(own.Before, standing.Before), After: slices.Concat(own.After, standing.After)}, edits
		}
		return all
	}, nil
}

// passBreakpoints answers those at which a thread's own graph and its subgraphs wait.
func (c *change) passBreakpoints(t models.Thread, run *models.Run) error {
	pending, err := c.PendingRequests(t.ID)
	for _, request := range pending {
		if err == nil && isBreakpoint(request) {
			request.Answer, run.BudgetID = "null", request.BudgetID // as for any answer
			err = c.closeRequest(t, request, RequestAnswered)
		}
	}
	return err
}

func isBreakpoint(request models.Request) bool { return request.Kind == graph.BreakpointType }

// encodeFlow returns "" for the zero Flow, which most checkpoints have.
func encodeFlow(flow durable.Flow) string {
	if len(flow.Arrived) == 0 && flow.Break == nil {
		return ""
	}
	data, _ := json.Marshal(flow) // strings cannot fail
	return string(data)
}
