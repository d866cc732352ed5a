package agent

import (
	"bytes"
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// What a wrapper can change.
const (
	changedPrompt    = "system prompt"
	changedMessages  = "messages"
	changedTools     = "tools"
	changedArguments = "arguments"
	changedReply     = "reply"
	changedResult    = "result"
)

// passage follows one call through one wrapper, to mark what the wrapper did.
type passage struct {
	began time.Time

	mu      sync.Mutex // a wrapper may call next from several goroutines
	calls   int
	changed []string
}

func (p *passage) change(part string, changed bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if changed && !slices.Contains(p.changed, part) {
		p.changed = append(p.changed, part)
	}
	return changed
}

// enter counts a call of next.
func (p *passage) enter() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls++
}

func (p *passage) mark(call *graph.Call, name string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var deeds []string
	switch {
	case p.calls == 0 && err == nil:
		deeds = append(deeds, "answered in its place")
	case p.calls == 0:
		deeds = append(deeds, "did not pass it on")
	case p.calls > 1:
		deeds = append(deeds, "made "+counted(p.calls, "call"))
	}
	if len(p.changed) > 0 {
		deeds = append(deeds, "changed the "+strings.Join(p.changed, ", "))
	}
	call.Mark(graph.Mark{Kind: graph.MarkWrapper, Name: name, Text: strings.Join(deeds, "; "), Start: p.began, End: time.Now()})
}

type changersKey struct{}

// changers names the middleware that has changed the request which ctx comes with.
func changers(ctx context.Context) []string {
	names, _ := ctx.Value(changersKey{}).([]string)
	return names
}

// wrapModel puts a middleware around the rest of a model call.
func wrapModel(call *graph.Call, m Middleware, inner ModelFunc) ModelFunc {
	return func(ctx context.Context, req llm.Request) (reply llm.Message, err error) {
		p, outer := &passage{began: time.Now()}, changers(ctx)
		defer func() { p.mark(call, m.Name+".wrap_model", err) }()
		var last atomic.Pointer[llm.Message]
		// It gets lists of its own, so that a change in place shows.
		given := req
		given.Messages, given.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
		reply, err = m.WrapModel(ctx, given, func(ctx context.Context, passed llm.Request) (llm.Message, error) {
			p.enter()
			names := outer
			if slices.Contains([]bool{
				p.change(changedPrompt, passed.System != req.System),
				p.change(changedMessages, !alike(passed.Messages, req.Messages)),
				p.change(changedTools, !alike(passed.Tools, req.Tools)),
			}, true) {
				names = append(slices.Clip(outer), m.Name)
			}
			reply, err := inner(context.WithValue(ctx, changersKey{}, names), passed)
			last.Store(&reply)
			return reply, err
		})
		if got := last.Load(); got != nil && err == nil {
			p.change(changedReply, got.Text != reply.Text || !alike(got.ToolCalls, reply.ToolCalls))
		}
		return reply, err
	}
}

// wrapTool puts a middleware around the rest of a tool call.
func wrapTool(call *graph.Call, m Middleware, inner ToolFunc) ToolFunc {
	return func(ctx context.Context, c llm.ToolCall) (result tool.Result, err error) {
		p := &passage{began: time.Now()}
		defer func() { p.mark(call, m.Name+".wrap_tool", err) }()
		var last atomic.Pointer[string]
		result, err = m.WrapTool(ctx, c, func(ctx context.Context, passed llm.ToolCall) (tool.Result, error) {
			p.enter()
			p.change(changedArguments, !bytes.Equal(passed.Args, c.Args))
			result, err := inner(ctx, passed)
			last.Store(&result.Text)
			return result, err
		})
		if got := last.Load(); got != nil && err == nil {
			p.change(changedResult, *got != result.Text)
		}
		return result, err
	}
}

func alike[T any](a, b []T) bool {
	return len(a)+len(b) == 0 || reflect.DeepEqual(a, b)
}
