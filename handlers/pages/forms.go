package pages

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/web"
)

// form is a posted form.
type form struct {
	// subject is the agent, thread or request that the address names.
	subject string
	values  url.Values
}

// text is a field as it was typed: browsers send its line breaks as CRLF.
func (f form) text(name string) string {
	return strings.ReplaceAll(f.values.Get(name), "\r\n", "\n")
}

// outcome is the thread that a form acted on.
type outcome struct {
	threadID string
	// created says that the browser is not on the thread's page yet.
	created bool
}

type action func(ctx context.Context, f form) (outcome, error)

// submit answers htmx with nothing, since the page's stream shows the effect,
// and any other client with the way to the thread's page.
func submit(act action) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if err := r.ParseForm(); err != nil {
			if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
				return echo.NewHTTPError(http.StatusRequestEntityTooLarge,
					fmt.Sprintf("That is more than the %d MB that a form may hold. Send less at a time.", tooLarge.Limit>>20))
			}
			return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("The form cannot be read (%v). Send it URL-encoded.", err))
		}
		// A person who presses Stop and closes the tab still means it.
		result, err := act(context.WithoutCancel(r.Context()), form{subject: c.ParamValues()[0], values: r.PostForm})
		if err != nil {
			return err
		}
		if !fromHTMX(c) {
			return c.Redirect(http.StatusSeeOther, web.ThreadPath(result.threadID))
		}
		if result.created {
			c.Response().Header().Set("HX-Redirect", web.ThreadPath(result.threadID))
		}
		return c.NoContent(http.StatusOK)
	}
}

func (s *studio) start(ctx context.Context, f form) (outcome, error) {
	values, err := parseContext(f.text("context"))
	if err != nil {
		return outcome{}, err
	}
	run, err := s.engine.Start(ctx, engine.Input{Agent: f.subject, Text: f.text("message"), Context: values})
	return outcome{threadID: run.ThreadID, created: true}, err
}

func (s *studio) send(ctx context.Context, f form) (outcome, error) {
	_, err := s.engine.Send(ctx, f.subject, engine.Input{Text: f.text("message"), Strategy: engine.Strategy(f.text("strategy"))})
	return outcome{threadID: f.subject}, err
}

func (s *studio) stop(ctx context.Context, f form) (outcome, error) {
	return outcome{threadID: f.subject}, s.engine.Stop(ctx, f.subject)
}

func (s *studio) carryOn(ctx context.Context, f form) (outcome, error) {
	_, err := s.engine.Continue(ctx, f.subject)
	return outcome{threadID: f.subject}, err
}

func (s *studio) fork(ctx context.Context, f form) (outcome, error) {
	_, err := s.engine.RunFrom(ctx, f.subject, f.text("checkpoint"))
	return outcome{threadID: f.subject}, err
}
