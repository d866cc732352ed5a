package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/google/uuid"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// The waits between attempts double from firstBackoff up to maxBackoff. A server
// that asks for more than maxRetryAfter is given up on, since a person is waiting.
const (
	firstBackoff  = 500 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = 2 * time.Minute
)

// attempts is one model call: the model and then its fallbacks, each tried
// until it answers or fails for good.
type attempts struct {
	agent   *Agent
	log     host.Log
	call    *graph.Call
	request llm.Request
	sent    host.Sent
	failed  []llm.Retry
}

func (a *attempts) run(ctx context.Context, first llm.Model) (llm.Message, error) {
	models := withFallbacks(first)
	var failures []error
	for retries := 0; ; {
		// An id for each attempt, so that a failed one's text can be withdrawn.
		model, id := models[0], uuid.NewString()
		reply, err := a.once(ctx, model, id)
		if ctx.Err() != nil {
			return llm.Message{}, context.Cause(ctx)
		}
		if err == nil {
			reply.ID, reply.Model, reply.Extra.Retries = id, model.Name(), a.failed
			// A server that reports no usage has not answered for free.
			if price := llm.SettingsOf(model).Price; price != nil && (reply.Usage != llm.Usage{} || *price == llm.Price{}) {
				reply.Cost = new(price.Of(reply.Usage))
			}
			return reply, nil
		}

		_, err = a.agent.masked(ctx, "", err)
		wait, again := backoff(err, retries, llm.SettingsOf(model).MaxRetries)
		if again {
			retries++
		} else {
			failures = append(failures, givenUp(err, retries))
			if models, retries = models[1:], 0; len(models) == 0 {
				return llm.Message{}, errors.Join(failures...)
			}
		}
		retry := llm.Retry{Error: err.Error(), Next: models[0].Name(), Wait: wait, Fallback: !again}
		a.failed = append(a.failed, retry)
		a.log.Retry(a.call, id, retry)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return llm.Message{}, context.Cause(ctx)
		}
	}
}

func withFallbacks(model llm.Model) []llm.Model {
	models := []llm.Model{model}
	for _, fallback := range llm.SettingsOf(model).Fallbacks {
		models = append(models, withFallbacks(fallback)...)
	}
	return models
}

// once makes one attempt, and ends it if the model falls silent.
func (a *attempts) once(ctx context.Context, model llm.Model, messageID string) (llm.Message, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	heard := func() {}
	if limit := llm.SettingsOf(model).IdleTimeout; limit > 0 {
		silence := time.AfterFunc(limit, func() {
			cancel(&llm.TransientError{Err: fmt.Errorf("%s sent nothing for %s; check its server, or raise idle_timeout", model.Name(), limit)})
		})
		defer silence.Stop()
		heard = func() { silence.Reset(limit) }
	}
	reply, err := model.Generate(ctx, a.request, func(chunk llm.Chunk) {
		if heard(); chunk != (llm.Chunk{}) && !a.request.Summary && ctx.Err() == nil {
			a.log.Chunk(a.call, messageID, model.Name(), chunk)
		}
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// backoff says whether to try the same model again after so many retries, and when.
func backoff(err error, retries, maxRetries int) (wait time.Duration, again bool) {
	transient, ok := errors.AsType[*llm.TransientError](err)
	if !ok || retries >= maxRetries || transient.RetryAfter > maxRetryAfter {
		return 0, false
	}
	if transient.RetryAfter > 0 {
		return transient.RetryAfter, true
	}
	wait = min(firstBackoff<<min(retries, 10), maxBackoff)
	// Runs that failed together must not come back together.
	return wait - rand.N(wait/4), true
}

// givenUp adds to a model's last failure why it was the last.
func givenUp(err error, retries int) error {
	var notes []string
	if retries > 0 {
		notes = append(notes, fmt.Sprintf("tried %d times", retries+1))
	}
	if transient, ok := errors.AsType[*llm.TransientError](err); ok && transient.RetryAfter > maxRetryAfter {
		notes = append(notes, fmt.Sprintf("the server asks to wait %s", transient.RetryAfter.Round(time.Second)))
	}
	if len(notes) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(notes, "; "))
}
