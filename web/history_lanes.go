package web

import (
	"fmt"
	"maps"
	"slices"

	"atelier/engine"
)

// The geometry of the lanes, in pixels. Many of them move closer to fit laneRoom.
const (
	laneRowHeight = 28
	laneGap       = 14
	laneRoom      = 112
)

// lanes draws a page of checkpoints as a tree, the newest at the top. Checkpoint
// ids rise, so comparing two tells which row is above the other.
type lanes struct {
	branches []engine.Branch
	// x is the middle of each branch's lane, by its number, if the page shows it.
	x map[int]int
	// reach has, for the branches that lead to the present, their last checkpoint that does.
	reach map[int]string
	width int
}

func newLanes(tree engine.Tree) lanes {
	l := lanes{branches: tree.Branches, x: map[int]int{}, reach: map[int]string{}}
	if len(tree.Steps) == 0 {
		return l
	}
	newest, oldest := tree.Steps[0].ID, tree.Steps[len(tree.Steps)-1].ID
	lane, shown := map[int]int{}, map[int]bool{}
	for i, b := range tree.Branches {
		blocks := func(earlier engine.Branch) bool {
			return lane[earlier.Number] == lane[b.Number] && (earlier.Number == b.Parent || b.From.ID < earlier.LastID)
		}
		for slices.ContainsFunc(tree.Branches[:i], blocks) {
			lane[b.Number]++
		}
		if b.From.ID <= newest && b.LastID >= oldest {
			l.x[b.Number], shown[lane[b.Number]] = 0, true
		}
		if b.Tip.Head {
			for l.reach[b.Number] = b.LastID; b.Parent != 0; b = tree.Branches[b.Parent-1] {
				l.reach[b.Parent] = b.From.ID
			}
		}
	}
	used := slices.Sorted(maps.Keys(shown))
	gap := max(3, min(laneGap, laneRoom/max(1, len(used))))
	for number := range l.x {
		l.x[number] = laneGap/2 + gap*slices.Index(used, lane[number])
	}
	l.width = laneGap + gap*(len(used)-1)
	return l
}

// strokes are the lines through one row, as path data: those that lead to the present, and the rest.
type strokes struct{ main, aside string }

func (s *strokes) add(main bool, format string, args ...any) {
	path := &s.aside
	if main {
		path = &s.main
	}
	*path += fmt.Sprintf(format, args...)
}

// through returns the lines in a step's row, or else in a heading just above it.
func (l lanes) through(step engine.Step, heading bool) (s strokes) {
	const middle = laneRowHeight / 2
	for _, b := range l.branches {
		x, shown := l.x[b.Number]
		if !shown || step.ID < b.From.ID || step.ID > b.LastID {
			continue
		}
		above, main := step.ID < b.LastID, step.ID < l.reach[b.Number]
		switch {
		case heading && above:
			s.add(main, "M%d 0V%d", x, laneRowHeight)
		case heading:
		case step.ID == b.From.ID:
			s.add(main, "M%d 0Q%[1]d %d %d %[2]d", x, middle, l.x[step.Branch])
		default:
			if above {
				s.add(main, "M%d 0V%d", x, middle)
			}
			if step.ParentID != "" || step.Namespace != "" {
				s.add(step.ID <= l.reach[b.Number], "M%d %dV%d", x, middle, laneRowHeight)
			}
		}
	}
	return s
}
