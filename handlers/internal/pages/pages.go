// Package pages serves the Studio: its pages, the stream that keeps each one
// current, and its forms.
package pages

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/refusal"
	"atelier/static"
	"atelier/web"
)

type studio struct {
	router  *echo.Echo
	engine  *engine.Engine
	logger  *slog.Logger
	streams streamCounts
}

// Shortcuts are the paths that redirect to the Studio.
var Shortcuts = []string{"/", "/studio", "/studio/", "/studio/ui"}

// Mount adds the Studio to a router, and sends / there.
func Mount(router *echo.Echo, eng *engine.Engine, logger *slog.Logger) {
	s := &studio{router: router, engine: eng, logger: logger}
	for _, path := range Shortcuts {
		router.GET(path, func(c echo.Context) error { return c.Redirect(http.StatusFound, web.HomePath) })
	}
	router.GET(static.Prefix+"*", echo.WrapHandler(static.Handler()))

	for _, mount := range []func(){s.mountThreads, s.mountThread, s.mountFiles, s.mountGraph, s.mountTimeline, s.mountTravel, s.mountInbox} {
		mount()
	}
	router.GET(web.CountPath, s.showCount, s.explain)
	s.get("*", func(echo.Context) error {
		return echo.NewHTTPError(http.StatusNotFound, "The Studio has no page at this address.")
	})
}

// The paths that follow are relative to web.HomePath.

func (s *studio) get(path string, handle echo.HandlerFunc) {
	s.router.GET(web.HomePath+path, handle, s.explain)
}

// page adds a page with its stream.
func (s *studio) page(path string, load loader) {
	s.get(path, show(load))
	s.router.GET(web.LivePath+path, s.follow(load), s.explain)
}

// post adds a form. Its path has one parameter.
func (s *studio) post(path string, act action) {
	s.router.POST(web.HomePath+path, submit(act), s.explain)
}

// render buffers the component, so that a failure can still get a reply of its own.
func render(c echo.Context, status int, component templ.Component) error {
	var html bytes.Buffer
	if err := component.Render(c.Request().Context(), &html); err != nil {
		return err
	}
	c.Response().Header().Set("Cache-Control", "no-store")
	markBrowser(c)
	return c.HTMLBlob(status, html.Bytes())
}

func fromHTMX(c echo.Context) bool { return c.Request().Header.Get("HX-Request") != "" }

// explain turns a handler's error into words: beside the form that caused it, or as a page.
func (s *studio) explain(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil {
			return nil
		}
		status, reason := inWords(err)
		if status == http.StatusInternalServerError && c.Request().Context().Err() == nil {
			s.logger.Error("a Studio request failed", "path", c.Request().URL.Path, "error", err)
		}
		if fromHTMX(c) && c.Request().Method == http.MethodPost {
			if field, ok := errors.AsType[fieldError](err); ok {
				c.Response().Header().Set("HX-Retarget", "#"+field.errorID)
			}
			return render(c, status, web.Reason(reason))
		}
		if c.Request().Header.Get("HX-Boosted") != "" {
			// A page of its own cannot be morphed into the one that is open.
			c.Response().Header().Set("HX-Redirect", c.Request().URL.RequestURI())
		}
		return render(c, status, web.Problem(http.StatusText(status), reason))
	}
}

func inWords(err error) (status int, reason string) {
	status, reason = refusal.Of(err)
	if _, worded := errors.AsType[*echo.HTTPError](err); worded { // It may begin with a field's name, whose case matters.
		return status, reason
	}
	return status, sentence(reason)
}

// sentence gives an error's text a capital and a full stop.
func sentence(text string) string {
	if text != "" && text[0] >= 'a' && text[0] <= 'z' {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}
