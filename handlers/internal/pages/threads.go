package pages

import (
	"context"
	"errors"
	"mime"
	"net/http"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

const threadPage = 50

func (s *studio) mountThreads() {
	s.page("", s.home)
	s.page("threads", s.threadList)
	s.get("threads/:id/export.json", s.export)
	s.get("threads/:id/test.yaml", s.saveAsTest)
	s.post("threads/:id/title", s.rename)
	s.post("threads/:id/delete", s.deleteThread)
}

func (s *studio) threadList(ctx context.Context, c echo.Context) (web.Page, error) {
	nav, err := s.nav(ctx)
	if err != nil {
		return nil, err
	}
	page := web.ThreadList{Nav: nav, Query: web.ParseThreadQuery(c.QueryParams())}
	page.Threads, page.More, err = s.threads(ctx, page.Query, threadPage)
	if errors.Is(err, engine.ErrNotFound) { // The thread after which the page starts has been deleted.
		page.Query.Before = ""
		page.Threads, page.More, err = s.threads(ctx, page.Query, threadPage)
	}
	if err == nil {
		page.OpenWork, err = s.engine.OpenWork(ctx, page.Threads)
	}
	return page, err
}

func (s *studio) threads(ctx context.Context, query engine.ThreadQuery, limit int) (threads []engine.Thread, more bool, err error) {
	query.Limit = limit + 1
	threads, err = s.engine.Threads(ctx, query)
	threads, more = cut(threads, limit)
	return threads, more, err
}

func (s *studio) export(c echo.Context) error {
	data, err := s.engine.Export(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	offerAs(c, "thread-"+c.Param("id")+".json")
	return c.JSONBlob(http.StatusOK, data)
}

// offerAs has the browser save the reply under a name.
func offerAs(c echo.Context, name string) {
	header := c.Response().Header()
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	header.Set("Cache-Control", "no-store")
}

func (s *studio) rename(ctx context.Context, f form) (outcome, error) {
	return outcome{threadID: f.subject}, s.engine.RenameThread(ctx, f.subject, f.text("title"))
}

func (s *studio) deleteThread(ctx context.Context, f form) (outcome, error) {
	next := web.ThreadsPath
	if f.page != nil && f.page.Path == web.ThreadsPath {
		next = f.page.RequestURI()
	}
	return outcome{next: next}, s.engine.DeleteThread(ctx, f.subject)
}
