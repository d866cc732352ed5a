package pages

import (
	"context"
	"errors"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/web"
)

// How many requests a list shows.
const (
	inboxPage      = 25
	historyRows    = 50
	panelRequests  = 20
	closedRequests = 10
)

func (s *studio) mountInbox() {
	s.page("inbox", s.inbox)
	s.post("requests/:id/answer", s.answer)
	s.page("tasks", s.board)
	s.post("tasks/:id/correct", s.correct)
	s.post("tasks/:id/cancel", s.cancel)
}

func (s *studio) inbox(ctx context.Context, c echo.Context) (_ web.Page, err error) {
	view := web.ParseInboxView(c.QueryParams())
	page := web.Inbox{View: view}
	if page.Nav, err = s.nav(ctx); err != nil {
		return nil, err
	}
	if view.Thread != "" {
		if page.Thread, err = s.engine.Thread(ctx, view.Thread); err != nil {
			return nil, err
		}
	}
	query := engine.RequestQuery{ThreadID: view.Thread, Search: view.Search, Closed: true, Limit: historyRows}
	if !view.History {
		// The oldest comes first, so that a new one never moves the button under a person's pointer.
		query.Closed, query.Status, query.OldestFirst, query.Limit = false, engine.RequestPending, true, inboxPage
	}
	if page.Counts, err = s.engine.CountRequests(ctx, query); err != nil {
		return nil, err
	}
	total := web.Total(page.Counts)
	if query.Type = view.Type; view.Type != "" {
		total = page.Counts[view.Type]
	}
	page.Paging = web.NewPaging(view.Page, query.Limit, total)
	query.Offset = page.Paging.Offset()
	list, err := s.engine.Requests(ctx, query)
	if err != nil {
		return nil, err
	}
	if !view.History {
		query.Status, query.Closed, query.ClosedAfter, query.Offset, query.Limit = "", true, view.Opened, 0, closedRequests
		closed, err := s.engine.Requests(ctx, query)
		if err != nil {
			return nil, err
		}
		list = inPlace(list, closed, page.Paging.More())
	}
	page.Requests.List = list
	page.Requests.Edits, err = s.fileEdits(ctx, list)
	return page, err
}

// inPlace puts closed requests back among a page of pending ones, except those of a later page.
func inPlace(pending, closed []engine.Request, more bool) []engine.Request {
	if more && len(pending) > 0 {
		last := pending[len(pending)-1].CreatedAt
		closed = slices.DeleteFunc(closed, func(r engine.Request) bool { return r.CreatedAt.After(last) })
	}
	list := joinRequests(pending, closed)
	slices.SortStableFunc(list, func(a, b engine.Request) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return list
}

// joinRequests lists each request once, though it may have closed between two queries.
func joinRequests(first, second []engine.Request) []engine.Request {
	for _, r := range second {
		if !slices.ContainsFunc(first, func(other engine.Request) bool { return other.ID == r.ID }) {
			first = append(first, r)
		}
	}
	return first
}

func (s *studio) fileEdits(ctx context.Context, requests []engine.Request) (_ map[string]*agent.FileEdit, err error) {
	edits := map[string]*agent.FileEdit{}
	for _, r := range requests {
		if r.Status != engine.RequestPending {
			continue
		}
		// A thread may have been deleted since.
		if edits[r.ID], err = s.engine.FileEdit(ctx, r); err != nil && !errors.Is(err, engine.ErrNotFound) {
			return nil, err
		}
	}
	return edits, nil
}

// readPanels reads the approvals and the tasks of a thread's page.
func (s *studio) readPanels(ctx context.Context, page *web.Thread) error {
	if err := s.readApprovals(ctx, page); err != nil {
		return err
	}
	return s.readTasks(ctx, page)
}

// readApprovals lists the oldest requests that wait, and then the last to have closed.
func (s *studio) readApprovals(ctx context.Context, page *web.Thread) error {
	query := engine.RequestQuery{ThreadID: page.Thread.ID, Status: engine.RequestPending, OldestFirst: true, Limit: panelRequests}
	list, err := s.engine.Requests(ctx, query)
	if err != nil {
		return err
	}
	if page.Panels.Pending = len(list); len(list) == panelRequests {
		counts, err := s.engine.CountRequests(ctx, query)
		if err != nil {
			return err
		}
		// What holds up the thread itself must not be lost behind its tasks' requests.
		query.Own = true
		own, err := s.engine.Requests(ctx, query)
		if err != nil {
			return err
		}
		page.Panels.Pending, list = web.Total(counts), joinRequests(list, own)
	}
	closed, err := s.engine.Requests(ctx, engine.RequestQuery{ThreadID: page.Thread.ID, Closed: true, Limit: closedRequests})
	if err != nil {
		return err
	}
	page.Requests = joinRequests(list, closed)
	page.Panels.Edits, err = s.fileEdits(ctx, list)
	return err
}
