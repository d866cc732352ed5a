// Package handlers assembles Atelier's HTTP server from its surfaces.
package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/agentserver"
	"atelier/handlers/internal/pages"
	"atelier/handlers/internal/studioapi"
	"atelier/handlers/internal/wire"
)

// Config holds a server's settings.
type Config struct {
	// Logger gets the failures that are the server's own. The default is slog.Default.
	Logger *slog.Logger
	// Origins are those of the web pages that may use the APIs, such as http://localhost:3000.
	// New passes over one that CheckOrigin refuses.
	Origins []string
	// Tokens, if there are any, are needed on every route. Without them the server
	// answers only to localhost and to IP addresses, and Serve only on loopback.
	Tokens []Token
	// WebhookRanges may get runs' webhooks, beside the public internet. See Loopback.
	WebhookRanges []netip.Prefix
	// HealthOnly refuses every route but /ok and /metrics, for a copy that only runs agents.
	HealthOnly bool
}

// Loopback returns the ranges of this machine's own addresses.
func Loopback() []netip.Prefix {
	return []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
}

// Server serves one engine over HTTP.
type Server struct {
	router *echo.Echo
	logger *slog.Logger
	// guarded says that it has tokens.
	guarded bool
}

// New makes a server. The engine stays the caller's to close, after Serve returns.
func New(eng *engine.Engine, cfg Config) *Server {
	logger := cmp.Or(cfg.Logger, slog.Default())
	router, gate := echo.New(), &access{eng, cfg.Tokens, newTries()}
	router.Use(logRequests(logger))
	router.Use(allowOrigins(cfg.Origins), guard(cfg), gate.admit, newLimits().enforce)
	if cfg.HealthOnly {
		router.Use(healthOnly)
	}
	gate.mount(router)
	pages.Mount(router, eng, logger)
	api := wire.NewRouter(router, logger)
	studioapi.Mount(api, eng)
	agentserver.Mount(api, eng, cfg.WebhookRanges)
	mountMetrics(api, eng)
	return &Server{router: router, logger: logger, guarded: len(cfg.Tokens) > 0}
}

func healthOnly(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if path := c.Path(); path == "/ok" || path == "/metrics" {
			return next(c)
		}
		return c.JSON(http.StatusMisdirectedRequest, map[string]string{"detail": "this copy only runs agents: use one with the role web or all"})
	}
}

// shutdownGrace is how long requests under way get to finish. A stop, the
// slowest of them, takes five seconds at most.
const shutdownGrace = 6 * time.Second

// Serve answers on the listener until ctx ends, and closes it. Streams end at
// once, and other requests get a few seconds to finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	if addr, ok := listener.Addr().(*net.TCPAddr); ok && !addr.IP.IsLoopback() && !s.guarded {
		return errors.Join(fmt.Errorf("%s is not a loopback address, so anyone could run your tools: set Config.Tokens", addr), listener.Close())
	}
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endRequests(nil)
	server := &http.Server{
		Handler:           s.router,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
		// Shutdown would wait for an open stream, so requests end with ctx.
		BaseContext: func(net.Listener) context.Context { return requests },
	}
	closeUnusedOnShutdown(server)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(fmt.Errorf("serve on %s: %w", listener.Addr(), err), server.Close())
	case <-ctx.Done():
		endRequests(wire.ErrShutdown)
	}

	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	err := server.Shutdown(grace)
	if errors.Is(err, context.DeadlineExceeded) {
		err = server.Close()
	}
	<-failed
	return err
}

// closeUnusedOnShutdown closes the connections that browsers open ahead of
// need, for which Shutdown would otherwise wait five seconds.
func closeUnusedOnShutdown(server *http.Server) {
	var unused sync.Map
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, nil)
		} else {
			unused.Delete(conn)
		}
	}
	server.RegisterOnShutdown(func() {
		for conn := range unused.Range {
			_ = conn.(net.Conn).Close() // It may have closed by itself.
		}
	})
}
