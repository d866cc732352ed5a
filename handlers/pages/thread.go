package pages

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

func (s *studio) showThread(c echo.Context) error {
	page, err := s.openThread(c)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, page.Document())
}

func (s *studio) showState(c echo.Context) error {
	snapshot, err := s.engine.Snapshot(c.Request().Context(), c.Param("id"), c.QueryParam("checkpoint"))
	if err != nil {
		return err
	}
	return c.JSONPretty(http.StatusOK, snapshot.State, "  ")
}

// openThread reads all that the thread's page at a request's address shows.
func (s *studio) openThread(c echo.Context) (*web.Thread, error) {
	ctx := c.Request().Context()
	page := &web.Thread{Thread: engine.Thread{ID: c.Param("id")}, View: web.ParseView(c.QueryParams())}
	if err := s.readLog(ctx, page); err != nil {
		return nil, err
	}
	return page, s.readStatus(ctx, page)
}

// readLog reads what changes only when the thread's log grows. The conversation
// comes first, so that all the rest is at least as new as its cursor.
func (s *studio) readLog(ctx context.Context, page *web.Thread) (err error) {
	id, view := page.Thread.ID, page.View
	if page.Conversation, err = s.engine.Conversation(ctx, id, engine.ConversationQuery{Limit: view.Entries}); err != nil {
		return err
	}
	switch view.Tab {
	case web.HistoryTab:
		page.History, err = s.history(ctx, id, view.Before)
	case web.StateTab:
		page.Snapshot, err = s.engine.Snapshot(ctx, id, view.Checkpoint)
	case web.FilesTab:
		page.Files, err = s.files(ctx, id, view.File)
	case web.GraphTab:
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

// readStatus reads what other threads can change too.
func (s *studio) readStatus(ctx context.Context, page *web.Thread) (err error) {
	id := page.Thread.ID
	if page.Thread, err = s.engine.Thread(ctx, id); err != nil {
		return err
	}
	if page.Requests, err = s.requests(ctx, id); err != nil {
		return err
	}
	if page.Tasks, err = s.engine.Tasks(ctx, id); err != nil {
		return err
	}
	if page.Spending, err = s.engine.Spending(ctx, id); err != nil {
		return err
	}
	if page.Nav, err = s.nav(ctx); err != nil {
		return err
	}
	if page.Thread.ParentID != "" {
		task, err := s.engine.Task(ctx, id)
		if err != nil {
			return err
		}
		page.Task = &task
		if page.Parent, err = s.engine.Thread(ctx, task.ParentID); err != nil {
			return err
		}
	}
	return s.readAgent(page)
}

// readAgent lays the graph out again only if the agent has changed.
func (s *studio) readAgent(page *web.Thread) error {
	current, err := s.engine.Agent(page.Thread.Agent)
	switch {
	case errors.Is(err, engine.ErrNotFound), errors.Is(err, engine.ErrInvalid):
		page.Agent, page.Diagram = nil, nil // A thread can be read without its agent.
		return nil
	case err != nil || current == page.Agent:
		return err
	}
	page.Agent = current
	page.Diagram, err = web.NewDiagram(current)
	return err
}
