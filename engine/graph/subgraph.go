package graph

import (
	"context"
	"errors"
	"maps"
	"strconv"

	"atelier/engine/internal/durable"
)

// Invoke runs the graph inside the node or tool that ctx belongs to, under a
// namespace of its own, and returns its final state. When the caller starts
// again, the graph goes on from its last checkpoint and input is not used, so
// a caller that invokes several graphs must do so in the same order each time.
// If the graph pauses, so does the caller.
func (g *Graph) Invoke(ctx context.Context, input Update) (State, error) {
	return g.invoke(ctx, input, false)
}

func (g *Graph) invoke(ctx context.Context, input Update, shared bool) (State, error) {
	c, err := current(ctx)
	if err != nil {
		return State{}, err
	}
	c.mu.Lock()
	index := c.subgraphs
	c.subgraphs++
	c.mu.Unlock()
	r := c.subgraph(g, index)
	if shared {
		r.base = c.at
	}
	at, err := r.head(ctx)
	if err == nil && at == nil {
		if err = errors.Join(g.Check(input), c.markEntry(ctx, index)); err == nil {
			at, err = r.join(ctx, nil, input)
		}
	}
	if err == nil {
		at, err = r.drive(ctx, at)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := errors.AsType[journalError](err); ok {
		return State{}, c.stop(err)
	}
	if errors.Is(err, ErrPaused) {
		return State{}, c.wait(append(waits(at), r.heldBy...)...)
	}
	if err != nil {
		return State{}, err
	}
	return at.State, nil
}

// markEntry saves the answers and results that the call has as it starts a subgraph.
func (c *Call) markEntry(ctx context.Context, index int) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	progress := &c.record().Progress
	entry := durable.Progress{Asked: maps.Clone(progress.Asked), Effects: maps.Clone(progress.Effects)}
	maps.DeleteFunc(entry.Effects, func(_ string, e durable.Effect) bool { return e.Result == nil })
	if len(entry.Asked)+len(entry.Effects) == 0 {
		return nil
	}
	put(&progress.Entries, strconv.Itoa(index), entry)
	return c.save(ctx, false)
}

// Caller returns the id of the call that a namespace belongs to, or "" for the top.
func Caller(namespace string) string {
	_, _, callID, _ := durable.SplitNamespace(namespace)
	return callID
}
