package web

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"atelier/engine"
)

// nextUp is the tone of a node that runs next after the checkpoint that is shown.
const nextUp tone = "next"

// glow is how a node shows its calls.
type glow struct {
	// status is zero unless something is under way there, or its last call failed.
	status
	done, failed int
}

func (g Graph) tally(n *node) (sum engine.Tally) {
	latest := func(a, b time.Time) time.Time {
		if a.After(b) {
			return a
		}
		return b
	}
	for _, path := range n.covers {
		t := g.Activity.Nodes[path]
		sum = engine.Tally{
			Queued: sum.Queued + t.Queued, Running: sum.Running + t.Running, Waiting: sum.Waiting + t.Waiting, Next: sum.Next + t.Next,
			Done: sum.Done + t.Done, Failed: sum.Failed + t.Failed,
			LastDone: latest(sum.LastDone, t.LastDone), LastFailed: latest(sum.LastFailed, t.LastFailed),
		}
	}
	return sum
}

// underWay puts waiting first, since that needs a person.
func underWay(t engine.Tally) status {
	counted := func(tone tone, n int, word string) status {
		if n > 1 {
			word = fmt.Sprintf("%d %s", n, word)
		}
		return status{tone, word}
	}
	switch {
	case t.Waiting > 0:
		return counted(waiting, t.Waiting, "waiting")
	case t.Running > 0:
		return counted(running, t.Running, "running")
	case t.Next > 0:
		return counted(nextUp, t.Next, "next")
	case t.Queued > 0:
		return counted(quiet, t.Queued, "queued")
	}
	return status{}
}

func (g Graph) glow(n *node) glow {
	t := g.tally(n)
	lit := glow{underWay(t), t.Done, t.Failed}
	if lit.word == "" && t.LastFailed.After(t.LastDone) && !n.tray() { // A tray's members say which.
		lit.status = status{bad, "failed"}
	}
	if n.cluster && n.inside == nil {
		lit.status = g.within(n, lit.status)
	}
	return lit
}

// within adds what happens inside a closed cluster to its own status.
func (g Graph) within(n *node, own status) status {
	var deepest string
	var inner status
	var failed bool
	for path, t := range g.Activity.Nodes {
		rest, inside := strings.CutPrefix(string(path), string(n.id.Child("")))
		if !inside {
			continue
		}
		failed = failed || t.LastFailed.After(t.LastDone)
		s := underWay(t)
		// A task that waits shows even if the subagent that started it has ended.
		if s.word != "" && cmp.Or(urgency(s)-urgency(inner), strings.Count(rest, ":")-strings.Count(deepest, ":"), strings.Compare(deepest, rest)) > 0 {
			deepest, inner = rest, s
		}
	}
	switch {
	case deepest != "":
		if urgency(inner) > urgency(own) {
			own = inner
		}
		own.word += " · " + strings.TrimPrefix(deepest[strings.LastIndex(deepest, ":")+1:], "~")
	case own.word == "" && failed:
		own = status{bad, "failed inside"}
	}
	return own
}

func urgency(s status) int {
	return map[tone]int{quiet: 1, running: 2, nextUp: 3, waiting: 4}[s.tone]
}

// along is the tone of an edge that is the only way to a node at work.
func (g Graph) along(s *scene, e *edge) tone {
	for _, other := range s.edges {
		if e.loop || (other != e && other.to == e.to) {
			return ""
		}
	}
	return underWay(g.tally(e.to)).tone
}

// describe is all that a node shows, in words.
func (g Graph) describe(n *node, lit glow) string {
	parts := []string{n.name}
	add := func(holds bool, text string) {
		if holds {
			parts = append(parts, text)
		}
	}
	add(n.caption != "", n.details())
	add(n.gated, "gated")
	add(lit.word != "", lit.word)
	add(lit.done > 0, fmt.Sprint(lit.done, " done"))
	add(lit.failed > 0, fmt.Sprint(lit.failed, " failed"))
	for _, s := range n.stops {
		add(g.holds(s), "breakpoint "+s.side())
	}
	return strings.Join(parts, ", ")
}

// badge is a count on a node's upper edge.
type badge struct {
	tone     tone
	mark     glyph
	text     string
	x, width float64
}

func (lit glow) badges(right float64) (badges []badge) {
	add := func(n int, tone tone, mark glyph) {
		if n > 0 {
			b := badge{tone: tone, mark: mark, text: fmt.Sprint(n)}
			b.width = 18 + labelWidth(b.text, smallAdvance)
			right -= b.width + 3
			b.x = right
			badges = append(badges, b)
		}
	}
	add(lit.done, good, "M4.5 7.2l1.8 1.8L9.5 5")
	add(lit.failed, bad, "M5 5l4 4M9 5l-4 4")
	return badges
}

func nodeCallStatus(s engine.CallStatus) status {
	if s == engine.CallNext {
		return status{nextUp, "next"}
	}
	return callStatus(s)
}
