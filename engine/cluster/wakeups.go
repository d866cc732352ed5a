package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"atelier/models"
)

const (
	// slotWait is how long a copy keeps a wake-up for which it has no slot, before it leaves it to the others.
	slotWait = 200 * time.Millisecond
	// requeueEvery is how often a queue is taken up afresh, since River reports no error if its connection breaks just as it adds one.
	requeueEvery = 20 * time.Second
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

// Slots are a copy's worker slots. Its methods are called concurrently, and report false once ctx has ended.
type Slots interface {
	// Take waits for a slot, and begins to advance the thread in it.
	Take(ctx context.Context, wakeUp WakeUp) bool
	// AwaitRoom waits until a wake-up of the queue would get a slot.
	AwaitRoom(ctx context.Context, queue string) bool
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

// work hands a wake-up to a slot. The run goes on outside River, under its lease.
func (c *Cluster) work(ctx context.Context, job *river.Job[WakeUp]) error {
	wait, cancel := context.WithTimeout(ctx, slotWait)
	defer cancel()
	if c.config.Slots.Take(wait, job.Args) {
		return nil
	}
	select {
	case c.full[job.Queue] <- struct{}{}:
	default:
	}
	// A new job with the old time keeps its place in the queue, which a snooze would lose.
	_, err := c.river.Insert(ctx, job.Args, &river.InsertOpts{Queue: job.Queue, ScheduledAt: job.ScheduledAt})
	return err
}

// availableAtOnce spares a job whose time is past the wait for River's scheduler.
func availableAtOnce(_ context.Context, job *rivertype.JobInsertParams) error {
	job.State = rivertype.JobStateAvailable
	return nil
}

func (c *Cluster) queueConfig() river.QueueConfig {
	return river.QueueConfig{MaxWorkers: c.config.Prefetch}
}

// pace keeps this copy away from a queue while it has no slot for it.
func (c *Cluster) pace(ctx context.Context, queue string) {
	for {
		select {
		case <-c.full[queue]:
		case <-time.After(requeueEvery):
		case <-ctx.Done():
			return
		}
		for !c.rejoin(ctx, queue) && pause(ctx) {
		}
	}
}

// rejoin leaves a queue, and reports whether it has taken it up again.
func (c *Cluster) rejoin(ctx context.Context, queue string) bool {
	err := c.river.Queues().Remove(ctx, queue)
	if _, left := errors.AsType[*river.QueueNotFoundError](err); err != nil && !left {
		return false
	}
	select {
	case <-c.full[queue]: // from a job that has ended since
	default:
	}
	return c.config.Slots.AwaitRoom(ctx, queue) && c.river.Queues().Add(queue, c.queueConfig()) == nil
}
