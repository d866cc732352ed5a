package engine

import (
	"context"
	"slices"

	"atelier/models"
)

// EventTypes lists the types of event.
func EventTypes() []EventType {
	return []EventType{EventRun, EventCheckpoint, EventCall, EventModel, EventTokens, EventRetry, EventProgress, EventRequest, EventTask}
}

// EventQuery chooses events. Its zero value chooses all.
type EventQuery struct {
	Type EventType
	// Before is the ID of the last event of the previous page.
	Before int64
	Limit  int
}

// LatestEvents returns a thread's events, newest first.
func (e *Engine) LatestEvents(ctx context.Context, threadID string, query EventQuery) ([]Event, error) {
	filter := models.EventFilter{Before: query.Before, Limit: query.Limit, NewestFirst: true}
	if query.Type != "" {
		if !slices.Contains(EventTypes(), query.Type) {
			return nil, invalid("there are no events of type %q: use one of %v", query.Type, EventTypes())
		}
		filter.Types = []string{string(query.Type)}
	}
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return nil, err
	}
	return findEvents(r, t.ID, filter)
}

func findEvents(r models.Reader, threadID int64, filter models.EventFilter) ([]Event, error) {
	rows, err := r.FindEvents(threadID, filter)
	if err != nil {
		return nil, err
	}
	return convert(rows, eventOf)
}

// runFilters returns, by the key of each of a thread's runs, a filter for its
// events that reads only its own stretch of the log.
func runFilters(r models.Reader, threadID int64, runs []models.Run) (map[int64]models.EventFilter, error) {
	ids := make([]int64, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	stretches, err := r.EventsOfRuns(threadID, ids)
	filters := make(map[int64]models.EventFilter, len(runs))
	for _, run := range runs {
		filter := models.EventFilter{RunID: run.ID}
		if at := slices.IndexFunc(stretches, func(s models.RunEvents) bool { return s.RunID == run.ID }); at >= 0 {
			if filter.After = stretches[at].First; RunStatus(run.Status).Ended() {
				filter.Before = stretches[at].Last
			}
		}
		filters[run.ID] = filter
	}
	return filters, err
}
