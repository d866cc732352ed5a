package studioapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/wire"
)

func (s *server) mountOverviews() {
	wire.Route(s.router, "GET /studio/threads", "List the threads that are not tasks, newest first", s.listThreads)
	wire.Route(s.router, "GET /studio/threads/:thread_id", "Get how a thread stands, together with its tasks", s.overview)
	wire.Route(s.router, "GET /studio/threads/:thread_id/files", "List the files of a thread or a task", s.listFiles)
	wire.Route(s.router, "GET /studio/threads/:thread_id/file", "Download one of them", s.download)
}

type thread struct {
	ID        string              `json:"thread_id"`
	Agent     string              `json:"agent_name"`
	Title     string              `json:"title"`
	Status    engine.ThreadStatus `json:"status"`
	Error     *string             `json:"error"`
	CreatedAt time.Time           `json:"created_at"`
}

func threadOf(t engine.Thread) thread {
	return thread{t.ID, t.Agent, t.Title, t.Status, orNull(t.Error), t.CreatedAt.UTC()}
}

type threadSearch struct {
	Limit  int    `json:"-" query:"limit"`
	Before string `json:"-" query:"before"`
}

func (s *server) listThreads(c echo.Context, in threadSearch) ([]thread, error) {
	limit, err := wire.Page(in.Limit, 0, 100)
	if err != nil {
		return nil, err
	}
	found, err := s.engine.Threads(c.Request().Context(), engine.ThreadQuery{Before: in.Before, Limit: limit})
	threads := make([]thread, len(found))
	for i, t := range found {
		threads[i] = threadOf(t)
	}
	return threads, err
}

// overview has the newest 100 of each list. Its Status is busy, or else waiting, while a task's is.
type overview struct {
	thread
	Answer   string    `json:"answer"`
	Runs     []run     `json:"runs"`
	Tasks    []task    `json:"tasks"`
	Requests []request `json:"requests"`
}

// overview reads the status first, so that the lists are whole once that is at rest.
func (s *server) overview(c echo.Context, _ wire.None) (overview, error) {
	ctx, id := c.Request().Context(), c.Param("thread_id")
	now, err := s.engine.Overview(ctx, id)
	if err != nil {
		return overview{}, err
	}
	now.Thread.Status = now.Status
	runs, runsErr := s.runs(ctx, engine.RunQuery{ThreadID: id, Limit: 100})
	tasks, tasksErr := s.tasks(ctx, id, search{})
	requests, err := s.requests(ctx, id, search{})
	return overview{threadOf(now.Thread), now.Answer, runs, tasks, requests}, cmp.Or(runsErr, tasksErr, err)
}

type file struct {
	Path       string    `json:"path"`
	Size       int64     `json:"size"`
	ModifiedAt time.Time `json:"modified_at"`
}

type filePath struct {
	// Path is a folder in a list.
	Path string `json:"-" query:"path"`
}

func (s *server) listFiles(c echo.Context, in filePath) ([]file, error) {
	found, err := s.engine.Files(c.Request().Context(), c.Param("thread_id"), engine.FileQuery{Folder: in.Path})
	files := make([]file, len(found))
	for i, f := range found {
		files[i] = file{f.Path, f.Size, f.ModifiedAt.UTC()}
	}
	return files, err
}

// download never lets a browser take a file for a page, since a model wrote it.
func (s *server) download(c echo.Context, in filePath) (wire.None, error) {
	data, err := s.engine.ReadFile(c.Request().Context(), c.Param("thread_id"), in.Path)
	if err != nil {
		return wire.None{}, err
	}
	c.Response().Header().Set("Content-Disposition", "attachment")
	return wire.None{}, c.Blob(http.StatusOK, echo.MIMEOctetStream, data)
}
