package pages

import (
	"context"
	"time"

	"atelier/engine"
)

// frameGap is the least time between frames. What happens within it shares one.
const frameGap = 50 * time.Millisecond

// Ages and durations change with no signal, and so does the step that a task is
// at. A page is read again this often for them: while runs are active, and at rest.
const (
	busyTick = time.Second
	restTick = 30 * time.Second
)

// pace says when one connection's next frame is due.
type pace struct {
	engine *engine.Engine
	// status and log are the signals. A page that spans threads has no log.
	status, log <-chan struct{}
	// woke is when work on the last frame began, and read when the status was last due.
	woke, read time.Time
}

func newPace(eng *engine.Engine, status, log <-chan struct{}) *pace {
	return &pace{engine: eng, status: status, log: log, woke: time.Now(), read: time.Now()}
}

// await waits out the gap between frames, and then for a signal or the tick. It reports whether the status is due.
func (p *pace) await(ctx context.Context) (statusDue bool, _ error) {
	// A page that is slow to make, such as a search, leaves the runs most of the processor.
	select {
	case <-time.After(min(busyTick, max(frameGap, 2*time.Since(p.woke)))):
	case <-ctx.Done():
		return false, ctx.Err()
	}
	tick := restTick
	if used, _ := p.engine.Slots(); used > 0 {
		tick = busyTick
	}
	log, left := p.log, tick-time.Since(p.read)
	if len(p.status) > 0 || left <= 0 {
		log = nil // so that a run of tokens cannot keep the status waiting
	}
	statusDue = true
	select {
	case <-p.status:
	case <-time.After(left):
	case <-log:
		statusDue = false
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if p.woke = time.Now(); statusDue {
		p.read = p.woke
	}
	return statusDue, nil
}
