package web

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"time"

	"atelier/engine"
)

// TimelineView is the timeline's part of an address.
type TimelineView struct {
	// Page, Run and Before are those of an engine.TimelineQuery.
	Page, Run string
	Before    int64
	// Seen is the call that was open last. The waterfall marks it.
	Seen string

	// Call is the call that is open.
	Call string
	// Request chooses one of its requests, from 1, and Sent the last message that is shown of it. 0 is the last.
	Request, Sent int

	// Events shows the log in place of the waterfall: the events of Type before the one numbered Until, if these are set.
	Events bool
	Type   engine.EventType
	Until  int64
}

func parseTimelineView(query url.Values) TimelineView {
	number := func(name string) int {
		n, err := strconv.Atoi(query.Get(name))
		if err != nil {
			return 0
		}
		return max(n, 0)
	}
	view := TimelineView{
		Page: query.Get("runs"), Run: query.Get("zoom"), Before: int64(number("upto")), Seen: query.Get("seen"),
		Call: query.Get("call"), Request: number("nth"), Sent: number("sent"),
		Events: query.Has("events"), Until: int64(number("until")),
	}
	if kind := engine.EventType(query.Get("events")); slices.Contains(engine.EventTypes(), kind) {
		view.Type = kind
	}
	return view
}

func (t TimelineView) addTo(query url.Values) {
	for name, text := range map[string]string{"runs": t.Page, "zoom": t.Run, "seen": t.Seen, "call": t.Call} {
		query.Set(name, text)
	}
	for name, n := range map[string]int64{"upto": t.Before, "nth": int64(t.Request), "sent": int64(t.Sent), "until": t.Until} {
		if n > 0 {
			query.Set(name, strconv.FormatInt(n, 10))
		}
	}
	if t.Events {
		query.Set("events", cmp.Or(string(t.Type), "all"))
	}
}

// opening is the view with a call open, from which the way back leads here.
func (t TimelineView) opening(callID string) TimelineView {
	t.Call, t.Request, t.Sent, t.Seen = callID, 0, 0, ""
	return t
}

func (t TimelineView) closed() TimelineView {
	back := t.opening("")
	back.Seen = t.Call
	return back
}

// Timeline is what TimelineTab shows: the waterfall, a call or the events.
type Timeline struct {
	engine.Timeline
	// Moment is when View.Checkpoint was saved.
	Moment time.Time

	// Call is the open call, and Request the one of its requests that is numbered Nth, from 1.
	Call    *engine.CallDetail
	Request *engine.ModelRequest
	Nth     int

	// Events are newest first.
	Events     []engine.Event
	MoreEvents bool

	// Missing says what the address names that the thread does not have, and Asked is that address's part.
	Missing string
	Asked   TimelineView
}

func (p Thread) timelineLink(t TimelineView) string {
	view := p.View
	view.Timeline = t
	return p.link(view)
}
