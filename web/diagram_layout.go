package web

import (
	"math"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"
)

// box is a rectangle with its top left corner at x, y.
type box struct{ x, y, width, height float64 }

func (b box) centre() point { return point{b.x + b.width/2, b.y + b.height/2} }

func (b *box) centreOn(p point) { b.x, b.y = p.x-b.width/2, p.y-b.height/2 }

// The measures of a diagram, in pixels. Names are monospaced, so their width is known.
const (
	nodeHeight, trayHeader = 38, 26
	pillWidth, pillHeight  = 44, 20
	labelHeight            = 14
	textLeft, textRight    = 31, 8
	iconRoom               = 20 // for a gate or a cluster's button
	framePadding           = 8
	memberGap              = 12
	rankGap                = 30
	// loopReach is how far an edge from a node to itself swings out, and wingGap how far a pill stands from its step.
	loopReach, wingGap        = 28, 26
	nameAdvance, smallAdvance = 7.3, 6.1
	labelLimit                = 26
	// statusRoom fits any status, to which a caption gives way.
	statusRoom = 76
	// The rows of the top agent's tools fill the panel, and a subagent's leave room for another.
	wideRow, narrowRow = 488, 300
)

// labelWidth counts a character as two where its script is usually that wide.
func labelWidth(text string, advance float64) (width float64) {
	for _, r := range clip(text, labelLimit) {
		if width += advance; r >= 0x2e80 {
			width += advance
		}
	}
	return math.Ceil(width)
}

// iconsWidth is the room that the node's gate and button take at its right.
func (n *node) iconsWidth() (width float64) {
	if n.gated {
		width += iconRoom
	}
	if n.cluster {
		width += iconRoom
	}
	return width
}

// headerHeight is that of the part with the node's name.
func (n *node) headerHeight() float64 {
	if n.tray() {
		return trayHeader
	}
	return nodeHeight
}

// measure gives a node its size, once what is inside it has one.
func (n *node) measure() {
	if n.id == "" {
		n.width, n.height = pillWidth, pillHeight
		return
	}
	text := max(labelWidth(n.name, nameAdvance), labelWidth(n.caption, smallAdvance), statusRoom)
	if n.tray() {
		text = labelWidth(n.name, nameAdvance) + textRight + statusRoom
	}
	n.width, n.height = textLeft+text+n.iconsWidth()+textRight, n.headerHeight()
	if n.inside != nil {
		n.width, n.height = max(n.width, n.inside.width+2*framePadding), n.insideAt().y+n.inside.height+framePadding
	}
}

// insideAt is where the node's scene stands within it, clear of the badges on its first row.
func (n *node) insideAt() point {
	return point{(n.width-n.inside.width)/2 - n.inside.left, n.headerHeight() + 4}
}

// pack lays nodes without edges out in centred rows, which grow wider for a large team.
func (s *scene) pack(wide bool) *scene {
	var area float64
	for _, n := range s.nodes {
		n.measure()
		area += (n.width + memberGap) * (n.height + memberGap)
	}
	limit := max(narrowRow, math.Sqrt(1.7*area))
	if wide {
		limit = max(limit, wideRow)
	}
	for rest := s.nodes; len(rest) > 0; {
		if s.height > 0 {
			s.height += memberGap
		}
		n, width, height := fillRow(rest, limit)
		for _, placed := range rest[:n] {
			placed.x, placed.y = placed.x-width/2, placed.y+s.height
		}
		s.width, s.height, rest = max(s.width, width), s.height+height, rest[n:]
	}
	s.left = -s.width / 2
	return s
}

// fillRow places as many nodes as fit one row. Beside a tall one, short ones stack.
func fillRow(nodes []*node, limit float64) (placed int, width, height float64) {
	for i, n := range nodes {
		if i > 0 {
			last := nodes[i-1]
			if n.x, n.y = last.x, last.y+last.height+memberGap; n.y+n.height > height {
				n.x, n.y = width+memberGap, 0
			}
			if n.x+n.width > limit {
				return i, width, height
			}
		} else {
			n.x, n.y = 0, 0
		}
		width, height = max(width, n.x+n.width), max(height, n.y+n.height)
	}
	return len(nodes), width, height
}

// layOut has dagro rank and order the nodes, with an open cluster as one large node.
// With pillsBeside, the start and the end stand beside their steps, which saves two rows.
func (s *scene) layOut(pillsBeside bool) error {
	var beside, between []*edge
	wings := map[*node]float64{} // the room that a node needs on either side
	for _, e := range s.edges {
		if e.label != "" {
			e.labelBox = box{width: labelWidth(e.label, smallAdvance) + 6, height: labelHeight}
		}
		switch {
		case e.from == e.to:
			wings[e.from] = loopReach + e.labelBox.width
		case pillsBeside && (e.from.id == "" || e.to.id == ""):
			step, _ := e.stepAndPill()
			wings[step] = max(wings[step], e.labelBox.width+wingGap+pillWidth)
		default:
			between = append(between, e)
			continue
		}
		beside = append(beside, e)
	}

	g := dagro.NewGraph(dagro.GraphOptions{Multigraph: true}).SetGraph(dagro.Attrs{"nodesep": 24, "edgesep": 14, "ranksep": rankGap})
	keys, ranked := map[*node]string{}, []*node{}
	for i, n := range s.nodes {
		if n.measure(); n.id != "" || !pillsBeside {
			keys[n], ranked = "n"+strconv.Itoa(i), append(ranked, n)
			g.SetNode(keys[n], dagro.Attrs{"width": n.width + 2*wings[n], "height": n.height})
		}
	}
	placed := make([]dagro.Attrs, len(between))
	for i, e := range between {
		upper, lower := e.upperAndLower()
		placed[i] = dagro.Attrs{"width": s.laneWidth(e), "height": e.labelBox.height, "labelpos": "c"}
		g.SetEdge(keys[upper], keys[lower], placed[i], "e"+strconv.Itoa(i))
	}
	if err := dagro.Layout(g); err != nil {
		return err
	}

	size, _ := g.Graph().(dagro.Attrs)
	s.width, s.height = number(size, "width"), number(size, "height")
	for _, n := range ranked {
		attrs, _ := g.Node(keys[n]).(dagro.Attrs)
		n.centreOn(point{number(attrs, "x"), number(attrs, "y")})
	}
	lanes := map[*edge][]point{}
	for i, e := range between {
		points, _ := placed[i]["points"].([]dagro.Point)
		for _, p := range points[1 : len(points)-1] { // The ends are on the nodes.
			lanes[e] = append(lanes[e], point{p.X, p.Y})
		}
		e.labelBox.centreOn(point{number(placed[i], "x"), number(placed[i], "y")})
	}
	s.route(ranked, between, lanes)
	for _, e := range beside {
		e.routeBeside()
	}
	s.enclose()
	return nil
}

func number(attrs dagro.Attrs, name string) float64 {
	value, _ := attrs[name].(float64)
	return value
}

// laneWidth is the room for an edge's label. A loop takes as much as the edge that it mirrors.
func (s *scene) laneWidth(e *edge) float64 {
	if other := s.opposite(e); other != nil {
		return max(e.labelBox.width, other.labelBox.width, loopReach)
	}
	return e.labelBox.width
}

func (s *scene) opposite(e *edge) *edge {
	if at := slices.IndexFunc(s.edges, func(other *edge) bool { return other.from == e.to && other.to == e.from }); at >= 0 {
		return s.edges[at]
	}
	return nil
}

// enclose widens the scene to its edges, since dagro measures only nodes and labels.
func (s *scene) enclose() {
	var left float64
	for _, e := range s.edges {
		for _, c := range e.curves {
			left, s.width = min(left, c.start.x-1), max(s.width, c.start.x+1)
		}
	}
	s.left, s.width = left, s.width-left
}
