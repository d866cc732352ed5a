package pages

import (
	"context"
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

const historyPage = 50

func (s *studio) mountTravel() {
	s.get("threads/:id/state.json", s.showState)
	s.post("threads/:id/fork", s.fork)
}

// readTravel reads what a page shows of its thread's past, whenever the log grows.
func (s *studio) readTravel(ctx context.Context, page *web.Thread) (err error) {
	switch view := page.View; view.Tab {
	case web.HistoryTab:
		page.Travel.History, err = s.history(ctx, page.Thread.ID, view.History.Before)
	case web.StateTab:
		page.Travel.Snapshot, err = s.engine.Snapshot(ctx, page.Thread.ID, view.Checkpoint)
	default:
	}
	return err
}

func (s *studio) history(ctx context.Context, threadID, before string) (history web.History, err error) {
	checkpoints, err := s.engine.History(ctx, threadID, engine.HistoryQuery{Before: before, Limit: historyPage + 1})
	if err != nil {
		return history, err
	}
	history.Checkpoints, history.More = cut(checkpoints, historyPage)
	history.Runs, err = s.engine.Runs(ctx, threadID)
	return history, err
}

func (s *studio) showState(c echo.Context) error {
	snapshot, err := s.engine.Snapshot(c.Request().Context(), c.Param("id"), c.QueryParam("checkpoint"))
	if err != nil {
		return err
	}
	return c.JSONPretty(http.StatusOK, snapshot.State, "  ")
}

func (s *studio) fork(ctx context.Context, f form) (outcome, error) {
	_, err := s.engine.RunFrom(ctx, f.subject, f.text("checkpoint"))
	return outcome{threadID: f.subject, next: web.ThreadPath(f.subject) + "?tab=state"}, err
}
