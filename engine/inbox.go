package engine

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/engine/internal/host"
	"atelier/models"
)

// RequestQuery chooses requests. Its zero value chooses all, newest first.
type RequestQuery struct {
	// ThreadID stands for the thread's tasks too, at any depth, unless Own is set.
	ThreadID string
	Own      bool
	Status   RequestStatus
	// Closed chooses those that are no longer pending, the last to close first. ClosedAfter narrows them.
	Closed      bool
	ClosedAfter time.Time
	Type        string
	// Search has words that must each be in a request's value, answer, agents or RootTitle, in any case.
	Search        string
	OldestFirst   bool
	Offset, Limit int
}

// maxSearchWords bounds a search, which reads every request once for each word.
const maxSearchWords = 8

func (q RequestQuery) filter(r models.Reader) (models.RequestFilter, error) {
	filter := models.RequestFilter{Own: q.Own, Kind: q.Type, ClosedAfter: models.At(q.ClosedAfter), Words: strings.Fields(q.Search)}
	if len(filter.Words) > maxSearchWords {
		filter.Words = filter.Words[:maxSearchWords]
	}
	if q.Status != "" {
		filter.Statuses = []string{string(q.Status)}
	} else if q.Closed {
		filter.Statuses = []string{string(RequestAnswered), string(RequestSuperseded), string(RequestCancelled)}
	}
	if q.ThreadID == "" {
		return filter, nil
	}
	t, err := findThread(r, q.ThreadID)
	filter.Under = &t
	return filter, err
}

// Requests returns the requests that a query chooses.
func (e *Engine) Requests(ctx context.Context, query RequestQuery) ([]Request, error) {
	r := e.db.Read(ctx)
	filter, err := query.filter(r)
	if err != nil {
		return nil, err
	}
	order := models.NewestRequest
	if query.Closed {
		order = models.LastClosed
	} else if query.OldestFirst {
		order = models.OldestRequest
	}
	rows, err := r.Requests(filter, order, query.Offset, query.Limit)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.Request) (Request, error) { return requestOf(row), nil })
}

// CountRequests counts them by their Type, whatever the query's Offset and Limit.
func (e *Engine) CountRequests(ctx context.Context, query RequestQuery) (map[string]int, error) {
	r := e.db.Read(ctx)
	filter, err := query.filter(r)
	if err != nil {
		return nil, err
	}
	tallies, err := r.CountRequests(filter)
	return countsOf[string](tallies), err
}

func countsOf[Name ~string](tallies []models.Tally) map[Name]int {
	counts := map[Name]int{}
	for _, tally := range tallies {
		counts[Name(tally.Name)] = tally.Count
	}
	return counts
}

// FileEdit returns what approving a call of write_file or edit_file would do to its
// file as that is now. It is nil for any other request, and if the file or one of
// the request's agents cannot be read.
func (e *Engine) FileEdit(ctx context.Context, request Request) (*agent.FileEdit, error) {
	var review agent.Review
	if request.Type != agent.ReviewType || json.Unmarshal(request.Value, &review) != nil || !agent.EditsFile(review.Name) {
		return nil, nil
	}
	r := e.db.Read(ctx)
	t, err := findThread(r, request.ThreadID)
	if err != nil {
		return nil, err
	}
	chain, err := convert(request.Agents, e.Agent)
	if gone := err != nil; gone || len(chain) <= len(t.Delegators) {
		return nil, nil
	}
	stores := host.Stores{Thread: e.threadFiles(ctx, t.UUID), Memories: itemStore{Reader: r, owner: chain[0].Name()}}
	return agent.PreviewEdit(chain, len(t.Delegators), stores, review), nil
}
