package web

import (
	"github.com/a-h/templ"

	"atelier/engine"
)

// Inbox lists the requests of all threads.
type Inbox struct {
	Nav Nav
	// Requests has those that wait, and then the latest that have closed.
	Requests []engine.Request
}

// Document implements Page.
func (p Inbox) Document() templ.Component {
	return document("Inbox", livePath(InboxPath, nil), p.Nav.regions(InboxPath), inbox(p))
}

// Regions implements Page.
func (p Inbox) Regions() []Region {
	return append(p.Nav.regions(InboxPath), Region{"inbox", inbox(p)})
}

// Panels is what the approvals and the tasks of a thread's page need beyond its Requests and Tasks.
type Panels struct{}
