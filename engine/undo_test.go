package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

func TestRollbackOfAContinuedRunRemovesItsReply(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, solo(model, pay.Tool))
	thread := r.start("go")
	model.next().fail(errors.New("down"))
	r.rests(thread, engine.ThreadFailed)
	must(r.Continue(r.ctx, thread))
	model.next().call(call("pay"))
	model.next()
	require.Equal(t, 1, pay.count())
	r.send(thread, "instead", engine.Rollback)
	assert.Equal(t, []string{"human: go", "human: instead"}, model.next().lines())
}

func TestRollbackOfAnAnswerDoesNotLeaveACancelledTaskAsStarted(t *testing.T) {
	t.Parallel()
	lead, worker := newPuppet(t), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "boss", Model: lead, Gates: map[string]agent.Gate{"start_async_task": {}},
		Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "worker", Model: worker}), Async: true}}}))
	thread := r.start("go")
	lead.next().call(startTask("worker"))
	request := r.pending(thread, 1)[0]
	r.rests(thread, engine.ThreadWaiting)
	r.answer(request, approve)
	lead.next()
	r.send(thread, "instead", engine.Rollback)
	turn := lead.next()
	r.becomes(must(r.Tasks(r.ctx, thread))[0].ID, engine.TaskCancelled)
	assert.NotContains(t, strings.Join(turn.lines(), "\n"), "You will be notified")
}

func TestRollbackOfAnAnswerKeepsTheResultOfTheToolThatRan(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, gated("solo", model, pay.Tool))
	thread := r.start("go")
	model.next().call(call("pay"))
	r.rests(thread, engine.ThreadWaiting)
	r.answer(r.pending(thread, 1)[0], approve)
	model.next()
	r.send(thread, "instead", engine.Rollback)
	assert.Equal(t, []string{"human: go", "ai: [pay]", "tool: pay done", "human: instead"}, model.next().lines())
}

func TestAForkInsideAGatedDelegationKeepsTheDecisionThatStartedIt(t *testing.T) {
	t.Parallel()
	worker := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "boss", Model: calling(ask("worker")), Gates: map[string]agent.Gate{"worker": {}},
		Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "worker", Model: worker}), AsTool: true}}}))
	thread := r.start("hi")
	r.answer(r.pending(thread, 1)[0], `{"type":"edit","edited_action":{"args":{"query":"edited"}}}`)
	worker.next().say("first")
	r.rests(thread, engine.ThreadIdle)
	for range 2 { // the second starts inside the first
		must(r.RunFrom(r.ctx, thread, r.newestIn(thread, "worker", agent.ModelNode)))
		turn := worker.next()
		turn.say("again")
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, []string{"human: edited"}, turn.lines())
		assert.Equal(t, `ai: A person changed the arguments to {"query":"edited"} before the call ran.`+"\n\nagain", r.lastLine(thread))
	}
}

// newestIn returns the newest checkpoint at which an agent is about to run a node.
func (r *rig) newestIn(thread, agentName, node string) string {
	for _, c := range must(r.History(r.ctx, thread, engine.HistoryQuery{})) {
		if c.Agent == agentName && len(c.Next) > 0 && c.Next[0].Node == node {
			return c.ID
		}
	}
	panic("no such checkpoint")
}

func TestAForkInsideASecondSubgraphRepeatsNothingBeforeIt(t *testing.T) {
	t.Parallel()
	pay := newProbe("pay")
	first := newAgent(agent.Config{Name: "first", Model: calling(call("pay")), Tools: []tool.Tool{pay.Tool}})
	second := newAgent(agent.Config{Name: "second", Model: calling()})
	var charged, thanked atomic.Int32
	both := tool.New("both", "Both.", func(ctx context.Context, _ noArgs) (string, error) {
		if _, err := graph.Once(ctx, "charge", func() (bool, error) { charged.Add(1); return true, nil }); err != nil {
			return "", err
		}
		if _, err := first.Graph().Invoke(ctx, agent.Say("a")); err != nil {
			return "", err
		}
		if _, err := second.Graph().Invoke(ctx, agent.Say("b")); err != nil {
			return "", err
		}
		return graph.Once(ctx, "thank", func() (string, error) { thanked.Add(1); return "ok", nil })
	})
	r := newRig(t, solo(calling(call("both")), both))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	for range 2 {
		must(r.RunFrom(r.ctx, thread, r.newestIn(thread, "second", agent.ModelNode)))
		r.rests(thread, engine.ThreadIdle)
	}
	assert.EqualValues(t, 3, thanked.Load(), "a Once after the fork")
	assert.Equal(t, 1, pay.count(), "a tool of the graph before the fork")
	assert.EqualValues(t, 1, charged.Load(), "a Once before the fork")
}
