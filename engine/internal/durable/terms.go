package durable

import "context"

// Terms are what an engine sets for one run, at every depth of its graphs.
type Terms struct {
	Warden Warden
	// StepLimit replaces the top graph's own, unless it is 0.
	StepLimit int
	// Breakpoints, if set, gives the run's own. They may change while it runs: it
	// is called between steps, concurrently too.
	Breakpoints func() Breakpoints
}

type termsKey struct{}

// WithTerms returns the context in which to run a graph.
func WithTerms(ctx context.Context, terms Terms) context.Context {
	return context.WithValue(ctx, termsKey{}, terms)
}

// TermsOf returns the terms of the run that ctx belongs to. Outside a run they are zero, with a nil Warden.
func TermsOf(ctx context.Context) Terms {
	terms, _ := ctx.Value(termsKey{}).(Terms)
	return terms
}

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
