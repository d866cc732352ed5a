package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/graph"
)

func stopBefore(names ...string) graph.Breakpoints { return graph.Breakpoints{Before: names} }

func TestAThreadsBreakpointHoldsForEveryCauseOfARun(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	atModel := func() {
		t.Helper()
		m.answer(m.heldAt(m.thread, `"before":["model"]`), `null`)
	}
	m.launch()
	require.NoError(t, m.SetBreakpoints(m.ctx, m.thread, stopBefore("boss:model")))

	m.worker.next().say("found")
	m.pending(m.thread, 1)
	atModel() // a wake-up
	m.boss.next().say("it is found")
	m.rests(m.thread, engine.ThreadIdle)

	m.restart()
	assert.Equal(t, stopBefore("boss:model"), must(m.Breakpoints(m.ctx, m.thread)))
	m.send(m.thread, "pay", engine.Enqueue)
	m.heldAt(m.thread, `"before":["model"]`) // a message
	must(m.Continue(m.ctx, m.thread))
	m.boss.next().call(call("pay"))
	m.answer(m.pending(m.thread, 1)[0], approve)
	m.heldAt(m.thread, `"before":["model"]`) // an answer
	must(m.Continue(m.ctx, m.thread))
	m.boss.next().call(call("list_async_tasks"))
	atModel() // a continuation
	m.boss.next().say("paid")
	m.rests(m.thread, engine.ThreadIdle)
}

func TestAForkMeetsTheBreakpointsThatHoldNow(t *testing.T) {
	t.Parallel()
	pay := newProbe("pay")
	r := newRig(t, solo(calling(call("pay")), pay.Tool))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	require.NoError(t, r.SetBreakpoints(r.ctx, thread, stopBefore("solo:tools/pay")))
	must(r.RunFrom(r.ctx, thread, r.before(thread, "tools").ID))
	r.heldAt(thread, `"before":["tools/pay"]`)
	assert.Equal(t, 1, pay.count())

	require.NoError(t, r.ClearBreakpoints(r.ctx, thread, stopBefore("solo:tools/pay")))
	must(r.RunFrom(r.ctx, thread, must(r.Snapshot(r.ctx, thread, "")).ID))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 2, pay.count())
}

func TestABreakpointOnOneToolReachesAnActiveRunAndSparesTheOthers(t *testing.T) {
	t.Parallel()
	model, look, pay := newPuppet(t), newProbe("look"), newProbe("pay")
	r := newRig(t, boss("boss", calling(ask("solo")), solo(model, look.Tool, pay.Tool)))
	thread := r.start("go")
	turn := model.next()
	require.NoError(t, r.SetBreakpoints(r.ctx, thread, graph.Breakpoints{Before: []string{"solo:tools/pay"}, After: []string{"solo:tools/pay"}}))
	turn.call(call("look"))
	model.next().call(call("look"), call("pay"))
	held := r.heldAt(thread, `"before":["tools/pay"]`)
	assert.Equal(t, []int{1, 0}, []int{look.count(), pay.count()}, "the whole step waits")
	r.answer(held, `null`)
	r.heldAt(thread, `"after":["tools/pay"]`)
	assert.Equal(t, []int{2, 1}, []int{look.count(), pay.count()})
}

func TestATaskWaitsAtItsRootsBreakpoints(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	both := graph.Breakpoints{Before: []string{"worker:" + graph.Start}, After: []string{"worker:" + graph.End}}
	require.NoError(t, m.SetBreakpoints(m.ctx, m.thread, both))
	m.send(m.thread, "please", engine.Enqueue)
	m.boss.next().call(startTask("worker"))
	first := m.pending(m.thread, 1)[0]
	task := first.ThreadID
	m.heldAt(task, `"before":["__start__"]`)
	assert.Equal(t, both, must(m.Breakpoints(m.ctx, task)))
	m.answer(first, `null`)
	m.worker.next().say("found")
	m.heldAt(task, `"after":["__end__"]`)

	require.NoError(t, m.ClearBreakpoints(m.ctx, task, stopBefore(both.Before...)))
	assert.Empty(t, must(m.Breakpoints(m.ctx, m.thread)).Before)
}

func TestABreakpointThatCouldNeverHoldIsRefused(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	for name, want := range map[string]string{
		"model": "names no agent", "nobody:model": "names no agent", "worker:plan": "no node of worker",
		"worker:tools/refund": "a tool that worker lacks", "worker:" + graph.End: "no node of worker",
	} {
		err := m.SetBreakpoints(m.ctx, m.thread, stopBefore("boss:model", name))
		assert.ErrorIs(t, err, engine.ErrInvalid, name)
		assert.ErrorContains(t, err, want, name)
	}
	assert.Zero(t, must(m.Breakpoints(m.ctx, m.thread)))
}
