package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/models"
)

// Origin tells of the run that brought a message.
type Origin struct {
	Context graph.RunContext
	SentAt  time.Time
	// Copied says that the message came with a copy of a thread, which keeps only the last context.
	Copied bool
}

// Origins returns the origin of each message of a thread's present branch, by the message's id.
func (e *Engine) Origins(ctx context.Context, threadID string) (map[string]Origin, error) {
	origins := map[string]Origin{}
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) error {
		line, err := r.Ancestors(t.ID, t.Head, math.MaxInt32)
		if err != nil {
			return err
		}
		byRun := map[int64]Origin{}
		for _, ancestor := range slices.Backward(line) {
			writes, err := storedWrites(ancestor.Effect)
			if err != nil {
				return err
			}
			row, err := r.Checkpoint(t.ID, ancestor.Number)
			if err != nil {
				return err
			}
			if _, known := byRun[row.RunID]; !known {
				if byRun[row.RunID], err = originOf(r, row.RunID); err != nil {
					return err
				}
			}
			for _, w := range writes {
				if _, edited := origins[w.ID]; !edited && w.Key == agent.Messages.Name() {
					origins[w.ID] = byRun[row.RunID]
				}
			}
		}
		return nil
	})
	return origins, err
}

func originOf(r models.Reader, runID int64) (Origin, error) {
	run, err := r.Run(runID)
	if err != nil {
		return Origin{}, err
	}
	values, err := decodeContext(run.Context)
	return Origin{Context: values, SentAt: run.Created.Time(), Copied: Cause(run.Cause) == CauseCopy}, err
}
