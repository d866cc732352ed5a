package proptest_test

import (
	"fmt"
	"hash/crc32"
	"strings"

	"pgregory.net/rapid"
)

// program is a random graph. Its ways lead forward, except for a node's back,
// which is taken only while few calls have run. So it ends.
type program struct {
	Nodes []node
	Start []int
	Joins []join
}

type join struct {
	From []int
	To   int
}

type node struct {
	Writes []write
	Edges  []int
	// Branch is two nodes, of which the state after the step chooses one.
	Branch []int
	// Goto and Back are commands, and Sends is a fan-out.
	Goto, Back, Sends []int
	Pause, Break      bool
	Child             *program
	Shared            bool
}

// write is a change to a world. Kind names the key and what is done to it.
type write struct {
	Kind, ID, Text string
}

var kinds = []string{"set", "reduce", "append", "add", "remove", "put", "delete"}

var writes = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) write {
	return write{
		Kind: rapid.SampledFrom(kinds).Draw(t, "kind"),
		ID:   rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "id"),
		// A long value is stored apart from its write.
		Text: rapid.SampledFrom([]string{"", "<é\n", strings.Repeat("long ", 10)}).Draw(t, "text"),
	}
}), 0, 4)

func drawProgram(t *rapid.T, depth int) *program {
	size := 6 - 2*depth - rapid.IntRange(0, 5-2*depth).Draw(t, "nodes left out") // rapid favours small numbers
	some := func(label string, from, to, least, most int) []int {
		if from > to {
			return nil
		}
		return rapid.SliceOfN(rapid.IntRange(from, to), least, most).Draw(t, label)
	}
	oneIn := func(label string, n int) bool { return rapid.IntRange(1, n).Draw(t, label) == n }
	p := &program{Start: append(some("start", 0, size-1, 0, 2), 0)}
	for i := range size {
		n := node{
			Writes: writes.Draw(t, "writes"), Pause: oneIn("pause", 3), Break: oneIn("break", 8),
			Edges: some("edges", i+1, size-1, 0, 1), Goto: some("goto", i+1, size-1, 0, 1), Back: some("back", 0, i, 0, 1),
		}
		if oneIn("branches", 3) {
			n.Branch = some("branch", i+1, size-1, 2, 2)
		}
		if oneIn("fans out", 3) {
			n.Sends = some("sends", i+1, size-1, 1, 2)
		}
		if depth < 2 && oneIn("nests", 4) {
			n.Child, n.Shared = drawProgram(t, depth+1), oneIn("shared", 2)
		}
		// Each node is reached from the one before it. A join also waits for earlier ones, and so spans steps.
		if i > 1 && oneIn("joins", 2) {
			p.Joins = append(p.Joins, join{append(some("sources", 0, i-2, 1, 2), i-1), i})
		} else if i > 0 {
			p.Nodes[i-1].Edges = append(p.Nodes[i-1].Edges, i)
		}
		p.Nodes = append(p.Nodes, n)
	}
	return p
}

// call is a node to run, with an input if it was sent.
type call struct {
	node  int
	input string
}

// act is a node's work. What it writes depends on all that it was given, so that
// a wrong state, answer or order anywhere shows in what follows.
func (p *program) act(c call, seen world, answer string, child world) (changes []write, commands []call) {
	n := p.Nodes[c.node]
	stamp := fmt.Sprintf("%x", crc32.ChecksumIEEE(fmt.Append(nil, c, seen, answer, child)))
	changes = []write{{Kind: "tick"}}
	for _, w := range n.Writes {
		if w.Text += stamp; w.Kind == "set" {
			w.ID = name(c.node) // Two calls of a step may not set one key.
		}
		if w.Kind != "set" || c.input == "" {
			changes = append(changes, w)
		}
	}
	for _, to := range n.Goto {
		commands = append(commands, call{node: to})
	}
	for _, to := range n.Back {
		if seen.Ticks < 4 {
			commands = append(commands, call{node: to})
		}
	}
	for i, to := range n.Sends {
		if c.input == "" {
			commands = append(commands, call{to, fmt.Sprint(stamp, i)})
		}
	}
	return changes, commands
}

func name(node int) string { return fmt.Sprint("n", node) }
