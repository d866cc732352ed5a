package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Breakpoints names nodes before and after which a graph waits for a person.
// It waits between two steps, so no call of the next one starts. "*" is every node.
type Breakpoints struct {
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
}

// BreakpointType is the Type of a Breakpoint.
const BreakpointType = "breakpoint"

// Breakpoint is the request that a graph raises at one. Its answer is null.
type Breakpoint struct {
	Type string `json:"type"`
	// Breakpoints has the nodes that made the graph wait.
	Breakpoints
}

// Of returns those of a run's breakpoints that are meant for one graph. A run
// names a node of its top graph plainly, and any graph's as "<graph>:<node>".
func (b Breakpoints) Of(graph string, top bool) Breakpoints {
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

// CheckBreakpoints reports a breakpoint at a node that the graph lacks.
func (g *Graph) CheckBreakpoints(b Breakpoints) error {
	for _, node := range slices.Concat(b.Before, b.After) {
		if node != "*" && !g.has(node) {
			return fmt.Errorf(`a breakpoint names %q, which is no node of %s: use "*" or one of %s`, node, g.Name(), strings.Join(g.Nodes(), ", "))
		}
	}
	return nil
}

type breakpointsKey struct{}

// WithBreakpoints returns the context for a run that has breakpoints of its own.
func WithBreakpoints(ctx context.Context, b Breakpoints) context.Context {
	return context.WithValue(ctx, breakpointsKey{}, b)
}

// breakpoint returns the one between two steps, or nil.
func (r *runner) breakpoint(ctx context.Context, ran, next []Target) *Breakpoint {
	run, _ := ctx.Value(breakpointsKey{}).(Breakpoints)
	run, own := run.Of(r.Name(), r.namespace == ""), r.config.Breakpoints
	hit := Breakpoints{
		Before: among(next, slices.Concat(own.Before, run.Before)),
		After:  among(ran, slices.Concat(own.After, run.After)),
	}
	if len(hit.Before)+len(hit.After) == 0 {
		return nil
	}
	return &Breakpoint{BreakpointType, hit}
}

// among returns the targets' nodes that are named, each once.
func among(targets []Target, names []string) (nodes []string) {
	for _, t := range targets {
		named := slices.Contains(names, t.Node) || slices.Contains(names, "*")
		if named && t.Node != Start && !slices.Contains(nodes, t.Node) {
			nodes = append(nodes, t.Node)
		}
	}
	return nodes
}

// hold returns ErrPaused while a checkpoint's breakpoint waits for its answer.
func (r *runner) hold(ctx context.Context, at *Checkpoint) error {
	pending, passed, err := r.breakStatus(ctx, at)
	switch {
	case err != nil || passed:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !pending:
		value, _ := json.Marshal(at.Flow.Break) // strings cannot fail
		request := Request{ID: newRequestID(), Graphs: r.path, Value: value, Schema: json.RawMessage(`{"type":"null"}`)}
		at.Flow.Request = request.ID
		if err := r.commit(ctx, Commit{At: at, Held: true, Requests: []Request{request}}); err != nil {
			return err
		}
	}
	r.heldBy = []string{at.Flow.Request}
	return ErrPaused
}

// breakStatus says whether a breakpoint's request is pending, and whether the
// graph may pass. With neither, it has to be asked, perhaps again.
func (r *runner) breakStatus(ctx context.Context, at *Checkpoint) (pending, passed bool, _ error) {
	if at.Flow.Request == "" {
		return false, at.Flow.Break == nil || at.Flow.Passed, nil
	}
	replies, _, err := r.journal.Replies(ctx, []string{at.Flow.Request})
	if err != nil {
		return false, false, journalError{err}
	}
	reply, settled := replies[at.Flow.Request]
	return !settled, reply.Answer != nil, nil
}
