// Package web renders the Studio's pages from the engine's types. It queries nothing.
// It is no part of the Go API, and may change in any release.
package web

import (
	"fmt"

	"github.com/a-h/templ"

	"atelier/engine"
	"atelier/engine/agent"
)

// Page is one view of the Studio.
type Page interface {
	// Document is the whole page.
	Document() templ.Component
	// Regions are the parts that a stream keeps current.
	Regions() []Region
}

// Region is a part of a page that can be replaced by itself.
type Region struct {
	// ID is the id of the one element that Content renders.
	ID      string
	Content templ.Component
}

// Morph wraps a region's HTML so that htmx merges it into the page, which
// leaves typing, focus, open folds and scroll positions as they are.
func (r Region) Morph(html string) string {
	return fmt.Sprintf(`<hx-partial hx-target="#%s" hx-swap="outerMorph">%s</hx-partial>`, r.ID, html)
}

// Nav is what every page shows.
type Nav struct {
	Alerts []engine.Alert
	Agents []*agent.Agent
	// Threads are the newest root threads, and MoreThreads says that there are others.
	Threads     []engine.Thread
	MoreThreads bool
	OpenWork    map[string]engine.OpenWork
	// Pending counts the requests that wait.
	Pending int
	// Unseen counts the threads that have finished or failed since they were last opened.
	Unseen int
	// LiveTasks counts the tasks that have not ended.
	LiveTasks int
}

// regions are the sidebar, with the link to the path current marked, and then the alerts.
func (n Nav) regions(current string) []Region {
	return []Region{{"sidebar", sidebar(n, current)}, {"alerts", alerts(n.Alerts)}}
}

// split separates the agents that a person would talk to from those that another agent delegates to.
func (n Nav) split() (leads, subagents []*agent.Agent) {
	delegated := map[string]bool{}
	for _, a := range n.Agents {
		for _, sub := range a.Config().Subagents {
			delegated[sub.Agent.Name()] = true
		}
	}
	for _, a := range n.Agents {
		if delegated[a.Name()] {
			subagents = append(subagents, a)
		} else {
			leads = append(leads, a)
		}
	}
	return leads, subagents
}

// listedStatus is a thread's status in a list, where a request must not hide behind
// a call that still runs, nor a task behind a supervisor at rest.
func listedStatus(t engine.Thread, open engine.OpenWork) status {
	switch ofTasks, goOn := tasksStatus(t, open); {
	case open.Asking:
		return threadStatus(engine.ThreadWaiting)
	case goOn:
		return ofTasks
	case t.Status == engine.ThreadIdle && t.Unseen:
		return status{good, "finished"}
	}
	return threadStatus(t.Status)
}

// tasksStatus says what the tasks of a thread at rest do, if any of them goes on.
func tasksStatus(t engine.Thread, open engine.OpenWork) (_ status, goOn bool) {
	atRest := t.Status == engine.ThreadIdle || t.Status == engine.ThreadStopped
	if open.TaskAsking {
		return status{waiting, "task waiting"}, atRest
	}
	return status{running, "task running"}, atRest && open.TaskWorking
}

// Home offers the agents.
type Home struct {
	Nav Nav
}

// Document implements Page.
func (p Home) Document() templ.Component {
	return document("Agents", livePath(HomePath, nil), p.Nav.regions(HomePath), home(p))
}

// Regions implements Page.
func (p Home) Regions() []Region { return append(p.Nav.regions(HomePath), Region{"home", home(p)}) }

// Problem is the page for a request that could not be served.
func Problem(title, reason string) templ.Component { return problem(title, reason) }

// Reason is the reply to a form that was refused. The page shows it beside the form.
func Reason(text string) templ.Component { return reason(text) }
