package pages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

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
	// next is where the browser goes now. Without it, the page stays.
	next string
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
			return c.Redirect(http.StatusSeeOther, cmp.Or(result.next, web.ThreadPath(result.threadID)))
		}
		if result.next != "" {
			c.Response().Header().Set("HX-Redirect", result.next)
		}
		return c.NoContent(http.StatusOK)
	}
}

func parseJSON(text string) (json.RawMessage, error) {
	var value json.RawMessage
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, unprocessable(fmt.Sprintf("That is not valid JSON: %v. Check its quotes, commas and braces.", err))
	}
	return value, nil
}

func unprocessable(reason string) error {
	return echo.NewHTTPError(http.StatusUnprocessableEntity, reason)
}

// fieldError is a refusal that shows at one field, in the form error with the id, rather than under the form.
type fieldError struct {
	errorID string
	error
}

func (e fieldError) Unwrap() error { return e.error }
