package graph

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"atelier/engine/internal/durable"
	"atelier/engine/internal/schema"
)

// ErrPaused says that a call waits for a person. Return it as it is.
var ErrPaused = errors.New("waiting for a person's answer")

// Pause asks a person, from the node or tool that ctx belongs to. The first
// time it returns ErrPaused. After the answer the call starts again from its
// first line, and Pause returns the answer; several are matched by their order.
//
// The value is any JSON. An answer that does not decode into a T is refused
// before it is taken; json.RawMessage takes any.
func Pause[T any](ctx context.Context, value any) (T, error) {
	var answer T
	c, err := current(ctx)
	if err != nil {
		return answer, err
	}
	c.mu.Lock()
	c.pauses++
	q := Question{Key: "pause:" + strconv.Itoa(c.pauses), Value: value}
	c.mu.Unlock()
	if q.Schema, err = schema.For[T](); err != nil {
		return answer, fmt.Errorf("the answer's type: %w", err)
	}
	data, err := c.Ask(ctx, q)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal(data, &answer)
}

// Question is a pause with a name and a schema of the caller's choice.
type Question struct {
	// Key tells the question from the call's others.
	Key string
	// Version stands for what the answer depends on. When it changes, the
	// question is asked again.
	Version string
	// Value is any JSON.
	Value any
	// Schema is the JSON Schema that the answer must fit.
	Schema json.RawMessage
	// Shared is for an agent's budget, whose question the engine puts once for all the calls that ask it.
	Shared bool
}

// Ask returns the answer to a question, or ErrPaused until there is one.
func (c *Call) Ask(ctx context.Context, q Question) (json.RawMessage, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Code that dropped an ErrPaused must not raise the same question twice.
	if c.halt != nil {
		return nil, c.halt
	}
	progress := &c.record().Progress
	earlier, found := progress.Asked[q.Key]
	if found && earlier.Version == q.Version {
		replies, _, err := c.run.journal.Replies(ctx, []string{earlier.Request})
		if err != nil {
			return nil, c.stop(journalError{err})
		}
		reply, settled := replies[earlier.Request]
		if !settled {
			return nil, c.wait(earlier.Request)
		}
		if reply.Answer != nil {
			return reply.Answer, nil
		}
		earlier.Request = ""
	}

	request, err := c.request(q.Value, q.Schema)
	if err != nil {
		return nil, err
	}
	request.Replaces, request.Shared = earlier.Request, q.Shared
	c.raised = append(c.raised, request)
	put(&progress.Asked, q.Key, durable.Asked{Request: request.ID, Version: q.Version})
	return nil, c.wait(request.ID)
}

// request returns an unsaved request with a new id.
func (c *Call) request(value any, answerSchema json.RawMessage) (durable.Request, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return durable.Request{}, fmt.Errorf("the value of a pause: %w", err)
	}
	return durable.Request{ID: newRequestID(), CallID: c.ID, Graphs: c.run.path, Value: data, Schema: answerSchema}, nil
}

func newRequestID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// Asked returns the Version under which the call last put the question with
// this key, if it ever has.
func (c *Call) Asked(key string) (version string, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	question, found := c.record().Progress.Asked[key]
	return question.Version, found
}

// Waiting reports whether the call had paused when its last attempt ended, or
// is behind a breakpoint, and returns the answers that have come since, its subgraphs' too.
func (c *Call) Waiting(ctx context.Context) (waiting bool, answers []json.RawMessage, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	record := c.record()
	if record.Status != durable.Paused {
		_, passed, err := c.run.breakStatus(ctx, c.at)
		return !passed, nil, err
	}
	replies, _, err := c.run.journal.Replies(ctx, record.Progress.Waits)
	if err != nil {
		return false, nil, journalError{err}
	}
	for _, id := range record.Progress.Waits {
		if answer := replies[id].Answer; answer != nil {
			answers = append(answers, answer)
		}
	}
	return true, answers, nil
}
