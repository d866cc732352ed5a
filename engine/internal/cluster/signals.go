package cluster

import (
	"context"
	"strings"
	"sync"
)

// Signals are sent after their commit, several to a NOTIFY. Inside the write, each
// would hold PostgreSQL's one lock on notifications until that write was on disk.

// maxNotice is the size at which a NOTIFY takes no more signals. PostgreSQL allows 8,000 bytes.
const maxNotice = 7000

// outbox holds the signals that have yet to be sent, each once.
type outbox struct {
	mu      sync.Mutex
	signals map[string]bool
	// added has room for one sign.
	added chan struct{}
}

func newOutbox() outbox { return outbox{signals: map[string]bool{}, added: make(chan struct{}, 1)} }

// Signal sends a short line to the other copies, soon and in no order. It does not block.
func (c *Cluster) Signal(signal string) {
	o := &c.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	o.signals[signal] = true
	select {
	case o.added <- struct{}{}:
	default:
	}
}

// take returns as many signals as fit in one NOTIFY.
func (o *outbox) take() (signals []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := 0
	for signal := range o.signals {
		if size += len(signal) + 1; size > maxNotice {
			break
		}
		signals = append(signals, signal)
		delete(o.signals, signal)
	}
	return signals
}

func (c *Cluster) publish(ctx context.Context) {
	for {
		select {
		case <-c.outbox.added:
		case <-ctx.Done():
			return
		}
		for c.flush(ctx) != nil {
			if !pause(ctx) {
				return
			}
		}
	}
}

// flush empties the outbox, and keeps what it could not send. The first line of a NOTIFY names its sender.
func (c *Cluster) flush(ctx context.Context) error {
	for signals := c.outbox.take(); len(signals) > 0; signals = c.outbox.take() {
		if err := c.server.Notify(ctx, c.config.Copy+"\n"+strings.Join(signals, "\n")); err != nil {
			for _, signal := range signals {
				c.Signal(signal)
			}
			return err
		}
	}
	return nil
}

func (c *Cluster) listen(ctx context.Context) {
	hear := func(notice string) {
		if sender, signals, _ := strings.Cut(notice, "\n"); sender != c.config.Copy {
			for signal := range strings.SplitSeq(signals, "\n") {
				c.config.Hear(signal)
			}
		}
	}
	for more := true; more; more = pause(ctx) {
		_ = c.server.Listen(ctx, c.config.Missed, hear) // the copy's sign of life reports a database that is away
	}
}
