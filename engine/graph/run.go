package graph

import (
	"context"
	"fmt"

	"atelier/engine/internal/durable"
)

// Run gives a thread new input and runs it until it ends, pauses (ErrPaused),
// fails, or ctx ends. Calls left unfinished by the last run are closed first.
// The input is saved even if ctx has already ended. A Goto in it replaces the
// edges from Start, unless it names Start.
// It is for an engine: to run a graph, give agent.FromGraph to one.
func (g *Graph) Run(ctx context.Context, journal durable.Journal, input Update) error {
	r := &runner{Graph: g, journal: journal, path: []string{g.Name()}}
	at, err := r.head(ctx)
	if err != nil {
		return err
	}
	if at, err = r.join(ctx, at, input); err != nil {
		return err
	}
	_, err = r.drive(ctx, at)
	return err
}

// Continue runs a thread on from where it stands, as Run does after its input.
// It is for an engine.
func (g *Graph) Continue(ctx context.Context, journal durable.Journal) error {
	r := &runner{Graph: g, journal: journal, path: []string{g.Name()}}
	at, err := r.head(ctx)
	if err != nil || at == nil {
		return err
	}
	if at, err = r.catchUp(ctx, at); err != nil {
		return err
	}
	_, err = r.drive(ctx, at)
	return err
}

// runner takes one graph through its steps in one namespace.
type runner struct {
	*Graph
	journal   durable.Journal
	namespace string
	path      []string
	// announced is the checkpoint whose calls the journal knows to be starting.
	announced *durable.Checkpoint
	// base, if set, is the caller's checkpoint, from which the first one here descends.
	base *durable.Checkpoint
	// heldBy has the request of the breakpoint at which the graph waits, if it does.
	heldBy []string
}

// journalError is a failure to read or save. It ends the run from any depth,
// where a subgraph's own failure is left to its caller.
type journalError struct{ error }

func (e journalError) Unwrap() error { return e.error }

func (r *runner) head(ctx context.Context) (*durable.Checkpoint, error) {
	at, err := r.journal.Head(ctx, r.namespace)
	if err != nil {
		return nil, journalError{err}
	}
	return at, nil
}

func (r *runner) commit(ctx context.Context, c durable.Commit) error {
	c.StartNext = c.Next != nil && c.Next.Flow.Break == nil && ctx.Err() == nil
	if err := r.journal.Commit(ctx, c); err != nil {
		return journalError{err}
	}
	if c.StartNext {
		r.announced = c.Next
	}
	return nil
}

// drive takes steps until none is next, and returns the last checkpoint even with an error.
func (r *runner) drive(ctx context.Context, at *durable.Checkpoint) (*durable.Checkpoint, error) {
	limit := r.config.StepLimit
	if own := durable.TermsOf(ctx).StepLimit; own > 0 && r.namespace == "" {
		limit = own
	}
	for steps := 0; ; steps++ {
		if err := r.hold(ctx, at); err != nil || len(at.Next) == 0 {
			return at, err
		}
		if ctx.Err() != nil {
			return at, context.Cause(ctx)
		}
		if steps == limit {
			return at, fmt.Errorf("%s took %d steps without ending: look for an endless loop, or continue the run", r.Name(), steps)
		}
		next, err := r.step(ctx, at)
		if err != nil {
			return at, err
		}
		at = next
	}
}

// after returns an unsaved checkpoint that follows at, which may be nil, with nothing changed yet.
func (r *runner) after(at *durable.Checkpoint, source durable.Source) *durable.Checkpoint {
	next := &durable.Checkpoint{Namespace: r.namespace, Graph: r.Name(), Source: source}
	if at != nil {
		next.ParentRow, next.Step, next.State = at.Row, at.Step+1, at.State
	} else if r.base != nil {
		next.ParentRow, next.State = r.base.Row, r.base.State
	}
	return next
}

// add folds the updates of one step into an unsaved checkpoint.
func (r *runner) add(next *durable.Checkpoint, updates ...Update) error {
	effect, state, err := r.fold(next.State, updates)
	next.Effect, next.State = append(next.Effect, effect...), state
	return err
}

func (r *runner) addMail(ctx context.Context, next *durable.Checkpoint) error {
	if r.namespace != "" {
		return nil
	}
	mail, err := r.journal.Mail(ctx)
	if err != nil {
		return journalError{err}
	}
	if len(mail) == 0 {
		return nil
	}
	return r.add(next, mail)
}

// plan decides what follows the calls that ran, given their updates and the joins' progress before them.
func (r *runner) plan(ctx context.Context, next *durable.Checkpoint, ran []Target, updates []Update, arrived map[string][]string) error {
	chosen, err := commanded(updates...)
	if err != nil {
		return err
	}
	arrived, joined := r.arrive(arrived, ran)
	next.Next, err = r.route(ran, append(chosen, joined...), next.State)
	next.Flow = durable.Flow{Arrived: arrived, Break: r.breakpoint(ctx, ran, next.Next)}
	next.Records = make([]durable.Record, len(next.Next))
	return err
}

func (r *runner) atInbox(c *durable.Checkpoint) bool {
	return len(c.Next) == 1 && c.Next[0].Node == r.config.Inbox
}

// advance returns the unsaved checkpoint that ends a step whose calls are all done.
func (r *runner) advance(ctx context.Context, at *durable.Checkpoint) (*durable.Checkpoint, error) {
	updates := make([]Update, len(at.Records))
	for i := range at.Records {
		updates[i] = written(&at.Records[i], nil)
	}
	live, err := r.journal.Live(ctx, at)
	if err != nil {
		return nil, journalError{err}
	}
	next := r.after(at, durable.SourceStep)
	next.State = live
	if err := r.add(next, updates...); err != nil {
		return nil, err
	}
	if err := r.plan(ctx, next, at.Next, updates, at.Flow.Arrived); err != nil || !r.atInbox(next) {
		return next, err
	}
	return next, r.addMail(ctx, next)
}

// overtake returns an unsaved checkpoint with what the calls of an unfinished
// step wrote, and their closing updates.
func (r *runner) overtake(ctx context.Context, at *durable.Checkpoint, input Update) (*durable.Checkpoint, error) {
	next := r.after(at, durable.SourceInput)
	for i := 0; at != nil && i < len(at.Next); i++ {
		closing, err := r.close(ctx, at, i, input)
		if err != nil {
			return nil, err
		}
		// One at a time: a conflict between them must not block all later input.
		if err := r.add(next, written(&at.Records[i], closing)); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// join saves the checkpoint that holds new input, after the overtaken step and the mail.
func (r *runner) join(ctx context.Context, at *durable.Checkpoint, input Update) (*durable.Checkpoint, error) {
	next, err := r.overtake(ctx, at, input)
	if err != nil {
		return nil, err
	}
	if err := r.addMail(ctx, next); err != nil {
		return nil, err
	}
	if err := r.add(next, durable.Clearing(next.State, r.config.Cleared), input); err != nil {
		return nil, err
	}
	ran := To(Start)
	if chosen, _ := commanded(input); len(chosen) > 0 && !calls(chosen, Start) { // plan reports an error in them
		ran = nil
	}
	if err := r.plan(ctx, next, ran, []Update{input}, nil); err != nil {
		return nil, err
	}
	return next, r.commit(ctx, durable.Commit{At: at, Next: next})
}

func (r *runner) close(ctx context.Context, at *durable.Checkpoint, index int, input Update) (_ Update, err error) {
	defer contain(&err)
	node := r.nodes[at.Next[index].Node]
	if at.Records[index].Status == durable.Done || node.Close == nil {
		return nil, nil
	}
	call := r.call(at, index)
	if at.Records[index].Status != durable.Paused {
		call.Overtaker = input
	}
	update, err := node.Close(ctx, call)
	if err != nil {
		return nil, err
	}
	return update, r.Check(update)
}

// catchUp lets mail in before the inbox node starts again, unless that call has
// progress which a new checkpoint would lose.
func (r *runner) catchUp(ctx context.Context, at *durable.Checkpoint) (*durable.Checkpoint, error) {
	if !r.atInbox(at) {
		return at, nil
	}
	record := &at.Records[0]
	if record.Status == durable.Done || record.Status == durable.Paused || len(record.Progress.Asked)+len(record.Progress.Effects) > 0 {
		return at, nil
	}
	if inner, err := r.call(at, 0).subgraph(r.Graph, 0).head(ctx); err != nil || inner != nil {
		return at, err
	}
	next := r.after(at, durable.SourceInput)
	if err := r.add(next, record.Kept); err != nil {
		return nil, err
	}
	kept := len(next.Effect)
	if err := r.addMail(ctx, next); err != nil || len(next.Effect) == kept {
		return at, err
	}
	next.Next, next.Records, next.Flow = at.Next, make([]durable.Record, 1), at.Flow
	return next, r.commit(ctx, durable.Commit{At: at, Next: next})
}

// written returns all that a call adds to the state.
func written(record *durable.Record, closing Update) Update {
	if len(record.Kept)+len(closing) == 0 {
		return record.Result
	}
	return append(append(append(Update{}, record.Kept...), record.Result...), closing...)
}
