// Package wire is what the two JSON APIs share: typed routes with their OpenAPI
// description, errors, the form of messages and states, and a run's stream.
package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/handlers/internal/refusal"
)

// Router adds the routes of the APIs to a server, and describes them.
type Router struct {
	echo       *echo.Echo
	logger     *slog.Logger
	operations []operation
}

// NewRouter also serves the description, at /openapi.json, and explains an address that has no route.
func NewRouter(server *echo.Echo, logger *slog.Logger) *Router {
	r := &Router{echo: server, logger: logger}
	Route(r, "GET /openapi.json", "Describe these APIs", func(echo.Context, None) (json.RawMessage, error) { return r.describe() })
	server.HTTPErrorHandler = func(err error, c echo.Context) {
		if errors.Is(err, echo.ErrNotFound) || errors.Is(err, echo.ErrMethodNotAllowed) {
			status, _ := refusal.Of(err)
			err = echo.NewHTTPError(status, fmt.Sprintf("there is no route %s %s: /openapi.json lists them all", c.Request().Method, c.Request().URL.Path))
		}
		_ = r.explain(c, err) // its client has gone
	}
	return r
}

// None is the input of a route that takes nothing, or the output of one that answers 204 unless it has answered itself.
type None struct{}

// Events is the output of a route that has answered with server-sent events.
type Events struct{}

// Route adds a route such as "GET /threads/:thread_id". In is read from the JSON
// body, and its fields with a query tag from the address. Unknown ones are ignored.
func Route[In, Out any](r *Router, route, summary string, handle func(echo.Context, In) (Out, error)) {
	method, path, _ := strings.Cut(route, " ")
	r.operations = append(r.operations, operation{method, path, summary, reflect.TypeFor[In](), reflect.TypeFor[Out]()})
	r.echo.Add(method, path, func(c echo.Context) error {
		var in In
		if err := read(c, &in); err != nil {
			return err
		}
		out, err := handle(c, in)
		switch {
		case err != nil || c.Response().Committed:
			return err
		case reflect.TypeFor[Out]() == reflect.TypeFor[None]():
			return c.NoContent(http.StatusNoContent)
		}
		return c.JSON(http.StatusOK, out)
	})
}

// Lacks adds a route of a protocol that Atelier does not implement.
func Lacks(r *Router, route, instead string) {
	Route(r, route, "Not implemented: "+instead, func(echo.Context, None) (missing, error) { return missing{}, Unsupported(route, instead) })
}

type missing struct{}

func read[In any](c echo.Context, in *In) error {
	body, err := io.ReadAll(c.Request().Body)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d MB: send less at a time", tooLarge.Limit>>20))
	} else if err != nil {
		return echo.NewHTTPError(http.StatusBadRequest, "the body broke off: send it again")
	}
	if len(bytes.TrimSpace(body)) > 0 {
		if err := Decode("", body, in); err != nil {
			return err
		}
	}
	return readQuery(c, reflect.ValueOf(in).Elem())
}

const bodyDoneKey = "body done"

// OnBodyDone has BodyDone call release.
func OnBodyDone(c echo.Context, release func()) { c.Set(bodyDoneKey, release) }

// BodyDone gives back the room of a request's body, for a handler that is about to wait before it replies.
func BodyDone(c echo.Context) {
	if release, held := c.Get(bodyDoneKey).(func()); held {
		release()
	}
}

// readQuery fills the fields with a query tag. A parameter without a value counts as missing.
func readQuery(c echo.Context, in reflect.Value) error {
	binder := echo.QueryParamsBinder(c)
	for field, value := range in.Fields() {
		name := field.Tag.Get("query")
		if name == "" || c.QueryParam(name) == "" {
			continue
		}
		switch target := value.Addr().Interface().(type) {
		case *string:
			binder.String(name, target)
		case *[]string:
			binder.Strings(name, target)
		case *bool:
			binder.Bool(name, target)
		case *int:
			binder.Int(name, target)
		}
		if binder.BindError() != nil {
			return Invalid(name, "%q is not %s", c.QueryParam(name), kindOf(field.Type))
		}
	}
	return nil
}

// Decode reads the JSON of a field, or of the body if field is empty. Its error names the part that is wrong.
func Decode[T any](field string, data json.RawMessage, into *T) error {
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Invalid(strings.TrimSuffix(field+"."+wrong.Field, "."), "got %s where it takes %s", wrong.Value, kindOf(wrong.Type))
	} else if err != nil {
		return Invalid(field, "not valid JSON (%v)", err)
	}
	return nil
}

func kindOf(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Int:
		return "a whole number"
	default:
		return "a number"
	}
}

// Invalid refuses a field with 422, or the body if field is empty.
func Invalid(field, format string, args ...any) error {
	if field = strings.TrimPrefix(field, "."); field == "" {
		field = "the body"
	}
	return echo.NewHTTPError(http.StatusUnprocessableEntity, field+": "+fmt.Sprintf(format, args...))
}

// OneOf refuses a field that is set to none of the values.
func OneOf(field, value string, allowed ...string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return Invalid(field, "%q is none of %q", value, allowed)
	}
	return nil
}

// Unsupported answers 501.
func Unsupported(what, instead string) error {
	return echo.NewHTTPError(http.StatusNotImplemented, "Atelier does not implement "+what+": "+instead)
}

// Given reports whether a field was sent, and not as null.
func Given(value json.RawMessage) bool { return len(value) > 0 && string(value) != "null" }

// maxPage bounds a page's limit.
const maxPage = 1000

// Page checks a limit and an offset, and returns the limit or its default.
func Page(limit, offset, usual int) (int, error) {
	switch {
	case limit < 0 || limit > maxPage:
		return 0, Invalid("limit", "%d is not from 1 to %d", limit, maxPage)
	case offset < 0:
		return 0, Invalid("offset", "%d is below 0", offset)
	case limit == 0:
		return usual, nil
	}
	return limit, nil
}

// Problem is the body of every refusal.
type Problem struct {
	Detail string `json:"detail"`
}

// explain answers an error with a Problem, unless the reply has begun.
func (r *Router) explain(c echo.Context, err error) error {
	status, detail := refusal.Of(err)
	if status == http.StatusInternalServerError && ShuttingDown(c) {
		status, detail = http.StatusServiceUnavailable, "the server is shutting down: ask again once it is back"
	}
	if status == http.StatusInternalServerError && c.Request().Context().Err() == nil {
		r.logger.Error("an API request failed", "path", c.Request().URL.Path, "error", err)
	}
	if c.Response().Committed {
		return nil
	}
	return c.JSON(status, Problem{detail})
}
