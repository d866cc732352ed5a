// Package stream sends server-sent events from a source that is read by cursor.
//
// Each connection has a private r3labs server. A shared one would let a stalled
// reader block the others, and would replay and renumber events by itself.
package stream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/r3labs/sse/v2"
)

// Frame is one event on the wire.
type Frame struct {
	// ID is the cursor from which a reader that has this frame resumes.
	ID int64
	// Event is its name, if it has one.
	Event string
	// Data is any text. Its line endings arrive as LF. An empty frame moves the
	// cursor and is not sent.
	Data string
}

// Source returns the frames that follow a cursor, and waits until there are
// some or ctx ends. It returns io.EOF to end the stream. Calls never overlap.
type Source func(ctx context.Context, after int64) ([]Frame, error)

// Pump feeds connections. The zero value is ready to use.
type Pump struct {
	// Heartbeat is the time between the comments that keep a quiet connection
	// open. The default is 15 seconds.
	Heartbeat time.Duration
	// WriteTimeout is how long a reader may stall before it is dropped. The
	// default is 10 seconds.
	WriteTimeout time.Duration
}

// ErrCursor reports a resume point that no frame can have had.
var ErrCursor = errors.New("the Last-Event-ID header and the after parameter take the id of an event: a whole number, 0 or more")

// Cursor is where a request resumes: its Last-Event-ID header, else its after
// parameter, else 0.
func Cursor(r *http.Request) (int64, error) {
	text := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after"), "0")
	cursor, err := strconv.ParseInt(text, 10, 64)
	if err != nil || cursor < 0 {
		return 0, ErrCursor
	}
	return cursor, nil
}

// streamName names the only stream of a private server.
const streamName = "events"

// Serve sends the source's frames after the cursor until the reader leaves or
// stalls, the request's context ends, or the source does. It returns only the
// source's failure, and by then has started the response.
func (p Pump) Serve(w http.ResponseWriter, r *http.Request, after int64, source Source) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	subscribed := make(chan struct{})
	server := sse.New()
	server.AutoReplay = false
	server.SplitData = true
	server.BufferSize = 1
	server.Headers["X-Accel-Buffering"] = "no"
	server.OnSubscribe = func(string, *sse.Subscriber) { close(subscribed) }
	// Closing any earlier would strand the goroutine that unsubscribes.
	server.OnUnsubscribe = func(string, *sse.Subscriber) { server.Close() }
	server.CreateStream(streamName)

	var (
		feeders sync.WaitGroup
		failure error
	)
	feeders.Go(func() {
		<-subscribed // Whatever is published earlier is lost.
		failure = feed(ctx, server, after, source)
		server.Publish(streamName, &sse.Event{}) // An empty event ends the response.
	})
	feeders.Go(func() { beat(ctx, server, cmp.Or(p.Heartbeat, 15*time.Second)) })

	private := r.Clone(ctx)
	private.URL.RawQuery = "stream=" + streamName
	private.Header.Del("Last-Event-ID")
	out := newWriter(ctx, w, cmp.Or(p.WriteTimeout, 10*time.Second), cancel)
	server.ServeHTTP(out, private)
	out.release()

	cancel()
	feeders.Wait()
	return failure
}

// lineEndings turns CR into LF, because r3labs splits only on LF and a browser
// would read the text after a CR as a new field.
var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func feed(ctx context.Context, server *sse.Server, after int64, source Source) error {
	for {
		frames, err := source(ctx, after)
		if ctx.Err() != nil || errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, frame := range frames {
			after = frame.ID
			if frame.Data != "" {
				server.Publish(streamName, &sse.Event{
					ID:    strconv.AppendInt(nil, frame.ID, 10),
					Event: []byte(frame.Event),
					Data:  []byte(lineEndings.Replace(frame.Data)),
				})
			}
		}
	}
}

func beat(ctx context.Context, server *sse.Server, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			server.TryPublish(streamName, &sse.Event{Comment: []byte("heartbeat")})
		}
	}
}
