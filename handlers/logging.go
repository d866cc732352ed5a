package handlers

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
)

// loggedIDs has the log's name for the id that follows a word of a route.
var loggedIDs = map[string]string{"threads": "thread", "tasks": "thread", "runs": "run", "requests": "request"}

// logRequests logs each HTTP request's start and end at the level Debug. It gives the
// route and the ids in it, since an address, a header or a body can hold anything.
func logRequests(logger *slog.Logger) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if !logger.Enabled(c.Request().Context(), slog.LevelDebug) {
				return next(c)
			}
			about := []any{"method", c.Request().Method, "route", c.Path()}
			name := ""
			for word := range strings.SplitSeq(c.Path(), "/") {
				if param, ok := strings.CutPrefix(word, ":"); ok && name != "" {
					about = append(about, name, c.Param(param))
				}
				name = loggedIDs[word]
			}
			began := time.Now()
			logger.Debug("http started", about...)
			if err := next(c); err != nil {
				c.Error(err) // which settles the status
			}
			logger.Debug("http ended", slices.Concat(about, []any{"status", c.Response().Status, "seconds", time.Since(began).Round(time.Microsecond).Seconds()})...)
			return nil
		}
	}
}
