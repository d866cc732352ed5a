package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Order is all that a client can ask of one run. With Answers it is Answer, with
// a Checkpoint other than the head Fork, with input Send, and otherwise Continue.
// Its Context and its Breakpoints replace those of the run before, unless they are nil.
type Order struct {
	Input
	// Answers go with no other input than an Update, which joins the state when the paused step ends.
	Answers    []Answer
	Checkpoint string
	// Goto names what runs after the input, in place of the graph's start. It may
	// be graph.End, or graph.Start to start afresh without any writes.
	Goto []graph.Target
	// Amend makes the Update a change to the state, from which the thread goes on, and not new input.
	Amend bool
	// CreateThread makes the thread if it is missing.
	CreateThread bool
	// StepLimit, if set, replaces that of the agent's own graph.
	StepLimit int
	// Metadata and Options are kept with the run, for the client and for its API.
	Metadata map[string]json.RawMessage
	Options  json.RawMessage
	// Webhook is an HTTP address that hears of the run's end: see SendWebhooks.
	Webhook string
}

// Submit takes an order whole or not at all, and returns its run once that is
// saved. With no threadID it makes a temporary thread, which no list shows, and
// which is deleted once it and its tasks have been at rest for a minute.
// A fork or a continuation cannot be queued: on a busy thread, Submit itself waits for its turn.
func (e *Engine) Submit(ctx context.Context, threadID string, order Order) (Run, error) {
	if err := cmp.Or(order.check(), checkWrites(order.Update), e.checkWebhook(order.Webhook)); err != nil {
		return Run{}, err
	}
	answered, err := e.checkAnswers(ctx, threadID, order.Answers)
	if err != nil {
		return Run{}, err
	}
	for {
		run, err := e.take(ctx, threadID, order, answered)
		if !errors.Is(err, errBusy) || order.Strategy == Reject {
			return run, err
		}
		if err := e.clearWay(ctx, threadID, order.Strategy); err != nil {
			return Run{}, err
		}
	}
}

// clearWay applies a strategy for an order that cannot be queued, and waits for the thread's runs to end.
func (e *Engine) clearWay(ctx context.Context, threadID string, strategy Strategy) error {
	var runs []models.Run
	err := e.write(ctx, func(c *change) error {
		t, err := findThread(c.Reader, threadID)
		if err == nil {
			runs, err = unfinished(c.Reader, t)
		}
		if err != nil || (strategy != Interrupt && strategy != Rollback) {
			return err
		}
		return errors.Join(c.stopRuns(t, runs, strategy), c.settle(t.ID))
	})
	return cmp.Or(err, e.waitAll(ctx, runs))
}

// take gives the write a context that does not end, so that an error always means that nothing was saved.
func (e *Engine) take(ctx context.Context, threadID string, order Order, answered []models.Request) (Run, error) {
	return e.submit(context.WithoutCancel(ctx), func(c *change) (models.Thread, models.Run, error) {
		t, err := findThread(c.Reader, threadID)
		if threadID == "" || (order.CreateThread && errors.Is(err, ErrNotFound)) {
			t = models.Thread{UUID: threadID, Agent: order.Agent, Temporary: threadID == ""}
			err = c.createThread(&t, nil)
		}
		if err != nil {
			return t, models.Run{}, err
		}
		run, err := c.carryOut(t, &order, answered)
		if err == nil && run.ThreadID != t.ID { // the answer was a task's
			t, err = c.Thread(run.ThreadID)
		}
		if err != nil {
			return t, run, err
		}
		run, err = c.label(run, order)
		return t, run, err
	})
}

func (o Order) hasInput() bool { return o.Text != "" || len(o.Attachments)+len(o.Goto) > 0 }

func (o Order) check() error {
	switch {
	case o.StepLimit < 0:
		return invalid("the step limit is %d: give 1 or more", o.StepLimit)
	case len(o.Answers) > 0 && o.hasInput():
		return invalid("an answer goes on with the paused step, so it can come with neither input nor a goto: send one or the other")
	}
	return nil
}

func (c *change) carryOut(t models.Thread, order *Order, answered []models.Request) (models.Run, error) {
	if order.Checkpoint == Beginning && t.Head == 0 {
		order.Checkpoint = ""
	}
	if order.Checkpoint != "" && order.Checkpoint != Beginning {
		at, err := findCheckpoint(c.Reader, t.ID, order.Checkpoint)
		if err != nil {
			return models.Run{}, err
		}
		if at.Number == t.Head {
			order.Checkpoint = ""
		} else if order.Checkpoint, err = c.beforeForks(at); err != nil {
			return models.Run{}, err
		}
	}
	if c.caller.ChatOnly {
		if err := c.limitToChat(t, order); err != nil {
			return models.Run{}, err
		}
	}
	order.targets = order.Goto
	amends := order.Amend && !order.hasInput() && t.Head != 0
	sends := !amends && (order.hasInput() || len(order.Update) > 0)
	switch {
	case t.Remote != "" && len(order.Goto) > 0:
		return models.Run{}, errRemoteFork
	case len(answered) > 0 && order.Checkpoint != "":
		return models.Run{}, conflict("no request waits at an earlier checkpoint: run from it without an answer, and it asks again")
	case len(answered) > 0:
		return c.answerWith(t, answered, *order)
	case sends && order.Checkpoint != "":
		return c.branchOut(t, Fork{Checkpoint: order.Checkpoint, Input: &order.Input}, nil, CauseFork)
	case sends:
		return c.sendOrCorrect(t, order.Input, models.Run{})
	case order.Checkpoint != "" || len(order.Update) > 0:
		return c.branchOut(t, Fork{Checkpoint: order.Checkpoint, Update: order.Update}, nil, CauseFork)
	}
	return c.carryOn(t, nil)
}

// beforeForks passes back over forks that changed nothing, so that a client's edits of one message are siblings.
func (c *change) beforeForks(at models.Checkpoint) (id string, _ error) {
	for durable.Source(at.Source) == durable.SourceFork && at.Namespace == "" {
		writes, err := storedWrites(at.Effect)
		parent, parentErr := c.Checkpoint(at.ThreadID, at.Parent)
		if err := errors.Join(err, parentErr); err != nil || len(writes) > 0 || parent.Next != at.Next {
			return at.UUID, err
		}
		at = parent
	}
	return at.UUID, nil
}

// answerWith takes the answers, and returns the thread's own run if they make one.
func (c *change) answerWith(t models.Thread, answered []models.Request, order Order) (models.Run, error) {
	if len(order.Update) > 0 {
		if err := c.addToStep(t, order.Update); err != nil {
			return models.Run{}, err
		}
	}
	runs, err := c.answer(answered, order.Answers)
	if err != nil {
		return models.Run{}, err
	}
	if len(runs) == 0 {
		return models.Run{}, conflict("the work that asked has ended, so there is nothing to continue: send a message")
	}
	own := slices.IndexFunc(runs, func(r Run) bool { return r.ThreadID == t.UUID })
	return c.RunByUUID(runs[max(0, own)].ID)
}

// addToStep saves writes with the first call of the step at which a thread waits.
func (c *change) addToStep(t models.Thread, update graph.Update) error {
	if ThreadStatus(t.Status) != ThreadWaiting {
		return conflict("an update can go with an answer only while the thread's own step waits: answer without it")
	}
	a, err := c.engine.agents.Load().on(t, t.Agent)
	if err != nil {
		return err
	}
	if err := a.Graph().Check(update); err != nil {
		return invalid("%v", err)
	}
	row, err := c.Checkpoint(t.ID, t.Head)
	if err != nil {
		return err
	}
	at, _, err := findCall(c.Reader, t, graph.CallID(row.UUID, 0))
	if err != nil {
		return err
	}
	if len(at.Next) == 0 {
		return conflict("no step waits for this update: answer without it")
	}
	at.Records[0].Keep(update)
	return c.codec(t).saveCall(row.RunID, at, 0)
}

// label gives a run that has not started what its order says of it.
func (c *change) label(run models.Run, order Order) (_ models.Run, err error) {
	plain := run
	if order.Context != nil {
		if run.Context, err = encodeContext(order.Context); err != nil {
			return run, err
		}
	}
	if b := order.Breakpoints; b.Before != nil || b.After != nil {
		if run.Breakpoints, err = c.engine.encodeBreakpoints(run.Agent, b); err != nil {
			return run, err
		}
	}
	if run.Metadata, err = encodeMetadata(order.Metadata); err != nil {
		return run, err
	}
	run.Options, run.Webhook, run.StepLimit = string(order.Options), order.Webhook, order.StepLimit
	if run == plain {
		return run, nil
	}
	return run, c.LabelRun(run)
}
