package stream_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"atelier/handlers/internal/stream"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// log is an append-only source whose frames are numbered from 1.
type log struct {
	mu     sync.Mutex
	frames []stream.Frame
	grown  chan struct{}
}

func newLog() *log { return &log{grown: make(chan struct{})} }

func (l *log) add(data string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frames = append(l.frames, stream.Frame{ID: int64(len(l.frames) + 1), Data: data})
	close(l.grown)
	l.grown = make(chan struct{})
}

func (l *log) read(ctx context.Context, after int64) ([]stream.Frame, error) {
	for {
		l.mu.Lock()
		frames, grown := l.frames[after:], l.grown
		l.mu.Unlock()
		if len(frames) > 0 {
			return frames[:min(len(frames), 64)], nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// server serves one source. It reports each result of Serve on ended.
type server struct {
	*httptest.Server
	ended    chan error
	shutdown context.CancelFunc
}

func serve(t *testing.T, pump stream.Pump, source stream.Source) *server {
	t.Helper()
	ctx, shutdown := context.WithCancel(t.Context())
	s := &server{ended: make(chan error, 1000), shutdown: shutdown}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		after, err := stream.Cursor(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.ended <- pump.Serve(w, r, after, source)
	}))
	s.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// reader is one connection.
type reader struct {
	*bufio.Reader
	status int
	close  func()
}

func (s *server) connect(t *testing.T, query, lastEventID string) reader {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+query, nil)
	require.NoError(t, err)
	req.Header.Set("Last-Event-ID", lastEventID)
	resp, err := s.Client().Do(req)
	require.NoError(t, err)
	hangUp := func() { _ = resp.Body.Close() }
	t.Cleanup(hangUp)
	return reader{bufio.NewReader(resp.Body), resp.StatusCode, hangUp}
}

// next returns the next event as it is on the wire.
func (r reader) next(t *testing.T) string {
	t.Helper()
	var event strings.Builder
	for {
		line, err := r.ReadString('\n')
		require.NoError(t, err)
		if line == "\n" {
			return event.String()
		}
		event.WriteString(line)
	}
}

func TestAReaderThatDropsAndRejoinsSeesEachFrameOnce(t *testing.T) {
	const total = 1000
	events := newLog()
	s := serve(t, stream.Pump{}, events.read)
	go func() {
		for i := 1; i <= total; i++ {
			events.add(fmt.Sprint("frame ", i))
		}
	}()

	for seen := 0; seen < total; {
		// The header outranks the parameter, which stays as the page wrote it.
		r := s.connect(t, "?after=0", strconv.Itoa(seen))
		for range min(37, total-seen) {
			seen++
			require.Equal(t, fmt.Sprintf("id: %d\ndata: frame %d\n", seen, seen), r.next(t))
		}
		r.close()
	}
}

func TestAStalledReaderSlowsNoOne(t *testing.T) {
	const total = 400
	payload := strings.Repeat("x", 64<<10) // Together, far more than a socket buffers.
	flood := func(t *testing.T, pump stream.Pump) *server {
		t.Helper()
		events := newLog()
		s := serve(t, pump, events.read)
		s.connect(t, "", "")
		for range total {
			events.add(payload)
		}
		return s
	}

	t.Run("not another reader, nor a shutdown", func(t *testing.T) {
		s := flood(t, stream.Pump{WriteTimeout: time.Hour})
		healthy := s.connect(t, "", "")
		for i := 1; i <= total; i++ {
			require.True(t, strings.HasPrefix(healthy.next(t), fmt.Sprintf("id: %d\n", i)))
		}
		s.shutdown()
		require.NoError(t, <-s.ended)
		require.NoError(t, <-s.ended)
	})
	t.Run("and it is dropped", func(t *testing.T) {
		require.NoError(t, <-flood(t, stream.Pump{WriteTimeout: 100 * time.Millisecond}).ended)
	})
}

func TestLineEndingsInTextCannotStartAField(t *testing.T) {
	events := newLog()
	events.add("one\rid: 99\r\n\nevent: two")
	r := serve(t, stream.Pump{}, events.read).connect(t, "", "")
	assert.Equal(t, "id: 1\ndata: one\ndata: id: 99\ndata: \ndata: event: two\n", r.next(t))
}

func TestAnEmptyFrameDoesNotEndTheStream(t *testing.T) {
	events := newLog()
	for _, data := range []string{"skipped", "", "sent"} {
		events.add(data)
	}
	r := serve(t, stream.Pump{}, events.read).connect(t, "?after=1", "")
	assert.Equal(t, "id: 3\ndata: sent\n", r.next(t))
}

func TestAQuietStreamSendsHeartbeatsWithoutAnID(t *testing.T) {
	r := serve(t, stream.Pump{Heartbeat: time.Millisecond}, newLog().read).connect(t, "", "")
	assert.Equal(t, ": heartbeat\n", r.next(t))
}

func TestASourceThatEndsDeliversWhatCameBefore(t *testing.T) {
	broken := errors.New("the disk is gone")
	for end, want := range map[error]error{io.EOF: nil, broken: broken} {
		s := serve(t, stream.Pump{}, func(_ context.Context, after int64) ([]stream.Frame, error) {
			if after == 200 {
				return nil, end
			}
			return []stream.Frame{{ID: after + 1, Data: "text"}}, nil
		})
		body, err := io.ReadAll(s.connect(t, "", ""))
		require.NoError(t, err)
		assert.Equal(t, 200, strings.Count(string(body), "data: text\n"))
		assert.Equal(t, want, <-s.ended)
	}
}

func TestACursorThatIsNoEventIDIsRefused(t *testing.T) {
	s := serve(t, stream.Pump{}, newLog().read)
	assert.Equal(t, http.StatusBadRequest, s.connect(t, "", "seven").status)
	assert.Equal(t, http.StatusBadRequest, s.connect(t, "?after=-1", "").status)
}
