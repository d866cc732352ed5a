package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Retry runs a node again when it returns an error. A pause, a panic and a stop
// are never retried. Each attempt starts from the node's first line, and keeps
// the answers, the results of Once and the subgraphs' steps of those before it.
// The count starts afresh after a pause or a restart.
type Retry struct {
	// Attempts counts the first one too. The default is 3.
	Attempts int
	// Wait comes before the second attempt, and doubles for each later one up to
	// MaxWait. Up to a quarter is taken off at random. The defaults are 500 ms and 128 s.
	Wait, MaxWait time.Duration
	// If, when set, limits retries to the errors that it accepts.
	If func(error) bool
}

// attempt runs a call's node, as often as its Retry allows.
func (c *Call) attempt(ctx context.Context, node Node) (Update, error) {
	retry := node.Retry
	if retry == nil {
		return node.Run(ctx, c)
	}
	attempts := cmp.Or(retry.Attempts, 3)
	longest := cmp.Or(retry.MaxWait, max(retry.Wait, 128*time.Second))
	wait := min(cmp.Or(retry.Wait, 500*time.Millisecond), longest)
	for n := 1; ; n++ {
		began := time.Now()
		update, err := node.Run(ctx, c)
		switch {
		case err == nil, ctx.Err() != nil, c.Halted() != nil, errors.Is(err, ErrPaused):
			return update, err
		// Without Once, nobody could be asked what became of the effect.
		case errors.Is(err, ErrCutOff), n == attempts, retry.If != nil && !retry.If(err):
			if n > 1 {
				err = fmt.Errorf("%w (tried %d times)", err, n)
			}
			return nil, err
		}
		c.Mark(Mark{Kind: MarkAttempt, Name: fmt.Sprint("attempt ", n), Text: err.Error(), Start: began, End: time.Now()})
		if err := c.rewind(ctx); err != nil {
			return nil, err
		}
		c.unprotect(ctx)
		ShowProgress(ctx, fmt.Sprintf("Attempt %d of %d failed: %v", n, attempts, err))
		select {
		case <-time.After(wait - rand.N(wait/4+1)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if err := wardenOf(ctx).Admit(ctx, false); err != nil {
			return nil, err
		}
		wait += min(wait, longest-wait)
	}
}

// rewind lets a call start again. It saves which effects are known to have
// failed, so that a crash during the wait does not put them in doubt.
func (c *Call) rewind(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses, c.subgraphs = 0, 0
	if !c.record().Progress.Acted() {
		return nil
	}
	return c.save(ctx, false)
}
