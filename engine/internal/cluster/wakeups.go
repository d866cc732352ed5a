package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"atelier/models"
)

const (
	// maxHold is how long a job keeps its copy from taking the next, and so how often a full copy puts one back.
	maxHold = 10 * time.Second
	// insertBatch bounds the wake-ups of one statement.
	insertBatch = 1000
)

// WakeUp asks some copy to advance a thread.
type WakeUp struct {
	ThreadID int64 `json:"thread"`
	// Lane is the engine's, from 0 to 3. A lower one goes first in its queue.
	Lane  int    `json:"lane"`
	Queue string `json:"-"`
}

// Kind implements river.JobArgs.
func (WakeUp) Kind() string { return "advance" }

// InsertOpts implements river.JobArgsWithInsertOpts.
func (w WakeUp) InsertOpts() river.InsertOpts {
	return river.InsertOpts{Queue: w.Queue, Priority: w.Lane + 1}
}

// Slots are a copy's worker slots. Its methods are called concurrently.
type Slots interface {
	// Take begins to advance the thread, and reports false if it has no slot for that.
	Take(WakeUp) bool
	// AwaitRoom waits until a wake-up like this one would get a slot, or ctx ends.
	AwaitRoom(context.Context, WakeUp)
}

// Wake enqueues wake-ups as a part of a write.
func (c *Cluster) Wake(tx *models.Tx, wakeUps []WakeUp) error {
	for batch := range slices.Chunk(wakeUps, insertBatch) {
		jobs := make([]river.InsertManyParams, len(batch))
		for i, wakeUp := range batch {
			jobs[i].Args = wakeUp
		}
		if _, err := c.river.InsertManyTx(context.Background(), tx.SQL(), jobs); err != nil {
			return err
		}
	}
	return nil
}

// work hands a wake-up to a slot, and the run goes on outside River, under its lease. A copy works one
// job of a queue at a time, and ends it only once there is room for another. So it takes
// wake-ups in the queue's order, and none that a copy with a free slot could serve sooner.
func (c *Cluster) work(ctx context.Context, job *river.Job[WakeUp]) error {
	if !c.config.Slots.Take(job.Args) {
		// A new job with the old time keeps its place in the queue, which a snooze would lose.
		if _, err := c.river.Insert(ctx, job.Args, &river.InsertOpts{Queue: job.Queue, ScheduledAt: job.ScheduledAt}); err != nil {
			return err
		}
	}
	hold, cancel := context.WithTimeout(ctx, maxHold)
	defer cancel()
	c.config.Slots.AwaitRoom(hold, job.Args)
	return nil
}

// availableAtOnce spares a job whose time is past the wait for River's scheduler.
func availableAtOnce(_ context.Context, job *rivertype.JobInsertParams) error {
	job.State = rivertype.JobStateAvailable
	return nil
}
