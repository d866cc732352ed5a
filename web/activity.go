package web

import (
	"fmt"
	"path"

	"atelier/engine"
	"atelier/engine/agent"
)

// activity counts what runs and what waits at each node of a diagram, by the node's id.
type activity map[string]tally

type tally struct{ running, waiting, queued int }

func (p Thread) activity() activity {
	a := activity{}
	for _, call := range p.Conversation.Calls {
		a.add(call.Node, string(call.Status))
	}
	a.addCalls(agent.ToolsNode, p.Conversation)

	owners := map[string]string{}
	for _, task := range p.Tasks {
		owners[task.ID] = memberID(agent.ToolsNode, task.Agent, true)
		a.add(owners[task.ID], string(task.Status))
	}
	// A task's calls are on its own thread. Its requests say which of its tools wait.
	for _, r := range p.Requests {
		if owner, ok := owners[r.ThreadID]; ok && r.Status == engine.RequestPending {
			a.add(memberID(owner, newRequest(r).askingTool(), false), string(engine.CallWaiting))
		}
	}
	return a
}

// addCalls counts a conversation's unfinished tool calls, and those of its inline subagents.
func (a activity) addCalls(owner string, c engine.Conversation) {
	if len(c.Entries) == 0 {
		return
	}
	for _, use := range c.Entries[len(c.Entries)-1].Tools {
		id := memberID(owner, use.Name, false)
		if use.Subagent != nil {
			id = memberID(owner, use.Subagent.Agent, false)
			a.addCalls(id, *use.Subagent)
		}
		a.add(id, string(use.Status))
	}
}

// add counts a call's or a task's status.
func (a activity) add(id, status string) {
	t := a[id]
	switch status {
	case string(engine.CallRunning):
		t.running++
	case string(engine.CallWaiting):
		t.waiting++
	case string(engine.TaskPending):
		t.queued++
	}
	a[id] = t
}

// at is a node's status, which is zero while nothing happens there. Waiting
// comes first, since it needs a person.
func (a activity) at(n *node) status {
	counted := func(tone tone, n int, word string) status {
		if n > 1 {
			word = fmt.Sprintf("%d %s", n, word)
		}
		return status{tone, word}
	}
	t := a[n.id]
	for _, name := range n.tools {
		one := a[memberID(path.Dir(n.id), name, false)]
		t.running, t.waiting = t.running+one.running, t.waiting+one.waiting
	}
	switch {
	case t.waiting > 0:
		return counted(waiting, t.waiting, "waiting")
	case t.running > 0:
		return counted(running, t.running, "running")
	case t.queued > 0:
		return counted(quiet, t.queued, "queued")
	}
	return status{}
}

// along is the tone of an edge that leads to a node at work.
func (a activity) along(e *edge) tone {
	if e.loop || e.from.kind == "end" {
		return "" // Either may have led to the model.
	}
	return a.at(e.to).tone
}
