package web

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

type point struct{ x, y float64 }

// curve is a cubic Bézier curve.
type curve struct{ start, first, second, end point }

func line(from, to point) curve { return curve{from, from, from, to} }

// bend leaves one point and reaches the other vertically.
func bend(from, to point) curve {
	middle := (from.y + to.y) / 2
	return curve{from, point{from.x, middle}, point{to.x, middle}, to}
}

func (c curve) reversed() curve { return curve{c.end, c.second, c.first, c.start} }

// upperAndLower returns the edge's nodes in the order of their rows.
func (e *edge) upperAndLower() (upper, lower *node) {
	if e.loop {
		return e.to, e.from
	}
	return e.from, e.to
}

func (e *edge) stepAndPill() (step, pill *node) {
	if e.from.id == "" {
		return e.to, e.from
	}
	return e.from, e.to
}

// route draws edges down their lanes, which have a point in each gap and each row
// between their nodes. An edge bends only in the gaps, so it crosses no node.
func (s *scene) route(nodes []*node, edges []*edge, lanes map[*edge][]point) {
	rows := map[float64]float64{} // half of each row's height, by its middle
	middle := func(y float64) float64 { return math.Round(y * 8) }
	for _, n := range nodes {
		rows[middle(n.centre().y)] = max(rows[middle(n.centre().y)], n.height/2)
	}
	exits := ports(edges, func(e *edge) (*node, float64) {
		upper, _ := e.upperAndLower()
		return upper, lanes[e][0].x
	})
	entries := ports(edges, func(e *edge) (*node, float64) {
		_, lower := e.upperAndLower()
		return lower, lanes[e][len(lanes[e])-1].x
	})
	for _, e := range edges {
		upper, lower := e.upperAndLower()
		bowed := e.loop || s.opposite(e) != nil
		at := point{exits[e], upper.y + upper.height}
		straightTo := func(y float64) {
			if y > at.y+0.5 {
				e.curves, at = append(e.curves, line(at, point{at.x, y})), point{at.x, y}
			}
		}
		bendTo := func(p point) { e.curves, at = append(e.curves, bend(at, p)), p }

		straightTo(upper.centre().y + rows[middle(upper.centre().y)])
		for _, p := range lanes[e] {
			half, inRow := rows[middle(p.y)]
			if inRow || bowed || e.label != "" && middle(p.y) == middle(e.labelBox.centre().y) {
				bendTo(point{p.x, p.y - half})
				straightTo(p.y + half)
			}
		}
		bendTo(point{entries[e], lower.centre().y - rows[middle(lower.centre().y)]})
		straightTo(lower.y)
		if bowed {
			e.bow()
		}
		if e.loop {
			slices.Reverse(e.curves)
			for i, c := range e.curves {
				e.curves[i] = c.reversed()
			}
		}
		e.tip()
	}
}

// bow lets an edge leave and reach its nodes at a slant, so that it is one arc.
func (e *edge) bow() {
	slant := func(from, to point) point { return point{from.x + 0.6*(to.x-from.x), from.y + 0.3*(to.y-from.y)} }
	first, last := &e.curves[0], &e.curves[len(e.curves)-1]
	first.first, last.second = slant(first.start, first.end), slant(last.end, last.start)
}

// ports spreads the edges over one side of their nodes, each towards where it is heading.
func ports(edges []*edge, heading func(*edge) (at *node, towards float64)) map[*edge]float64 {
	const least = 9
	xs, sides := map[*edge]float64{}, map[*node][]*edge{}
	for _, e := range edges {
		n, towards := heading(e)
		xs[e], sides[n] = towards, append(sides[n], e)
	}
	for n, side := range sides {
		slices.SortStableFunc(side, func(a, b *edge) int { return cmp.Compare(xs[a], xs[b]) })
		centre, reach, crowded := n.centre().x, max(n.width/2-36, n.width/4), false // clear of the badges
		for i, e := range side {
			xs[e] = centre + max(-reach, min(reach, (xs[e]-centre)/2))
			crowded = crowded || (i > 0 && xs[e]-xs[side[i-1]] < least)
		}
		for i, e := range side {
			if crowded || len(side) == 1 {
				xs[e] = centre - reach + 2*reach*(float64(i)+0.5)/float64(len(side))
			}
		}
	}
	return xs
}

// routeBeside draws what stands in the room beside a step: its loop to itself, or a pill with the edge to it.
func (e *edge) routeBeside() {
	step, pill := e.stepAndPill()
	right, y := step.x+step.width, step.centre().y
	switch {
	case e.from == e.to:
		e.curves = []curve{{point{right, y + 8}, point{right + loopReach, y + 18}, point{right + loopReach, y - 18}, point{right, y - 8}}}
		e.labelBox.centreOn(point{right + loopReach - 4 + e.labelBox.width/2, y})
	case pill == e.from:
		pill.centreOn(point{step.x - wingGap - pillWidth/2, y})
		e.curves = []curve{line(point{step.x - wingGap, y}, point{step.x, y})}
	default:
		pill.centreOn(point{right + e.labelBox.width + wingGap + pillWidth/2, y})
		e.curves = []curve{line(point{right, y}, point{pill.x, y})}
		e.labelBox.centreOn(point{(right + pill.x - arrowLength) / 2, y})
	}
	e.tip()
}

const arrowLength, arrowHalf = 6, 3.5

// tip ends the edge in an arrowhead.
func (e *edge) tip() {
	last := &e.curves[len(e.curves)-1]
	dx, dy := last.end.x-last.second.x, last.end.y-last.second.y
	length := math.Hypot(dx, dy)
	dx, dy = dx/length, dy/length
	tip := last.end
	base := point{tip.x - dx*arrowLength, tip.y - dy*arrowLength}
	last.end = point{tip.x - dx*2, tip.y - dy*2}
	e.arrow = fmt.Sprintf("M%.1f %.1fL%.1f %.1fL%.1f %.1fz", tip.x, tip.y, base.x-dy*arrowHalf, base.y+dx*arrowHalf, base.x+dy*arrowHalf, base.y-dx*arrowHalf)
}

func (e *edge) path() string {
	var d strings.Builder
	fmt.Fprintf(&d, "M%.1f %.1f", e.curves[0].start.x, e.curves[0].start.y)
	for _, c := range e.curves {
		fmt.Fprintf(&d, "C%.1f %.1f %.1f %.1f %.1f %.1f", c.first.x, c.first.y, c.second.x, c.second.y, c.end.x, c.end.y)
	}
	return d.String()
}
