package engine

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"atelier/models"
)

// Timeline is what a thread, its inline subagents and its tasks did over a stretch of time.
type Timeline struct {
	// Runs has the thread's own runs and its tasks', in the order in which they were made.
	Runs []TimelineRun
	// MoreTasks says that older runs of tasks, which belong to this stretch too, were left out.
	MoreTasks bool
	// Page, Older and Newer are values for TimelineQuery.Page. Page is empty for the
	// newest page, and the others if there is no such page.
	Page, Older, Newer string
	// Now is when the timeline was read, and so how far what has not ended has come.
	Now time.Time
}

// TimelineRun is a run with what happened in it.
type TimelineRun struct {
	Run
	// Text is the start of the message that the run was given, if it had one.
	Text  string
	Spans []Span
	// Earlier, if not 0, is the TimelineQuery.Before that gives the calls left out before these.
	Earlier int64
}

// TimelineQuery chooses a page of a timeline. Its zero value chooses the newest.
type TimelineQuery struct {
	// Page is the id of the newest of the thread's own runs to show.
	Page string
	// Around, if there is no Page, chooses a page with that moment.
	Around time.Time
	// Run chooses one run, of the thread or of a task below it, in place of a page.
	// Before then chooses its earlier calls.
	Run    string
	Before int64
}

// What bounds a page of a timeline. A call takes two or three events. The newest
// runs share pageEvents, and each run is sure of runEvents.
const (
	pageRuns     = 10
	pageTaskRuns = 20
	pageEvents   = 500
	runEvents    = 30
)

// Timeline returns a page of a thread's timeline. Its cost does not grow with the
// thread, and it needs no agent. It has the runs of every branch, but none that was rolled back.
func (e *Engine) Timeline(ctx context.Context, threadID string, query TimelineQuery) (timeline Timeline, _ error) {
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		timeline.Now = time.Now()
		var runs []models.TreeRun
		if query.Run != "" {
			runs = make([]models.TreeRun, 1)
			runs[0], err = findRunInTree(r, t, query.Run)
		} else {
			query.Before = 0
			runs, err = timeline.choose(r, t, query)
		}
		if err != nil {
			return err
		}
		budget := pageEvents
		for _, run := range runs {
			sr := newSpanReader(r, models.Thread{ID: run.ThreadID, UUID: run.ThreadUUID})
			traced, events, err := sr.run(run.Run, query.Before, max(budget, runEvents))
			if err != nil {
				return err
			}
			budget -= events
			timeline.Runs = append(timeline.Runs, traced)
		}
		slices.Reverse(timeline.Runs)
		return nil
	})
	return timeline, err
}

func findRunInTree(r models.Reader, t models.Thread, id string) (models.TreeRun, error) {
	run, err := r.RunInTree(t.ID, id)
	if errors.Is(err, models.ErrNotFound) {
		return run, notFound("neither this thread nor its tasks have a run %q: it may have been rolled back", id)
	}
	return run, err
}

// choose returns a page's runs, newest first, and sets the ways to other pages.
func (l *Timeline) choose(r models.Reader, t models.Thread, query TimelineQuery) ([]models.TreeRun, error) {
	own, err := pageOfRuns(r, t, query)
	if err != nil || len(own) == 0 {
		return nil, err
	}
	from, to := models.Time(0), models.Time(math.MaxInt64)
	if len(own) > pageRuns {
		l.Older, own = own[pageRuns].UUID, own[:pageRuns]
		from = own[pageRuns-1].Created
	}
	newer, err := r.RunsAfter(t.ID, own[0].ID, pageRuns)
	if err != nil {
		return nil, err
	}
	if len(newer) > 0 {
		l.Page, l.Newer, to = own[0].UUID, newer[len(newer)-1].UUID, newer[0].Created
	}
	runs, err := r.TaskRunsBetween(t.ID, from, to, pageTaskRuns+1)
	if l.MoreTasks = len(runs) > pageTaskRuns; l.MoreTasks {
		runs = runs[:pageTaskRuns]
	}
	for _, run := range own {
		runs = append(runs, models.TreeRun{Run: run, ThreadUUID: t.UUID})
	}
	slices.SortFunc(runs, func(a, b models.TreeRun) int { return cmp.Compare(b.ID, a.ID) })
	return runs, err
}

// pageOfRuns returns the thread's own runs on a page, newest first, with the one before them.
func pageOfRuns(r models.Reader, t models.Thread, query TimelineQuery) ([]models.Run, error) {
	if query.Page != "" {
		last, err := findRunInTree(r, t, query.Page)
		if err != nil {
			return nil, err
		}
		return r.RunsUpTo(t.ID, last.ID, pageRuns+1)
	}
	newest, err := r.RunsUpTo(t.ID, math.MaxInt64, pageRuns+1)
	around := models.At(query.Around)
	if err != nil || around == 0 || len(newest) <= pageRuns || around >= newest[pageRuns-1].Created {
		return newest, err
	}
	last, err := r.RunBefore(t.ID, around)
	if errors.Is(err, models.ErrNotFound) {
		return newest, nil
	} else if err != nil {
		return nil, err
	}
	return r.RunsUpTo(t.ID, last.ID, pageRuns+1)
}

// run reads a run with the last of its events before a number, and says how many it read.
func (sr *spanReader) run(row models.Run, before int64, limit int) (_ TimelineRun, read int, _ error) {
	run := TimelineRun{Run: runOf(sr.thread.UUID, row)}
	filter, err := runFilter(sr.reader, row)
	if err != nil {
		return run, 0, err
	}
	filter.Types, filter.NewestFirst, filter.Limit = tracedEvents, true, limit+1
	if before > 0 {
		filter.Before = min(before, cmp.Or(filter.Before, before))
	}
	events, err := findEvents(sr.reader, sr.thread.ID, filter)
	if err != nil {
		return run, 0, err
	}
	if len(events) > limit {
		events = events[:limit]
		run.Earlier = events[limit-1].ID
	}
	slices.Reverse(events)
	requests, err := sr.reader.RequestsOfRun(sr.thread.ID, row.ID, limit)
	if err != nil {
		return run, 0, err
	}
	queued, err := sr.queued(row)
	if err != nil {
		return run, 0, err
	}
	if run.Spans, err = sr.spans(row, events, requests); err != nil {
		return run, 0, err
	}
	run.Spans = append(queued, run.Spans...)
	given, err := sr.messages(row.Input)
	if len(given) > 0 {
		run.Text = glimpse(given[len(given)-1].Text)
	}
	return run, len(events), err
}

// noticeable is the shortest wait before a run that is shown. Any run takes a commit or two to start.
const noticeable = 100 * time.Millisecond

// queued returns what a run waited for before it started: its thread's other runs, and then a slot.
func (sr *spanReader) queued(run models.Run) (spans []Span, _ error) {
	start, end := run.Created.Time(), cmp.Or(run.Started, run.Ended).Time()
	add := func(kind SpanKind, until time.Time) {
		if until.IsZero() {
			spans = append(spans, Span{Kind: kind, Status: CallWaiting, Start: start})
		} else if until.Sub(start) >= noticeable {
			spans = append(spans, Span{Kind: kind, Status: CallDone, Start: start, End: until})
		}
	}
	if !end.IsZero() && end.Sub(start) < noticeable {
		return nil, nil
	}
	free, err := sr.reader.FreeAt(run)
	switch {
	case err != nil:
		return nil, err
	case free >= cmp.Or(run.Started, run.Ended, math.MaxInt64):
		add(SpanTurn, end)
		return spans, nil
	case free > run.Created:
		add(SpanTurn, free.Time())
		start = free.Time()
	}
	add(SpanSlot, end)
	return spans, nil
}
