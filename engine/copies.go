package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"atelier/engine/internal/cluster"
	"atelier/models"
)

// On PostgreSQL an engine is one of several copies. Each renews its row five times
// in a lease's length. When a row expires, any other copy ends that one's leases,
// which fences it off, and repeats the wake-ups and signals that it may have held.

// DefaultLease is the default of Config.Lease.
const DefaultLease = 15 * time.Second

const (
	minLease      = time.Second
	beatsInALease = 5
	takeOverWait  = 2 * time.Second
	leaveWait     = 3 * time.Second
)

// queues names each lane's in River. Lanes that share their slots share a queue.
var queues = [lanes]string{laneClosing: "closing", laneDirect: "direct", laneWake: "background", laneTask: "background"}

// join makes the engine one of a database's copies. With no slots it only sends wake-ups.
func (e *Engine) join(ctx context.Context, slots int) (err error) {
	e.copyID = uuid.NewString()
	config := cluster.Config{
		Copy: e.copyID, Slots: clusterSlots{e.dispatcher},
		Hear: e.hearCopy, Missed: func() { e.hear(topic{about: aboutMissed}) }, Logger: e.log,
		Outage: func() bool {
			fault := e.storage.Load()
			return fault != nil && unwritable(*fault)
		},
	}
	if slots > 0 {
		config.Queues = slices.Compact(slices.Clone(queues[:]))
	}
	if e.cluster, err = cluster.Open(ctx, e.db.Server(), config); err != nil {
		return err
	}
	// Before the first wake-up is taken, so that the others would notice this copy's death.
	if err := e.db.Server().Renew(ctx, e.copyID, slots, e.lease); err != nil {
		return err
	}
	if err := e.cluster.Start(); err != nil {
		return err
	}
	steady := make(chan struct{}, 1)
	e.chores.Go(func() { e.stayAlive(slots, steady) })
	e.chores.Go(func() { e.watchCopies(steady) })
	return nil
}

// leaveCluster has the others treat this copy as dead from now on.
func (e *Engine) leaveCluster() {
	e.cluster.Close()
	ctx, cancel := context.WithTimeout(context.Background(), leaveWait)
	defer cancel()
	_ = e.db.Server().Leave(ctx, e.copyID) // otherwise its row expires
}

// stayAlive renews this copy's row until the engine closes. It signals steady at each renewal that follows two
// more in time: after an outage every row has expired, and the others must have the chance to renew theirs.
func (e *Engine) stayAlive(slots int, steady chan<- struct{}) {
	beat := e.lease / beatsInALease
	last, inTime := time.Now(), 0
	for tick := time.Tick(beat); ; {
		select {
		case <-tick:
		case <-e.ctx.Done():
			return
		}
		ctx, cancel := context.WithTimeout(e.ctx, e.lease/2)
		err := e.db.Server().Renew(ctx, e.copyID, slots, e.lease)
		cancel()
		if e.noteStorage(err); err != nil {
			continue
		}
		if inTime++; time.Since(last) > 2*beat {
			inTime = 0
		}
		if last = time.Now(); inTime >= 2 {
			select {
			case steady <- struct{}{}:
			default:
			}
		}
	}
}

// watchCopies is apart from stayAlive, since its writes may wait for a lock that a paused copy holds.
func (e *Engine) watchCopies(steady <-chan struct{}) {
	for {
		select {
		case <-steady:
		case <-e.ctx.Done():
			return
		}
		if err := errors.Join(e.checkLeases(), e.takeOver()); err != nil && e.ctx.Err() == nil && models.Fault(err) == nil {
			e.log.Error("cannot look for the runs of copies that have died; trying again", "error", err)
		}
	}
}

// checkLeases ends the work of runs that another copy has taken over, or whose stop was never signalled.
func (e *Engine) checkLeases() error {
	workers := slices.DeleteFunc(e.active.all(), func(w *worker) bool { return !w.claimed.Load() })
	if len(workers) == 0 {
		return nil
	}
	holdings, err := e.db.Read(e.ctx).Holdings(e.copyID)
	if err != nil {
		return err
	}
	for _, w := range workers {
		if stopping, held := holdings[w.thread.PresentLease()]; !held {
			w.cancel(errLeaseLost)
		} else if stopping {
			w.cancel(errStopped)
		}
	}
	return nil
}

// takeOver does what is owed for the copies that have died.
func (e *Engine) takeOver() error {
	r := e.db.Read(e.ctx)
	orphans, err := r.Orphans()
	if err != nil {
		return err
	}
	if len(orphans) > 0 {
		e.log.Warn("a copy has fallen silent, so its runs go on elsewhere", "runs", len(orphans))
	}
	failures := map[int64]error{} // by root, so that a tree which is still locked holds up no other
	for _, t := range orphans {
		if failures[t.Root()] == nil {
			ctx, cancel := context.WithTimeout(e.ctx, takeOverWait)
			if err := e.write(ctx, func(c *change) error { return c.release(t.PresentLease()) }); err != nil {
				failures[t.Root()] = fmt.Errorf("thread %s: %w", t.UUID, err)
			}
			cancel()
		}
	}
	dead, err := r.HasDeadCopy()
	if dead {
		err = e.write(e.ctx, (*change).buryCopies)
	}
	return errors.Join(append(slices.Collect(maps.Values(failures)), err)...)
}

// buryCopies locks no thread, since a wake-up that is out of date does no harm.
func (c *change) buryCopies() error {
	if buried, err := c.BuryCopies(); err != nil || !buried {
		return err
	}
	c.signal(topic{about: aboutMissed})
	threads, err := c.BusyThreads()
	for _, t := range threads {
		var queued []models.Run
		if err == nil && t.ActiveRunID == 0 {
			queued, err = c.QueuedRuns(t.ID, 2)
		}
		if len(queued) > 0 {
			c.wake(turn{t.ID, laneOf(t, queued)})
		}
	}
	return err
}

// wake has a thread advanced once the change is on disk.
func (c *change) wake(t turn) {
	if c.engine.cluster == nil {
		c.After(func() { c.engine.dispatcher.enqueue(t) })
	} else if wakeUp := (cluster.WakeUp{ThreadID: t.threadID, Lane: int(t.lane), Queue: queues[t.lane]}); !slices.Contains(c.wakeUps[max(0, len(c.wakeUps)-2):], wakeUp) {
		c.wakeUps = append(c.wakeUps, wakeUp) // a change may settle a thread several times
	}
}

// clusterSlots is the dispatcher as cluster.Slots.
type clusterSlots struct{ *dispatcher }

func (s clusterSlots) Take(wakeUp cluster.WakeUp) bool {
	return s.offer(turn{wakeUp.ThreadID, lane(wakeUp.Lane)})
}

func (s clusterSlots) AwaitRoom(ctx context.Context, wakeUp cluster.WakeUp) {
	s.awaitRoom(ctx, lane(wakeUp.Lane))
}
