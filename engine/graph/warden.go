package graph

import "context"

// Warden keeps an engine's say in when a run's calls may work. It is safe for concurrent use.
type Warden interface {
	// Admit returns nil if something new may start. While the engine winds down it
	// blocks until ctx ends. With hold set, a nil result also counts as Hold(1).
	Admit(ctx context.Context, hold bool) error
	// Hold adds to the count of the calls that a shutdown waits for.
	Hold(delta int)
	// Idle says that a call is blocked on a person, until resume is called.
	Idle() (resume func())
}

type wardenKey struct{}

// WithWarden puts the calls of a run under a warden. An engine calls it.
func WithWarden(ctx context.Context, w Warden) context.Context {
	return context.WithValue(ctx, wardenKey{}, w)
}

func wardenOf(ctx context.Context) Warden {
	if w, ok := ctx.Value(wardenKey{}).(Warden); ok {
		return w
	}
	return noWarden{}
}

type noWarden struct{}

func (noWarden) Admit(context.Context, bool) error { return nil }
func (noWarden) Hold(int)                          {}
func (noWarden) Idle() func()                      { return func() {} }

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
