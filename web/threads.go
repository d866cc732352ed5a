package web

import (
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"atelier/engine"
)

// ThreadList is one page of the root threads that a query chooses.
type ThreadList struct {
	Nav      Nav
	Query    engine.ThreadQuery
	Threads  []engine.Thread
	More     bool
	OpenWork map[string]engine.OpenWork
}

// threadFilter is a way to narrow the list. Its name stands in the address.
type threadFilter struct {
	name, label string
	status      engine.ThreadStatus
	unseen      bool
}

var threadFilters = []threadFilter{
	{label: "All"},
	{name: "new", label: "New", unseen: true},
	{name: "running", label: "Running", status: engine.ThreadBusy},
	{name: "waiting", label: "Waiting", status: engine.ThreadWaiting},
	{name: "failed", label: "Failed", status: engine.ThreadFailed},
}

// ParseThreadQuery reads the address of a list of threads.
func ParseThreadQuery(values url.Values) engine.ThreadQuery {
	query := engine.ThreadQuery{Search: strings.TrimSpace(values.Get("q")), Before: values.Get("before")}
	for _, f := range threadFilters {
		if f.name == values.Get("show") {
			query.Status, query.Unseen = f.status, f.unseen
		}
	}
	return query
}

func (p ThreadList) filter() threadFilter {
	for _, f := range threadFilters {
		if f.status == p.Query.Status && f.unseen == p.Query.Unseen {
			return f
		}
	}
	return threadFilter{}
}

func (p ThreadList) query(f threadFilter, before string) url.Values {
	return url.Values{"q": {p.Query.Search}, "show": {f.name}, "before": {before}}
}

// Document implements Page.
func (p ThreadList) Document() templ.Component {
	return document("Threads", livePath(ThreadsPath, p.query(p.filter(), p.Query.Before)), p.Nav.regions(ThreadsPath), threadList(p))
}

// Regions implements Page.
func (p ThreadList) Regions() []Region {
	return append(p.Nav.regions(ThreadsPath), Region{"threads", threadList(p)})
}
