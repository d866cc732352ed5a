package web

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"atelier/engine"
)

// period is a stretch of time.
type period struct{ from, to time.Time }

func (p period) length() time.Duration { return p.to.Sub(p.from) }

// axis places moments along a waterfall, in percent. Its scale is the same
// wherever work was done, and long idle periods take little room.
type axis struct {
	period
	// breaks are the idle periods that are drawn short, each as if it lasted short.
	breaks []period
	short  time.Duration
}

// What an axis gives to each break, and to all of them, as a share of the time that was worked.
const (
	breakShare  = 0.04
	breaksShare = 0.3
)

// minBreak keeps the moments between one call and the next from being drawn as breaks.
const minBreak = 20 * time.Millisecond

func newAxis(whole period, work []period) axis {
	a := axis{period: whole}
	slices.SortFunc(work, func(a, b period) int { return a.from.Compare(b.from) })
	worked, reached := whole.length(), whole.from
	for _, w := range append(work, period{whole.to, whole.to}) {
		if w.from.After(reached) {
			a.breaks = append(a.breaks, period{reached, w.from})
			worked -= w.from.Sub(reached)
		}
		if w.to.After(reached) {
			reached = w.to
		}
	}
	a.breaks = slices.DeleteFunc(a.breaks, func(idle period) bool { return idle.length() < max(worked/10, minBreak) })
	a.short = max(1, time.Duration(float64(worked)*min(breakShare, breaksShare/float64(max(1, len(a.breaks))))))
	return a
}

// drawn is how long the time up to a moment is drawn.
func (a axis) drawn(t time.Time) float64 {
	length := float64(t.Sub(a.from))
	for _, idle := range a.breaks {
		if passed := min(t.Sub(idle.from), idle.length()); passed > 0 {
			length -= float64(passed) * (1 - float64(a.short)/float64(idle.length()))
		}
	}
	return length
}

func (a axis) at(t time.Time) percent {
	return percent(min(max(100*a.drawn(t)/max(1, a.drawn(a.to)), 0), 100))
}

// percent is a share of an axis.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// extent is where a bar lies.
type extent struct{ x, width percent }

// minBar keeps the shortest call in sight.
const minBar percent = 0.6

func (a axis) place(p period) extent {
	x := min(a.at(p.from), 100-minBar)
	return extent{x, max(a.at(p.to)-x, minBar)}
}

// tick is a time since the start of an axis.
type tick struct {
	x     percent
	label string
}

// ticks marks where the work resumes after each break, and round times between, as far as their labels have room.
func (a axis) ticks() (ticks []tick) {
	const room, count = 15, 5
	step := time.Millisecond
	for _, factor := range slices.Repeat([]float64{2, 2.5, 2}, 9) {
		if float64(step)*count < a.drawn(a.to) {
			step = time.Duration(float64(step) * factor)
		}
	}
	add := func(t time.Time) {
		next := tick{a.at(t), offset(t.Sub(a.from))}
		crowds := func(other tick) bool { return max(other.x-next.x, next.x-other.x) < room || other.label == next.label }
		if next.x <= 100-room*2/3 && !slices.ContainsFunc(ticks, crowds) {
			ticks = append(ticks, next)
		}
	}
	var stretches []period
	from := a.from
	for _, idle := range append(slices.Clip(a.breaks), period{a.to, a.to}) {
		add(from)
		stretches, from = append(stretches, period{from, idle.from}), idle.to
	}
	for _, s := range stretches {
		for t := a.from.Add(s.from.Sub(a.from).Truncate(step) + step); t.Before(s.to); t = t.Add(step) {
			add(t)
		}
	}
	slices.SortFunc(ticks, func(a, b tick) int { return cmp.Compare(a.x, b.x) })
	return ticks
}

func offset(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d < time.Second:
		return elapsed(d)
	case d < time.Minute:
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return lasting(d)
}

// lasting is elapsed, for waits that may take days.
func lasting(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return elapsed(d)
	case d < time.Hour:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	}
	return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
}

// idle is the length of all breaks.
func (a axis) idle() (total time.Duration) {
	for _, b := range a.breaks {
		total += b.length()
	}
	return total
}

// survey gathers the periods from which an axis is made.
type survey struct {
	now   time.Time
	whole period
	work  []period
}

func (s *survey) periodOf(span engine.Span) period {
	return period{span.Start, cmp.Or(span.End, s.now)}
}

func (s *survey) cover(p period) {
	if s.whole.from.IsZero() || p.from.Before(s.whole.from) {
		s.whole.from = p.from
	}
	if p.to.After(s.whole.to) {
		s.whole.to = p.to
	}
}

// add counts a call as work, except while it waits. A subagent works only while its own calls do.
func (s *survey) add(spans []engine.Span) {
	for _, span := range spans {
		rest := s.periodOf(span)
		s.cover(rest)
		s.add(span.Parts)
		if !span.Kind.IsCall() || slices.ContainsFunc(span.Parts, func(part engine.Span) bool { return part.Kind.IsCall() }) {
			continue
		}
		for _, part := range span.Parts {
			if wait := s.periodOf(part); part.Kind.IsWait() && wait.to.After(rest.from) {
				if wait.from.After(rest.from) {
					s.work = append(s.work, period{rest.from, wait.from})
				}
				rest.from = wait.to
			}
		}
		if rest.length() >= 0 {
			s.work = append(s.work, rest)
		}
	}
}

func (s *survey) axis() axis { return newAxis(s.whole, s.work) }
