package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"atelier/engine"
	"atelier/web"
)

// ServeHTTP lets a program mount the server in its own mux, at "/studio/" or at
// "/". A stream ends with its request's context, which http.Server.Shutdown does
// not cancel: give that server a BaseContext that ends first.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.router.ServeHTTP(w, r) }

// ListenAndServe opens an engine, fires its agents' schedules, and serves it on a loopback
// address, which it logs, until ctx ends. Then it gives running tools engine.DefaultGrace, and closes the engine.
func ListenAndServe(ctx context.Context, addr string, config engine.Config) error {
	local, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w: write a host and a port, as in 127.0.0.1:2024", err)
	}
	if !local.IP.IsLoopback() {
		return fmt.Errorf("%q is not a loopback address, and this server would have no tokens: use 127.0.0.1, or New with Config.Tokens", addr)
	}
	// Before the engine, which resumes runs that a busy port would then cut off.
	listener, err := net.ListenTCP("tcp", local)
	if err != nil {
		return err
	}
	eng, err := engine.Open(ctx, config)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	cmp.Or(config.Logger, slog.Default()).Info("the Studio is ready", "url", "http://"+listener.Addr().String()+web.HomePath)
	windDown := sync.OnceFunc(func() {
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.DefaultGrace)
		defer cancel()
		_ = eng.WindDown(grace) // a tool that is cut off is put to a person at the next start
	})
	defer context.AfterFunc(ctx, windDown)()
	if !config.ReadOnly {
		defer eng.StartSchedules()()
	}
	err = New(eng, Config{Logger: config.Logger, WebhookRanges: Loopback()}).Serve(ctx, listener)
	windDown()
	return errors.Join(err, eng.Close())
}
