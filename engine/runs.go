package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/models"
)

// Input is what starts a run: a message, other writes to the state, or both.
type Input struct {
	Text string
	// Attachments go with the Text: see agent.Agent.Attach.
	Attachments []agent.Attachment
	Update      graph.Update
	// Agent is the agent to run. The default is the thread's.
	Agent string
	// Strategy is what to do if the thread is busy. The default is Enqueue.
	Strategy Strategy
	// Context holds for the run and all that it sets off. If nil, it is that of
	// the thread's last input.
	Context graph.RunContext
	// Breakpoints add to the graph's own, in this run and in those that answer,
	// continue or fork it. A node of an inline subagent is "<agent>:<node>".
	Breakpoints graph.Breakpoints

	// targets is an Order's Goto.
	targets []graph.Target
}

// said is the text of the message, or of the last of a person's among the writes.
func (input Input) said() string {
	messages, _ := agent.Messages.Get(graph.State{}.With(input.Update)) // a graph of one's own may keep something else there
	for _, m := range slices.Backward(messages) {
		if input.Text == "" && m.Spoken() {
			return m.Text
		}
	}
	return input.Text
}

// title is the start of the message, or else of the first thing that the input has.
func (input Input) title() string {
	text := strings.TrimSpace(input.said())
	switch {
	case text != "":
	case len(input.Attachments) > 0:
		text = input.Attachments[0].Name
	case len(input.Update) > 0 && input.Update[0].Payload != nil && input.Update[0].Key != agent.Messages.Name():
		value := string(input.Update[0].Payload.JSON)
		_ = json.Unmarshal([]byte(value), &value) // any other value than a text stays JSON
		text = input.Update[0].Key + ": " + value
	}
	return oneLine(text, titleLength)
}

// Strategy is what new input does to a busy thread.
type Strategy string

// The strategies.
const (
	// Enqueue waits behind the thread's runs.
	Enqueue Strategy = "enqueue"
	// Interrupt stops them, and keeps their messages and what they have done.
	Interrupt Strategy = "interrupt"
	// Reject refuses the input.
	Reject Strategy = "reject"
	// Rollback stops and deletes them, with their messages and checkpoints. It
	// cancels the tasks that they started, and undoes no tool's effect.
	Rollback Strategy = "rollback"
)

// A thread's queue is in this order, highest first, and then by age.
const (
	priorityAnswer  = 1
	priorityResumed = 2
)

// Start makes a thread for input.Agent and its first run, and returns once they are saved.
func (e *Engine) Start(ctx context.Context, input Input) (Run, error) {
	return e.submit(ctx, func(c *change) (models.Thread, models.Run, error) {
		t := models.Thread{Agent: input.Agent}
		if err := c.createThread(&t, nil); err != nil {
			return t, models.Run{}, err
		}
		run, err := c.send(t, input, models.Run{})
		return t, run, err
	})
}

// Send makes a run with new input, and returns once it is saved. The input
// supersedes the thread's own pending requests. Sent to a task, it is a
// correction, and the supervisor is notified.
func (e *Engine) Send(ctx context.Context, threadID string, input Input) (Run, error) {
	return e.submitTo(ctx, threadID, func(c *change, t models.Thread) (models.Run, error) { return c.sendOrCorrect(t, input, models.Run{}) })
}

// sendOrCorrect is send for anyone but a task's supervisor, which is told.
func (c *change) sendOrCorrect(t models.Thread, input Input, run models.Run) (models.Run, error) {
	run, err := c.send(t, input, run)
	if err != nil || t.ParentID == 0 {
		return run, err
	}
	return run, c.notify(t, run, statusCorrected, host.TaskReport{Result: input.said()})
}

// Continue makes a run without input, which goes on with the calls that a stop
// or a failure left unfinished. It answers the breakpoints at which the thread waits.
func (e *Engine) Continue(ctx context.Context, threadID string) (Run, error) {
	return e.submitTo(ctx, threadID, func(c *change, t models.Thread) (models.Run, error) { return c.carryOn(t, nil) })
}

func (c *change) carryOn(t models.Thread, breakpoints *graph.Breakpoints) (models.Run, error) {
	if err := requireRest(t); err != nil {
		return models.Run{}, err
	}
	last, err := c.LastStartedRun(t.ID)
	if errors.Is(err, models.ErrNotFound) {
		return last, conflict("this thread has nothing to continue: send it a message")
	} else if err != nil {
		return last, err
	}
	if TaskStatus(t.TaskStatus) == TaskSuccess {
		return last, conflict("this task has finished, so it has nothing to continue: send it a message")
	}
	if why, err := c.cutShort(t); err != nil {
		return last, err
	} else if why != "" && last.Joined {
		return last, conflict("a limit or its budget ended this task, so it has nothing to continue: send it a message")
	}
	run := models.Run{Agent: last.Agent, Cause: string(CauseContinue), Context: last.Context}
	if !last.Joined { // its graph refused the input, and may have been mended since
		run.Input = last.Input
	}
	if run.Breakpoints = last.Breakpoints; breakpoints != nil {
		run.Breakpoints, err = c.engine.encodeBreakpoints(last.Agent, *breakpoints)
	}
	if err := cmp.Or(err, c.passBreakpoints(t, &run)); err != nil {
		return run, err
	}
	return run, c.revive(t, &run)
}

var errBusy = conflict("this thread is busy: wait for its run to end, or stop it")

func requireRest(t models.Thread) error {
	if ThreadStatus(t.Status) == ThreadBusy {
		return errBusy
	}
	return nil
}

func (e *Engine) submit(ctx context.Context, fn func(*change) (models.Thread, models.Run, error)) (run Run, _ error) {
	err := e.write(ctx, func(c *change) error {
		t, row, err := fn(c)
		run = runOf(t.UUID, row)
		return err
	})
	if err != nil {
		return Run{}, err
	}
	return run, nil
}

func (e *Engine) submitTo(ctx context.Context, threadID string, fn func(*change, models.Thread) (models.Run, error)) (Run, error) {
	return e.submit(ctx, func(c *change) (t models.Thread, run models.Run, err error) {
		if t, err = findThread(c.Reader, threadID); err == nil {
			run, err = fn(c, t)
		}
		return t, run, err
	})
}

// send queues input. For a supervisor's, run brings its Origin and BudgetID, and for a schedule's its Cause.
func (c *change) send(t models.Thread, input Input, run models.Run) (models.Run, error) {
	a, err := c.engine.agents.Load().on(t, cmp.Or(input.Agent, t.Agent))
	if err != nil {
		return run, err
	}
	update := input.Update
	if strings.TrimSpace(input.Text) != "" || len(input.Attachments) > 0 {
		message, err := a.Attach(input.Text, input.Attachments)
		if err != nil {
			return run, invalid("%v", err)
		}
		update = slices.Concat(update, message)
	}
	if len(update)+len(input.targets) == 0 {
		return run, invalid("the message is empty: write something to send")
	}
	if err := cmp.Or(checkWrites(update), a.Graph().Check(update), a.Graph().CheckTargets(input.targets)); err != nil {
		return run, invalid("%v", err)
	}
	if len(input.targets) > 0 {
		update = append(slices.Clip(update), graph.FanOut(input.targets...))
	}
	if input.Context != nil {
		if t.Context, err = encodeContext(input.Context); err != nil {
			return run, err
		}
	}
	if run.Breakpoints, err = c.engine.encodeBreakpoints(a.Name(), input.Breakpoints); err != nil {
		return run, err
	}
	if err := c.makeWay(t, cmp.Or(input.Strategy, Enqueue)); err != nil {
		return run, err
	}
	if run.Input, err = c.codec(t).encode(update); err != nil {
		return run, err
	}
	run.Agent, run.Cause, run.Context = a.Name(), cmp.Or(run.Cause, string(CauseInput)), t.Context
	if t.Agent = cmp.Or(t.Agent, a.Name()); t.Title == "" {
		t.Title = input.title()
	}
	return run, c.revive(t, &run)
}

// makeWay applies a strategy to the thread's runs. Unless the input must wait
// behind some, it supersedes the thread's requests now rather than when it starts.
func (c *change) makeWay(t models.Thread, strategy Strategy) error {
	if !slices.Contains([]Strategy{Enqueue, Interrupt, Reject, Rollback}, strategy) {
		return invalid("there is no strategy %q: use enqueue, interrupt, reject or rollback", strategy)
	}
	runs, err := unfinished(c.Reader, t)
	if err != nil {
		return err
	}
	// The input delivers the mail itself, and must not queue behind a wake-up
	// that has no right to a reserved slot.
	if len(runs) > 0 && Cause(runs[0].Cause) == CauseWake && runs[0].Attempts == 0 {
		if err := c.endRun(t, runs[0], RunSuccess, ""); err != nil {
			return err
		}
		runs = runs[1:]
	}
	fate := RequestSuperseded
	switch {
	case len(runs) == 0:
	case strategy == Enqueue: // it would otherwise wait for an answer that may never come
		if err := checkQueue(runs); err != nil {
			return err
		}
		return c.closeLiveRequests(t, RequestSuperseded)
	case strategy == Reject:
		return conflict("this thread is busy: wait for its run to end, or send with enqueue or interrupt")
	default:
		if err := c.stopRuns(t, runs, strategy); err != nil {
			return err
		}
		if strategy == Rollback {
			fate = RequestCancelled
		}
	}
	return c.closeRequests(t, fate)
}

// unfinished returns a thread's active run, and then its queued ones.
func unfinished(r models.Reader, t models.Thread) ([]models.Run, error) {
	runs, err := r.QueuedRuns(t.ID, 0)
	if err != nil || t.ActiveRunID == 0 {
		return runs, err
	}
	active, err := r.Run(t.ActiveRunID)
	return append([]models.Run{active}, runs...), err
}

// revive queues a run that someone asked for, which ends a task's being cancelled.
func (c *change) revive(t models.Thread, run *models.Run) error {
	t.CancelledBy = ""
	if err := c.SaveThread(t); err != nil {
		return err
	}
	return c.enqueue(t, run)
}

// enqueue adds a run to a thread's queue. One without a budget gets a new one.
func (c *change) enqueue(t models.Thread, run *models.Run) (err error) {
	if run.BudgetID == 0 {
		if run.BudgetID, err = c.newBudget(t, run.Agent); err != nil {
			return err
		}
	}
	run.UUID, run.ThreadID, run.Status, run.Created = uuid.NewString(), t.ID, string(RunPending), models.Now()
	if err := c.CreateRun(run); err != nil {
		return err
	}
	if err := c.emitRun(t, *run); err != nil {
		return err
	}
	return c.settle(t.ID)
}

func (c *change) emitRun(t models.Thread, run models.Run) error {
	c.observeRun(t, run)
	if RunStatus(run.Status).Ended() {
		c.signal(topic{aboutRun, run.UUID})
	}
	return c.emit(t, run.ID, Event{Type: EventRun, Subject: run.UUID, Status: run.Status, Error: run.Error})
}

// saveRun writes a run's new status, with its event.
func (c *change) saveRun(t models.Thread, run models.Run) error {
	if err := c.SaveRun(run); err != nil {
		return err
	}
	return c.emitRun(t, run)
}

func (c *change) endRun(t models.Thread, run models.Run, status RunStatus, failure string) error {
	run.Status, run.Error, run.Ended = string(status), failure, models.Now()
	return errors.Join(c.saveRun(t, run), c.queueWebhook(run))
}
