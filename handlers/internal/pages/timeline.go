package pages

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

// eventPage is how many events the raw list shows at a time.
const eventPage = 50

func (s *studio) mountTimeline() {
	s.get("threads/:id/calls/:call/request.json", s.downloadRequest)
}

func (s *studio) downloadRequest(c echo.Context) error {
	nth, err := strconv.Atoi(cmp.Or(c.QueryParam("nth"), "1"))
	if err != nil {
		return echo.NewHTTPError(http.StatusBadRequest, "Give nth as a number. A call's requests count from 1.")
	}
	request, err := s.engine.ModelRequest(c.Request().Context(), c.Param("id"), c.Param("call"), nth-1)
	if err != nil {
		return err
	}
	return c.JSONPretty(http.StatusOK, request, "  ")
}

// readTimeline falls back on the newest runs if the address names what is not
// there, since a rollback can take a call or a run from under an open page.
func (s *studio) readTimeline(ctx context.Context, page *web.Thread) error {
	if page.View.Tab != web.TimelineTab {
		return nil
	}
	err := s.readTimelineView(ctx, page, page.View.Timeline)
	if !errors.Is(err, engine.ErrNotFound) {
		return err
	}
	_, missing := inWords(err)
	view := page.View.Timeline
	page.View.Timeline = web.TimelineView{Events: view.Events, Type: view.Type, Until: view.Until}
	err = s.readTimelineView(ctx, page, page.View.Timeline)
	page.Timeline.Missing, page.Timeline.Asked = missing, view
	return err
}

func (s *studio) readTimelineView(ctx context.Context, page *web.Thread, view web.TimelineView) (err error) {
	id, shown := page.Thread.ID, &page.Timeline
	*shown = web.Timeline{Missing: shown.Missing}
	switch {
	case view.Call != "":
		return s.readCall(ctx, page, view)
	case view.Events:
		shown.Events, err = s.engine.LatestEvents(ctx, id, engine.EventQuery{Type: view.Type, Before: view.Until, Limit: eventPage + 1})
		shown.Events, shown.MoreEvents = cut(shown.Events, eventPage)
		return err
	}
	if page.View.Checkpoint != "" {
		snapshot, err := s.engine.Snapshot(ctx, id, page.View.Checkpoint)
		if err != nil {
			return err
		}
		shown.Moment = snapshot.CreatedAt
	}
	query := engine.TimelineQuery{Page: view.Page, Around: shown.Moment, Run: view.Run, Before: view.Before}
	if view.Seen != "" {
		seen, err := s.engine.CallDetail(ctx, id, view.Seen)
		if err != nil {
			return err
		}
		query.Around = cmp.Or(query.Around, seen.Start)
	}
	shown.Timeline, err = s.engine.Timeline(ctx, id, query)
	return err
}

func (s *studio) readCall(ctx context.Context, page *web.Thread, view web.TimelineView) error {
	call, err := s.engine.CallDetail(ctx, page.Thread.ID, view.Call)
	shown := &page.Timeline
	shown.Call, shown.Now = &call, time.Now()
	if err != nil || call.Requests == 0 {
		return err
	}
	shown.Nth = min(cmp.Or(view.Request, call.Requests), call.Requests)
	request, err := s.engine.ModelRequest(ctx, page.Thread.ID, view.Call, shown.Nth-1)
	shown.Request = &request
	return err
}
