package web

import (
	"net/url"
	"slices"
	"strconv"
)

// Tab chooses what the inspector of a thread's page shows.
type Tab string

// The inspector's tabs.
const (
	GraphTab    Tab = ""
	TimelineTab Tab = "timeline"
	HistoryTab  Tab = "history"
	StateTab    Tab = "state"
	FilesTab    Tab = "files"
)

// spansThreads reports whether the tab shows what tasks do too.
func (t Tab) spansThreads() bool { return t == GraphTab || t == TimelineTab || t == FilesTab }

// entryPage is how many entries a conversation shows at first, and how many more at a time.
const entryPage = 100

// View is the part of a thread page's address that says what is shown.
type View struct {
	Tab Tab
	// Checkpoint rewinds the conversation and every tab. Empty means the present.
	Checkpoint string
	// Entries is how many of the conversation's last entries are shown.
	Entries int
	// Wide gives the inspector most of the page.
	Wide bool
	// Task is the task whose controls are open in the Tasks panel.
	Task string

	// The rest belongs to one tab each.
	Graph    GraphView
	Timeline TimelineView
	History  HistoryView
	File     FileView
}

// ParseView reads a view from an address. What makes no sense there takes its default.
func ParseView(query url.Values) View {
	view := View{
		Checkpoint: query.Get("checkpoint"), Entries: entryPage, Wide: query.Has("wide"), Task: query.Get("manage"),
		Graph: parseGraphView(query), Timeline: parseTimelineView(query), History: parseHistoryView(query), File: parseFileView(query),
	}
	if tab := Tab(query.Get("tab")); slices.Contains([]Tab{TimelineTab, HistoryTab, StateTab, FilesTab}, tab) {
		view.Tab = tab
	}
	if entries, err := strconv.Atoi(query.Get("entries")); err == nil && entries > entryPage {
		view.Entries = entries
	}
	return view
}

func (v View) query() url.Values {
	query := url.Values{"tab": {string(v.Tab)}, "checkpoint": {v.Checkpoint}, "manage": {v.Task}}
	if v.Entries > entryPage {
		query.Set("entries", strconv.Itoa(v.Entries))
	}
	if v.Wide {
		query.Set("wide", "1")
	}
	v.Graph.addTo(query)
	v.Timeline.addTo(query)
	v.History.addTo(query)
	v.File.addTo(query)
	return query
}

// on is the view with another tab, at its start.
func (v View) on(tab Tab) View {
	return View{Tab: tab, Checkpoint: v.Checkpoint, Entries: v.Entries, Wide: v.Wide, Task: v.Task, History: HistoryView{Fork: v.History.Fork}}
}

func (v View) withEarlierEntries() View {
	v.Entries += entryPage
	return v
}

func (v View) resized() View {
	v.Wide = !v.Wide
	return v
}
