package graph

import (
	"bytes"
	"context"
	"slices"

	"atelier/engine/internal/durable"
)

// Subgraph is something that a node can invoke, such as an agent.
type Subgraph interface {
	Graph() *Graph
}

// Subgraph returns what a node has declared that it invokes, or nil.
func (g *Graph) Subgraph(node string) Subgraph { return g.nodes[node].Subgraph }

// InvokeShared is Invoke for a graph that starts from its caller's state, to
// which input is added. That state is not stored again. ListKey.Changes tells
// what the graph did to a list.
func (g *Graph) InvokeShared(ctx context.Context, input Update) (State, error) {
	return g.invoke(ctx, input, true)
}

// Overtaken is for a Node.Close. It returns the state that g had reached as the
// call's first subgraph, with its unfinished calls closed, if it had started.
func (g *Graph) Overtaken(ctx context.Context, call *Call) (_ State, started bool, _ error) {
	r := call.subgraph(g, 0)
	at, err := r.head(ctx)
	if err != nil || at == nil {
		return State{}, false, err
	}
	closed, err := r.overtake(ctx, at, nil)
	if err != nil {
		return State{}, false, err
	}
	return closed.State, true, nil
}

// subgraph returns the runner of the call's subgraph with this index.
func (c *Call) subgraph(g *Graph, index int) *runner {
	return &runner{
		Graph: g, journal: c.run.journal,
		namespace: durable.Namespace(c.Namespace, c.Node, c.ID, index), path: append(slices.Clip(c.run.path), g.Name()),
	}
}

// Changes returns the writes that do to a list what happened to it between two
// states, of which the second follows from the first. They store no item again.
func (k ListKey[T]) Changes(from, to State) (update Update) {
	old, unnamed := map[string]*durable.Payload{}, 0
	for _, e := range durable.Entries(from, k.Name()) {
		if old[e.ID] = e.Payload; e.ID == "" {
			unnamed++
		}
	}
	for _, e := range durable.Entries(to, k.Name()) {
		was := old[e.ID]
		delete(old, e.ID)
		switch {
		case e.ID == "" && unnamed > 0: // such items are only ever appended
			unnamed--
		case e.ID == "":
			update = append(update, Write{Key: k.Name(), Op: durable.OpAppend, Payload: e.Payload})
		case was == nil || !bytes.Equal(was.JSON, e.Payload.JSON):
			update = append(update, Write{Key: k.Name(), Op: durable.OpAdd, ID: e.ID, Payload: e.Payload})
		}
	}
	for _, e := range durable.Entries(from, k.Name()) {
		if e.ID != "" && old[e.ID] != nil {
			update = append(update, k.Delete(e.ID))
		}
	}
	return update
}
