package graph

import (
	"context"
	"slices"
	"time"

	"atelier/engine/internal/durable"
)

// passTurn starts the first serial call in the queue, if its turn has come. The
// one before it has been saved by now, so a crash leaves at most one in doubt.
func (s *step) passTurn(ctx context.Context) error {
	if s.turn != nil || len(s.queue) == 0 || ctx.Err() != nil {
		return nil
	}
	slices.SortFunc(s.queue, func(a, b *Call) int { return a.index - b.index })
	for i := range s.queue[0].index {
		if s.keepsTurn(i) {
			return s.deferQueue(ctx)
		}
	}
	s.turn, s.queue = s.queue[0], s.queue[1:]
	s.turn.record().StartedAt = time.Now()
	if s.turn.deferred {
		if err := s.save(ctx, durable.Commit{At: s.at, Started: []int{s.turn.index}}); err != nil {
			return err
		}
	}
	s.start(ctx, s.turn)
	return nil
}

// deferQueue tells the journal that the queued calls are not running after all.
func (s *step) deferQueue(ctx context.Context) error {
	commit := durable.Commit{At: s.at}
	for _, c := range s.queue {
		if !c.deferred {
			c.deferred, commit.Deferred = true, append(commit.Deferred, c.index)
		}
	}
	return s.save(ctx, commit)
}

// keepsTurn reports whether a serial call has halted with its outcome unknown.
// Those after it may depend on what it was to do.
func (s *step) keepsTurn(index int) bool {
	if status := s.at.Records[index].Status; status != durable.Paused && status != durable.Failed {
		return false
	}
	c := s.call(s.at, index)
	serial := s.nodes[c.Node].Serial
	return serial != nil && c.InDoubt() && serial(c)
}
