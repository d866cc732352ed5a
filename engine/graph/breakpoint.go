package graph

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/internal/durable"
)

// Breakpoints names the nodes at which a graph waits for a person, in its fields Before and After,
// both []string. It waits between two steps, so no call of the next one starts. "*" is every node,
// and "<node>/<label>" only the calls with that label, as in "tools/refund". Before
// may also have Start, and After may have End.
type Breakpoints = durable.Breakpoints

// Breakpoint is the request that a graph raises when it stops at a breakpoint. It has a Type,
// and embeds the Breakpoints that made it wait. Its answer is null.
type Breakpoint = durable.Breakpoint

// BreakpointType is the Type of a Breakpoint.
const BreakpointType = "breakpoint"

// Breakpoints returns those of the graph's Config. Their slices must not be changed.
func (g *Graph) Breakpoints() Breakpoints { return g.config.Breakpoints }

// CheckBreakpoints reports a breakpoint at a node that the graph lacks.
func (g *Graph) CheckBreakpoints(b Breakpoints) error {
	for i, name := range slices.Concat(b.Before, b.After) {
		end := End
		if i < len(b.Before) {
			end = Start
		}
		if node, _, _ := strings.Cut(name, "/"); name != "*" && name != end && !g.has(name) && !g.has(node) {
			return fmt.Errorf(`a breakpoint names %q, which is no node of %s: use "*" or one of %s`, name, g.Name(), strings.Join(g.Nodes(), ", "))
		}
	}
	return nil
}

// breakpoint returns the one between two steps, or nil.
func (r *runner) breakpoint(ctx context.Context, ran, next []Target) *Breakpoint {
	set := r.breakpoints(ctx)
	hit := Breakpoints{Before: among(next, set.Before), After: among(ran, set.After)}
	if calls(ran, Start) && slices.Contains(set.Before, Start) {
		hit.Before = slices.Insert(hit.Before, 0, Start)
	}
	if len(next) == 0 && slices.Contains(set.After, End) {
		hit.After = append(hit.After, End)
	}
	if len(hit.Before)+len(hit.After) == 0 {
		return nil
	}
	return &Breakpoint{Type: BreakpointType, Breakpoints: hit}
}

// breakpoints returns the graph's own and the run's.
func (r *runner) breakpoints(ctx context.Context) Breakpoints {
	var run Breakpoints
	if current := durable.TermsOf(ctx).Breakpoints; current != nil {
		run = durable.BreakpointsOf(current(), r.Name(), r.namespace == "")
	}
	own := r.config.Breakpoints
	return Breakpoints{Before: slices.Concat(own.Before, run.Before), After: slices.Concat(own.After, run.After)}
}

// among returns the names that the targets have, each once.
func among(targets []Target, names []string) (found []string) {
	for _, t := range targets {
		name := t.Node
		switch {
		case name == Start:
			continue
		case t.Label != "" && slices.Contains(names, name+"/"+t.Label):
			name += "/" + t.Label
		case !slices.Contains(names, name) && !slices.Contains(names, "*"):
			continue
		}
		if !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}

// reconsider gives a fork the breakpoint that holds now, in place of the one that it copied.
func (r *runner) reconsider(ctx context.Context, at *durable.Checkpoint) {
	if at.Source != durable.SourceFork || at.Flow.Request != "" || at.Flow.Passed {
		return
	}
	var ran []Target // as far as the old breakpoint tells
	if old := at.Flow.Break; old != nil {
		for _, name := range old.After {
			node, label, _ := strings.Cut(name, "/")
			if r.has(name) {
				node, label = name, ""
			}
			if name != End {
				ran = append(ran, Target{Node: node, Label: label})
			}
		}
		if slices.Contains(old.Before, Start) {
			ran = append(ran, Target{Node: Start})
		}
	}
	at.Flow.Break = nil
	if !slices.ContainsFunc(at.Records, func(record durable.Record) bool { return !record.StartedAt.IsZero() }) {
		at.Flow.Break = r.breakpoint(ctx, ran, at.Next)
	}
}

// hold returns ErrPaused while a checkpoint's breakpoint waits for its answer.
func (r *runner) hold(ctx context.Context, at *durable.Checkpoint) error {
	r.reconsider(ctx, at)
	pending, passed, err := r.breakStatus(ctx, at)
	switch {
	case err != nil || passed:
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !pending:
		value, _ := json.Marshal(at.Flow.Break) // strings cannot fail
		request := durable.Request{ID: newRequestID(), Graphs: r.path, Value: value, Schema: json.RawMessage(`{"type":"null"}`)}
		at.Flow.Request = request.ID
		if err := r.commit(ctx, durable.Commit{At: at, Held: true, Requests: []durable.Request{request}}); err != nil {
			return err
		}
	}
	r.heldBy = []string{at.Flow.Request}
	return ErrPaused
}

// breakStatus says whether a breakpoint's request is pending, and whether the
// graph may pass. With neither, it has to be asked, perhaps again.
func (r *runner) breakStatus(ctx context.Context, at *durable.Checkpoint) (pending, passed bool, _ error) {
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
