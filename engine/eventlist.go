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

// runFilter chooses a run's events, and reads only its own stretch of the log.
func runFilter(r models.Reader, run models.Run) (models.EventFilter, error) {
	stretch, err := r.EventsOfRun(run)
	filter := models.EventFilter{RunID: run.ID, After: stretch.First}
	if RunStatus(run.Status).Ended() {
		filter.Before = stretch.Last
	}
	return filter, err
}
