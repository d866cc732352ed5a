package web

import (
	"net/url"
	"strconv"
	"strings"
)

// The Studio's fixed addresses.
const (
	HomePath    = "/studio/ui/"
	InboxPath   = HomePath + "inbox"
	ThreadsPath = HomePath + "threads"
	// LivePath takes the place of HomePath in the address of a page's stream.
	LivePath = HomePath + "live/"
)

// ThreadPath is the address of a thread's page.
func ThreadPath(id string) string { return ThreadsPath + "/" + url.PathEscape(id) }

func agentPath(name string) string { return HomePath + "agents/" + url.PathEscape(name) }

func answerPath(requestID string) string {
	return HomePath + "requests/" + url.PathEscape(requestID) + "/answer"
}

func livePath(path string, query url.Values) string {
	return withQuery(LivePath+strings.TrimPrefix(path, HomePath), query)
}

// withQuery adds the parameters that have a value.
func withQuery(path string, query url.Values) string {
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// Tab chooses what the inspector of a thread's page shows.
type Tab string

// The inspector's tabs.
const (
	GraphTab   Tab = ""
	HistoryTab Tab = "history"
	StateTab   Tab = "state"
	FilesTab   Tab = "files"
)

// entryPage is how many entries a conversation shows at first, and how many more at a time.
const entryPage = 100

// View is the part of a thread page's address that says what is shown.
type View struct {
	Tab Tab
	// Checkpoint is whose state is shown. Empty means the present.
	Checkpoint string
	// Before is the checkpoint after which the history's page starts, and Line
	// is the newest of the head's ancestors that no earlier page has listed.
	Before, Line string
	// File is the path of the file that is open.
	File string
	// Entries is how many of the conversation's last entries are shown.
	Entries int
}

// ParseView reads a view from an address. What makes no sense there takes its default.
func ParseView(query url.Values) View {
	view := View{Checkpoint: query.Get("checkpoint"), Before: query.Get("before"), Line: query.Get("line"), File: query.Get("file"), Entries: entryPage}
	if tab := Tab(query.Get("tab")); tab == HistoryTab || tab == StateTab || tab == FilesTab {
		view.Tab = tab
	}
	if entries, err := strconv.Atoi(query.Get("entries")); err == nil && entries > entryPage {
		view.Entries = entries
	}
	return view
}

func (v View) query() url.Values {
	query := url.Values{"tab": {string(v.Tab)}, "checkpoint": {v.Checkpoint}, "before": {v.Before}, "line": {v.Line}, "file": {v.File}}
	if v.Entries > entryPage {
		query.Set("entries", strconv.Itoa(v.Entries))
	}
	return query
}

// on is the view with another tab, at its start.
func (v View) on(tab Tab) View { return View{Tab: tab, Entries: v.Entries} }

// at is the view of a checkpoint's state. It keeps the history's page, for the way back.
func (v View) at(checkpointID string) View {
	v.Tab, v.Checkpoint = StateTab, checkpointID
	return v
}

// list is the view of the history's page.
func (v View) list() View {
	v.Tab, v.Checkpoint = HistoryTab, ""
	return v
}

func (v View) withEarlierEntries() View {
	v.Entries += entryPage
	return v
}
