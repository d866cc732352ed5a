package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// tallies writes what each node has counted at a checkpoint, as in "1 running, 2 done".
func (r *rig) tallies(thread, checkpoint string) map[string]string {
	written := map[string]string{}
	for path, n := range must(r.Activity(r.ctx, thread, engine.ActivityQuery{Checkpoint: checkpoint})).Nodes {
		var parts []string
		for i, count := range []int{n.Next, n.Queued, n.Running, n.Waiting, n.Done, n.Failed} {
			if count > 0 {
				parts = append(parts, fmt.Sprint(count, " ", []string{"next", "queued", "running", "waiting", "done", "failed"}[i]))
			}
		}
		if len(parts) > 0 {
			written[string(path)] = strings.Join(parts, ", ")
		}
	}
	return written
}

func TestActivityCountsInsideSubagentsAndAtEachCheckpoint(t *testing.T) {
	t.Parallel()
	broken := tool.New("broken", "", func(context.Context, noArgs) (string, error) { return "", errors.New("no") })
	liar := tool.New("liar", "", func(context.Context, noArgs) (string, error) { return `{"failed":true}`, nil })
	clerk := gated("clerk", calling(call("pay")), newProbe("pay").Tool)
	r := newRig(t, newAgent(agent.Config{
		Name: "boss", Tools: []tool.Tool{broken, liar}, Subagents: []agent.Subagent{{Agent: clerk}},
		Model: calling(call("broken"), call("liar"), scripted.Call("task", `{"subagent_type":"clerk","description":"go"}`)),
	}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	want := map[string]string{
		"model": "1 done", "tools": "1 waiting, 1 done, 1 failed", "tools:broken": "1 failed", "tools:liar": "1 done",
		"tools:clerk": "1 waiting", "tools:clerk:model": "1 done", "tools:clerk:tools": "1 waiting", "tools:clerk:tools:pay": "1 waiting",
	}
	assert.Equal(t, want, r.tallies(thread, ""))
	r.answer(r.pending(thread, 1)[0], approve)
	r.rests(thread, engine.ThreadIdle)
	whole := map[string]string{
		"model": "2 done", "tools": "2 done, 1 failed", "tools:broken": "1 failed", "tools:liar": "1 done",
		"tools:clerk": "1 done", "tools:clerk:model": "2 done", "tools:clerk:tools": "1 done", "tools:clerk:tools:pay": "1 done",
	}
	assert.Equal(t, whole, r.tallies(thread, ""))

	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	assert.Equal(t, map[string]string{"model": "1 next"}, r.tallies(thread, history[len(history)-1].ID))
	inside := history[slices.IndexFunc(history, func(c engine.Checkpoint) bool { return c.Agent == "clerk" && c.Step == 2 })]
	want["tools"], want["tools:clerk"], want["tools:clerk:model"] = "1 running, 1 done, 1 failed", "1 running", "1 next, 1 done"
	want["tools:clerk:tools"], want["tools:clerk:tools:pay"] = "1 done", "1 done"
	assert.Equal(t, want, r.tallies(thread, inside.ID))

	must(r.RunFrom(r.ctx, thread, inside.ID))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, whole, r.tallies(thread, ""), "a branch counts what it shares once, and nothing else of the other")
	r.restart()
	assert.Equal(t, whole, r.tallies(thread, history[0].ID), "the old branch")
}

func TestAForkCountsWhatItsFinishedSiblingDidInside(t *testing.T) {
	t.Parallel()
	done := solo(calling(call("look")), newProbe("look").Tool)
	r := newRig(t, boss("boss", calling(ask("solo"), ask("clerk")), done, gated("clerk", calling(call("pay")), newProbe("pay").Tool)))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	want := r.tallies(thread, "")
	require.Equal(t, "1 done", want["tools:solo:tools:look"])
	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	must(r.RunFrom(r.ctx, thread, history[slices.IndexFunc(history, func(c engine.Checkpoint) bool { return c.Agent == "clerk" })].ID))
	r.rests(thread, engine.ThreadWaiting)
	assert.Equal(t, want, r.tallies(thread, ""))
}

func TestActivityFollowsTasksAndListsTheirCalls(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	task := m.launch()
	turn := m.worker.next()
	assert.Subset(t, m.tallies(m.thread, ""), map[string]string{"tools:~worker": "1 running", "tools:~worker:model": "1 running"})

	turn.call(call("pay"))
	m.boss.next().say("it waits")
	m.rests(m.thread, engine.ThreadIdle)
	then := must(m.Snapshot(m.ctx, m.thread, "")).ID
	waiting := m.tallies(m.thread, "")
	assert.Subset(t, waiting, map[string]string{"tools:~worker": "1 waiting", "tools:~worker:tools:pay": "1 waiting"})

	m.answer(m.pending(m.thread, 1)[0], approve)
	m.worker.next().fail(errors.New("down"))
	m.boss.next().say("it failed")
	m.rests(m.thread, engine.ThreadIdle)
	assert.Subset(t, m.tallies(m.thread, ""), map[string]string{"tools:~worker": "1 failed", "tools:~worker:model": "1 done, 1 failed"})
	assert.Equal(t, waiting, m.tallies(m.thread, then))

	listed := must(m.Activity(m.ctx, m.thread, engine.ActivityQuery{CallsOf: []engine.NodePath{"tools:~worker:model"}, Offset: 1, Limit: 1}))
	require.Len(t, listed.Calls, 1)
	assert.Equal(t, []any{2, task, engine.CallDone}, []any{listed.Total, listed.Calls[0].ThreadID, listed.Calls[0].Status})
	assert.True(t, slices.ContainsFunc(must(m.Events(m.ctx, task, 0, 0)), func(e engine.Event) bool { return e.Subject == listed.Calls[0].ID }))
}

func TestActivityForgetsARolledBackRunAndSkipsOvertakenCalls(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, gated("clerk", model, newProbe("pay").Tool, newProbe("look").Tool))
	thread := r.start("one")
	model.next().call(call("pay"))
	r.rests(thread, engine.ThreadWaiting)
	r.send(thread, "two", engine.Enqueue)
	model.next().call(call("look"))
	model.next()
	assert.Equal(t, map[string]string{"model": "1 running, 2 done", "tools": "1 done", "tools:look": "1 done"}, r.tallies(thread, ""))
	r.send(thread, "three", engine.Rollback)
	model.next().say("end")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, map[string]string{"model": "2 done"}, r.tallies(thread, ""))
}

func TestActivityIsExactAlongALongTrail(t *testing.T) {
	t.Parallel()
	r := graphRig(t, counting(150, 0))
	thread := r.startWith(graph.Breakpoints{})
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, map[string]string{"add": "150 done"}, r.tallies(thread, ""))
	for _, at := range must(r.History(r.ctx, thread, engine.HistoryQuery{}))[1:150] {
		require.Equal(t, map[string]string{"add": fmt.Sprintf("1 next, %d done", at.Step)}, r.tallies(thread, at.ID))
	}
}

// BenchmarkActivity counts a thread of 5,000 messages, and lists a page of one node's calls.
func BenchmarkActivity(b *testing.B) {
	c := newChat(b)
	c.talkUntil(1250)
	history := must(c.History(c.ctx, c.thread, engine.HistoryQuery{}))
	count := func(checkpoint string) {
		must(c.Activity(c.ctx, c.thread, engine.ActivityQuery{Checkpoint: checkpoint, CallsOf: []engine.NodePath{"model"}, Limit: 20}))
	}
	b.Run("first after a start", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			c.restart()
			b.StartTimer()
			count("")
		}
	})
	b.Run("at a checkpoint", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			count(history[i%len(history)].ID)
		}
	})
	b.Run("after each turn", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			c.talkUntil(c.turns + 1)
			b.StartTimer()
			count("")
		}
	})
}
