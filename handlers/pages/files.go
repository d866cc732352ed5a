package pages

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"path"
	"slices"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

const listedFiles = 1000

func (s *studio) mountFiles() { s.get("threads/:id/file", s.downloadFile) }

// files reads the Files tab. A file that has gone is no error of the page, which may be open on it.
func (s *studio) files(ctx context.Context, threadID, open string) (tab web.Files, err error) {
	if open == "" {
		tab.List, err = s.engine.Files(ctx, threadID, engine.FileQuery{Limit: listedFiles + 1})
		tab.List, tab.More = cut(tab.List, listedFiles)
	} else {
		tab.Data, err = s.engine.ReadFile(ctx, threadID, open)
		tab.Picture = slices.Contains(pictures, http.DetectContentType(tab.Data))
	}
	if errors.Is(err, engine.ErrNotFound) || errors.Is(err, engine.ErrInvalid) {
		return web.Files{Problem: sentence(err.Error())}, nil
	}
	return tab, err
}

// downloadFile never lets a browser take a file for a page, since a model wrote it.
func (s *studio) downloadFile(c echo.Context) error {
	name := c.QueryParam("path")
	data, err := s.engine.ReadFile(c.Request().Context(), c.Param("id"), name)
	if err != nil {
		return err
	}
	kind := http.DetectContentType(data)
	if !slices.Contains(pictures, kind) {
		kind = echo.MIMEOctetStream
	}
	header := c.Response().Header()
	header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	header.Set("Content-Security-Policy", "default-src 'none'; sandbox")
	header.Set("Cache-Control", "no-store")
	return c.Blob(http.StatusOK, kind, data)
}
