package engine

import (
	"slices"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/models"
)

// place is a node with its counts so far, and the nodes inside it.
type place struct {
	path                 NodePath
	name                 string
	listed               bool
	tally                Tally
	lastDone, lastFailed models.Time
	inside               map[string]*place
}

func (p *place) report(nodes map[NodePath]Tally) {
	for _, child := range p.inside {
		child.tally.LastDone, child.tally.LastFailed = child.lastDone.Time(), child.lastFailed.Time()
		nodes[child.path] = child.tally
		child.report(nodes)
	}
}

// sighting is a call, or without a step a task, as it stood at the moment that is shown.
type sighting struct {
	thread, name   string
	step           *trail
	index          int
	status         CallStatus
	started, ended models.Time
}

func (s sighting) callID() string {
	if s.step == nil {
		return ""
	}
	return graph.CallID(s.step.checkpoint, s.index)
}

func (s sighting) public() NodeCall {
	return NodeCall{ID: s.callID(), ThreadID: s.thread, Name: s.name, Status: s.status, StartedAt: s.started.Time(), EndedAt: s.ended.Time()}
}

// census counts the calls of a thread and its tasks.
type census struct {
	engine *Engine
	reader models.Reader
	wanted []NodePath
	found  []sighting
	// moment is the checkpoint that is shown, or zero for the present, and held has the calls that waited then.
	moment models.Checkpoint
	held   []string
	// starters has the tools node of each call that started a task, by the call's id.
	starters map[string]*place
}

func (c *census) child(p *place, name string) *place {
	if p.inside[name] == nil {
		if p.inside == nil {
			p.inside = map[string]*place{}
		}
		path := p.path.Child(name)
		p.inside[name] = &place{path: path, name: name, listed: slices.Contains(c.wanted, path)}
	}
	return p.inside[name]
}

func (c *census) add(p *place, s sighting) {
	switch t := &p.tally; s.status {
	case CallQueued:
		t.Queued++
	case CallRunning:
		t.Running++
	case CallWaiting:
		t.Waiting++
	case CallNext:
		t.Next++
	case CallDone, CallEdited:
		t.Done, p.lastDone = t.Done+1, max(p.lastDone, s.ended)
	case CallFailed:
		t.Failed, p.lastFailed = t.Failed+1, max(p.lastFailed, s.ended)
	case CallOpen, CallUnknown, CallRejected, CallSuperseded:
	}
	if p.listed {
		c.found = append(c.found, s)
	}
}

func (c *census) rewind(t models.Thread, checkpointID string, top *place) (err error) {
	if c.moment, err = findCheckpoint(c.reader, t.ID, checkpointID); err != nil {
		return err
	}
	if c.held, err = c.reader.CallsWaitingAt(t.Root(), c.moment.Created); err != nil {
		return err
	}
	outermost := c.moment
	for outermost.Caller != "" {
		id, _ := graph.SplitCallID(outermost.Caller)
		if outermost, err = findCheckpoint(c.reader, t.ID, id); err != nil {
			return err
		}
	}
	last, err := newTracer(c.engine.trails, c.reader, t).through(outermost.Number, false)
	if err == nil {
		_, err = c.countThread(t, last, top, true, true)
	}
	return err
}

// countThread counts a thread's trail and then its tasks. It reports what countTrail does.
func (c *census) countThread(t models.Thread, last *trail, at *place, underway, mayHaveTasks bool) (waits bool, _ error) {
	waits = c.countTrail(t, last, at, underway)
	if !mayHaveTasks {
		return waits, nil
	}
	tasks, err := c.reader.StartedTasks(t.ID)
	for i := 0; err == nil && i < len(tasks); i++ {
		tools := c.starters[tasks[i].Origin]
		if tools == nil { // another branch started it
			tools = c.child(at, agent.ToolsNode)
		}
		err = c.countTask(tasks[i], tools)
	}
	return waits, err
}

var taskAsCall = map[TaskStatus]CallStatus{
	TaskPending: CallQueued, TaskRunning: CallRunning, TaskWaiting: CallWaiting, TaskSuccess: CallDone, TaskFailed: CallFailed, TaskTimedOut: CallFailed, TaskCancelled: CallOpen,
}

func (c *census) countTask(task models.StartedTask, tools *place) error {
	past := c.moment.Number != 0
	if past && task.Created > c.moment.Created {
		return nil
	}
	last, err := newTracer(c.engine.trails, c.reader, task.Thread).present()
	if err != nil {
		return err
	}
	status := TaskStatus(task.TaskStatus)
	underway := !status.Ended() || (past && task.Updated > c.moment.Created)
	at := c.child(tools, backgroundMark+task.Agent)
	waits, err := c.countThread(task.Thread, last, at, underway, task.HasTasks)
	s := sighting{thread: task.UUID, name: task.Agent, status: taskAsCall[status], started: task.Created}
	switch {
	case past && waits:
		s.status = CallWaiting
	case past && underway:
		s.status = CallRunning
	case s.status == CallDone || s.status == CallFailed:
		s.ended = task.Updated
	}
	c.add(at, s)
	return err
}

// countTrail counts the calls of one graph. Underway says that it had not ended at
// the moment that is shown. The result says that one of its calls waited then.
func (c *census) countTrail(t models.Thread, last *trail, at *place, underway bool) (waits bool) {
	for step := last; step != nil; step = step.before {
		if c.later(t, step) {
			continue
		}
		for i, call := range step.calls {
			s := sighting{thread: t.UUID, step: step, index: i, status: call.status, started: call.started, ended: call.ended}
			open := underway && c.moment.Number != 0 && (call.ended == 0 || call.ended > c.moment.Created)
			node := c.child(at, call.node)
			member := c.memberOf(node, call, s)
			var waitsInside bool
			for _, inner := range call.inner {
				waitsInside = c.countTrail(t, inner, member, open) || waitsInside
			}
			if open {
				s.status, s.started, s.ended = c.statusThen(s, waitsInside), step.created, 0
				waits = waits || s.status == CallWaiting
			}
			s.name = member.name
			if c.add(node, s); member != node {
				c.add(member, s)
			}
		}
		underway = false
	}
	return waits
}

// later reports whether a step comes after the moment that is shown.
func (c *census) later(t models.Thread, step *trail) bool {
	if t.ID == c.moment.ThreadID {
		return step.number > c.moment.Number
	}
	return c.moment.Number != 0 && step.created > c.moment.Created
}

func (c *census) statusThen(s sighting, waitsInside bool) CallStatus {
	switch {
	case s.step.checkpoint == c.moment.UUID:
		return CallNext
	case waitsInside || slices.Contains(c.held, s.callID()):
		return CallWaiting
	}
	return CallRunning
}

// memberOf returns the tool or subagent that a call of a tools node is for, and for any other call its node.
func (c *census) memberOf(node *place, call trailCall, s sighting) *place {
	switch {
	case call.label == "":
		return node
	case call.label == agent.TaskTool && len(call.inner) > 0:
		return c.child(node, call.inner[0].agent)
	case call.label == agent.StartTaskTool:
		if c.starters == nil {
			c.starters = map[string]*place{}
		}
		c.starters[s.callID()] = node
	}
	return c.child(node, call.label)
}
