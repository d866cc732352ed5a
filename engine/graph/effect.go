package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"atelier/engine/internal/durable"
	"atelier/engine/internal/schema"
)

// ErrCutOff is wrapped in the error of an effect that may have happened although
// it gave no result.
var ErrCutOff = errors.New("the outcome is unknown")

// UnknownOutcomeType is the Type of an UnknownOutcome.
const UnknownOutcomeType = "unknown_outcome"

// UnknownOutcome is the request raised for an effect that was cut off. Its
// answer is {"retry": true}, or {"result": …} with what the effect gave.
type UnknownOutcome struct {
	Type string          `json:"type"`
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
	// Reason is the effect's own error. A crash or a stop leaves none.
	Reason string `json:"reason,omitempty"`
}

// Once runs a side effect of the node or tool that ctx belongs to, and saves
// its result under name. When the call starts again, Once returns that result.
// An error is not saved. If fn was cut off, a person is asked whether to run it
// again, and Once returns ErrPaused meanwhile.
func Once[T any](ctx context.Context, name string, fn func() (T, error)) (T, error) {
	resultSchema, err := schema.For[T]()
	if err != nil {
		return *new(T), fmt.Errorf("the result of %s: %w", name, err)
	}
	c, err := current(ctx)
	if err != nil {
		return *new(T), err
	}
	if !c.protected.Load() { // a shutdown waits for the effect, and not for the rest of a node
		defer c.unprotect(ctx)
	}
	result, err := perform(ctx, "once:"+name, name, json.RawMessage(`{}`), resultSchema, fn)
	if err != nil {
		return result, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return result, c.save(ctx, false)
}

// Attempt is Once for an effect that is the last thing a call does. It saves a
// commit by keeping the result with the call's own. If the outcome is unknown, a
// person sees args, and may give a result that fits resultSchema.
func Attempt[T any](ctx context.Context, name string, args, resultSchema json.RawMessage, fn func() (T, error)) (T, error) {
	return perform(ctx, "attempt:"+name, name, args, resultSchema, fn)
}

// perform runs an effect under a key, which keeps a tool apart from a Once of the same name within it.
func perform[T any](ctx context.Context, key, name string, args, resultSchema json.RawMessage, fn func() (T, error)) (T, error) {
	var result T
	c, err := current(ctx)
	if err != nil {
		return result, err
	}
	question := UnknownOutcome{Type: UnknownOutcomeType, Tool: name, Args: args}
	for {
		c.mu.Lock()
		e := c.record().Progress.Effects[key]
		c.mu.Unlock()
		if e.InDoubt {
			if e.Result, err = c.resolve(ctx, fmt.Sprintf("outcome:%d:%s", e.Attempts, key), question, resultSchema); err != nil {
				return result, err
			}
		}
		if e.Result != nil {
			c.remember(key, durable.Effect{Attempts: e.Attempts, Result: e.Result})
			return result, json.Unmarshal(e.Result, &result)
		}

		if err := c.protect(ctx); err != nil {
			return result, err
		}
		if err := c.begin(ctx, key, e); err != nil {
			return result, err
		}
		e = durable.Effect{Attempts: e.Attempts + 1}
		result, err = fn()
		switch {
		case errors.Is(c.Halted(), ErrPaused):
			err = ErrPaused
		case err == nil:
			if e.Result, err = json.Marshal(result); err != nil {
				return result, fmt.Errorf("the result of %s: %w", name, err)
			}
		case ctx.Err() != nil:
			return result, err
		case errors.Is(err, ErrCutOff):
			question.Reason = err.Error()
			continue
		}
		c.remember(key, e)
		return result, err
	}
}

// resolve asks what became of an attempt. It returns the result that the person
// gave, or nil for a retry.
func (c *Call) resolve(ctx context.Context, key string, question UnknownOutcome, resultSchema json.RawMessage) (json.RawMessage, error) {
	data, err := c.Ask(ctx, Question{
		Key:   key,
		Value: question,
		Schema: fmt.Appendf(nil, `{"type":"object","properties":{"retry":{"const":true},"result":%s},`+
			`"additionalProperties":false,"minProperties":1,"maxProperties":1}`, resultSchema),
	})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Result json.RawMessage `json:"result"`
	}
	err = json.Unmarshal(data, &answer)
	return answer.Result, err
}

// begin saves that an attempt is starting. Nothing may happen unless it succeeds.
func (c *Call) begin(ctx context.Context, key string, last durable.Effect) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.halt != nil {
		return c.halt
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	effects := &c.record().Progress.Effects
	put(effects, key, durable.Effect{Attempts: last.Attempts + 1, InDoubt: true})
	err := c.save(ctx, true)
	if err != nil {
		put(effects, key, last)
	}
	return err
}

func (c *Call) remember(key string, e durable.Effect) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.record().Progress.Effects, key, e)
}

// save commits the call's progress. The caller holds c.mu.
func (c *Call) save(ctx context.Context, acting bool) error {
	if err := c.run.commit(ctx, durable.Commit{At: c.at, Noted: []int{c.index}, Acting: acting}); err != nil {
		return c.stop(err)
	}
	return nil
}

// InDoubt reports whether an effect of the call was cut off, and has not begun again.
func (c *Call) InDoubt() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.record().Progress.Effects {
		if e.InDoubt {
			return true
		}
	}
	return false
}

// Acted reports whether any attempt of the call began an effect.
func (c *Call) Acted() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record().Progress.Acted()
}
