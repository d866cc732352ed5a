package graph

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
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
	entry := Progress{Asked: maps.Clone(progress.Asked), Effects: maps.Clone(progress.Effects)}
	maps.DeleteFunc(entry.Effects, func(_ string, e effect) bool { return e.Result == nil })
	if len(entry.Asked)+len(entry.Effects) == 0 {
		return nil
	}
	put(&progress.Entries, strconv.Itoa(index), entry)
	return c.save(ctx, false)
}

// Before returns how far a call was when it started the subgraph with this
// namespace, and the namespaces of those that it had started earlier. A fork
// inside the subgraph keeps both.
func (p Progress) Before(namespace string) (_ Progress, earlier []string) {
	above, node, callID, index := splitNamespace(namespace)
	before := p.Entries[strconv.Itoa(index)]
	for i := range index + 1 {
		if entry, found := p.Entries[strconv.Itoa(i)]; found {
			put(&before.Entries, strconv.Itoa(i), entry)
		}
		earlier = append(earlier, namespaceOf(above, node, callID, i))
	}
	return before, earlier[:index]
}

// Caller returns the id of the call that a namespace belongs to, or "" for the top.
func Caller(namespace string) string {
	_, _, callID, _ := splitNamespace(namespace)
	return callID
}

// namespaceOf names a call's subgraph. The first has the index 0.
func namespaceOf(above, node, callID string, index int) string {
	namespace := node + ":" + callID
	if index > 0 {
		namespace += ":" + strconv.Itoa(index)
	}
	if above != "" {
		namespace = above + "|" + namespace
	}
	return namespace
}

func splitNamespace(namespace string) (above, node, callID string, index int) {
	last := strings.LastIndex(namespace, "|")
	node, rest, _ := strings.Cut(namespace[last+1:], ":")
	callID, number, _ := strings.Cut(rest, ":")
	index, _ = strconv.Atoi(number)
	return namespace[:max(0, last)], node, callID, index
}
