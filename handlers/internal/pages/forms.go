package pages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine/agent"
	"atelier/web"
)

// form is a posted form.
type form struct {
	// subject is the agent, thread or request that the address names.
	subject     string
	values      url.Values
	attachments []agent.Attachment
	// page is the address of the page that sent the form, if htmx says.
	page *url.URL
}

// text is a field as it was typed: browsers send its line breaks as CRLF.
func (f form) text(name string) string {
	return strings.ReplaceAll(f.values.Get(name), "\r\n", "\n")
}

func readForm(c echo.Context) (form, error) {
	r := c.Request()
	if _, err := c.FormParams(); err != nil {
		return form{}, err
	}
	f := form{subject: c.ParamValues()[0], values: r.PostForm}
	f.page, _ = url.Parse(r.Header.Get("HX-Current-URL")) // nil if it is no address
	if r.MultipartForm == nil {
		return f, nil
	}
	for _, header := range r.MultipartForm.File["attachments"] {
		file, err := header.Open()
		if err != nil {
			return f, err
		}
		data, err := io.ReadAll(file)
		if err := errors.Join(err, file.Close()); err != nil {
			return f, err
		}
		f.attachments = append(f.attachments, agent.Attachment{Name: header.Filename, Data: data})
	}
	return f, nil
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
		f, err := readForm(c)
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return echo.NewHTTPError(http.StatusRequestEntityTooLarge,
				fmt.Sprintf("That is more than the %d MB that a form may hold. Send less at a time.", tooLarge.Limit>>20))
		} else if err != nil {
			return echo.NewHTTPError(http.StatusBadRequest, fmt.Sprintf("The form cannot be read (%v). Send it URL-encoded or as multipart.", err))
		}
		// A person who presses Stop and closes the tab still means it.
		result, err := act(context.WithoutCancel(c.Request().Context()), f)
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
