package graph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"atelier/engine/internal/durable"
	"atelier/engine/internal/schema"
)

// ErrUnanswered says that a request was superseded or cancelled.
var ErrUnanswered = errors.New("the request was closed without an answer")

// Await asks a person and blocks until the answer, for work that cannot start
// again as it would after Pause. The call keeps running and keeps its worker
// slot. The request is cancelled if ctx ends, the run ends or the engine restarts.
func Await(ctx context.Context, value any, answerSchema json.RawMessage) (json.RawMessage, error) {
	c, err := current(ctx)
	if err != nil {
		return nil, err
	}
	// A schema that does not compile would leave a request that nothing can answer.
	if _, err := schema.Compile(answerSchema); err != nil {
		return nil, fmt.Errorf("the answer's schema: %w", err)
	}
	request, err := c.request(value, answerSchema)
	if err != nil {
		return nil, err
	}
	request.Live = true
	journal := c.run.journal
	if err := journal.Commit(ctx, durable.Commit{At: c.at, Requests: []durable.Request{request}}); err != nil {
		return nil, err
	}
	defer c.idle(ctx)()
	for {
		replies, more, err := journal.Replies(ctx, []string{request.ID})
		if reply, settled := replies[request.ID]; settled && reply.Answer == nil {
			return nil, ErrUnanswered
		} else if settled {
			return reply.Answer, nil
		}
		if err == nil {
			select {
			case <-more:
				continue
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		return nil, errors.Join(err, journal.Commit(ctx, durable.Commit{At: c.at, Withdrawn: request.ID}))
	}
}

// ShowProgress tells whoever watches how far the node or tool that ctx belongs
// to has come. It does not wait for the disk, and no model sees the text.
func ShowProgress(ctx context.Context, text string) {
	if c, err := current(ctx); err == nil && ctx.Err() == nil {
		c.run.journal.ShowProgress(c.ID, c.Namespace, text)
	}
}
