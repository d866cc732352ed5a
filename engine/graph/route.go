package graph

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/internal/durable"
)

// Join runs To once all of From have run, in however many steps. Then it starts
// afresh, as it does with new input. Its progress is saved with each checkpoint.
type Join struct {
	From []string
	To   string
}

// name does not depend on the join's place in the Config, which may change while a thread waits.
func (j Join) name() string {
	return j.To + ":" + strings.Join(slices.Sorted(slices.Values(j.From)), "|")
}

// Goto is a write that makes the nodes run in the next step, beside those that
// edges lead to. The node that returns it lists them in its Node.Goto.
func Goto(nodes ...string) Write { return FanOut(To(nodes...)...) }

// FanOut is Goto for targets with an input, which Send makes.
func FanOut(targets ...Target) Write {
	w := durable.Encode("", durable.OpGoto, "", targets)
	for _, t := range targets {
		if err := durable.TargetErr(t); err != nil {
			w = durable.Spoil(w, err)
		}
	}
	return w
}

// commanded returns where the updates say to go.
func commanded(updates ...Update) (targets []Target, _ error) {
	for _, update := range updates {
		for _, w := range update {
			if w.Op != durable.OpGoto {
				continue
			}
			if err := durable.WriteErr(w); err != nil {
				return nil, err
			}
			var more []Target
			if err := json.Unmarshal(w.Payload.JSON, &more); err != nil {
				return nil, err
			}
			targets = append(targets, more...)
		}
	}
	return targets, nil
}

// checkResult is Check for a node's own update, which may also route.
func (g *Graph) checkResult(node string, update Update) error {
	targets, err := commanded(update)
	if err != nil {
		return err
	}
	for _, t := range targets {
		if !slices.Contains(g.nodes[node].Goto, t.Node) {
			return fmt.Errorf("node %q went to %q: add that to the node's Goto", node, t.Node)
		}
	}
	return g.Check(slices.DeleteFunc(slices.Clone(update), func(w Write) bool { return w.Op == durable.OpGoto }))
}

// CheckTargets reports a target that is neither a node nor an end of the graph.
func (g *Graph) CheckTargets(targets []Target) error {
	for _, t := range targets {
		if t.Node != Start && t.Node != End && !g.has(t.Node) {
			return fmt.Errorf("%s has no node %q: choose one of %s", g.Name(), t.Node, strings.Join(g.Nodes(), ", "))
		}
	}
	return nil
}

// arrive adds the nodes that ran to the joins' progress. It returns the progress
// that is left, and the targets of the joins that are complete.
func (g *Graph) arrive(before map[string][]string, ran []Target) (arrived map[string][]string, complete []Target) {
	for _, join := range g.config.Joins {
		name := join.name()
		came := slices.DeleteFunc(slices.Clone(join.From), func(node string) bool {
			return !slices.Contains(before[name], node) && !calls(ran, node)
		})
		if len(came) == len(join.From) {
			complete = append(complete, Target{Node: join.To})
		} else if len(came) > 0 {
			put(&arrived, name, came)
		}
	}
	return arrived, complete
}

func calls(targets []Target, node string) bool {
	return slices.ContainsFunc(targets, func(t Target) bool { return t.Node == node })
}

// route returns the calls that follow the nodes that ran, beside those already
// chosen: first those without an input, by node name, then the others as they were sent.
func (g *Graph) route(ran, chosen []Target, s State) (_ []Target, err error) {
	defer contain(&err)
	for _, edge := range g.config.Edges {
		if calls(ran, edge.From) {
			chosen = append(chosen, Target{Node: edge.To})
		}
	}
	for _, branch := range g.config.Branches {
		if !calls(ran, branch.From) {
			continue
		}
		targets, err := branch.Choose(s)
		if err != nil {
			return nil, fmt.Errorf("the branch from %q: %w", branch.From, err)
		}
		for _, t := range targets {
			if err := durable.TargetErr(t); err != nil {
				return nil, err
			}
			if !slices.Contains(branch.To, t.Node) {
				return nil, fmt.Errorf("the branch from %q chose %q: add it to the branch's To", branch.From, t.Node)
			}
		}
		chosen = append(chosen, targets...)
	}
	var plain, sent []Target
	for _, t := range chosen {
		switch {
		case t.Node == End, t.Node == Start:
		case t.Input == nil:
			plain = append(plain, t)
		default:
			sent = append(sent, t)
		}
	}
	slices.SortFunc(plain, func(a, b Target) int { return strings.Compare(a.Node, b.Node) })
	plain = slices.CompactFunc(plain, func(a, b Target) bool { return a.Node == b.Node })
	return append(plain, sent...), nil
}
