package engine

import (
	"context"
	"maps"
	"slices"

	"atelier/engine/graph"
	"atelier/models"
)

// Branch is one way that a thread has gone. Each fork starts one.
type Branch struct {
	// Number counts from 1, in the order in which the branches began.
	Number int
	// Parent is the branch that this one left, and From the checkpoint at which
	// it did, which may be inside a subagent. The first branch has neither.
	Parent int
	From   Checkpoint
	// Tip is where the thread's own agent stands on the branch, and LastID the
	// branch's newest checkpoint at any depth.
	Tip    Checkpoint
	LastID string
	// Edited names the state keys that its fork changed.
	Edited []string
	// Input says that it began with new input.
	Input bool
	// Models has the models that replace agents' own on it, by the agent's name.
	Models map[string]string

	// key is the Branch of its checkpoints' rows, and from the number of From.
	key, from int64
}

// Branches returns a thread's branches in order. Tip.Head marks the one that it is on.
func (e *Engine) Branches(ctx context.Context, threadID string) (branches []Branch, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		branches, err = branchesOf(r, t)
		return err
	})
	return branches, err
}

// branchList is a thread's branches, in order.
type branchList []Branch

func branchesOf(r models.Reader, t models.Thread) (branchList, error) {
	forks, err := r.Forks(t.ID)
	if err != nil || t.Head == 0 {
		return nil, err
	}
	ends := []models.BranchEnd{{Tip: t.Head, Last: t.LastCheckpoint}}
	if len(forks) > 0 {
		if ends, err = r.BranchEnds(t.ID); err != nil {
			return nil, err
		}
	}
	var branches branchList
	for i, end := range ends {
		b := Branch{Number: i + 1, key: end.Branch, Models: map[string]string{}}
		if b.Tip, err = checkpointUpTo(r, t, end.Tip); err != nil {
			return nil, err
		}
		last := b.Tip
		if end.Last != end.Tip {
			if last, err = checkpointUpTo(r, t, end.Last); err != nil {
				return nil, err
			}
		}
		b.LastID = last.ID
		if own := slices.DeleteFunc(slices.Clone(forks), func(c models.Checkpoint) bool { return c.Branch != b.key }); len(own) > 0 {
			if err := b.readFork(r, t, branches, own[0], own[len(own)-1]); err != nil {
				return nil, err
			}
		}
		branches = append(branches, b)
	}
	return branches, nil
}

// readFork fills a branch in from the checkpoints that its fork added to the top graph, and where it was made.
func (b *Branch) readFork(r models.Reader, t models.Thread, earlier branchList, top, deepest models.Checkpoint) error {
	from, err := r.History(t.ID, deepest.Parent, 1)
	if err != nil {
		return err
	}
	if b.From, err = checkpointOf(t, from[0]); err != nil {
		return err
	}
	parent := earlier.of(from[0].Branch)
	b.Parent, b.from, b.Models = parent.Number, deepest.Parent, maps.Clone(parent.Models)
	run, err := r.Run(top.RunID)
	if err != nil {
		return err
	}
	b.Input = Cause(run.Cause) == CauseInput
	edits, err := storedWrites(deepest.Effect)
	if err != nil {
		return err
	}
	for _, w := range edits {
		if w.Key != chosenModels.Name() && !slices.Contains(b.Edited, w.Key) {
			b.Edited = append(b.Edited, w.Key)
		}
	}
	choices, err := decodeKey(r, t, top.Effect, chosenModels.Name(), 0)
	if err != nil {
		return err
	}
	for _, w := range choices {
		delete(b.Models, w.ID)
	}
	chosen, err := chosenModels.Get(graph.State{}.With(choices))
	maps.Copy(b.Models, chosen)
	return err
}

func (l branchList) of(key int64) Branch {
	return l[max(0, slices.IndexFunc(l, func(b Branch) bool { return b.key == key }))]
}

func (l branchList) current() Branch {
	return l[max(0, slices.IndexFunc(l, func(b Branch) bool { return b.Tip.Head }))]
}

func (l branchList) numbered(number int) (Branch, error) {
	if number < 1 || number > len(l) {
		return Branch{}, notFound("this thread has no branch %d: choose one from its history", number)
	}
	return l[number-1], nil
}

// line returns a branch and those that it descends from, nearest first.
func (l branchList) line(b Branch) []Branch {
	line := []Branch{b}
	for b.Parent != 0 {
		b = l[b.Parent-1]
		line = append(line, b)
	}
	return line
}

// leadsTo reports whether a checkpoint is on the way to a branch's end.
func (l branchList) leadsTo(end Branch, row models.Checkpoint) bool {
	line := l.line(end)
	at := slices.IndexFunc(line, func(b Branch) bool { return b.key == row.Branch })
	return at == 0 || (at > 0 && row.Number <= line[at-1].from)
}
