package remote_test

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// proxy stands between an engine and a server, and fails as a test tells it to.
type proxy struct {
	t       *testing.T
	forward http.Handler
	fault   atomic.Pointer[fault]
	addr    string
	server  *http.Server
}

// fault handles a request in the proxy's place. Forward takes it to the server.
type fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

func newProxy(t *testing.T, server string) *proxy {
	target := must(url.Parse(server))
	p := &proxy{t: t, addr: "127.0.0.1:0", forward: &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ErrorLog: log.New(io.Discard, "", 0),
	}}
	p.up()
	t.Cleanup(p.down)
	return p
}

func (p *proxy) url() string { return "http://" + p.addr }

func (p *proxy) set(f fault) { p.fault.Store(&f) }

func (p *proxy) mend() { p.fault.Store(nil) }

// up listens, at the address that it had before if it has run.
func (p *proxy) up() {
	listener := must(new(net.ListenConfig).Listen(p.t.Context(), "tcp", p.addr))
	p.addr, p.server = listener.Addr().String(), &http.Server{Handler: p}
	go func(server *http.Server) { _ = server.Serve(listener) }(p.server)
}

// down has connections refused.
func (p *proxy) down() { require.NoError(p.t, p.server.Close()) }

var refused = syscall.ECONNREFUSED.Error()

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if f := p.fault.Load(); f != nil {
		(*f)(w, r, p.forward)
	} else {
		p.forward.ServeHTTP(w, r)
	}
}

func startsRun(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/runs")
}

// onRun applies a fault to the next request that starts a run, and closes the channel once that has arrived.
func (p *proxy) onRun(f fault) <-chan struct{} {
	var taken atomic.Bool
	arrived := make(chan struct{})
	p.set(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if !startsRun(r) || taken.Swap(true) {
			forward.ServeHTTP(w, r)
			return
		}
		defer close(arrived)
		f(w, r, forward)
	})
	return arrived
}

// firstAttempts applies a fault to each request that the proxy has not seen before.
func firstAttempts(f fault) fault {
	var mu sync.Mutex
	seen := map[string]bool{}
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		body, _ := io.ReadAll(r.Body) // a request that was cut off fails further on
		r.Body = io.NopCloser(bytes.NewReader(body))
		key := r.Method + r.URL.Path + string(body)
		mu.Lock()
		again := seen[key]
		seen[key] = true
		mu.Unlock()
		if again {
			forward.ServeHTTP(w, r)
		} else {
			f(w, r, forward)
		}
	}
}

// loseReply has the server act, and then drops the connection.
func loseReply(_ http.ResponseWriter, r *http.Request, forward http.Handler) {
	forward.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// failAfter has the server act, and then says that it failed.
func failAfter(w http.ResponseWriter, r *http.Request, forward http.Handler) {
	forward.ServeHTTP(httptest.NewRecorder(), r)
	w.WriteHeader(http.StatusGatewayTimeout)
}

// answerWith keeps the request from the server.
func answerWith(status int, body string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}
