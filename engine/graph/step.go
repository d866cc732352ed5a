package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"atelier/engine/internal/durable"
)

// step is one checkpoint's calls in progress. Only its own goroutine uses it,
// and that touches a call's record only while the call is not running.
type step struct {
	*runner
	at      *durable.Checkpoint
	results chan outcome
	running int
	done    int
	paused  []int
	failure error
	// turn is the serial call that is running, and queue has those that are past their gates.
	turn  *Call
	queue []*Call
}

type outcome struct {
	call   *Call
	update Update
	err    error
}

// step runs the calls that at has not finished, and returns the checkpoint after them.
func (r *runner) step(ctx context.Context, at *durable.Checkpoint) (*durable.Checkpoint, error) {
	s := &step{runner: r, at: at, results: make(chan outcome, len(at.Next))}
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for ; s.running > 0; s.running-- {
			<-s.results
		}
	}()

	var ready []int
	for i := range at.Records {
		switch at.Records[i].Status {
		case durable.Done:
			s.done++
		case durable.Paused:
			s.paused = append(s.paused, i)
		default:
			ready = append(ready, i)
		}
	}
	if s.done == len(at.Next) {
		return s.finish(ctx, durable.Commit{At: at})
	}
	for {
		answered, more, err := s.answered(ctx)
		if err != nil {
			return nil, err
		}
		held, err := s.launch(ctx, append(ready, answered...))
		if err != nil {
			return nil, err
		}
		ready = nil
		if err := s.passTurn(ctx); err != nil {
			return nil, err
		}
		if held {
			continue // to watch the requests that the gates raised
		}
		if s.running == 0 {
			return nil, s.stalled(ctx)
		}
		select {
		case <-more:
		case first := <-s.results:
			commit, fatal := s.collect(ctx, first)
			if s.done == len(at.Next) && ctx.Err() == nil {
				return s.finish(ctx, commit)
			}
			if err := errors.Join(s.save(ctx, commit), fatal); err != nil {
				return nil, err
			}
		}
	}
}

// stalled says why a step cannot end. A pause outranks a failure, so that no
// request is left behind by a graph that has given up: the failed call is tried
// again after the answer.
func (s *step) stalled(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(s.paused) > 0:
		return ErrPaused
	default:
		return s.failure
	}
}

// answered takes from the paused calls those with a request that has been
// settled, and returns a channel that closes when there may be more.
func (s *step) answered(ctx context.Context) (ready []int, more <-chan struct{}, err error) {
	if len(s.paused) == 0 || ctx.Err() != nil {
		return nil, nil, nil
	}
	var ids []string
	for _, i := range s.paused {
		ids = append(ids, s.at.Records[i].Progress.Waits...)
	}
	replies, more, err := s.journal.Replies(ctx, ids)
	if err != nil {
		return nil, nil, journalError{err}
	}
	s.paused = slices.DeleteFunc(s.paused, func(i int) bool {
		settled := slices.ContainsFunc(s.at.Records[i].Progress.Waits, func(id string) bool {
			_, found := replies[id]
			return found
		})
		if settled {
			ready = append(ready, i)
		}
		return settled
	})
	return ready, more, nil
}

// waits lists the requests that a stalled step waits for.
func waits(at *durable.Checkpoint) (ids []string) {
	for i := range at.Records {
		ids = append(ids, at.Records[i].Progress.Waits...)
	}
	return ids
}

func (r *runner) call(at *durable.Checkpoint, index int) *Call {
	return &Call{
		Target: at.Next[index], ID: CallID(at.ID, index), Namespace: r.namespace, State: at.State,
		run: r, at: at, index: index,
	}
}

// launch passes calls through their gates and starts or queues those that get through.
// It reports whether a gate held any back.
func (s *step) launch(ctx context.Context, indexes []int) (held bool, err error) {
	if len(indexes) == 0 || ctx.Err() != nil {
		return false, nil
	}
	announced := s.announced == s.at
	s.announced = nil
	commit := durable.Commit{At: s.at}
	var calls []*Call
	for _, i := range indexes {
		record := &s.at.Records[i]
		record.Status, record.Error, record.Progress.Waits = durable.Open, "", nil
		record.StartedAt, record.EndedAt = time.Now(), time.Time{}
		c := s.call(s.at, i)
		if err := s.gate(ctx, c); err != nil {
			held = true
			if fatal := s.end(ctx, outcome{call: c, err: err}, &commit); fatal != nil {
				return false, fatal
			}
			continue
		}
		if !announced {
			commit.Started = append(commit.Started, i)
		}
		calls = append(calls, c)
	}
	if err := s.save(ctx, commit); err != nil {
		return false, err
	}
	for _, c := range calls {
		if c.serial {
			s.queue = append(s.queue, c)
		} else {
			s.start(ctx, c)
		}
	}
	return held, nil
}

func (s *step) start(ctx context.Context, c *Call) {
	s.running++
	go s.execute(context.WithValue(ctx, callKey{}, c), c)
}

func (s *step) gate(ctx context.Context, c *Call) (err error) {
	defer contain(&err)
	if !s.has(c.Node) {
		return fmt.Errorf("%s no longer has the node %q: restore it, or send new input", s.Name(), c.Node)
	}
	if serial := s.nodes[c.Node].Serial; serial != nil {
		c.serial = serial(c)
	}
	if gate := s.nodes[c.Node].Gate; gate != nil {
		err = gate(context.WithValue(ctx, callKey{}, c), c)
	}
	if halt := c.Halted(); halt != nil {
		return halt
	}
	return err
}

func (s *step) execute(ctx context.Context, c *Call) {
	o := outcome{call: c, err: errors.New("the node's goroutine exited")}
	defer func() { s.results <- o }()
	defer c.unprotect(ctx)
	defer contain(&o.err)
	if err := wardenOf(ctx).Admit(ctx, false); err != nil {
		o.err = err
		return
	}
	if o.update, o.err = c.attempt(ctx, s.nodes[c.Node]); o.err == nil {
		o.err = s.checkResult(c.Node, o.update)
	}
}

// collect records the calls that have ended by now, so that they share a commit.
func (s *step) collect(ctx context.Context, o outcome) (commit durable.Commit, fatal error) {
	commit.At = s.at
	for {
		s.running--
		if o.call == s.turn {
			s.turn = nil
		}
		if err := s.end(ctx, o, &commit); err != nil {
			fatal = err
		}
		select {
		case o = <-s.results:
		default:
			return commit, fatal
		}
	}
}

// end puts a call's outcome into its record and into commit. It returns a journal's error.
func (s *step) end(ctx context.Context, o outcome, commit *durable.Commit) error {
	c, record := o.call, o.call.record()
	halt := c.Halted()
	switch {
	case errors.Is(halt, ErrPaused):
		record.Status = durable.Paused
		s.paused = append(s.paused, c.index)
		commit.Requests = append(commit.Requests, c.raised...)
	case halt != nil && ctx.Err() == nil:
		return halt
	case halt == nil && o.err == nil:
		record.Status, record.Result = durable.Done, o.update
		for name, e := range record.Progress.Effects {
			record.Progress.Effects[name] = durable.Effect{Attempts: e.Attempts}
		}
		s.done++
	case ctx.Err() != nil:
		// Cut short, and so still open.
		if record.Progress.Acted() || len(record.Progress.Notes) > 0 {
			commit.Noted = append(commit.Noted, c.index)
		}
		return nil
	default:
		if errors.Is(o.err, ErrPaused) {
			o.err = fmt.Errorf("node %s returned ErrPaused without asking anything: use graph.Pause", c.Node)
		}
		record.Status, record.Error = durable.Failed, o.err.Error()
		if s.failure == nil {
			s.failure = o.err
		}
	}
	record.EndedAt = time.Now()
	commit.Ended = append(commit.Ended, c.index)
	return nil
}

func (s *step) save(ctx context.Context, commit durable.Commit) error {
	if len(commit.Started)+len(commit.Ended)+len(commit.Noted)+len(commit.Deferred) == 0 {
		return nil
	}
	return s.commit(ctx, commit)
}

// finish saves the step's last results together with the checkpoint that ends
// it, or alone if that cannot be made.
func (s *step) finish(ctx context.Context, commit durable.Commit) (*durable.Checkpoint, error) {
	next, err := s.advance(ctx, s.at)
	if err != nil {
		return nil, errors.Join(err, s.save(ctx, commit))
	}
	commit.Next = next
	return next, s.commit(ctx, commit)
}
