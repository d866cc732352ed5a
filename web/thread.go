package web

import (
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Thread is a thread's page. With a zero Thread, it is the page that starts one.
type Thread struct {
	Nav    Nav
	View   View
	Thread engine.Thread
	// Agent is nil if the project no longer has the thread's agent.
	Agent        *agent.Agent
	Conversation engine.Conversation
	// State is set while the conversation is empty.
	State graph.State
	// Requests has those that wait, and then the latest that have closed.
	Requests []engine.Request
	Spending engine.Spending
	// OpenWork is zero for a task.
	OpenWork engine.OpenWork
	// Task is set if the thread is itself a task, and Parent is then its supervisor's thread.
	Task   *engine.Task
	Parent engine.Thread
	// Schedules are the agent's, on the page that starts a thread.
	Schedules []engine.Schedule

	Panels   Panels
	Graph    Graph
	Timeline Timeline
	Travel   Travel
	Files    Files
}

// Document implements Page.
func (p Thread) Document() templ.Component {
	followed := p.View
	if p.Timeline.Missing != "" { // The stream must miss it too, or its first frame would take the note away.
		followed.Timeline = p.Timeline.Asked
	}
	query := followed.query()
	query.Set("after", strconv.FormatInt(p.Conversation.Cursor, 10))
	return document(p.title(), livePath(p.path(), query), p.nav(), thread(p))
}

// Regions implements Page. It leaves out those of LogRegions.
func (p Thread) Regions() []Region {
	if p.unsaved() {
		return append(p.nav(), Region{"welcome", welcome(p)}, Region{"profile", agentProfile(p)}, Region{"view", inspectorView(p)})
	}
	regions := []Region{
		{"thread-bar", threadBar(p)},
		{"outcome", outcome(p)},
		{"travel-bar", travelBar(p)},
		{"composer-note", composerNote(p)},
		{"run-context", runContext(p)},
		{"composer-buttons", composerButtons(p)},
		{"approvals", approvals(p)},
		{"tasks", tasks(p)},
	}
	if p.View.Tab.spansThreads() {
		regions = append(regions, Region{"view", inspectorView(p)})
	}
	return append(regions, p.nav()...)
}

// LogRegions are the regions that change only when the thread's own log grows.
func (p Thread) LogRegions() []Region {
	regions := []Region{{"transcript", transcript(p)}, {"todos", todos(p)}}
	if !p.View.Tab.spansThreads() {
		regions = append(regions, Region{"view", inspectorView(p)})
	}
	return regions
}

// LastEntryRegion is the end of a conversation, which can be replaced alone while its text streams.
func (p Thread) LastEntryRegion(c engine.Conversation) Region {
	last := len(c.Entries) - 1
	return Region{entryID("", c.Entries[last]), entry(p.speaker().at(c, last), c.Entries[last])}
}

func (p Thread) unsaved() bool { return p.Thread.ID == "" }

func (p Thread) rewound() bool { return p.View.Checkpoint != "" }

func (p Thread) busy() bool { return p.Thread.Status == engine.ThreadBusy }

func (p Thread) path() string {
	if p.unsaved() {
		return agentPath(p.Agent.Name())
	}
	return ThreadPath(p.Thread.ID)
}

func (p Thread) link(v View) string { return withQuery(p.path(), v.query()) }

func (p Thread) sendPath() string {
	if p.unsaved() {
		return p.path() + "/threads"
	}
	return p.path() + "/messages"
}

func (p Thread) nav() []Region {
	if p.Task != nil {
		return p.Nav.regions(ThreadPath(p.Parent.ID))
	}
	return p.Nav.regions(p.path())
}

func (p Thread) title() string {
	if p.unsaved() {
		return "New thread"
	}
	return threadTitle(p.Thread)
}

func (p Thread) agentName() string {
	if p.Agent != nil {
		return p.Agent.Name()
	}
	return p.Thread.Agent
}

func (p Thread) status() status {
	if p.Task != nil {
		return taskStatus(p.Task.Status)
	}
	return threadStatus(p.Thread.Status)
}

// featured is how many starters a new thread spells out. The rest are buttons with a label.
const featured = 3

func (p Thread) starters() []agent.Starter {
	if p.Agent == nil || p.Task != nil {
		return nil
	}
	return p.Agent.Config().Starters
}

// ownRequests counts the requests that a new message would supersede. A task's are not among them,
// nor is a budget's, which stays while a task waits for it.
func (p Thread) ownRequests() int {
	n := 0
	for _, r := range p.Requests {
		if r.Status == engine.RequestPending && r.ThreadID == p.Thread.ID && r.Type != agent.BudgetType {
			n++
		}
	}
	return n
}

// speaker is whose conversation an entry belongs to.
type speaker struct {
	name string
	// scope keeps the element ids of a subagent's entries apart. It is empty for the thread's own agent.
	scope string
	// delegated says that the messages to this agent may be another agent's, not a person's.
	delegated bool
	// earlier is the address of the view with more entries.
	earlier string
	// thread is the address of the thread's page, and view what that shows.
	thread string
	view   View
	// agents are the project's.
	agents []*agent.Agent
	// switched says that another model or agent wrote the reply before this entry.
	switched bool
}

func (p Thread) speaker() speaker {
	name := p.agentName()
	if p.rewound() { // The checkpoint may be a subagent's.
		name = p.Conversation.Agent
	}
	return speaker{name: name, delegated: p.Task != nil || name != p.agentName(), earlier: p.link(p.View.withEarlierEntries()), thread: p.path(), view: p.View, agents: p.Nav.Agents}
}

// subagent is the speaker of the conversation under a tool call.
func (s speaker) subagent(name, scope string) speaker {
	return speaker{name: name, scope: scope, delegated: true, earlier: s.earlier, thread: s.thread, view: s.view, agents: s.agents}
}

// at is the speaker of one of a conversation's entries.
func (s speaker) at(c engine.Conversation, index int) speaker {
	if index > 0 {
		last, m := c.Entries[index-1].Message, c.Entries[index].Message
		s.switched = last.Model != m.Model || last.Name != m.Name
	}
	return s
}

func (s speaker) kind() (string, glyph) {
	if s.delegated {
		return "subagent", iconSubagent
	}
	return "agent", iconAgent
}

func modelName(a *agent.Agent) string {
	if model := a.Config().Model; model != nil {
		return model.Name()
	}
	return ""
}

func entryID(scope string, e engine.Entry) string { return elementID("entry", scope+e.Message.ID) }

// toolID differs once the call has a subagent, so that its row is made anew, unfolded.
func toolID(entryID string, use engine.ToolUse) string {
	if use.Subagent != nil {
		return elementID("delegation", entryID+use.ID)
	}
	return elementID("tool", entryID+use.ID)
}

var taskTools = []string{"start_async_task", "check_async_task", "update_async_task", "cancel_async_task", "list_async_tasks"}

func toolKind(use engine.ToolUse) (string, glyph) {
	switch {
	case use.Subagent != nil:
		return "subagent", iconSubagent
	case slices.Contains(taskTools, use.Name):
		return "subagent", iconTask
	case use.Name == agent.WriteTodosName:
		return "planning", iconPlan
	}
	return "tool", iconTool
}

// toolKind also knows a delegation that has not started, from the agent's subagents.
func (s speaker) toolKind(use engine.ToolUse) (string, glyph) {
	at := slices.IndexFunc(s.agents, func(a *agent.Agent) bool { return a.Name() == s.name })
	if at >= 0 && slices.ContainsFunc(s.agents[at].Subagents(), func(sub agent.Subagent) bool {
		return !sub.Async && (sub.AsTool && use.Name == sub.Agent.Name() || !sub.AsTool && use.Name == agent.TaskTool)
	}) {
		return "subagent", iconSubagent
	}
	return toolKind(use)
}

// toolStatus calls a tool that starts at the chosen checkpoint "next", as the graph does.
func (s speaker) toolStatus(use engine.ToolUse) status {
	if s.view.Checkpoint != "" && use.Status == engine.CallOpen {
		return nodeCallStatus(engine.CallNext)
	}
	return callStatus(use.Status)
}

// asRun gives a call the arguments that it ran with.
func asRun(use engine.ToolUse) engine.ToolUse {
	if use.Edited != nil {
		use.Args = use.Edited
	}
	return use
}

func unfinished(use engine.ToolUse) bool { return use.Result == nil }

// thinking reports whether a model has been called and has said nothing yet.
func thinking(c engine.Conversation) bool {
	if n := len(c.Entries); n > 0 && c.Entries[n-1].Streaming {
		return false
	}
	return slices.ContainsFunc(c.Calls, func(call engine.Call) bool {
		return call.Node == agent.ModelNode && call.Status == engine.CallRunning
	})
}

func isNotification(m llm.Message) bool { return m.Extra.Notification != nil }
