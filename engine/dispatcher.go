package engine

import (
	"context"
	"sync"
)

// lane is a run's claim on a worker slot. A lower lane goes first.
type lane int

const (
	// laneClosing is a queued run that was stopped. It only saves its input, and takes no slot.
	laneClosing lane = iota
	// laneDirect is a run that a person started on a root thread. It may take a reserved slot.
	laneDirect
	// laneWake is a root thread's wake-up or scheduled run, which does not wait behind queued tasks.
	laneWake
	laneTask
	lanes
)

// maxClaiming bounds the runs that are being started at one moment. In a burst, those under way
// so keep ahead of new ones, and fewer are in memory at once.
const maxClaiming = 16

// dispatcher gives threads their turn at the worker slots. It holds only hints:
// the tables say what runs, and a hint too many costs one empty claim.
type dispatcher struct {
	// advance calls claimed once it knows whether it has a run.
	advance func(threadID int64, granted lane, claimed func())
	// Of the slots, only shared may go to wake-ups, scheduled runs and tasks.
	slots, shared int

	mu     sync.Mutex
	queues [lanes][]int64
	queued map[turn]bool
	busy   [lanes]int
	// claiming counts the turns that have yet to claim a run.
	claiming int
	// open is how many lanes, from the first, may still start runs.
	open lane
	// released, if someone waits, is closed when there may be more room.
	released chan struct{}
	workers  sync.WaitGroup
}

type turn struct {
	threadID int64
	lane     lane
}

func newDispatcher(slots int, advance func(int64, lane, func())) *dispatcher {
	return &dispatcher{advance: advance, slots: slots, shared: slots - max(1, slots/10), queued: map[turn]bool{}, open: lanes}
}

// enqueue has the thread advanced once its lane has room. It does not block.
func (d *dispatcher) enqueue(t turn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.queued[t] {
		d.queued[t] = true
		d.queues[t.lane] = append(d.queues[t.lane], t.threadID)
	}
	d.fill()
}

// fill starts whatever has room. The caller holds d.mu.
func (d *dispatcher) fill() {
	for l := range d.open {
		for len(d.queues[l]) > 0 && d.hasRoom(l) {
			t := turn{d.queues[l][0], l}
			d.queues[l] = d.queues[l][1:]
			delete(d.queued, t)
			d.start(t)
		}
	}
}

// start gives a turn its slot. The caller holds d.mu.
func (d *dispatcher) start(t turn) {
	d.busy[t.lane]++
	d.claiming++
	d.workers.Go(func() {
		d.advance(t.threadID, t.lane, func() { d.release(&d.claiming) })
		d.release(&d.busy[t.lane])
	})
}

// offer starts a turn from a cluster's queues, and reports whether there was room.
func (d *dispatcher) offer(t turn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	room := d.hasRoom(t.lane)
	if room {
		d.start(t)
	}
	return room
}

// awaitRoom returns once a lane has room, or ctx ends.
func (d *dispatcher) awaitRoom(ctx context.Context, l lane) {
	for {
		d.mu.Lock()
		if d.released == nil {
			d.released = make(chan struct{})
		}
		room, released := d.hasRoom(l), d.released
		if d.mu.Unlock(); room {
			return
		}
		select {
		case <-released:
		case <-ctx.Done():
			return
		}
	}
}

// release takes one from a count, and starts what then has room.
func (d *dispatcher) release(count *int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	*count--
	if d.fill(); d.released != nil {
		close(d.released)
		d.released = nil
	}
}

func (d *dispatcher) hasRoom(l lane) bool {
	background := d.busy[laneWake] + d.busy[laneTask]
	if l >= d.open || l == laneClosing {
		return l < d.open
	}
	return d.claiming < maxClaiming && d.used() < d.slots && (l == laneDirect || background < d.shared)
}

func (d *dispatcher) used() int { return d.busy[laneDirect] + d.busy[laneWake] + d.busy[laneTask] }

func (d *dispatcher) usage() (used, total int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used(), d.slots
}

// windDown starts only the runs that have been stopped.
func (d *dispatcher) windDown() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.open = min(d.open, laneClosing+1)
}

// stop starts nothing more, and waits for what has started.
func (d *dispatcher) stop() {
	d.mu.Lock()
	d.open = 0
	d.mu.Unlock()
	d.workers.Wait()
}
