package graph

import (
	"context"

	"atelier/engine/internal/durable"
)

// Protect gives the rest of the call that ctx belongs to the grace period of a
// shutdown, as tools and effects have. If one has begun, it returns only an error.
func Protect(ctx context.Context) error {
	c, err := current(ctx)
	if err != nil {
		return err
	}
	return c.protect(ctx)
}

func (c *Call) protect(ctx context.Context) error {
	if c.protected.Load() {
		return nil
	}
	if err := wardenOf(ctx).Admit(ctx, true); err != nil {
		return err
	}
	if c.protected.Swap(true) { // by another goroutine of the call
		wardenOf(ctx).Hold(-1)
	}
	return nil
}

// unprotect reports whether the call had protection.
func (c *Call) unprotect(ctx context.Context) bool {
	was := c.protected.Swap(false)
	if was {
		wardenOf(ctx).Hold(-1)
	}
	return was
}

// idle marks the call as blocked on a person, whom neither a shutdown nor a time-out waits for.
func (c *Call) idle(ctx context.Context) (resume func()) {
	w := wardenOf(ctx)
	work := w.Idle()
	was := c.unprotect(ctx)
	return func() {
		work()
		if was && ctx.Err() == nil && !c.protected.Swap(true) {
			w.Hold(1)
		}
	}
}

func wardenOf(ctx context.Context) durable.Warden { return durable.TermsOf(ctx).Warden }
