package toolkit

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"atelier/engine/graph"
)

// headStart is how long a tool's first call has the server to itself, which is
// when most forms come.
const headStart = 500 * time.Millisecond

// mcpCalls knows a session's running calls, and which of them a form belongs to.
//
// A form that comes in a call's own reply or event stream names that call. On
// stdio it names nothing, and then belongs to a call only if no other could have
// sent it. To make that the usual case without running every call alone, the
// session learns which tools ask, and sends their calls one at a time.
type mcpCalls struct {
	timeout time.Duration

	mu      sync.Mutex
	changed sync.Cond
	// running also holds, for a while, abandoned calls that the server may still work on.
	running map[string]*mcpCall
	habits  map[string]habit // by tool
}

// habit is what a tool has shown of sending forms that name no call.
type habit int

const (
	untried habit = iota
	quiet
	suspect // it was running when a form had to be refused
	asking
)

// outcome is how a call ended.
type outcome int

const (
	unfinished outcome = iota
	succeeded
	failed
	abandoned // with no word from the server
)

type mcpCall struct {
	token string
	tool  string
	// ctx is the tool's own, and ends when the call does.
	ctx    context.Context
	cancel context.CancelFunc
	// forms counts the open forms, for which the tool must wait.
	forms sync.WaitGroup
	// sent says that the server may have got the call, and status what it answered over HTTP.
	sent, asked atomic.Bool
	status      atomic.Int32

	// The lock of mcpCalls guards the rest.
	clock     *time.Timer
	openForms int
	fresh     bool // within its head start
	suspected bool
	outcome   outcome
}

func newMCPCalls(timeout time.Duration) *mcpCalls {
	c := &mcpCalls{timeout: timeout, running: map[string]*mcpCall{}, habits: map[string]habit{}}
	c.changed.L = &c.mu
	return c
}

// admit waits for a call's turn and starts its clock. It returns nil if ctx ends first.
func (c *mcpCalls) admit(ctx context.Context, t MCPTool, readOnly bool, expire func()) *mcpCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	if readOnly && c.habits[t.Name] == untried {
		c.habits[t.Name] = quiet
	}
	explain := sync.OnceFunc(func() {
		graph.ShowProgress(ctx, "Waiting for another call to this server, which may need a person's answer")
	})
	if !await(ctx, &c.changed, func() bool {
		for _, other := range c.running {
			if mine := c.habits[t.Name]; other.fresh && mine != quiet {
				return false
			} else if mine > quiet && c.habits[other.tool] != quiet && other.outcome == unfinished {
				explain()
				return false
			}
		}
		return true
	}) || ctx.Err() != nil {
		return nil
	}
	call := &mcpCall{token: rand.Text(), tool: t.Name, clock: time.AfterFunc(c.timeout, expire), fresh: c.habits[t.Name] != quiet}
	call.ctx, call.cancel = context.WithCancel(ctx)
	c.running[call.token] = call
	c.after(headStart, func() { call.fresh = call.fresh && call.outcome == abandoned })
	return call
}

// finish withdraws the call's forms, and returns once they are closed.
func (c *mcpCalls) finish(call *mcpCall, how outcome) {
	c.mu.Lock()
	call.outcome = how
	call.clock.Stop()
	forget := func() { delete(c.running, call.token) }
	switch {
	case how != abandoned:
		forget()
	case call.asked.Load(): // it was held up by a person, and will ask again at once or never
		call.fresh = true
		c.after(headStart, forget)
	default:
		call.fresh = false
		c.after(c.timeout, forget)
	}
	if how == succeeded && !call.suspected && c.habits[call.tool] != asking {
		c.habits[call.tool] = quiet
	}
	c.changed.Broadcast()
	c.mu.Unlock()
	call.cancel()
	call.forms.Wait()
}

func (c *mcpCalls) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		change()
		c.changed.Broadcast()
	})
}

func (c *mcpCalls) showProgress(token, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call := c.running[token]; call != nil && call.outcome == unfinished {
		graph.ShowProgress(call.ctx, text)
	}
}

var (
	errNoCall     = errors.New("the form was not shown, because the tool call that it belongs to is not running")
	errWhichCall  = errors.New("the form was not shown, because several calls were running and it does not say whose it is. Make the call again")
	errFormLapsed = errors.New("the form was withdrawn")
)

// openForm returns the call that a form belongs to, with its clock stopped until
// closeForm. Token is empty if the form names no call.
func (c *mcpCalls) openForm(ctx context.Context, token string) (call *mcpCall, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	if token != "" {
		call = c.running[token]
	} else if call, err = c.deduce(ctx); err != nil {
		return nil, err
	}
	if call == nil || call.outcome != unfinished {
		return nil, errNoCall
	}
	if token == "" {
		c.habits[call.tool] = asking
	} else if c.habits[call.tool] == untried {
		c.habits[call.tool] = quiet
	}
	call.fresh = false
	call.asked.Store(true)
	call.openForms++
	call.forms.Add(1)
	call.clock.Stop()
	return call, nil
}

func (c *mcpCalls) closeForm(call *mcpCall) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if call.openForms--; call.openForms == 0 && call.outcome == unfinished {
		call.clock.Reset(c.timeout)
	}
	call.forms.Done()
}

// deduce waits for all the calls but one to succeed, which the call that waits
// for this form cannot do. One that ends otherwise may have given up on it.
func (c *mcpCalls) deduce(ctx context.Context) (*mcpCall, error) {
	candidates := slices.Collect(maps.Values(c.running))
	// The asking call's clock is running, and it needs time to report a refusal.
	limited, cancel := context.WithTimeout(ctx, c.timeout/2)
	defer cancel()
	await(limited, &c.changed, func() bool {
		candidates = slices.DeleteFunc(candidates, func(call *mcpCall) bool { return call.outcome == succeeded })
		return len(candidates) <= 1 || slices.ContainsFunc(candidates, func(call *mcpCall) bool { return call.outcome != unfinished })
	})
	switch {
	case ctx.Err() != nil:
		return nil, errFormLapsed
	case len(candidates) == 0:
		return nil, errNoCall
	case len(candidates) == 1:
		return candidates[0], nil
	}
	for _, call := range candidates {
		call.suspected = true
		c.habits[call.tool] = max(c.habits[call.tool], suspect)
	}
	return nil, errWhichCall
}
