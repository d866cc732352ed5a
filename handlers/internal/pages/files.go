package pages

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

// How much the Files tab lists.
const (
	listedFiles = 1000
	listedTasks = 20
)

func (s *studio) mountFiles() { s.get("threads/:id/file", s.downloadFile) }

// readFiles reads the Files tab. A file that has gone is no error of the page, which may be open on it.
func (s *studio) readFiles(ctx context.Context, page *web.Thread) (err error) {
	if page.View.Tab != web.FilesTab {
		return nil
	}
	page.Files = web.Files{}
	if open := page.View.File.Path; open == "" {
		err = s.listFiles(ctx, page)
	} else {
		thread, checkpoint := page.FileSource()
		page.Files.Data, err = s.engine.ReadFileAt(ctx, thread, checkpoint, open)
		page.Files.Picture = slices.Contains(pictures, http.DetectContentType(page.Files.Data))
	}
	if errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrInvalid) {
		page.Files, err = web.Files{Problem: sentence(err.Error())}, nil
	}
	return err
}

// listFiles lists the thread's files, and then its newest tasks'. One that they share is listed once.
func (s *studio) listFiles(ctx context.Context, page *web.Thread) (err error) {
	var tasks []engine.Task
	if page.View.Checkpoint == "" {
		if tasks, err = s.engine.Tasks(ctx, page.Thread.ID); err != nil {
			return err
		}
	}
	slices.Reverse(tasks)
	page.Files.EarlierTasks = max(0, len(tasks)-listedTasks)
	tasks, _ = cut(tasks, listedTasks)
	listed := map[engine.File]bool{}
	for _, task := range slices.Insert(tasks, 0, engine.Task{}) {
		list, err := s.engine.Files(ctx, cmp.Or(task.ID, page.Thread.ID), engine.FileQuery{Checkpoint: page.View.Checkpoint, Limit: listedFiles + 1})
		if err != nil {
			return err
		}
		group := web.FileGroup{Task: task}
		list, group.More = cut(list, listedFiles)
		for _, file := range list {
			if !listed[file] {
				listed[file], group.List = true, append(group.List, file)
			}
		}
		if len(group.List) > 0 {
			page.Files.Groups = append(page.Files.Groups, group)
		}
	}
	return nil
}

// downloadFile never lets a browser take a file for a page, since a model wrote it.
func (s *studio) downloadFile(c echo.Context) error {
	name := c.QueryParam("path")
	data, err := s.engine.ReadFileAt(c.Request().Context(), c.Param("id"), c.QueryParam("checkpoint"), name)
	if err != nil {
		return err
	}
	kind := http.DetectContentType(data)
	if !slices.Contains(pictures, kind) {
		kind = echo.MIMEOctetStream
	}
	offerAs(c, path.Base(name))
	c.Response().Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	return c.Blob(http.StatusOK, kind, data)
}
