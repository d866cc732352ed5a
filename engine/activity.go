package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"atelier/models"
)

// NodePath names a place in a thread's team. The zero value is the thread's own agent.
type NodePath string

// Child is a node of the agent or subgraph at p. Below a tools node, it is a tool or an inline subagent.
func (p NodePath) Child(name string) NodePath {
	if p == "" {
		return NodePath(name)
	}
	return p + ":" + NodePath(name)
}

// Background is the subagent whose tasks the tools node at p starts.
func (p NodePath) Background(agentName string) NodePath { return p.Child(backgroundMark + agentName) }

const backgroundMark = "~"

// ActivityQuery chooses a view of a thread's activity. Its zero value is the present, with no list of calls.
type ActivityQuery struct {
	// Checkpoint goes back in time, and to that checkpoint's branch.
	Checkpoint string
	// CallsOf has the nodes whose calls are listed. Offset and Limit choose a page of them.
	CallsOf       []NodePath
	Offset, Limit int
}

// Activity is what has happened at each node on one branch of a thread, in its inline subagents and in its tasks.
type Activity struct {
	Nodes map[NodePath]Tally
	// Calls is a page of those asked for, newest first, and Total counts all of them.
	Calls []NodeCall
	Total int
}

// Tally counts a node's calls, or a background subagent's tasks.
type Tally struct {
	Queued, Running, Waiting, Done, Failed int
	// Next counts the calls that start at the query's checkpoint.
	Next int
	// LastDone and LastFailed are when a call last ended so.
	LastDone, LastFailed time.Time
}

// NodeCall is a call at a node, or a task of a background subagent.
type NodeCall struct {
	// ID is empty for a task. ThreadID is then the task's, as it is for a task's call.
	ID, ThreadID string
	// Name is the tool's, the subagent's or the node's.
	Name   string
	Status CallStatus
	// EndedAt is zero unless it came to an end by itself.
	StartedAt, EndedAt time.Time
}

// The statuses that only a NodeCall has.
const (
	CallQueued CallStatus = "queued" // a task that has no worker slot yet
	CallNext   CallStatus = "next"   // it starts at the checkpoint that is shown
)

// Activity counts a thread's calls by node. Tasks belong to no branch, so at a
// checkpoint they count as far as they had come when it was saved.
func (e *Engine) Activity(ctx context.Context, threadID string, query ActivityQuery) (Activity, error) {
	c := &census{engine: e, wanted: query.CallsOf}
	top := &place{}
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		c.reader = r
		if query.Checkpoint != "" {
			return c.rewind(t, query.Checkpoint, top)
		}
		last, err := newTracer(e.trails, r, t).present()
		if err != nil {
			return err
		}
		_, err = c.countThread(t, last, top, true, true)
		return err
	})
	activity := Activity{Nodes: map[NodePath]Tally{}, Total: len(c.found)}
	top.report(activity.Nodes)
	slices.SortStableFunc(c.found, func(a, b sighting) int { return cmp.Compare(b.started, a.started) })
	page := c.found[min(max(query.Offset, 0), len(c.found)):]
	for _, s := range page[:min(len(page), cmp.Or(max(query.Limit, 0), len(page)))] {
		activity.Calls = append(activity.Calls, s.public())
	}
	return activity, err
}
