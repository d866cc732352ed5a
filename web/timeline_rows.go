package web

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"atelier/engine"
)

// waterfall is runs and calls on one axis.
type waterfall struct {
	axis
	rows  []spanRow
	lanes []threadLane
	// moment is that of the chosen checkpoint, if it lies on the axis.
	moment time.Time
}

// spanRow is a line of a waterfall: a run, or an engine.Span.
type spanRow struct {
	id string
	// sort is "run" or an engine.SpanKind, and kind chooses the hue.
	sort, kind string
	glyph      glyph
	name, text string
	// tokens and spent are a reply's usage, in short and in full.
	tokens, spent string
	// status has no word for a span that has simply ended.
	status status
	period
	bar  extent
	link string
	// task marks a run on another thread, seen the call that was open last, and later what began after the chosen checkpoint.
	task, seen, later bool
	// earlier is the address of a run's calls before these.
	earlier string
	parts   []spanRow
}

func (r spanRow) waits() bool { return engine.SpanKind(r.sort).IsWait() }

// tip says all that the row has no room for.
func (r spanRow) tip() string {
	return strings.TrimSpace(r.name + ", " + r.from.Local().Format("15:04:05.000") + ", " + lasting(r.length()) + "\n" + r.text + "\n" + r.spent)
}

// threadLane has all of one thread's work on one line.
type threadLane struct {
	name, kind, link string
	bars             []spanRow
}

// maxLanes is how many threads get a lane each. If there are more, an agent's tasks share one.
const maxLanes = 5

// rowMaker makes the rows of a page's waterfall.
type rowMaker struct {
	Thread
	survey
	axis
}

func (p Thread) waterfall() waterfall {
	m := rowMaker{Thread: p, survey: survey{now: p.Timeline.Now}}
	for _, run := range p.Timeline.Runs {
		m.add(run.Spans)
		// A page of a long run is not to be dwarfed by the rest of it.
		if p.View.Timeline.Before == 0 && run.Earlier == 0 {
			m.cover(m.runPeriod(run))
		}
	}
	m.axis = m.survey.axis()
	w := waterfall{axis: m.axis}
	if at := p.Timeline.Moment; !at.IsZero() && !at.Before(w.from) && !at.After(w.to) {
		w.moment = at
	}
	for _, run := range p.Timeline.Runs {
		w.rows = append(w.rows, m.runRow(run))
	}
	w.lanes = m.lanes(w.rows)
	return w
}

// callWaterfall shows a call with its attempts, middleware and waits.
func (p Thread) callWaterfall() waterfall {
	m := rowMaker{Thread: p, survey: survey{now: p.Timeline.Now}}
	spans := []engine.Span{p.Timeline.Call.Span}
	m.add(spans)
	m.axis = m.survey.axis()
	return waterfall{axis: m.axis, rows: m.spanRows("", spans)}
}

func (m *rowMaker) runPeriod(run engine.TimelineRun) period {
	return period{run.CreatedAt, cmp.Or(run.EndedAt, m.now)}
}

var runCauses = map[engine.Cause]string{
	engine.CauseAnswer:   "after an answer",
	engine.CauseContinue: "continued",
	engine.CauseFork:     "from a checkpoint",
	engine.CauseWake:     "woken by a notification",
}

func (m *rowMaker) runRow(run engine.TimelineRun) spanRow {
	zoomed := TimelineView{Page: cmp.Or(m.View.Timeline.Page, m.Timeline.Page), Run: run.ID}
	row := spanRow{
		id: "span-" + run.ID, sort: "run", kind: "agent", glyph: iconAgent, name: run.Agent, status: statusOf(run.Status),
		text:   cmp.Or(clip(run.Error, 200), run.Text, runCauses[run.Cause], string(run.Cause)),
		period: m.runPeriod(run), link: m.timelineLink(zoomed), parts: m.spanRows(run.ID, run.Spans),
	}
	if row.task = run.ThreadID != m.Thread.Thread.ID; row.task {
		row.kind, row.glyph = "subagent", iconTask
	}
	if run.Earlier != 0 {
		zoomed.Before = run.Earlier
		row.earlier = m.timelineLink(zoomed)
	}
	return m.placed(row)
}

func (m *rowMaker) placed(row spanRow) spanRow {
	// A run or call that paused in the past needs no one's attention now.
	// A limit and an unknown outcome have the same tone, and are no pause.
	waits := func(part spanRow) bool {
		unknown := strings.HasSuffix(part.status.word, callStatus(engine.CallUnknown).word)
		return part.status.tone == waiting && part.sort != string(engine.SpanLimit) && !unknown
	}
	if waits(row) && !row.waits() && !slices.ContainsFunc(row.parts, waits) {
		row.status = status{quiet, "paused"}
	}
	row.bar, row.later = m.place(row.period), !m.Timeline.Moment.IsZero() && !row.from.Before(m.Timeline.Moment)
	return row
}

func (m *rowMaker) spanRows(runID string, spans []engine.Span) []spanRow {
	rows, view := make([]spanRow, len(spans)), m.View.Timeline
	for i, span := range spans {
		row := describeSpan(span)
		row.period, row.parts = m.periodOf(span), m.spanRows(runID, span.Parts)
		if span.Kind.IsCall() {
			row.id, row.seen = elementID("span", runID+span.CallID), span.CallID == view.Seen
		}
		if span.CallID != "" && view.Call == "" {
			row.link = m.timelineLink(view.opening(span.CallID))
		}
		rows[i] = m.placed(row)
	}
	return rows
}

// lanes returns none for a thread that has worked alone.
func (m *rowMaker) lanes(rows []spanRow) (lanes []threadLane) {
	threads := []string{m.Thread.Thread.ID}
	for _, run := range m.Timeline.Runs {
		if !slices.Contains(threads, run.ThreadID) {
			threads = append(threads, run.ThreadID)
		}
	}
	if len(threads) == 1 || m.View.Timeline.Run != "" {
		return nil
	}
	lanes = []threadLane{{name: m.agentName(), kind: "agent"}}
	for i, run := range m.Timeline.Runs {
		at := 0
		if rows[i].task {
			lane := threadLane{name: run.Agent, kind: "subagent"}
			if len(threads) <= maxLanes {
				lane.link = ThreadPath(run.ThreadID) + "?tab=" + string(TimelineTab)
			}
			if at = slices.IndexFunc(lanes, func(l threadLane) bool { return l.name == lane.name && l.kind == lane.kind && l.link == lane.link }); at < 0 {
				at, lanes = len(lanes), append(lanes, lane)
			}
		}
		lanes[at].bars = append(append(lanes[at].bars, rows[i]), personWaits(rows[i].parts)...)
	}
	return lanes
}

func personWaits(rows []spanRow) (waits []spanRow) {
	for _, row := range rows {
		if row.sort == string(engine.SpanPerson) {
			waits = append(waits, row)
		}
		waits = append(waits, personWaits(row.parts)...)
	}
	return waits
}

func (r spanRow) attributes() templ.Attributes {
	attrs := templ.Attributes{"class": "span", "data-sort": r.sort, "data-kind": r.kind, "title": r.tip(), "data-later": r.later}
	if r.seen {
		attrs["aria-current"] = "true"
	}
	return attrs
}
