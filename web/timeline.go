package web

import "net/url"

// TimelineView is the timeline's part of an address.
type TimelineView struct {
	// Call is the call that is open.
	Call string
}

func parseTimelineView(query url.Values) TimelineView { return TimelineView{Call: query.Get("call")} }

func (t TimelineView) addTo(query url.Values) { query.Set("call", t.Call) }

// Timeline is what TimelineTab shows.
type Timeline struct{}
