package pages

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/graph"
	"atelier/web"
)

func (s *studio) mountThread() {
	s.page("agents/:name", s.newThread)
	s.get("threads/:id", s.showThread)
	s.router.GET(web.LivePath+"threads/:id", s.followThread, s.explain)
	s.get("threads/:id/images/:index", s.showImage)
	s.post("agents/:name/threads", s.start)
	s.post("agents/:name/schedules", s.runSchedule)
	s.post("threads/:id/messages", s.send)
	s.post("threads/:id/stop", s.stop)
	s.post("threads/:id/continue", s.carryOn)
}

func (s *studio) showThread(c echo.Context) error {
	page, err := s.openThread(c)
	if err != nil {
		return err
	}
	return render(c, http.StatusOK, page.Document())
}

// openThread reads all that the thread's page at a request's address shows.
func (s *studio) openThread(c echo.Context) (*web.Thread, error) {
	ctx := c.Request().Context()
	page := &web.Thread{Thread: engine.Thread{ID: c.Param("id")}, View: web.ParseView(c.QueryParams())}
	// The first look at a long thread reads its whole history twice, for the state and for
	// the graph's counts. The engine keeps both, so the counts can be read ahead on another core.
	var ahead sync.WaitGroup
	if id, view := page.Thread.ID, page.View; view.Tab == web.GraphTab {
		ahead.Go(func() {
			_, _ = s.engine.Activity(ctx, id, engine.ActivityQuery{Checkpoint: view.Checkpoint}) // readGraph reports a failure
		})
	}
	err := s.readLog(ctx, page)
	if ahead.Wait(); err != nil {
		return nil, err
	}
	return page, s.readStatus(ctx, page)
}

// readLog reads what changes only when the thread's log grows. The conversation
// comes first, so that all the rest is at least as new as its cursor.
func (s *studio) readLog(ctx context.Context, page *web.Thread) (err error) {
	id, view := page.Thread.ID, page.View
	if page.Conversation, err = s.engine.Conversation(ctx, id, engine.ConversationQuery{Checkpoint: view.Checkpoint, Limit: view.Entries}); err != nil {
		return err
	}
	if page.State = (graph.State{}); len(page.Conversation.Entries) == 0 {
		snapshot, err := s.engine.Snapshot(ctx, id, view.Checkpoint)
		if err != nil {
			return err
		}
		page.State = snapshot.State
	}
	return s.readTravel(ctx, page)
}

// readStatus reads what other threads can change too.
func (s *studio) readStatus(ctx context.Context, page *web.Thread) (err error) {
	id := page.Thread.ID
	if page.Thread, err = s.engine.Thread(ctx, id); err != nil {
		return err
	}
	if err := s.readPanels(ctx, page); err != nil {
		return err
	}
	if page.Spending, err = s.engine.Spending(ctx, id); err != nil {
		return err
	}
	if page.Nav, err = s.nav(ctx); err != nil {
		return err
	}
	for i, listed := range page.Nav.Threads {
		if listed.ID == id && listed.Unseen { // Its stream is about to mark it as seen.
			page.Nav.Threads[i].Unseen, page.Nav.Unseen = false, page.Nav.Unseen-1
		}
	}
	if page.Thread.ParentID == "" {
		open, err := s.engine.OpenWork(ctx, []engine.Thread{page.Thread})
		if err != nil {
			return err
		}
		page.OpenWork = open[id]
	} else {
		task, err := s.engine.Task(ctx, id)
		if err != nil {
			return err
		}
		page.Task = &task
		if page.Parent, err = s.engine.Thread(ctx, task.ParentID); err != nil {
			return err
		}
	}
	page.Agent, err = s.engine.AgentOf(ctx, id)
	if err != nil && !errors.Is(err, engine.ErrNotFound) { // A thread can be read without its agent.
		return err
	}
	return errors.Join(s.readGraph(ctx, page), s.readTimeline(ctx, page), s.readFiles(ctx, page), s.readLasting(ctx, page))
}
