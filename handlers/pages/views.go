package pages

import (
	"context"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

// How much of each list a page shows.
const (
	sidebarThreads  = 30
	threadPage      = 50
	historyPage     = 50
	pendingRequests = 100
	closedRequests  = 20
)

// loader reads what the page at a request's address shows now.
type loader func(ctx context.Context, c echo.Context) (web.Page, error)

func show(load loader) echo.HandlerFunc {
	return func(c echo.Context) error {
		page, err := load(c.Request().Context(), c)
		if err != nil {
			return err
		}
		return render(c, http.StatusOK, page.Document())
	}
}

func (s *studio) home(ctx context.Context, _ echo.Context) (web.Page, error) {
	nav, err := s.nav(ctx)
	return web.Home{Nav: nav}, err
}

func (s *studio) inbox(ctx context.Context, _ echo.Context) (web.Page, error) {
	nav, err := s.nav(ctx)
	if err != nil {
		return nil, err
	}
	requests, err := s.requests(ctx, "")
	return web.Inbox{Nav: nav, Requests: requests}, err
}

func (s *studio) threadList(ctx context.Context, c echo.Context) (web.Page, error) {
	nav, err := s.nav(ctx)
	if err != nil {
		return nil, err
	}
	page := web.ThreadList{Nav: nav, Before: c.QueryParam("before")}
	page.Threads, page.More, err = s.threads(ctx, page.Before, threadPage)
	return page, err
}

func (s *studio) newThread(ctx context.Context, c echo.Context) (web.Page, error) {
	var (
		page web.Thread
		err  error
	)
	if page.Agent, err = s.engine.Agent(c.Param("name")); err != nil {
		return nil, err
	}
	if page.Diagram, err = web.NewDiagram(page.Agent); err != nil {
		return nil, err
	}
	page.Nav, err = s.nav(ctx)
	return page, err
}

func (s *studio) nav(ctx context.Context) (nav web.Nav, err error) {
	nav.Agents, nav.Alerts = s.engine.Agents(), s.engine.Alerts()
	if nav.Threads, nav.MoreThreads, err = s.threads(ctx, "", sidebarThreads); err != nil {
		return nav, err
	}
	if nav.Pending, err = s.engine.PendingRequests(ctx); err != nil || nav.Pending == 0 {
		return nav, err
	}
	nav.Requests, err = s.engine.Requests(ctx, engine.RequestQuery{Status: engine.RequestPending, Limit: pendingRequests})
	return nav, err
}

func (s *studio) threads(ctx context.Context, before string, limit int) (threads []engine.Thread, more bool, err error) {
	threads, err = s.engine.Threads(ctx, engine.ThreadQuery{Before: before, Limit: limit + 1})
	threads, more = cut(threads, limit)
	return threads, more, err
}

// cut takes a page from a list that was read with room for one more.
func cut[T any](list []T, limit int) (page []T, more bool) {
	return list[:min(len(list), limit)], len(list) > limit
}

// requests lists those that wait under a thread, or under all, and then the latest that have closed.
// The oldest comes first, so that a new one never moves the button under a person's pointer.
func (s *studio) requests(ctx context.Context, threadID string) ([]engine.Request, error) {
	requests, err := s.engine.Requests(ctx, engine.RequestQuery{ThreadID: threadID, Status: engine.RequestPending, Limit: pendingRequests})
	if err != nil {
		return nil, err
	}
	slices.Reverse(requests)
	latest, err := s.engine.Requests(ctx, engine.RequestQuery{ThreadID: threadID, Limit: len(requests) + closedRequests})
	for _, r := range latest {
		// One that closed between the two queries is listed already.
		listed := slices.ContainsFunc(requests, func(other engine.Request) bool { return other.ID == r.ID })
		if r.Status != engine.RequestPending && !listed {
			requests = append(requests, r)
		}
	}
	return requests, err
}
