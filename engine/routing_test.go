package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/graph"
)

// uneven joins the node short with the chain first, second.
func uneven(second graph.Node) graph.Config {
	config := abreast(mark("short", nil), mark("first", nil))
	config.Nodes = append(config.Nodes, second, mark("both", nil))
	config.Edges = append(config.Edges, graph.Edge{From: "first", To: "second"})
	config.Joins = []graph.Join{{From: []string{"short", "second"}, To: "both"}}
	return config
}

func TestAJoinWaitsThroughARestartAndFollowsAFork(t *testing.T) {
	t.Parallel()
	r := graphRig(t, uneven(asker("second")))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.restart()
	r.answer(r.pending(thread, 1)[0], `"x"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"first", "short", "second=x", "both"}, r.trail(thread))

	fork := r.before(thread, "second").ID
	assert.Equal(t, []string{"messages", "trail"}, must(r.Snapshot(r.ctx, thread, fork)).State.Keys())
	must(r.RunFrom(r.ctx, thread, fork))
	r.answer(r.pending(thread, 1)[0], `"y"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"first", "short", "second=y", "both"}, r.trail(thread))
}

func TestAJoinStartsAfreshInALoop(t *testing.T) {
	t.Parallel()
	config := uneven(mark("second", nil))
	config.Branches = []graph.Branch{{From: "both", To: []string{"first"}, Choose: func(graph.State) ([]graph.Target, error) {
		return graph.To("first"), nil // and not short
	}}}
	r := graphRig(t, config)
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"first", "short", "second", "both", "first", "second"}, r.trail(thread))
}

func TestAJoinStartsAfreshWithNewInput(t *testing.T) {
	t.Parallel()
	r := graphRig(t, graph.Config{
		Nodes: []graph.Node{mark("a", nil), mark("b", nil), mark("both", nil)},
		Joins: []graph.Join{{From: []string{"a", "b"}, To: "both"}},
		Branches: []graph.Branch{{From: graph.Start, To: []string{"a", "b"}, Choose: func(s graph.State) ([]graph.Target, error) {
			return graph.To([]string{"a", "b"}[trail.Len(s)]), nil
		}}},
	})
	thread := r.start("go")
	r.send(thread, "again", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"a", "b"}, r.trail(thread))
}

// commanding is a node that adds its name to the trail, and routes.
func commanding(name string, command graph.Write, declared ...string) graph.Node {
	return graph.Node{Name: name, Goto: declared, Run: func(context.Context, *graph.Call) (graph.Update, error) {
		return graph.Update{trail.Add(name), command}, nil
	}}
}

func TestACommandIsSavedWithItsCallsResult(t *testing.T) {
	t.Parallel()
	var routed atomic.Int32
	config := abreast(invoker("slow", newGraph(line("child", asker("q")))), graph.Node{
		Name: "router", Goto: []string{"left", "right", "square"},
		Run: func(context.Context, *graph.Call) (graph.Update, error) {
			routed.Add(1)
			return graph.Update{label.Write("routed"), graph.Goto("right"), graph.FanOut(graph.Send("square", 4), graph.Send("square", 3))}, nil
		},
	})
	config.Nodes = append(config.Nodes, mark("left", nil), mark("right", nil), mark("always", nil), graph.Node{
		Name: "square", Run: func(_ context.Context, call *graph.Call) (graph.Update, error) {
			var n int
			err := json.Unmarshal(call.Input, &n)
			return graph.Update{trail.Add(fmt.Sprint(n * n))}, err
		},
	})
	config.Edges = append(config.Edges, graph.Edge{From: "router", To: "always"})
	r := graphRig(t, config)
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.restart()
	assert.Equal(t, []string{"label", "messages"}, must(r.Snapshot(r.ctx, thread, "")).State.Keys())
	r.answer(r.pending(thread, 1)[0], `"x"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"q=x", "always", "right", "16", "9"}, r.trail(thread))

	must(r.RunFrom(r.ctx, thread, r.before(thread, "q").ID)) // inside the router's sibling
	r.answer(r.pending(thread, 1)[0], `"y"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"q=y", "always", "right", "16", "9"}, r.trail(thread))
	assert.EqualValues(t, 1, routed.Load())
}

func TestAWrongCommandFailsItsCall(t *testing.T) {
	t.Parallel()
	for want, node := range map[string]graph.Node{
		`node "a" went to "b": add that to the node's Goto`: commanding("a", graph.Goto("b"), graph.End),
		`the input for "a"`: commanding("a", graph.FanOut(graph.Send("a", func() {})), "a"),
	} {
		r := graphRig(t, line("", node))
		thread := r.start("go")
		assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, want)
		assert.Empty(t, r.trail(thread))

		_, err := r.Send(r.ctx, thread, engine.Input{Update: graph.Update{graph.Goto("a")}})
		assert.ErrorIs(t, err, engine.ErrInvalid)
	}
}

var errFlaky = errors.New("flaky")

func retrying(retry graph.Retry, run nodeFunc) graph.Config {
	return line("", graph.Node{Name: "shaky", Retry: &retry, Run: run})
}

func TestARetryKeepsAnswersEffectsAndSubgraphs(t *testing.T) {
	t.Parallel()
	var attempts, sent, stepped atomic.Int32
	child := newGraph(line("child", mark("inner", &stepped)))
	r := graphRig(t, retrying(graph.Retry{Wait: time.Microsecond}, func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		n := attempts.Add(1)
		ticket, onceErr := graph.Once(ctx, "ticket", func() (int, error) { return int(sent.Add(1)), nil })
		_, childErr := child.Invoke(ctx, nil)
		answer, err := graph.Pause[string](ctx, "?")
		if err = errors.Join(onceErr, childErr, err); err == nil && n < 4 {
			err = errFlaky
		}
		return graph.Update{trail.Add(fmt.Sprint(answer, ticket, n))}, err
	}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	assert.EqualValues(t, 1, attempts.Load(), "a pause is not retried")
	r.answer(r.pending(thread, 1)[0], `"x"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"x1 4"}, r.trail(thread))
	assert.EqualValues(t, 1, stepped.Load())
}

func TestARetryKnowsWhenToGiveUp(t *testing.T) {
	t.Parallel()
	for want, test := range map[string]struct {
		fail     func() error
		attempts int
	}{
		"flaky (tried 4 times)":  {func() error { return errFlaky }, 4},
		"final":                  {func() error { return errors.New("final") }, 1},
		"panic: flaky":           {func() error { panic(errFlaky) }, 1},
		"the outcome is unknown": {func() error { return graph.ErrCutOff }, 1},
	} {
		var attempts atomic.Int32
		retry := graph.Retry{Attempts: 4, Wait: time.Hour, MaxWait: time.Microsecond, If: func(err error) bool { return err.Error() != "final" }}
		r := graphRig(t, retrying(retry, func(context.Context, *graph.Call) (graph.Update, error) {
			attempts.Add(1)
			return nil, test.fail()
		}))
		assert.Equal(t, want, r.rests(r.start("go"), engine.ThreadFailed).Error)
		assert.EqualValues(t, test.attempts, attempts.Load(), want)
	}
}

func TestAStopEndsARetrysWait(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	r := graphRig(t, retrying(graph.Retry{Wait: time.Hour}, func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		_, err := graph.Once(ctx, "send", func() (bool, error) {
			if attempts.Add(1) == 1 {
				return false, errFlaky
			}
			return true, nil
		})
		return nil, err
	}))
	r.config.StopGrace = time.Hour
	r.restart()
	thread := r.start("go")
	r.until(thread, func() bool {
		return slices.ContainsFunc(must(r.Events(r.ctx, thread, 0, 0)), func(e engine.Event) bool { return e.Progress == "Attempt 1 of 3 failed: flaky" })
	})
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	require.NoError(t, r.Stop(ctx, thread))
	assert.EqualValues(t, 1, attempts.Load())

	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadIdle)
	assert.EqualValues(t, 2, attempts.Load())
}

func TestARetryNeverRepeatsACutOffEffectUnasked(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	r := graphRig(t, retrying(graph.Retry{Wait: time.Microsecond}, func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		ctx, timeOut := context.WithCancel(ctx)
		defer timeOut()
		receipt, err := graph.Once(ctx, "send", func() (string, error) {
			sent.Add(1)
			timeOut()
			return "", ctx.Err()
		})
		return graph.Update{trail.Add(receipt)}, err
	}))
	thread := r.start("go")
	request := r.pending(thread, 1)[0]
	assert.Contains(t, string(request.Value), graph.UnknownOutcomeType)
	r.answer(request, `{"result":"it went"}`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"it went"}, r.trail(thread))
	assert.EqualValues(t, 1, sent.Load())
}
