package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/host"
	"atelier/models"
)

// worker carries out one run under its lease. It is the run's durable.Journal and
// durable.Warden, and its host.Log, host.Tasks, host.FileKeeper and host.RemoteTask.
type worker struct {
	engine *Engine
	// thread, run and agents are as they were when the run was claimed.
	thread  models.Thread
	run     models.Run
	agents  roster
	context graph.RunContext
	leaseID string
	// claimed says that the lease is on disk.
	claimed atomic.Bool
	ctx     context.Context
	cancel  context.CancelCauseFunc
	tokens  tokenBuffer
	files   workerFiles
	clock   *workClock
	// fruitful says that this attempt has finished a call. Only its writes use it.
	fruitful bool

	// Only the top graph's goroutine uses these.
	joined bool
	mail   []models.Notification

	mu sync.Mutex
	// answered is closed and replaced when a request of the thread is answered.
	answered chan struct{}
	charges  []*charge
}

// advance runs the thread's next run, if it has one that the granted lane allows.
// It may be called at any time, and any number of times.
func (e *Engine) advance(threadID int64, granted lane, claimed func()) {
	var w *worker
	claimed = sync.OnceFunc(claimed)
	saved := e.persist(e.ctx, threadID, 0, func(c *change) (err error) {
		c.IfLost(claimed) // one that keeps failing must not keep others from starting
		w, err = c.claim(threadID, granted)
		return err
	})
	if claimed(); !saved || w == nil {
		return
	}
	defer w.dismiss()
	defer w.tokens.close()
	defer e.endTrial(threadID)
	defer e.tools.watch(w)()
	defer w.startClock()()
	for again := false; ; {
		outcome := w.supervise(again)
		if (e.ctx.Err() != nil && outcome != nil) || (e.cluster != nil && unwritable(outcome)) {
			w.leave()
			return
		}
		if damaged(models.Fault(outcome)) {
			e.noteStorage(outcome)
		}
		ended := e.persist(context.Background(), threadID, w.thread.Root(), func(c *change) (err error) {
			again, err = c.finish(w, outcome)
			return err
		})
		if !ended || !again {
			return
		}
	}
}

func (w *worker) dismiss() {
	w.cancel(errLeaseLost)
	w.engine.active.remove(w)
}

// leave records that a run did not end in a crash. On a file the run stays
// active for the next start, and in a cluster it goes to another copy at once.
func (w *worker) leave() {
	err := w.write(func(c *change) error {
		if err := errors.Join(c.SetFruitless(w.run.ID, 0), w.saveClock(c)); err != nil || w.engine.cluster == nil {
			return err
		}
		return c.release(w.thread.PresentLease())
	})
	if err != nil && !errors.Is(err, errLeaseLost) {
		w.engine.log.Warn("cannot save that a run was left cleanly", "thread", w.thread.UUID, "run", w.run.UUID, "error", err)
	}
}

// persist repeats a write until it is on disk, or the engine closes, so that a
// disk that was full for a while strands no thread. rootID may be 0.
func (e *Engine) persist(ctx context.Context, threadID, rootID int64, fn func(*change) error) bool {
	write := func() error {
		err := e.writeUnder(ctx, rootID, fn)
		if err != nil && e.ctx.Err() == nil && models.Fault(err) == nil { // a fault is logged once
			e.log.Error("cannot save a run; trying again", "thread", e.publicID(threadID), "error", err)
		}
		return err
	}
	return e.insist(write, func(error) bool { return e.ctx.Err() == nil }) == nil
}

// claim starts the thread's next run and takes the lease, or returns nil.
func (c *change) claim(threadID int64, granted lane) (*worker, error) {
	t, err := c.Thread(threadID)
	if errors.Is(err, models.ErrNotFound) { // it was deleted
		return nil, nil
	}
	if err != nil || t.ActiveRunID != 0 {
		return nil, err
	}
	queued, err := c.QueuedRuns(t.ID, 2)
	// A run of a later lane has a turn of its own waiting.
	if err != nil || len(queued) == 0 || laneOf(t, queued) > granted {
		return nil, err
	}
	run := queued[0]
	if !c.admit(run, granted) {
		return nil, nil
	}
	run.Status, run.Fruitless = string(RunRunning), run.Fruitless+1
	if run.Attempts++; run.Attempts == 1 {
		run.Started = models.Now()
	}
	if run.Base == nil {
		run.Base = &t.Head
	}
	t.ActiveRunID, t.Lease, t.Holder, t.Agent = run.ID, t.Lease+1, c.engine.copyID, run.Agent
	if err := errors.Join(c.SaveThread(t), c.saveRun(t, run), c.withdrawDrafts(t, run)); err != nil {
		return nil, err
	}

	e := c.engine
	w := &worker{engine: e, thread: t, run: run, agents: *e.agents.Load(), joined: run.Joined, answered: make(chan struct{})}
	if w.context, err = decodeContext(run.Context); err != nil {
		return nil, err
	}
	w.leaseID = leaseID(t.PresentLease())
	if w.ctx, w.cancel = context.WithCancelCause(e.ctx); run.Stop != "" {
		w.cancel(errStopped)
	}
	e.active.add(w) // before the commit, so that a stop which follows it finds the worker
	c.IfLost(w.dismiss)
	c.After(func() { w.claimed.Store(true) })
	return w, c.settle(t.ID)
}

// supervise runs the graph, and gives up on it if it outstays its context.
func (w *worker) supervise(again bool) error {
	done := make(chan error, 1)
	go func() {
		err := errors.New("the run's goroutine exited")
		defer func() {
			if p := recover(); p != nil { // in what no call contains, such as a key's own JSON methods
				w.engine.log.Error("a run panicked", "thread", w.thread.UUID, "run", w.run.UUID, "panic", p, "stack", string(debug.Stack()))
				err = fmt.Errorf("the run panicked: %v", p)
			}
			done <- err
		}()
		err = w.execute(again)
	}()
	select {
	case err := <-done:
		return err
	case <-w.ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(w.engine.stopGrace):
		w.engine.log.Warn("a call ignores its context; ending the run without it", "thread", w.thread.UUID, "run", w.run.UUID)
		return context.Cause(w.ctx)
	}
}

// execute runs the graph. With again set, it goes round once more for mail that
// came too late for the last model call.
func (w *worker) execute(again bool) error {
	if w.run.Fruitless > w.engine.crashLimit {
		return w.crashError()
	}
	hasInput := w.run.Input != "" && !w.joined && Strategy(w.run.Stop) != Rollback
	// A stopped run that never started still saves its message, and then ends.
	if w.ctx.Err() != nil && !hasInput {
		return context.Cause(w.ctx)
	}
	a, err := w.agents.on(w.thread, w.run.Agent)
	if err != nil {
		return setbackError{err}
	}
	delegators, err := convert(w.thread.Delegators, w.agents.find)
	if err != nil {
		return setbackError{fmt.Errorf("this task takes its gates from its supervisors, but %w", err)}
	}
	chosen, err := w.branchModels()
	if err != nil {
		return setbackError{err}
	}
	breakpoints, err := w.breakpoints()
	if err != nil {
		return err
	}
	ctx := durable.WithTerms(w.ctx, durable.Terms{Warden: w, StepLimit: w.run.StepLimit, Breakpoints: breakpoints})
	ctx = host.WithRemoteTask(graph.WithRunContext(ctx, w.context), w)
	ctx = agent.Hosted(ctx, host.Run{Log: w, Tasks: w, Budget: purse{w}, Files: w, Models: chosen}, delegators)
	switch {
	case hasInput:
		input, err := decodeWrites(w.read(), w.thread, w.run.Input)
		if err != nil {
			return err
		}
		return a.Graph().Run(ctx, w, input)
	case again || (Cause(w.run.Cause) == CauseWake && !w.joined):
		return a.Graph().Run(ctx, w, nil)
	default:
		return a.Graph().Continue(ctx, w)
	}
}
