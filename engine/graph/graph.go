// Package graph is a step machine whose every step is saved.
//
// A step runs its calls in parallel on one state, then folds their updates in
// call order, follows the edges of the nodes that ran, and saves a checkpoint.
// Each call's result is saved as it ends, so that a pause, a failure or a crash
// repeats only the calls that had not finished.
package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/internal/durable"
)

// The two ends of every graph, for use in edges.
const (
	Start = "__start__"
	End   = "__end__"
)

// DefaultStepLimit is the default of Config.StepLimit.
const DefaultStepLimit = 10_000

// Config describes a graph.
type Config struct {
	Name string
	Keys []Key
	// Input names the keys that a person fills in to start the graph. The default is all of Keys.
	Input    []Key
	Nodes    []Node
	Edges    []Edge
	Branches []Branch
	Joins    []Join
	// Breakpoints hold in every run of the graph, as a subgraph too.
	Breakpoints Breakpoints
	// StepLimit is how many steps one run or one Invoke may take before it fails.
	StepLimit int
	// Cleared names keys that lose their value whenever input or notifications start the graph anew.
	Cleared []string
	// Inbox is a node that notifications should reach in the middle of a run:
	// they join the state whenever it alone is next. They also join with any input.
	Inbox string
}

// Node is a named piece of work.
type Node struct {
	Name string
	// Run does the work. After a pause, a failure or a crash, it starts again
	// from its first line: see Once.
	Run func(ctx context.Context, call *Call) (Update, error)
	// Goto lists every node that Run may name with Goto or FanOut, and End if it may name that.
	Goto []string
	// Labels says, for nodes of Goto, when Run goes there. The Studio writes it on the edge.
	Labels map[string]string
	// Retry, if set, runs a call again after an error.
	Retry *Retry
	// Subgraph, if set, declares what Run invokes, so that it can be found and drawn.
	Subgraph Subgraph
	// Needs lists state keys without which New refuses the graph.
	Needs []Key
	// Keys are the node's own state keys, which the graph gains if it lacks them.
	Keys []Key
	// Gate, if set, may pause a call before Run. All the gates of a step are
	// passed before any of its calls runs, and their requests are saved together.
	Gate func(ctx context.Context, call *Call) error
	// Serial, if set, picks the calls that take turns. In a step they run one at a
	// time, in call order, beside the others. One that has paused loses its place,
	// unless its outcome is unknown: those after it then stay unstarted.
	Serial func(call *Call) bool
	// Close, if set, gives the update of an unfinished call that new input overtakes.
	Close func(ctx context.Context, call *Call) (Update, error)
}

// Edge makes To run in the step after From. Several edges from a node run in parallel.
type Edge struct{ From, To string }

// Branch is a conditional edge.
type Branch struct {
	From string
	// To lists every node that Choose may name, and End if it may stop.
	To []string
	// Labels says, for nodes of To, when Choose names them. The Studio writes it on the edge.
	Labels map[string]string
	// Choose sees the state after From's step, and is called once for it.
	Choose func(State) ([]Target, error)
}

// Target is a call to make in the next step. Its fields are:
//
//	Node  string
//	Label string          // tells a person one call of a node from another
//	Input json.RawMessage // makes it a call of its own: targets of one node without it are a single call
type Target = durable.Target

// To returns a target for each node.
func To(nodes ...string) []Target {
	targets := make([]Target, len(nodes))
	for i, node := range nodes {
		targets[i] = Target{Node: node}
	}
	return targets
}

// Send returns a target with an input, for fanning out to many calls of one node.
func Send[T any](node string, input T) Target { return durable.Send(node, input) }

// Graph is a checked Config. It is safe for concurrent use.
type Graph struct {
	config Config
	keys   map[string]Key
	nodes  map[string]Node
}

// New checks a graph's description.
func New(config Config) (*Graph, error) {
	config.StepLimit = cmp.Or(config.StepLimit, DefaultStepLimit)
	g := &Graph{config: config, keys: map[string]Key{}, nodes: map[string]Node{}}
	if err := g.index(); err != nil {
		return nil, fmt.Errorf("graph %q: %w", config.Name, err)
	}
	return g, nil
}

func (g *Graph) index() error {
	if g.config.Name == "" {
		return errors.New("it needs a Name")
	}
	for _, key := range g.config.Keys {
		if g.keys[key.Name()] != nil {
			return fmt.Errorf("two keys are named %q: rename one", key.Name())
		}
		g.keys[key.Name()] = key
	}
	for _, node := range g.config.Nodes {
		switch {
		case node.Name == "" || node.Name == Start || node.Name == End || strings.ContainsAny(node.Name, ":|"):
			return fmt.Errorf("a node cannot be named %q: choose a name without ':' and '|'", node.Name)
		case g.has(node.Name):
			return fmt.Errorf("two nodes are named %q: rename one", node.Name)
		case node.Run == nil:
			return fmt.Errorf("node %q has nothing to run: set Run", node.Name)
		case node.Retry != nil && (node.Retry.Attempts < 0 || min(node.Retry.Wait, node.Retry.MaxWait) < 0):
			return fmt.Errorf("the Retry of node %q has a negative number: leave it out for the default", node.Name)
		}
		for _, key := range node.Keys {
			if g.keys[key.Name()] == nil {
				g.keys[key.Name()] = key
			}
		}
		for _, key := range node.Needs {
			if g.keys[key.Name()] == nil {
				return fmt.Errorf("node %q needs the state key %q: add it to the Keys", node.Name, key.Name())
			}
		}
		if err := checkLabels(node.Name, node.Labels, node.Goto); err != nil {
			return err
		}
		g.nodes[node.Name] = node
	}
	for _, key := range g.config.Input {
		if g.keys[key.Name()] == nil {
			return fmt.Errorf("its Input names %q, which is no state key: add it to the Keys", key.Name())
		}
	}
	for _, branch := range g.config.Branches {
		if branch.Choose == nil || len(branch.To) == 0 {
			return fmt.Errorf("the branch from %q needs both To and Choose", branch.From)
		}
		if err := checkLabels(branch.From, branch.Labels, branch.To); err != nil {
			return err
		}
	}
	for _, join := range g.config.Joins {
		if len(join.From) == 0 {
			return fmt.Errorf("the join to %q waits for nothing: set From", join.To)
		}
	}
	links := g.Links()
	for _, link := range links {
		if (link.From != Start && !g.has(link.From)) || (link.To != End && !g.has(link.To)) {
			return fmt.Errorf("the edge from %q to %q must join two of its nodes: %s", link.From, link.To, strings.Join(g.Nodes(), ", "))
		}
	}
	if !slices.ContainsFunc(links, func(l Link) bool { return l.From == Start }) {
		return errors.New("nothing runs first: add an edge from graph.Start")
	}
	if g.config.Inbox != "" && !g.has(g.config.Inbox) {
		return fmt.Errorf("its Inbox %q is not one of its nodes", g.config.Inbox)
	}
	return g.CheckBreakpoints(g.config.Breakpoints)
}

func (g *Graph) has(node string) bool { return g.nodes[node].Run != nil }

// Name returns the graph's name.
func (g *Graph) Name() string { return g.config.Name }

// Nodes lists the nodes' names as they were declared.
func (g *Graph) Nodes() []string {
	names := make([]string, len(g.config.Nodes))
	for i, node := range g.config.Nodes {
		names[i] = node.Name
	}
	return names
}

// Check reports a write that the graph's state cannot take.
func (g *Graph) Check(update Update) error {
	for _, w := range update {
		if w.Op == durable.OpGoto {
			return errors.New("only a node's Run can return Goto or FanOut")
		}
		if err := durable.WriteErr(w); err != nil {
			return fmt.Errorf("state key %q: %w", w.Key, err)
		}
		if g.keys[w.Key] == nil {
			return fmt.Errorf("%s has no state key %q: add it to the Keys", g.Name(), w.Key)
		}
		if w.Payload == nil {
			continue
		}
		if err := CheckNesting(w.Payload.JSON); err != nil {
			return fmt.Errorf("state key %q: %w", w.Key, err)
		}
	}
	return nil
}

// fold runs the reducers over a step's updates, and returns their effect and the new state.
func (g *Graph) fold(s State, updates []Update) (effect Update, _ State, err error) {
	defer contain(&err)
	d := durable.Edit(s)
	setBy := map[string]int{}
	for i, update := range updates {
		for _, w := range update {
			switch w.Op {
			case durable.OpGoto:
				continue
			case durable.OpSet:
				if other, set := setBy[w.Key]; set && other != i {
					return nil, s, fmt.Errorf("two calls of one step set the state key %q: make it with NewReduced, NewList or NewMap", w.Key)
				}
				setBy[w.Key] = i
			case durable.OpMerge:
				if w, err = g.merge(d.State, w); err != nil {
					return nil, s, err
				}
			default:
			}
			effect = append(effect, d.Apply(w))
		}
	}
	return effect, d.State, nil
}

func (g *Graph) merge(s State, w Write) (Write, error) {
	var merged *durable.Payload
	if key := g.keys[w.Key]; key != nil {
		var err error
		if merged, err = key.merge(s, w.Payload); err != nil {
			return w, err
		}
	}
	if merged == nil {
		return w, fmt.Errorf("a write needs the reducer of state key %q, which %s lacks: declare the key with NewReduced", w.Key, g.Name())
	}
	return Write{Key: w.Key, Op: durable.OpSet, Payload: merged}, nil
}

// contain, when deferred, turns a panic in a user's function into an error.
func contain(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
