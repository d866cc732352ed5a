package handlers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/semaphore"

	"atelier/engine/graph"
	"atelier/handlers/internal/studioapi"
	"atelier/handlers/internal/wire"
	"atelier/web"
)

const (
	// The bounds on a request's body in bytes: of a plain form, and of any other.
	maxForm = 4 << 20
	maxBody = 16 << 20
	// maxDiscarded is the size up to which a body that is too large is read and dropped,
	// since a browser shows no reply to a request that it could not finish.
	maxDiscarded = 4 * maxBody
	// smallBody is the size up to which a body never waits for room.
	smallBody = 64 << 10
	// maxBodies bounds the bytes of all the larger bodies that are being handled.
	maxBodies = 2 * maxBody
	// maxValues bounds a JSON body's values, each of which takes far more memory than text.
	maxValues  = 250_000
	maxStreams = 4096
)

// limits bounds what clients can make the server hold.
type limits struct {
	bodies, streams *semaphore.Weighted
	// queueing is how long a large body waits for room. transfer is how long a body may take to arrive, or a reply to be read.
	queueing, transfer time.Duration
}

func newLimits() *limits {
	return &limits{semaphore.NewWeighted(maxBodies), semaphore.NewWeighted(maxStreams), 10 * time.Second, 2 * time.Minute}
}

// enforce refuses before the handler runs, so that a refusal has changed nothing.
func (l *limits) enforce(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		control := http.NewResponseController(c.Response().Writer)
		stream := staysOpen(c.Path())
		if stream || c.Request().Method+" "+c.Path() == studioapi.BlockingRun {
			if !l.streams.TryAcquire(1) {
				return overloaded(c, fmt.Sprintf("%d streams are open, which is the limit: close some, and try again", maxStreams))
			}
			defer l.streams.Release(1)
		}
		if !stream { // A stream has deadlines of its own. A writer that takes none belongs to another server, which has its own too.
			c.Response().Before(func() { _ = control.SetWriteDeadline(time.Now().Add(l.transfer)) })
		}
		if c.Request().ContentLength == 0 {
			return next(c)
		}

		var held int64
		release := func() {
			l.bodies.Release(held)
			held = 0
		}
		defer release()
		c.Response().Before(release) // a stream that follows has no more need of its body
		wire.OnBodyDone(c, release)
		body, err := l.receive(c, control, &held)
		if err != nil { // so that the reply waits for no more of the body
			c.Response().Header().Set("Connection", "close")
		}
		switch {
		case errors.Is(err, errNoRoom):
			return overloaded(c, fmt.Sprintf("%d MB of other requests' bodies are being handled, which is the limit: try again", maxBodies>>20))
		case err != nil: // each surface words a body that is too large or has broken off in its own way
			c.Request().Body = io.NopCloser(failing{err})
			return next(c)
		case !isPage(c):
			if err := checkJSON(body); err != nil {
				return err
			}
		}
		c.Request().Body = &spent{*bytes.NewReader(body)}
		return next(c)
	}
}

// staysOpen reports whether a route lasts for as long as a run or a page does.
func staysOpen(route string) bool {
	return strings.HasPrefix(route, web.LivePath) || slices.Contains([]string{"stream", "resume", "wait", "join"}, path.Base(route))
}

var errNoRoom = errors.New("no room for the body")

// receive reads a body, and notes the room that it has taken for it.
func (l *limits) receive(c echo.Context, control *http.ResponseController, held *int64) ([]byte, error) {
	r, limit := c.Request(), int64(maxBody)
	switch {
	case slices.Contains(openRoutes, r.Method+" "+c.Path()): // Whoever has no token must take no room from those who have.
		limit = smallBody
	case isPage(c) && strings.HasPrefix(r.Header.Get("Content-Type"), echo.MIMEApplicationForm): // curl gives JSON this type too
		limit = maxForm
	}
	_ = control.SetReadDeadline(time.Now().Add(l.transfer)) // as for writing. The server lifts it at the body's end.
	if r.ContentLength > limit {
		if r.ContentLength <= maxDiscarded && r.Header.Get("Expect") == "" {
			_, _ = io.Copy(io.Discard, r.Body) // it is refused either way
		}
		return nil, &http.MaxBytesError{Limit: limit}
	}
	source := http.MaxBytesReader(c.Response().Writer, r.Body, limit)
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(source, smallBody+1)); err != nil || body.Len() <= smallBody {
		return body.Bytes(), err
	}
	size := r.ContentLength
	if size < 0 {
		size = limit
	}
	ctx, cancel := context.WithTimeout(r.Context(), l.queueing)
	defer cancel()
	if l.bodies.Acquire(ctx, size) != nil {
		_, _ = io.Copy(io.Discard, source) // as above
		return nil, errNoRoom
	}
	*held = size
	body.Grow(int(size) - body.Len() + bytes.MinRead)
	_, err := body.ReadFrom(source)
	return body.Bytes(), err
}

func checkJSON(body []byte) error {
	if err := graph.CheckNesting(body); err != nil {
		return echo.NewHTTPError(http.StatusUnprocessableEntity, "the body: "+err.Error())
	}
	if _, values := graph.Measure(body); values > maxValues {
		return echo.NewHTTPError(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d JSON values: send less at a time", maxValues))
	}
	return nil
}

func overloaded(c echo.Context, reason string) error {
	c.Response().Header().Set("Retry-After", "1")
	if isPage(c) {
		return c.String(http.StatusTooManyRequests, reason+"\n")
	}
	return echo.NewHTTPError(http.StatusTooManyRequests, reason)
}

// failing is a body that could not be read.
type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// spent is a body that frees its memory once it has been read.
type spent struct{ rest bytes.Reader }

func (s *spent) Read(p []byte) (int, error) {
	n, err := s.rest.Read(p)
	if s.rest.Len() == 0 {
		s.rest.Reset(nil)
	}
	return n, err
}

func (*spent) Close() error { return nil }
