package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

var (
	trail = graph.NewList[string]("trail", nil)
	total = graph.NewReduced("total", func(sum, n int) int { return sum + n })
	label = graph.NewValue[string]("label")
)

type nodeFunc = func(context.Context, *graph.Call) (graph.Update, error)

func newGraph(config graph.Config) *graph.Graph {
	if config.Name == "" {
		config.Name = "flow"
	}
	config.Keys = []graph.Key{agent.Messages, trail, total, label}
	return must(graph.New(config))
}

func graphRig(t *testing.T, config graph.Config) *rig {
	return newRig(t, agent.FromGraph(newGraph(config), ""))
}

// line is a graph whose nodes run one after another.
func line(name string, nodes ...graph.Node) graph.Config {
	config, from := graph.Config{Name: name, Nodes: nodes}, graph.Start
	for _, node := range nodes {
		config.Edges, from = append(config.Edges, graph.Edge{From: from, To: node.Name}), node.Name
	}
	return config
}

// abreast is a graph whose nodes all run in its first step.
func abreast(nodes ...graph.Node) graph.Config {
	config := graph.Config{Nodes: nodes}
	for _, node := range nodes {
		config.Edges = append(config.Edges, graph.Edge{From: graph.Start, To: node.Name})
	}
	return config
}

// mark is a node that adds its name to the trail, and counts its runs.
func mark(name string, runs *atomic.Int32) graph.Node {
	return graph.Node{Name: name, Run: func(context.Context, *graph.Call) (graph.Update, error) {
		if runs != nil {
			runs.Add(1)
		}
		return graph.Update{trail.Add(name)}, nil
	}}
}

// asker is a node that pauses with its name, and adds the answer to the trail.
func asker(name string) graph.Node {
	return graph.Node{Name: name, Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		answer, err := graph.Pause[string](ctx, name)
		return graph.Update{trail.Add(name + "=" + answer)}, err
	}}
}

// invoker is a node that runs a subgraph, and adds its trail to its own.
func invoker(name string, child *graph.Graph) graph.Node {
	return graph.Node{Name: name, Run: func(ctx context.Context, _ *graph.Call) (update graph.Update, _ error) {
		state, err := child.Invoke(ctx, nil)
		for _, step := range must(trail.Get(state)) {
			update = append(update, trail.Add(step))
		}
		return update, err
	}}
}

func (r *rig) trail(thread string) []string {
	return must(trail.Get(must(r.Snapshot(r.ctx, thread, "")).State))
}

func TestParallelCallsShareAStateAndFoldInOrder(t *testing.T) {
	t.Parallel()
	// Each waits for the other to start, and a waits for b to end.
	var started sync.WaitGroup
	started.Add(2)
	bEnded := make(chan struct{})
	node := func(name string, n int) nodeFunc {
		return func(_ context.Context, call *graph.Call) (graph.Update, error) {
			started.Done()
			started.Wait()
			if name == "a" {
				<-bEnded
			} else {
				defer close(bEnded)
			}
			assert.Zero(t, trail.Len(call.State))
			return graph.Update{trail.Add(name), total.Write(n)}, nil
		}
	}
	config := abreast(graph.Node{Name: "b", Run: node("b", 2)}, graph.Node{Name: "a", Run: node("a", 40)})
	config.Nodes = append(config.Nodes, mark("join", nil))
	config.Edges = append(config.Edges, graph.Edge{From: "a", To: "join"}, graph.Edge{From: "b", To: "join"})
	r := graphRig(t, config)
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, []string{"a", "b", "join"}, r.trail(thread))
	assert.Equal(t, 42, must(total.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
}

func TestFanOutMakesACallOfEachInput(t *testing.T) {
	t.Parallel()
	r := graphRig(t, graph.Config{
		Nodes: []graph.Node{{Name: "square", Run: func(_ context.Context, call *graph.Call) (graph.Update, error) {
			var n int
			err := json.Unmarshal(call.Input, &n)
			return graph.Update{total.Write(n * n)}, err
		}}, mark("after", nil)},
		Edges: []graph.Edge{{From: "square", To: "after"}},
		Branches: []graph.Branch{{From: graph.Start, To: []string{"square"}, Choose: func(graph.State) (targets []graph.Target, _ error) {
			for n := 1; n <= 100; n++ {
				targets = append(targets, graph.Send("square", n))
			}
			return targets, nil
		}}},
	})
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, 338350, must(total.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
	assert.Equal(t, []string{"after"}, r.trail(thread))
}

// counting loops until the total reaches n.
func counting(n, stepLimit int) graph.Config {
	config := line("", graph.Node{Name: "add", Run: func(context.Context, *graph.Call) (graph.Update, error) {
		return graph.Update{total.Write(1)}, nil
	}})
	config.StepLimit = stepLimit
	config.Branches = []graph.Branch{{From: "add", To: []string{"add", graph.End}, Choose: func(s graph.State) ([]graph.Target, error) {
		if sum, err := total.Get(s); err != nil || sum >= n {
			return graph.To(graph.End), err
		}
		return graph.To("add"), nil
	}}}
	return config
}

func TestTheStepLimitFailsARunThatCanThenContinue(t *testing.T) {
	t.Parallel()
	r := graphRig(t, counting(10, 5))
	thread := r.start("go")
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "took 5 steps")

	must(r.Continue(r.ctx, thread)) // exactly five more
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 10, must(total.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
}

func TestAFailedCallAloneRunsAgain(t *testing.T) {
	t.Parallel()
	var good, bad atomic.Int32
	r := graphRig(t, abreast(mark("good", &good), graph.Node{Name: "bad", Run: func(context.Context, *graph.Call) (graph.Update, error) {
		switch bad.Add(1) {
		case 1:
			return nil, errors.New("no luck")
		case 2:
			panic("worse luck")
		}
		return graph.Update{trail.Add("bad")}, nil
	}}))
	thread := r.start("go")
	assert.Equal(t, "no luck", r.rests(thread, engine.ThreadFailed).Error)
	assert.Equal(t, []string{"good"}, r.trail(thread))
	must(r.Continue(r.ctx, thread))
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "worse luck")
	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, []string{"bad", "good"}, r.trail(thread))
	assert.EqualValues(t, 1, good.Load())
}

func TestAGraphsMistakesAreNamed(t *testing.T) {
	t.Parallel()
	writing := func(name string, w graph.Write) graph.Node {
		return graph.Node{Name: name, Run: func(context.Context, *graph.Call) (graph.Update, error) { return graph.Update{w}, nil }}
	}
	strayBranch := line("", mark("a", nil))
	strayBranch.Branches = []graph.Branch{{From: "a", To: []string{graph.End}, Choose: func(graph.State) ([]graph.Target, error) {
		return graph.To("a"), nil
	}}}
	for want, config := range map[string]graph.Config{
		`two calls of one step set the state key "label"`: abreast(writing("a", label.Write("x")), writing("b", label.Write("y"))),
		`no state key "other"`:                            abreast(writing("a", graph.NewValue[int]("other").Write(1))),
		`unsupported type`:                                abreast(writing("a", graph.NewValue[chan int]("label").Write(nil))),
		`chose "a"`:                                       strayBranch,
	} {
		t.Run(want, func(t *testing.T) {
			r := graphRig(t, config)
			thread := r.start("go")
			assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, want)
			r.send(thread, "again", engine.Enqueue)
			r.rests(thread, engine.ThreadFailed)
			assert.Equal(t, []string{"human: go", "human: again"}, r.lines(thread), "the thread still takes input")
		})
	}
}

func TestPausesInOneCallAreAskedInTurnAndOnceRunsOnce(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	r := graphRig(t, line("", graph.Node{Name: "form", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		ticket, err := graph.Once(ctx, "ticket", func() (int, error) { return 100 * int(sent.Add(1)), nil })
		if err != nil {
			return nil, err
		}
		name, err := graph.Pause[string](ctx, "name?")
		if err != nil {
			return nil, err
		}
		age, err := graph.Pause[int](ctx, "age?")
		return graph.Update{label.Write(name), total.Write(ticket + age)}, err
	}}))
	thread := r.start("go")
	r.answer(r.pending(thread, 1)[0], `"x"`)
	second := r.pending(thread, 1)[0]
	assert.JSONEq(t, `"age?"`, string(second.Value))
	r.restart()
	assert.ErrorIs(t, r.tryAnswer(second, `"seven"`), engine.ErrInvalid)
	r.answer(second, `7`)
	r.rests(thread, engine.ThreadIdle)

	state := must(r.Snapshot(r.ctx, thread, "")).State
	assert.Equal(t, "x", must(label.Get(state)))
	assert.Equal(t, 107, must(total.Get(state)))
	assert.EqualValues(t, 1, sent.Load())
}

func TestDroppingThePauseErrorHidesNothing(t *testing.T) {
	t.Parallel()
	child := newGraph(line("child", graph.Node{Name: "careless", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		answer, _ := graph.Pause[string](ctx, "?")
		return graph.Update{trail.Add("got " + answer)}, nil
	}}))
	r := graphRig(t, line("", graph.Node{Name: "outer", Run: func(ctx context.Context, _ *graph.Call) (update graph.Update, _ error) {
		state, _ := child.Invoke(ctx, nil)
		for _, step := range must(trail.Get(state)) {
			update = append(update, trail.Add(step))
		}
		return update, nil
	}}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.answer(r.pending(thread, 1)[0], `"it"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"got it"}, r.trail(thread))
}

func TestABareAnswerIsRefusedWhileTwoWait(t *testing.T) {
	t.Parallel()
	child := abreast(asker("left"), asker("right"))
	child.Name = "child"
	r := graphRig(t, line("", invoker("outer", newGraph(child))))
	thread := r.start("go")
	requests := r.pending(thread, 2)
	assert.Equal(t, []string{"flow", "child"}, requests[0].Agents)

	_, err := r.Answer(r.ctx, thread, engine.Answer{Value: json.RawMessage(`"yes"`)})
	require.ErrorIs(t, err, engine.ErrInvalid)
	assert.ErrorContains(t, err, requests[0].ID)
	assert.ErrorContains(t, err, requests[1].ID)

	r.answer(requests[1], string(requests[1].Value))
	r.rests(thread, engine.ThreadWaiting)
	assert.Equal(t, requests[0].ID, r.pending(thread, 1)[0].ID)
	must(r.Answer(r.ctx, thread, engine.Answer{Value: requests[0].Value}))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"left=left", "right=right"}, r.trail(thread))
}

func TestACallCanInvokeSeveralGraphs(t *testing.T) {
	t.Parallel()
	var first atomic.Int32
	one, two := invoker("", newGraph(line("one", mark("a", &first)))), invoker("", newGraph(line("two", asker("b"))))
	r := graphRig(t, line("", graph.Node{Name: "both", Run: func(ctx context.Context, call *graph.Call) (graph.Update, error) {
		update, err := one.Run(ctx, call)
		if err != nil {
			return nil, err
		}
		more, err := two.Run(ctx, call)
		return append(update, more...), err
	}}))
	thread := r.start("go")
	r.answer(r.pending(thread, 1)[0], `"ok"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"a", "b=ok"}, r.trail(thread))
	assert.EqualValues(t, 1, first.Load())
}

func TestOneUpdateCanServeSeveralThreadsAndFiles(t *testing.T) {
	t.Parallel()
	const text = "long enough to be stored apart from the write that holds it"
	shared := graph.Update{trail.Add(text)}
	config := line("", graph.Node{Name: "same", Run: func(context.Context, *graph.Call) (graph.Update, error) { return shared, nil }})
	for range 2 {
		r := graphRig(t, config)
		threads := []string{r.start("a"), r.start("b")}
		for _, thread := range threads {
			r.rests(thread, engine.ThreadIdle)
		}
		r.restart()
		for _, thread := range threads {
			assert.Equal(t, []string{text}, r.trail(thread))
		}
	}
}
