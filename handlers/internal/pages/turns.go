package pages

import (
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/labstack/echo/v4"

	"atelier/web"
)

// A browser opens six connections to a host, for all its tabs together. So only
// heldStreams of its tabs keep their stream. Each of the others gets one frame and
// reconnects half a second later, which leaves room for pages and forms.
const heldStreams = 4

// browserCookie tells one browser's tabs from another's. It grants nothing.
const browserCookie = "atelier_browser"

func markBrowser(c echo.Context) {
	if _, err := c.Cookie(browserCookie); err != nil {
		c.SetCookie(&http.Cookie{Name: browserCookie, Value: rand.Text(), Path: web.HomePath, HttpOnly: true, SameSite: http.SameSiteLaxMode})
	}
}

// streamCounts counts the streams that each browser holds.
type streamCounts struct {
	mu   sync.Mutex
	open map[string]int
}

// hold reports whether a request may keep its stream. Call release when it ends.
func (s *streamCounts) hold(r *http.Request) (held bool, release func()) {
	cookie, err := r.Cookie(browserCookie)
	if err != nil || r.ProtoMajor > 1 { // no browser, or one that shares a connection
		return true, func() {}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[cookie.Value] == heldStreams {
		return false, func() {}
	}
	if s.open == nil {
		s.open = map[string]int{}
	}
	s.open[cookie.Value]++
	return true, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.open[cookie.Value]--; s.open[cookie.Value] == 0 {
			delete(s.open, cookie.Value)
		}
	}
}
