package pages

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/handlers/internal/stream"
	"atelier/web"
)

// A page's stream carries regions as they stand, not changes to apply. So
// however long a browser was away, one frame brings it up to date.

// screen remembers a digest of each region that a browser has.
type screen map[string][sha256.Size]byte

// update renders the regions, and returns those that differ as one frame's data.
func (s screen) update(ctx context.Context, regions ...web.Region) (string, error) {
	var data strings.Builder
	for _, region := range regions {
		var html strings.Builder
		if err := region.Content.Render(ctx, &html); err != nil {
			return "", err
		}
		if digest := sha256.Sum256([]byte(html.String())); digest != s[region.ID] {
			s[region.ID] = digest
			data.WriteString(region.Morph(html.String()))
		}
	}
	return data.String(), nil
}

// pump sends the source until the browser leaves. When the stream ends, the
// browser reconnects, and so learns if its thread has been deleted.
func (s *studio) pump(c echo.Context, after int64, source stream.Source) {
	held, release := s.streams.hold(c.Request())
	defer release()
	first := true
	err := stream.Pump{}.Serve(c.Response().Writer, c.Request(), after, func(ctx context.Context, after int64) ([]stream.Frame, error) {
		if !held && !first {
			return nil, io.EOF
		}
		first = false
		return source(ctx, after)
	})
	if err != nil && !errors.Is(err, engine.ErrNotFound) {
		s.logger.Error("a Studio stream failed", "path", c.Request().URL.Path, "error", err)
	}
}

// follow streams a page that spans threads. It has no log, so it is read again on every signal.
func (s *studio) follow(load loader) echo.HandlerFunc {
	return func(c echo.Context) error {
		changed, stop := s.engine.WatchAll()
		defer stop()
		page, err := load(c.Request().Context(), c)
		if err != nil {
			return err
		}
		shown, pace := screen{}, newPace(s.engine, changed, nil)
		s.pump(c, 0, func(ctx context.Context, _ int64) (_ []stream.Frame, err error) {
			if len(shown) > 0 {
				if _, err = pace.await(ctx); err != nil {
					return nil, err
				}
				now, err := load(ctx, c)
				if errors.Is(err, engine.ErrNotFound) {
					return nil, nil // Its agent has left the project, and may come back.
				} else if err != nil {
					return nil, err
				}
				page = now
			}
			data, err := shown.update(ctx, page.Regions()...)
			return []stream.Frame{{Data: data}}, err
		})
		return nil
	}
}

// followThread streams a thread's page. A frame's id is the last event that it reflects.
func (s *studio) followThread(c echo.Context) error {
	after, err := stream.Cursor(c.Request())
	if err != nil {
		return err
	}
	status, stopStatus := s.engine.WatchAll()
	defer stopStatus()
	log, stopLog := s.engine.Watch(c.Param("id"))
	defer stopLog()
	page, err := s.openThread(c)
	if err != nil {
		return err
	}
	feed := &threadFeed{studio: s, page: page, pace: newPace(s.engine, status, log), shown: screen{}}
	s.pump(c, after, feed.next)
	return nil
}

// threadFeed follows one thread for one connection.
type threadFeed struct {
	*studio
	page  *web.Thread
	pace  *pace
	shown screen
}

func (f *threadFeed) next(ctx context.Context, after int64) ([]stream.Frame, error) {
	if len(f.shown) == 0 {
		return f.frame(ctx, after != f.page.Conversation.Cursor)
	}
	statusChanged, err := f.pace.await(ctx)
	if err != nil {
		return nil, err
	}
	const batch = 64
	events, err := f.engine.Events(ctx, f.page.Thread.ID, after, batch)
	if err != nil || len(events) == 0 && !statusChanged {
		return nil, err
	}
	onlyTokens := f.page.View.Checkpoint == "" && !slices.ContainsFunc(events, func(e engine.Event) bool { return e.Type != engine.EventTokens && e.Type != engine.EventProgress })
	if onlyTokens && !statusChanged && len(events) < batch {
		if frames, err := f.tokens(ctx, events[len(events)-1].ID); err != nil || frames != nil {
			return frames, err
		}
	}
	if len(events) > 0 {
		if err := f.readLog(ctx, f.page); err != nil {
			return nil, err
		}
	}
	if err := f.readStatus(ctx, f.page); err != nil {
		return nil, err
	}
	return f.frame(ctx, len(events) > 0)
}

// frame has the regions that differ. Those that follow the log are rendered only if it has grown.
func (f *threadFeed) frame(ctx context.Context, logGrew bool) ([]stream.Frame, error) {
	if f.page.Thread.Unseen { // A hidden tab has no stream, so a person can see this one.
		if err := f.engine.MarkSeen(ctx, f.page.Thread.ID); err != nil {
			return nil, err
		}
	}
	regions := f.page.Regions()
	if logGrew {
		regions = append(regions, f.page.LogRegions()...)
	}
	data, err := f.shown.update(ctx, regions...)
	return []stream.Frame{{ID: f.page.Conversation.Cursor, Data: data}}, err
}

// tokens sends the last entry alone, since all streaming text is in it or in
// its subagents. It returns no frame if the browser lacks that entry.
func (f *threadFeed) tokens(ctx context.Context, cursor int64) ([]stream.Frame, error) {
	now, err := f.engine.Conversation(ctx, f.page.Thread.ID, engine.ConversationQuery{Limit: f.page.View.Entries})
	known, last := f.page.Conversation.Entries, len(now.Entries)-1
	if err != nil || last < 0 || len(known) != len(now.Entries) || known[last].Message.ID != now.Entries[last].Message.ID {
		return nil, err
	}
	if last > 0 && known[last-1].Call != nil { // Several of a graph's agents are at work.
		return nil, nil
	}
	// The cursor stays at the tokens, so that any other event since still brings a whole frame.
	f.page.Conversation.Cursor = cursor
	for _, stale := range f.page.LogRegions() {
		delete(f.shown, stale.ID)
	}
	data, err := screen{}.update(ctx, f.page.LastEntryRegion(now))
	return []stream.Frame{{ID: cursor, Data: data}}, err
}
