package cases

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// Outcome is what came of playing a case once.
type Outcome struct {
	// Misses each give a file and line, and what went otherwise. With none, the case has passed.
	Misses []string
	// Story tells what happened, a step to a line.
	Story []string
	Usage engine.Usage
}

// player is one playing of a case.
type player struct {
	*Case
	root    *agent.Agent
	engine  *engine.Engine
	thread  string
	answers dealer[Answer]
	// waited has the requests that were pending when a message's work had come to rest.
	// told has the tasks whose failure has been reported.
	waited, told map[string]bool

	// strays are the calls that had no stand-in, and the answers that had no request.
	// They come last, since a miss often explains them.
	misses, strays missList
}

// missList is safe for concurrent use.
type missList struct {
	mu    sync.Mutex
	lines []string
}

func (l *missList) add(place, format string, args ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if line := place + ": " + fmt.Sprintf(format, args...); !slices.Contains(l.lines, line) {
		l.lines = append(l.lines, line)
	}
}

func (l *missList) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.lines)
}

// Play runs the case on an agent, in a database that lasts no longer. Its error
// says that the case could not be judged, as when ctx ends.
func (c *Case) Play(ctx context.Context, root *agent.Agent) (_ Outcome, err error) {
	scratch, err := os.MkdirTemp("", "atelier-test-")
	if err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	p := &player{Case: c, root: root, waited: map[string]bool{}, told: map[string]bool{}}
	enclosed, err := p.prepare(scratch)
	if err != nil {
		p.misses.add(c.Place, "%v", err)
		return Outcome{Misses: p.misses.all()}, nil
	}
	config := engine.Config{DB: filepath.Join(scratch, "atelier.db"), Agents: []*agent.Agent{enclosed}, Logger: slog.New(slog.DiscardHandler)}
	if p.engine, err = engine.Open(ctx, config); err != nil {
		return Outcome{}, err
	}
	var outcome Outcome
	record, err := p.converse(ctx)
	if err == nil {
		var spending engine.Spending
		spending, err = p.engine.Spending(ctx, p.thread)
		outcome = Outcome{Story: record.story(), Usage: spending.Total}
	}
	err = errors.Join(err, p.engine.Close())
	outcome.Misses = append(p.misses.all(), p.strays.all()...)
	return outcome, err
}

// prepare returns the agent in its sandbox.
func (p *player) prepare(scratch string) (_ *agent.Agent, err error) {
	if p.root.Config().Model == nil {
		return nil, fmt.Errorf("%s has no model of its own to run a case on; give it one, name one with --model, or move the case to its supervisor", p.root.Name())
	}
	acting := p.acting(p.root)
	for _, a := range acting {
		for _, server := range a.Config().Profile.Servers {
			if server.Status == agent.ServerDown || server.Status == agent.ServerStarting {
				return nil, fmt.Errorf("the tools of %s are not known, because the MCP server %s has not listed them: %s", a.Name(), server.Name, show(server.Detail))
			}
		}
	}
	box := &sandbox{Case: p.Case, misses: &p.strays, built: map[string]*agent.Agent{}}
	if !p.RealWorkspace {
		if box.workspaces, err = copyWorkspaces(acting, scratch); err != nil {
			return nil, err
		}
	}
	return box.enclose(p.root, true)
}

// converse sends the messages and judges what they set off. It ends early where the rest could tell nothing.
func (p *player) converse(ctx context.Context) (whole Record, _ error) {
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	thread, err := p.engine.CreateThread(ctx, engine.NewThread{Agent: p.root.Name()})
	if err != nil {
		return whole, err
	}
	p.thread = thread.ID
	var turns []Record // what each message set off
	for _, m := range p.Messages {
		input := engine.Input{Text: m.Text, Context: m.Context}
		if m.Context == nil {
			input.Context = graph.RunContext{} // nil would keep the last message's
			maps.Copy(input.Context, p.Context)
		}
		if _, err := p.engine.Send(ctx, p.thread, input); err != nil {
			return whole, err
		}
		rested, err := p.settle(ctx, limited, m)
		if err != nil {
			return whole, err
		}
		earlier := whole
		if whole, err = Read(ctx, p.engine, p.thread); err != nil {
			return whole, err
		}
		if !rested {
			p.misses.add(p.Place, "the agents were still at work after %s; if they need longer, raise timeout", p.Timeout)
			return whole, nil
		}
		// The thread's status would not do, since a task may wake it after a failure.
		runs, err := p.engine.Runs(ctx, p.thread)
		if err != nil {
			return whole, err
		}
		if at := slices.IndexFunc(runs, func(run engine.Run) bool { return run.Status.Failed() }); at >= 0 {
			p.misses.add(p.Place, "the run failed: %s", show(runs[at].Error))
			return whole, nil
		}
		latest := whole.since(earlier)
		turns = append(turns, latest)
		p.judge(m.Expect, latest, latest)
		p.reportBreaks(whole)
		p.noteWaiting(whole)
	}
	p.judge(p.Expect, whole, turns[len(turns)-1])
	p.reportUnanswered(whole, turns)
	p.reportUnusedAnswers(whole, turns)
	return whole, nil
}

// settle gives the case's answers until nothing more happens, and reports false if
// limited ends first. Like a slow person, it answers only when all work has
// stopped, so that the order of events is the same each time.
func (p *player) settle(ctx, limited context.Context, m Message) (rested bool, _ error) {
	changed, stop := p.engine.WatchAll()
	defer stop()
	tried := map[string]bool{}
	for {
		overview, err := p.engine.Overview(ctx, p.thread)
		if err != nil {
			return false, err
		}
		working := overview.Status == engine.ThreadBusy
		pending, err := requestsOf(ctx, p.engine, engine.RequestQuery{ThreadID: p.thread, Status: engine.RequestPending})
		if err != nil {
			return false, err
		}
		// A form's call keeps running while it waits.
		pending = slices.DeleteFunc(pending, func(r Request) bool { return tried[r.ID] || (working && r.Type != agent.ElicitationType) })
		if !working && len(pending) == 0 {
			return true, nil
		}
		for _, request := range pending {
			tried[request.ID] = true
			if err := p.answer(ctx, request, m); err != nil {
				return false, err
			}
		}
		if len(pending) == 0 {
			select {
			case <-changed:
			case <-limited.Done():
			}
		}
		if limited.Err() != nil {
			return false, ctx.Err()
		}
	}
}

// answer leaves a request waiting if the case has nothing for it, but cancels a form.
func (p *player) answer(ctx context.Context, request Request, m Message) error {
	isForm := request.Type == agent.ElicitationType
	suits := func(a Answer) bool { return (a.Verb == Form) == isForm }
	entry := p.answers.deal(m.Answers[request.Tool], request.Args, suits)
	if entry == nil {
		entry = p.answers.deal(p.Answers[request.Tool], request.Args, suits)
	}
	if entry != nil {
		err := p.give(ctx, request, entry.Value)
		if !errors.Is(err, engine.ErrInvalid) {
			return err
		}
		p.misses.add(entry.Place, "the request about %s refuses this answer: %s", request.Tool, strings.TrimSuffix(err.Error(), ": correct it; the request is still open"))
	} else if isForm {
		p.misses.add(p.Place, "%s put a form to the person, %s; fill it in under answers, as in %[1]s: {form: {name: value}}", request.Tool, showJSON(request.Args))
	}
	if isForm {
		return p.give(ctx, request, Answer{Verb: Form, Text: string(agent.Cancel)})
	}
	return nil
}

func (p *player) give(ctx context.Context, request Request, answer Answer) error {
	value, err := answer.encode(request.Request)
	if err != nil {
		return err
	}
	if _, err = p.engine.Answer(ctx, p.thread, engine.Answer{RequestID: request.ID, Value: value}); errors.Is(err, engine.ErrConflict) {
		return nil // the answer before it has led to its being withdrawn
	}
	return err
}
