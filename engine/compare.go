package engine

import (
	"context"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/llm"
	"atelier/models"
)

// Comparison is two branches from where they part.
type Comparison struct {
	// Parting is the last checkpoint that they have in common.
	Parting Checkpoint
	// Shared counts the messages before the first that differs.
	Shared int
	Sides  [2]Side
	// Changes lead from the first side's state to the second's, except in the messages.
	Changes []graph.Change
	// Branches are all of the thread's.
	Branches []Branch
}

// Side is one branch of a Comparison.
type Side struct {
	Branch
	// Conversation starts after the shared messages.
	Conversation Conversation
}

// Compare reads two branches, by their numbers, with at most limit entries of each.
func (e *Engine) Compare(ctx context.Context, threadID string, numbers [2]int, limit int) (c Comparison, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		branches, err := branchesOf(r, t)
		if err != nil {
			return err
		}
		var tips [2]*durable.Checkpoint
		var states [2]graph.State
		for i, number := range numbers {
			if c.Sides[i].Branch, err = branches.numbered(number); err != nil {
				return err
			}
			if tips[i], err = e.tipOf(r, t, c.Sides[i].Branch); err != nil {
				return err
			}
			states[i] = tips[i].Present()
		}
		c.Branches = branches
		c.Parting = branches.parting(c.Sides[0].Branch, c.Sides[1].Branch)
		c.Changes = slices.DeleteFunc(graph.Diff(states[0], states[1]), func(change graph.Change) bool { return change.Key == agent.Messages.Name() })
		if c.Shared, err = sharedTurns(states[0], states[1]); err != nil {
			return err
		}
		for i, tip := range tips {
			n := narrator{engine: e, reader: r, thread: t, limit: limit}
			if tip.Row != t.Head {
				n.thread.ActiveRunID = 0
			} else if n.pending, err = r.PendingRequests(t.ID); err != nil {
				return err
			}
			if c.Sides[i].Conversation, err = n.tellFrom(tip, c.Shared, true); err != nil {
				return err
			}
		}
		return nil
	})
	return c, err
}

// tipOf loads a branch's tip with all that its unfinished step has done.
func (e *Engine) tipOf(r models.Reader, t models.Thread, b Branch) (*durable.Checkpoint, error) {
	row, err := findCheckpoint(r, t.ID, b.Tip.ID)
	if err != nil {
		return nil, err
	}
	tip, err := e.load(r, t, row, true)
	if err != nil {
		return nil, err
	}
	writes, err := fileWrites(r, t, tip)
	tip.State = tip.State.With(writes)
	return tip, err
}

// parting returns the last checkpoint that two branches have in common.
func (l branchList) parting(a, b Branch) Checkpoint {
	// Each climbs to their nearest common branch, and notes where it had left that.
	leftA, leftB := a.Tip, b.Tip
	if a.Number == b.Number {
		return leftA
	}
	leftA.ID, leftB.ID = "", ""
	for a.Number != b.Number {
		if a.Number > b.Number {
			leftA, a = a.From, l[a.Parent-1]
		} else {
			leftB, b = b.From, l[b.Parent-1]
		}
	}
	if leftB.ID == "" || (leftA.ID != "" && leftA.ID < leftB.ID) { // ids rise
		return leftA
	}
	return leftB
}

// sharedTurns counts the messages that two states start with, less a reply whose results differ.
func sharedTurns(a, b graph.State) (int, error) {
	shared := durable.Shared(a, b, agent.Messages.Name())
	for _, s := range []graph.State{a, b} {
		for ; shared > 0; shared-- {
			// The last reply of a branch that waits for its tools has no result yet.
			m, err := agent.Messages.At(s, min(shared, agent.Messages.Len(s)-1))
			if err != nil {
				return 0, err
			}
			if m.Role != llm.Tool && (shared < agent.Messages.Len(s) || len(m.ToolCalls) == 0) {
				break
			}
		}
	}
	return shared, nil
}
