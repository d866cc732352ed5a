package web

import (
	"fmt"

	"github.com/d2lang/dagro"
)

// loopReach is how far a loop swings out beside its nodes, in pixels.
const loopReach = 32

// route draws an edge: down from one node to the next, or around their side if it leads back.
// The layout's points start and end on the nodes, and alternate between a gap and a row.
func (e *edge) route(points []dagro.Point) {
	from, to := e.from, e.to
	switch {
	case from == to:
		x := from.x + from.width/2
		e.path = curve(x, from.y+8, x+loopReach, from.y+16, x+loopReach, from.y-16, x+2, from.y-8)
		e.arrow = arrowhead(x+1, from.y-8, -1, 0)
	case to.y > from.y:
		top, bottom := from.y+from.height/2, to.y-to.height/2
		middle := (top + bottom) / 2
		member := e.kind == "inline" || e.kind == "background"
		// Leave on the side of the target, so that two branches do not overlap.
		x := from.x + max(-from.width/4, min(from.width/4, to.x-from.x))
		if member {
			x = from.x
		}
		for i := 2; i < len(points)-2; i += 2 { // Pass each row between where the layout left room.
			lane, entry, exit := points[i].X, points[i].Y-nodeHeight/2, points[i].Y+nodeHeight/2
			e.path += curve(x, top, x, (top+entry)/2, lane, (top+entry)/2, lane, entry) + fmt.Sprintf("V%.1f", exit)
			x, top, middle = lane, exit, (exit+bottom)/2
		}
		if member {
			e.path += curve(x, top, x, middle+4, to.x, middle-4, to.x, bottom)
			return
		}
		e.path += curve(x, top, x, middle, to.x, middle-8, to.x, bottom-5)
		e.arrow = arrowhead(to.x, bottom-1, 0, 1)
	default:
		side := -1.0
		if from.x > to.x {
			side = 1
		}
		x1, x2 := from.x+side*from.width/2, to.x+side*to.width/2
		outer := side*max(side*x1, side*x2) + side*loopReach
		e.path = curve(x1, from.y, outer, from.y, outer, to.y, x2+side*5, to.y)
		e.arrow = arrowhead(x2+side, to.y, -side, 0)
	}
}

func curve(x0, y0, x1, y1, x2, y2, x3, y3 float64) string {
	return fmt.Sprintf("M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1f", x0, y0, x1, y1, x2, y2, x3, y3)
}

// arrowhead is a triangle with its tip at x, y that points along the unit vector dx, dy.
func arrowhead(x, y, dx, dy float64) string {
	const length, half = 6, 3.5
	bx, by := x-dx*length, y-dy*length
	return fmt.Sprintf("M%.1f %.1fL%.1f %.1fL%.1f %.1fz", x, y, bx-dy*half, by+dx*half, bx+dy*half, by-dx*half)
}
