package proptest_test

import (
	"fmt"
	"maps"
	"slices"
)

// world is a state, folded in memory.
type world struct {
	Ticks   int
	Values  map[string]string
	Reduced string
	Log     []string
	Items   []item
	Table   map[string]string
}

type item struct{ ID, Text string }

// reduce is not commutative, so it shows the order of its writes.
func reduce(old, update string) string {
	runes := []rune(old)
	return string(runes[max(0, len(runes)-40):]) + "/" + update
}

func (w world) with(changes []write) world {
	next := world{w.Ticks, map[string]string{}, w.Reduced, append([]string{}, w.Log...), append([]item{}, w.Items...), map[string]string{}}
	maps.Copy(next.Values, w.Values)
	maps.Copy(next.Table, w.Table)
	for _, c := range changes {
		at := slices.IndexFunc(next.Items, func(i item) bool { return i.ID == c.ID })
		switch {
		case c.Kind == "tick":
			next.Ticks++
		case c.Kind == "set":
			next.Values[c.ID] = c.Text
		case c.Kind == "reduce":
			next.Reduced = reduce(next.Reduced, c.Text)
		case c.Kind == "append":
			next.Log = append(next.Log, c.Text)
		case c.Kind == "add" && at >= 0:
			next.Items[at].Text = c.Text
		case c.Kind == "add":
			next.Items = append(next.Items, item{c.ID, c.Text})
		case c.Kind == "remove" && at >= 0:
			next.Items = slices.Delete(next.Items, at, at+1)
		case c.Kind == "put":
			next.Table[c.ID] = c.Text
		case c.Kind == "delete":
			delete(next.Table, c.ID)
		}
	}
	return next
}

// line is the checkpoints of one namespace, oldest first.
type line struct {
	*program
	points []*point
	// caller and index are the call that a subgraph's line belongs to.
	caller *point
	index  int
}

// point is a checkpoint, which holds its whole state.
type point struct {
	line *line
	// key is its caller's key and index, and then its place in its line.
	key     string
	state   world
	calls   []progress
	arrived map[[2]int]bool // by join and source
	held    bool
}

type progress struct {
	call
	answer   string
	child    *line
	done     bool
	changes  []write
	commands []call
}

// model is a thread. It has all the checkpoints of every branch, by key.
type model struct {
	top    *line
	points map[string]*point
}

func (l *line) head() *point { return l.points[len(l.points)-1] }

func (m *model) add(l *line, state world, calls []call, arrived map[[2]int]bool) *point {
	p := &point{line: l, key: fmt.Sprint("#", len(l.points)), state: state, arrived: arrived}
	if l.caller != nil {
		p.key = fmt.Sprint(l.caller.key, "_", l.index, p.key)
	}
	for _, c := range calls {
		p.calls = append(p.calls, progress{call: c})
		p.held = p.held || l.Nodes[c.node].Break
	}
	l.points, m.points[p.key] = append(l.points, p), p
	return p
}

// order gives a step's calls: each node without an input once, by name, and then those that were sent.
func (l *line) order(nodes []int, commands []call) (calls []call) {
	for i := range l.Nodes {
		if slices.Contains(nodes, i) || slices.Contains(commands, call{node: i}) {
			calls = append(calls, call{node: i})
		}
	}
	return append(calls, slices.DeleteFunc(commands, func(c call) bool { return c.input == "" })...)
}

// input keeps the finished calls of the step that it overtakes, and starts at the entry.
func (m *model) input(changes []write) {
	var state world
	if len(m.top.points) > 0 {
		state = m.top.head().folded()
	}
	m.add(m.top, state.with(changes), m.top.order(m.top.Start, nil), nil)
}

func (p *point) folded() world {
	state := p.state
	for _, c := range p.calls {
		state = state.with(c.changes)
	}
	return state
}

// waits is what keeps a line from ending.
type waits struct {
	pauses map[string]*progress // by the call's key
	breaks []*point
}

// run takes a line as far as it goes, and reports whether that is its end.
func (m *model) run(l *line, w *waits) bool {
	for at := l.head(); len(at.calls) > 0; at = m.advance(at) {
		if at.held {
			w.breaks = append(w.breaks, at)
			return false
		}
		all := true
		for i := range at.calls {
			all = m.work(at, i, w) && all
		}
		if !all {
			return false
		}
	}
	return true
}

func (m *model) work(at *point, index int, w *waits) (done bool) {
	c := &at.calls[index]
	n := at.line.Nodes[c.node]
	if c.done {
		return true
	}
	if n.Pause && c.answer == "" {
		w.pauses[fmt.Sprint(at.key, "_", index)] = c
		return false
	}
	var result world
	if n.Child != nil {
		if c.child == nil {
			var base world
			if n.Shared {
				base = at.state
			}
			c.child = &line{program: n.Child, caller: at, index: index}
			m.add(c.child, base.with(nil), c.child.order(n.Child.Start, nil), nil)
		}
		if !m.run(c.child, w) {
			return false
		}
		result = c.child.head().state
	}
	c.changes, c.commands = at.line.act(c.call, at.state, c.answer, result)
	c.done = true
	return true
}

func (m *model) advance(at *point) *point {
	l, state := at.line, at.folded()
	var nodes []int
	var commands []call
	arrived := map[[2]int]bool{}
	maps.Copy(arrived, at.arrived)
	for _, c := range at.calls {
		n := l.Nodes[c.node]
		nodes, commands = append(nodes, n.Edges...), append(commands, c.commands...)
		if n.Branch != nil {
			nodes = append(nodes, n.Branch[state.Ticks%2])
		}
		for j := range l.Joins {
			arrived[[2]int{j, c.node}] = true
		}
	}
	for j, join := range l.Joins {
		if !slices.ContainsFunc(join.From, func(source int) bool { return !arrived[[2]int{j, source}] }) {
			nodes = append(nodes, join.To)
			maps.DeleteFunc(arrived, func(key [2]int, _ bool) bool { return key[0] == j })
		}
	}
	return m.add(l, state, l.order(nodes, commands), arrived)
}

// fork copies a checkpoint with none of its calls' progress. Its callers are
// copied with their finished siblings, and the answers that they had.
func (m *model) fork(old *point) *point {
	l := m.top
	if above := old.line.caller; above != nil {
		caller, index := m.fork(above), old.line.index
		caller.held = false
		for i, c := range above.calls {
			if c.done && i != index {
				caller.calls[i] = c
			}
		}
		l = &line{program: old.line.program, caller: caller, index: index}
		caller.calls[index].answer, caller.calls[index].child = above.calls[index].answer, l
	}
	calls := make([]call, len(old.calls))
	for i, c := range old.calls {
		calls[i] = c.call
	}
	return m.add(l, old.state, calls, old.arrived)
}
