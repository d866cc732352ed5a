package pages

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

const sidebarThreads = 30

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

func (s *studio) newThread(ctx context.Context, c echo.Context) (web.Page, error) {
	page := web.Thread{View: web.ParseView(c.QueryParams())}
	page.View.Tab, page.View.Checkpoint = web.GraphTab, ""
	var err error
	if page.Agent, err = s.engine.Agent(c.Param("name")); err != nil {
		return nil, err
	}
	if page.Schedules, err = s.engine.Schedules(ctx, page.Agent.Name()); err != nil {
		return nil, err
	}
	if err := s.readGraph(ctx, &page); err != nil {
		return nil, err
	}
	page.Nav, err = s.nav(ctx)
	return page, err
}

func (s *studio) nav(ctx context.Context) (nav web.Nav, err error) {
	nav.Agents, nav.Alerts = s.engine.Agents(), s.engine.Alerts()
	if nav.Threads, nav.MoreThreads, err = s.threads(ctx, engine.ThreadQuery{}, sidebarThreads); err != nil {
		return nav, err
	}
	if nav.Unseen, err = s.engine.CountUnseen(ctx); err != nil {
		return nav, err
	}
	if nav.LiveTasks, err = s.liveTasks(ctx); err != nil {
		return nav, err
	}
	if nav.Pending, err = s.engine.CountPending(ctx); err != nil {
		return nav, err
	}
	nav.OpenWork, err = s.engine.OpenWork(ctx, nav.Threads)
	return nav, err
}

func (s *studio) showCount(c echo.Context) error {
	pending, err := s.engine.CountPending(c.Request().Context())
	if err != nil {
		return err
	}
	c.Response().Header().Set("Cache-Control", "no-store")
	return c.JSON(http.StatusOK, pending)
}

// cut takes a page from a list that was read with room for one more.
func cut[T any](list []T, limit int) (page []T, more bool) {
	return list[:min(len(list), limit)], len(list) > limit
}
