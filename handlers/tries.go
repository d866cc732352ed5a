package handlers

import (
	"net/http"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/labstack/echo/v4"
	"golang.org/x/time/rate"
)

// An address may fail freeTries times at once, and then once in each tryEvery.
const (
	freeTries = 10
	tryEvery  = 5 * time.Second
)

// tries slows the guessing of tokens.
type tries struct {
	mu      sync.Mutex
	clients *lru.Cache[netip.Prefix, *client]
}

type client struct {
	failures *rate.Limiter
	// proven holds the tokens that have worked from there, so that a neighbour's mistakes lock out nobody who is in.
	proven map[*Token]bool
}

func newTries() *tries {
	clients, _ := lru.New[netip.Prefix, *client](10_000) // it fails only for a size below 1
	return &tries{clients: clients}
}

// judge counts a try that found a token, or nil. With none left, a right guess is refused just as a wrong one is.
func (t *tries) judge(c echo.Context, found *Token) error {
	from, _ := netip.ParseAddrPort(c.Request().RemoteAddr) // all that have no address share one count
	addr := from.Addr().Unmap()
	network, _ := addr.Prefix(min(addr.BitLen(), 64)) // an IPv6 client has a whole /64

	t.mu.Lock()
	defer t.mu.Unlock()
	known, seen := t.clients.Get(network)
	if !seen {
		known = &client{rate.NewLimiter(rate.Every(tryEvery), freeTries), map[*Token]bool{}}
		t.clients.Add(network, known)
	}
	switch {
	case known.proven[found]:
	case known.failures.Tokens() < 1:
		c.Response().Header().Set("Retry-After", "5")
		return echo.NewHTTPError(http.StatusTooManyRequests, "Too many wrong tokens have come from your address. Try again in five seconds.")
	case found == nil:
		known.failures.Allow()
		return echo.NewHTTPError(http.StatusUnauthorized, "That is none of this server's tokens. Ask whoever runs it for yours.")
	default:
		known.proven[found] = true
	}
	return nil
}
