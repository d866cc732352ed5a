package engine_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

// windDown begins one without waiting, and returns a function that sees it through.
func (r *rig) windDown() (wait func()) {
	over, cancel := context.WithCancel(r.ctx)
	cancel()
	require.ErrorIs(r.t, r.WindDown(over), context.Canceled, "a tool is running")
	return func() {
		ctx, cancel := context.WithTimeout(r.ctx, patience)
		defer cancel()
		require.NoError(r.t, r.WindDown(ctx))
	}
}

func TestWindingDownSavesRunningToolsAtAnyDepthAndStartsNothing(t *testing.T) {
	t.Parallel()
	pay, look, late := heldProbe("pay"), heldProbe("look"), newProbe("late")
	look.Idempotent = true
	failing := heldProbe("failing")
	held := failing.Run
	failing.Run = func(ctx context.Context, c tool.Call) (tool.Result, error) {
		_, err := held(ctx, c)
		return tool.Result{}, errors.Join(err, errors.New("no luck"))
	}
	inner, thinker := calling(call("pay"), call("look"), call("failing")), newPuppet(t)
	r := newRig(t, boss("boss", calling(ask("solo"), ask("thinker")),
		solo(inner, pay.Tool, look.Tool, failing.Tool), newAgent(agent.Config{Name: "thinker", Model: thinker, Tools: []tool.Tool{late.Tool}})))
	thread, turn := r.start("go"), thinker.next()
	for _, p := range []*probe{pay, look, failing} {
		receive(t, p.entered)
	}
	assert.Equal(t, 3, r.RunningTools())

	wait := r.windDown()
	queued := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "go"}))
	turn.call(call("late"))
	for _, p := range []*probe{pay, look, failing} {
		close(p.release)
	}
	wait()
	assert.Equal(t, engine.RunPending, must(r.Run(r.ctx, queued.ID)).Status)
	require.NoError(t, r.Stop(r.ctx, queued.ThreadID))
	require.NoError(t, r.Close())
	assert.Zero(t, late.count())
	assert.EqualValues(t, 1, inner.turns.Load())

	r.open()
	thinker.next().say("thought")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: pay done + look done + Error: no luck + thought", r.lastLine(thread))
	assert.Equal(t, []int{1, 1, 1}, []int{pay.count(), look.count(), failing.count()})
}

func TestWindingDownWaitsForANodesEffectButNotForItsNext(t *testing.T) {
	t.Parallel()
	entered, release := make(chan bool), make(chan bool)
	var first, second atomic.Int32
	r := graphRig(t, line("", graph.Node{Name: "twice", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		if _, err := graph.Once(ctx, "first", func() (int32, error) { entered <- true; <-release; return first.Add(1), nil }); err != nil {
			return nil, err
		}
		_, err := graph.Once(ctx, "second", func() (int32, error) { return second.Add(1), nil })
		return nil, err
	}}))
	thread := r.start("go")
	receive(t, entered)
	wait := r.windDown()
	close(release)
	wait()
	require.NoError(t, r.Close())
	assert.Zero(t, second.Load())

	r.open()
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []int32{1, 1}, []int32{first.Load(), second.Load()})
}

func TestWindingDownWaitsForNoPerson(t *testing.T) {
	t.Parallel()
	r, _, _ := asking(t)
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	require.NoError(t, r.WindDown(ctx))
}

// touchy panics when it is encoded.
type touchy struct{}

func (touchy) MarshalJSON() ([]byte, error) { panic("touchy") }

func TestAPanicAnywhereInAGraphFailsOnlyItsRun(t *testing.T) {
	t.Parallel()
	writing := func(w func() graph.Write) graph.Node {
		return graph.Node{Name: "a", Run: func(context.Context, *graph.Call) (graph.Update, error) { return graph.Update{w()}, nil }}
	}
	reduced := graph.NewReduced("sum", func(int, int) int { panic("touchy") })
	reducer, encoder := line("", writing(func() graph.Write { return reduced.Write(1) })), line("", writing(func() graph.Write { return graph.NewValue[touchy]("label").Write(touchy{}) }))
	node, gate, branch := line("", writing(func() graph.Write { panic("touchy") })), line("", mark("a", nil)), line("", mark("a", nil))
	gate.Nodes[0].Gate = func(context.Context, *graph.Call) error { panic("touchy") }
	branch.Branches = []graph.Branch{{From: "a", To: []string{graph.End}, Choose: func(graph.State) ([]graph.Target, error) { panic("touchy") }}}
	var agents []*agent.Agent
	for name, config := range map[string]graph.Config{"node": node, "gate": gate, "branch": branch, "reducer": reducer, "encoder": encoder} {
		config.Name, config.Keys = name, []graph.Key{agent.Messages, trail, label, reduced}
		agents = append(agents, agent.FromGraph(must(graph.New(config)), ""))
	}
	r := newRig(t, agents...)
	for _, a := range agents {
		thread := must(r.Start(r.ctx, engine.Input{Agent: a.Name(), Text: "go"})).ThreadID
		assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "touchy", a.Name())
	}
}
