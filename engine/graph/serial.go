package graph

import (
	"context"
	"slices"
)

// passTurn starts the first serial call in the queue, if its turn has come. The
// one before it has been saved by now, so a crash leaves at most one in doubt.
func (s *step) passTurn(ctx context.Context) {
	if s.turn != nil || len(s.queue) == 0 || ctx.Err() != nil {
		return
	}
	slices.SortFunc(s.queue, func(a, b *Call) int { return a.index - b.index })
	for i := range s.queue[0].index {
		if s.keepsTurn(i) {
			return
		}
	}
	s.turn, s.queue = s.queue[0], s.queue[1:]
	s.start(ctx, s.turn)
}

// keepsTurn reports whether a serial call has halted with its outcome unknown.
// Those after it may depend on what it was to do.
func (s *step) keepsTurn(index int) bool {
	if status := s.at.Records[index].Status; status != Paused && status != Failed {
		return false
	}
	c := s.call(s.at, index)
	serial := s.nodes[c.Node].Serial
	return serial != nil && c.InDoubt() && serial(c)
}
