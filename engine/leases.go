package engine

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"atelier/models"
)

// crew is this process's workers, by their leases' ids. Its zero value is ready.
type crew struct {
	mu      sync.Mutex
	workers map[string]*worker
}

func (c *crew) add(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.workers == nil {
		c.workers = map[string]*worker{}
	}
	c.workers[w.leaseID] = w
}

// remove spares a worker that has taken the same lease since this one's claim was lost.
func (c *crew) remove(w *worker) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.workers[w.leaseID] == w {
		delete(c.workers, w.leaseID)
	}
}

func (c *crew) find(leaseID string) *worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.workers[leaseID]
}

func (c *crew) all() []*worker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.workers))
}

// release ends a lease, if it still stands, and gives the thread's run another turn.
func (c *change) release(lease models.Lease) error {
	if held, err := c.HoldsLease(lease.ThreadID, lease.Number); err != nil || !held {
		return err
	}
	t, err := c.Thread(lease.ThreadID)
	if err == nil {
		err = c.requeue(t)
	}
	return errors.Join(err, c.settle(lease.ThreadID))
}

// requeue ends a thread's lease, and puts its active run at the front of its queue.
func (c *change) requeue(t models.Thread) error {
	run, err := c.Run(t.ActiveRunID)
	if err != nil {
		return err
	}
	run.Status, run.Priority = string(RunPending), priorityResumed
	t.ActiveRunID, t.Lease = 0, t.Lease+1
	return errors.Join(c.SaveThread(t), c.saveRun(t, run), c.closeLiveRequests(t, RequestCancelled))
}

// requeueAll takes over the leases of the process that last had the file.
func (c *change) requeueAll() error {
	threads, err := c.BusyThreads()
	for _, t := range threads {
		if err == nil && t.ActiveRunID != 0 {
			err = c.requeue(t)
		}
	}
	for _, t := range threads {
		if err == nil {
			err = c.settle(t.ID)
		}
	}
	return err
}
