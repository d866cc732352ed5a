package engine

import (
	"fmt"
	"slices"

	"atelier/engine/graph"
	"atelier/models"
)

const (
	// maxQueued bounds the runs that wait behind a thread's active one.
	maxQueued = 100
	// maxWrites bounds the messages, files and items of one input or edit.
	maxWrites = 10_000
)

// checkQueue refuses input that would wait behind too many of a thread's unfinished runs.
// Those that have been stopped are about to end. Answers and wake-ups are never refused.
func checkQueue(runs []models.Run) error {
	waiting := slices.DeleteFunc(slices.Clone(runs), func(run models.Run) bool { return run.Stop != "" || RunStatus(run.Status) != RunPending })
	if len(waiting) < maxQueued {
		return nil
	}
	return &refusal{ErrOverloaded, fmt.Sprintf("%d runs are queued on this thread, which is the limit: wait for some to end, or stop the thread", len(waiting))}
}

// checkWrites bounds the time for which a client's update holds up the database's writer.
func checkWrites(update graph.Update) error {
	if len(update) > maxWrites {
		return invalid("that is %d messages, files or items at once, and the limit is %d: send them in parts", len(update), maxWrites)
	}
	return nil
}
