package engine_test

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/graph"
)

func (r *rig) startWith(breakpoints graph.Breakpoints) string {
	return must(r.Start(r.ctx, engine.Input{Agent: r.config.Agents[0].Name(), Text: "go", Breakpoints: breakpoints})).ThreadID
}

// heldAt checks that the thread waits at one breakpoint, given as the members of its JSON.
func (r *rig) heldAt(thread, where string) engine.Request {
	r.t.Helper()
	r.rests(thread, engine.ThreadWaiting)
	request := r.pending(thread, 1)[0]
	require.JSONEq(r.t, `{"type":"breakpoint",`+where+`}`, string(request.Value))
	return request
}

func TestABreakpointHoldsAWholeStepUntilContinued(t *testing.T) {
	t.Parallel()
	var runs atomic.Int32
	config := abreast(mark("a", &runs), mark("b", &runs))
	config.Breakpoints = graph.Breakpoints{Before: []string{"b"}, After: []string{"a"}}
	r := graphRig(t, config)
	thread := r.start("go")
	first := r.heldAt(thread, `"before":["b"]`)
	r.restart()
	assert.Zero(t, runs.Load())
	assert.False(t, slices.ContainsFunc(must(r.Events(r.ctx, thread, 0, 0)), func(e engine.Event) bool { return e.Type == engine.EventCall }))
	assert.Equal(t, engine.CallWaiting, must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Calls[0].Status)
	assert.ErrorIs(t, r.tryAnswer(first, `{"approved":false}`), engine.ErrInvalid)

	must(r.Continue(r.ctx, thread))
	last := r.heldAt(thread, `"after":["a"]`) // although nothing is next
	assert.Equal(t, engine.RequestAnswered, r.statusOf(first))
	assert.Equal(t, []string{"a", "b"}, r.trail(thread))
	r.answer(last, `null`)
	r.rests(thread, engine.ThreadIdle)
	assert.EqualValues(t, 2, runs.Load())
}

func TestABreakpointIsMetOnEveryRoundAndAfterAFork(t *testing.T) {
	t.Parallel()
	r := graphRig(t, counting(2, 0))
	thread := r.startWith(graph.Breakpoints{Before: []string{"add"}})
	for range 2 {
		r.heldAt(thread, `"before":["add"]`)
		must(r.Continue(r.ctx, thread))
	}
	r.rests(thread, engine.ThreadIdle)

	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	must(r.RunFrom(r.ctx, thread, history[len(history)-1].ID))
	for sum := range 2 {
		request := r.heldAt(thread, `"before":["add"]`)
		assert.Equal(t, sum, must(total.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
		r.answer(request, `null`)
	}
	r.rests(thread, engine.ThreadIdle)
}

func TestAStarStepsThroughAPlainAgent(t *testing.T) {
	t.Parallel()
	send := newProbe("send")
	r := newRig(t, gated("solo", calling(call("send")), send.Tool))
	thread := r.startWith(graph.Breakpoints{Before: []string{"*"}, After: []string{"*"}})
	r.heldAt(thread, `"before":["model"]`)
	must(r.Continue(r.ctx, thread))
	r.heldAt(thread, `"after":["model"],"before":["tools"]`)
	for range 2 { // Continue answers no review
		must(r.Continue(r.ctx, thread))
		r.rests(thread, engine.ThreadWaiting)
	}
	assert.Zero(t, send.count())
	r.answer(r.pending(thread, 1)[0], approve)
	r.heldAt(thread, `"after":["tools"],"before":["model"]`)

	must(r.ContinueWith(r.ctx, thread, graph.Breakpoints{}))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: send done", r.lastLine(thread))
}

func TestNewInputSupersedesABreakpointAndBringsItsOwn(t *testing.T) {
	t.Parallel()
	look := newProbe("look")
	look.Idempotent = true
	r := newRig(t, solo(calling(call("look")), look.Tool))
	thread := r.startWith(graph.Breakpoints{Before: []string{"tools"}})
	request := r.heldAt(thread, `"before":["tools"]`)
	r.send(thread, "again", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, engine.RequestSuperseded, r.statusOf(request))
	assert.Contains(t, r.lines(thread)[2], "nobody answered")
	assert.Equal(t, 1, look.count())
}

func TestARunsBreakpointsReachTheSubagentThatTheyName(t *testing.T) {
	t.Parallel()
	look := newProbe("look")
	r := newRig(t, boss("boss", calling(ask("solo")), solo(calling(call("look")), look.Tool)))
	thread := r.startWith(graph.Breakpoints{Before: []string{"solo:tools"}, After: []string{"tools"}})
	assert.Equal(t, []string{"boss", "solo"}, r.heldAt(thread, `"before":["tools"]`).Agents)
	assert.Zero(t, look.count())
	r.restart()
	must(r.Continue(r.ctx, thread))
	assert.Equal(t, []string{"boss"}, r.heldAt(thread, `"after":["tools"]`).Agents)
	assert.Equal(t, 1, look.count())
}

func TestAForkInsideASubgraphAsksOnlyTheBreakpointsAhead(t *testing.T) {
	t.Parallel()
	child := line("child", mark("a", nil), asker("b"))
	child.Breakpoints.Before = []string{"b"}
	config := line("", invoker("outer", newGraph(child)))
	config.Breakpoints.Before = []string{"outer"}
	r := graphRig(t, config)
	thread := r.start("go")
	r.answer(r.heldAt(thread, `"before":["outer"]`), `null`)
	old := r.heldAt(thread, `"before":["b"]`)

	must(r.RunFrom(r.ctx, thread, r.before(thread, "b").ID))
	r.answer(r.heldAt(thread, `"before":["b"]`), `null`)
	assert.Equal(t, engine.RequestSuperseded, r.statusOf(old))
	r.rests(thread, engine.ThreadWaiting)
	r.answer(r.pending(thread, 1)[0], `"x"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"a", "b=x"}, r.trail(thread))

	must(r.RunFrom(r.ctx, thread, r.before(thread, "outer").ID)) // which the first fork made
	r.heldAt(thread, `"before":["outer"]`)
}

func TestContinueDoesNotAnswerAPauseThatLooksLikeABreakpoint(t *testing.T) {
	t.Parallel()
	r := graphRig(t, line("", graph.Node{Name: "ask", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		_, err := graph.Pause[bool](ctx, json.RawMessage(`{"type":"breakpoint"}`))
		return nil, err
	}}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadWaiting)
}

func TestABreakpointAtAnUnknownNodeIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, boss("boss", calling(), solo(nil)))
	for _, name := range []string{"tool", "solo:tool", ""} {
		_, err := r.Start(r.ctx, engine.Input{Agent: "boss", Text: "go", Breakpoints: graph.Breakpoints{After: []string{name}}})
		require.ErrorIs(t, err, engine.ErrInvalid)
		assert.ErrorContains(t, err, "one of model, tools")
	}
}
