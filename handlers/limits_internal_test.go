package handlers

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/handlers/internal/studioapi"
	"atelier/handlers/internal/wire"
	"atelier/web"
)

// limited serves a handler under limits, and returns how to begin a request on a connection that is then left alone.
func limited(t *testing.T, l *limits, handle echo.HandlerFunc) (begin func(length, sent int) *bufio.Reader) {
	t.Helper()
	router := echo.New()
	router.Use(l.enforce)
	router.POST("/x", handle)
	server := httptest.NewServer(router)
	t.Cleanup(server.Close)
	return func(length, sent int) *bufio.Reader {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = fmt.Fprintf(conn, "POST /x HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", length, strings.Repeat(" ", sent))
		require.NoError(t, err)
		return bufio.NewReader(conn)
	}
}

func statusLine(t *testing.T, reply *bufio.Reader) string {
	t.Helper()
	line, err := reply.ReadString('\n')
	require.NoError(t, err)
	return line
}

func readAll(c echo.Context) error {
	if _, err := io.ReadAll(c.Request().Body); err != nil {
		return c.NoContent(http.StatusBadRequest)
	}
	return c.NoContent(http.StatusOK)
}

func TestALargeBodyWaitsForRoomAndASmallOneDoesNot(t *testing.T) {
	t.Parallel()
	l := newLimits()
	l.queueing = time.Millisecond
	begin := limited(t, l, readAll)
	require.True(t, l.bodies.TryAcquire(maxBodies))
	assert.Contains(t, statusLine(t, begin(smallBody+1, smallBody+1)), "429")
	assert.Contains(t, statusLine(t, begin(smallBody, smallBody)), "200")
	l.bodies.Release(maxBodies)
	assert.Contains(t, statusLine(t, begin(smallBody+1, smallBody+1)), "200")
}

func TestABlockingRunCountsAsAStreamAndGivesBackItsBodysRoom(t *testing.T) {
	t.Parallel()
	l := newLimits()
	var roomFree, streamsFree bool
	probe, err := agent.New(agent.Config{Name: "probe", Model: scripted.Func(func(ctx context.Context, _ llm.Request) (llm.Message, error) {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		roomFree, streamsFree = l.bodies.Acquire(ctx, maxBodies) == nil, l.streams.TryAcquire(maxStreams)
		return scripted.Say("Done."), nil
	})})
	require.NoError(t, err)
	eng, err := engine.Open(t.Context(), engine.Config{DB: filepath.Join(t.TempDir(), "db"), Agents: []*agent.Agent{probe}})
	require.NoError(t, err)
	router, reply := echo.New(), httptest.NewRecorder()
	router.Use(l.enforce)
	studioapi.Mount(wire.NewRouter(router, slog.Default()), eng)

	body := strings.NewReader(`{"query":"Go."}` + strings.Repeat(" ", smallBody))
	router.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/studio/agents/probe/runs", body))
	require.NoError(t, eng.Close())
	assert.Contains(t, reply.Body.String(), "Done.")
	assert.True(t, roomFree)
	assert.False(t, streamsFree)
}

func TestABodysLimitDependsOnItsRoute(t *testing.T) {
	t.Parallel()
	router := echo.New()
	router.Use(newLimits().enforce)
	for path, limit := range map[string]int{web.SignInPath: smallBody, web.ThreadsPath: maxForm, "/threads": maxBody} {
		router.POST(path, readAll)
		for size, want := range map[int]int{limit: http.StatusOK, limit + 1: http.StatusBadRequest} {
			request, reply := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(strings.Repeat(" ", size))), httptest.NewRecorder()
			request.Header.Set("Content-Type", echo.MIMEApplicationForm)
			router.ServeHTTP(reply, request)
			assert.Equal(t, want, reply.Code, "%d bytes to %s", size, path)
		}
	}
}

func TestAStalledSenderOrReaderIsDropped(t *testing.T) {
	t.Parallel()
	l := newLimits()
	l.transfer = time.Second
	assert.Contains(t, statusLine(t, limited(t, l, readAll)(maxBody, smallBody+1)), "400")
	assert.True(t, l.bodies.TryAcquire(maxBodies), "its room is free again")

	ended := make(chan error)
	limited(t, l, func(c echo.Context) (err error) {
		for part := make([]byte, 1<<20); err == nil; {
			_, err = c.Response().Write(part)
		}
		ended <- err
		return nil
	})(0, 0)
	assert.ErrorContains(t, <-ended, "timeout")
}

func TestARequestOutlastsTheDeadlineOfItsBody(t *testing.T) {
	t.Parallel()
	l := newLimits()
	l.transfer = 500 * time.Millisecond
	begin := limited(t, l, func(c echo.Context) error {
		select {
		case <-c.Request().Context().Done():
			return c.NoContent(http.StatusGone)
		case <-time.After(2 * l.transfer):
			return c.NoContent(http.StatusOK)
		}
	})
	assert.Contains(t, statusLine(t, begin(10, 10)), "200")
}
