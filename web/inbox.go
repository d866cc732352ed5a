package web

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// InboxView is the part of the inbox's address that says what is shown.
type InboxView struct {
	// History shows the closed requests in place of the pending ones.
	History              bool
	Type, Search, Thread string
	Page                 int
	// Opened is when the page was drawn. A request that has closed since stays in its place.
	// Only the address of the page's stream has it.
	Opened time.Time
}

// ParseInboxView reads a view from an address.
func ParseInboxView(query url.Values) InboxView {
	view := InboxView{
		History: query.Get("show") == "history", Type: query.Get("type"), Search: strings.TrimSpace(query.Get("q")),
		Thread: query.Get("thread"), Page: parsePage(query), Opened: time.Now(),
	}
	if micros, err := strconv.ParseInt(query.Get("opened"), 10, 64); err == nil {
		view.Opened = time.UnixMicro(micros)
	}
	return view
}

func (v InboxView) query() url.Values {
	query := url.Values{"type": {v.Type}, "q": {v.Search}, "thread": {v.Thread}, "page": pageParameter(v.Page)}
	if v.History {
		query.Set("show", "history")
	}
	return query
}

func (v InboxView) path() string { return withQuery(InboxPath, v.query()) }

func (v InboxView) pagePath(number int) string {
	v.Page = number
	return v.path()
}

func (v InboxView) typePath(requestType string) string {
	v.Type = requestType
	return v.pagePath(1)
}

// Inbox is a page of the requests of all threads.
type Inbox struct {
	Nav      Nav
	View     InboxView
	Requests Requests
	Paging   Paging
	// Counts has the requests of each type that the rest of the view chooses.
	Counts map[string]int
	// Thread is the one that the view names, if it does.
	Thread engine.Thread
}

// Document implements Page.
func (p Inbox) Document() templ.Component {
	query := p.View.query()
	query.Set("opened", strconv.FormatInt(p.View.Opened.UnixMicro(), 10))
	return document("Inbox", livePath(InboxPath, query), p.Nav.regions(InboxPath), inbox(p))
}

// Regions implements Page.
func (p Inbox) Regions() []Region {
	return append(p.Nav.regions(InboxPath), Region{"inbox", inbox(p)})
}

// requestTypes are the inbox's filters.
var requestTypes = []struct{ name, label string }{
	{agent.ReviewType, "Tool calls"},
	{agent.ApprovalType, "Proposals"},
	{agent.ElicitationType, "Forms"},
	{graph.UnknownOutcomeType, "Cut off"},
	{agent.BudgetType, "Budgets"},
	{graph.BreakpointType, "Breakpoints"},
	{engine.OtherRequest, "Questions"},
}

// Panels is what the approvals and the tasks of a thread's page need beyond its Requests.
type Panels struct {
	// Pending counts all the requests that wait, of which the page may have only some.
	Pending int
	Edits   map[string]*agent.FileEdit
	Tasks   TaskList
	// TaskCount counts all the thread's own tasks.
	TaskCount int
}
