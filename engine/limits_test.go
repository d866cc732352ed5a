package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func TestALimitOnModelCallsOutlastsPausesAndRestarts(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: model, Tools: []tool.Tool{pay.Tool}, Gates: map[string]agent.Gate{"pay": {}}, Limits: agent.Limits{ModelCalls: 2},
	}))
	thread := r.start("go")
	for range 2 {
		model.next().call(call("pay"))
		r.rests(thread, engine.ThreadWaiting)
		r.restart()
		r.answer(r.pending(thread, 1)[0], approve)
	}
	r.rests(thread, engine.ThreadIdle)
	notice := r.messages(thread)[5]
	assert.Contains(t, notice.Text, "limits.model_calls: 2")
	assert.Equal(t, llm.FromLimit, notice.Extra.Source)
	assert.Empty(t, notice.Model)

	r.send(thread, "go on", engine.Enqueue)
	next := model.next()
	assert.Equal(t, llm.Human, next.Messages[5].Role, "the model is not told that it said this")
	assert.Contains(t, next.Messages[5].Text, "automatic notice")
	next.say("done")
	r.rests(thread, engine.ThreadIdle)
}

func TestToolCallsPastTheLimitGetErrorsAndTheRestRun(t *testing.T) {
	t.Parallel()
	model, look := newPuppet(t), newProbe("look")
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Tools: []tool.Tool{look.Tool}, Limits: agent.Limits{ToolCalls: 3}}))
	thread := r.start("go")
	model.next().call(call("look"), call("look"), call("look"))
	model.next().say("just enough")
	r.rests(thread, engine.ThreadIdle)

	r.send(thread, "more", engine.Enqueue)
	model.next().call(call("look"), call("look"))
	model.next().call(call("look"), call("look"))
	r.rests(thread, engine.ThreadIdle)
	lines := r.lines(thread)
	assert.Equal(t, []string{
		"tool: look done", "tool: Error: this call did not run, because it is past the limit on tool calls (3)",
		"ai: Atelier ended solo before it had finished: it reached its limit on tool calls (limits.tool_calls: 3).",
	}, lines[len(lines)-3:])
	assert.Equal(t, 6, look.count())
}

func TestASupervisorIsToldThatALimitEndedItsSubagent(t *testing.T) {
	t.Parallel()
	var s spender
	r := newRig(t, s.lead(0, s.looper(agent.Config{Limits: agent.Limits{ModelCalls: 2}}), ask("looper"), ask("looper"), startTask("looper")))
	thread := r.start("go")
	task := r.quiet(thread, engine.ThreadIdle, engine.TaskFailed)[0]
	assert.Contains(t, task.Error, "limits.model_calls: 2")
	_, err := r.Continue(r.ctx, task.ID)
	assert.ErrorContains(t, err, "send it a message")
	for _, use := range must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries[1].Tools[:2] {
		assert.True(t, use.Result.Failed)
		assert.Contains(t, use.Result.Text, "limits.model_calls: 2")
		assert.Equal(t, 2, use.Subagent.Usage.ModelCalls, "each delegation counts for itself")
	}
}

func TestARejectedCallIsNotAskedAgainAndCannotLoop(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, gated("solo", model, pay.Tool))
	thread := r.start("go")
	model.next().call(scripted.Call("pay", `{"to":"A","sum":1}`))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject","message":"too much"}`)
	for range 3 {
		next := model.next()
		assert.Contains(t, next.last().Text, "a person rejected this call, so it did not run. Their reason: too much")
		next.call(scripted.Call("pay", `{"sum": 1, "to": "A"}`))
	}
	r.rests(thread, engine.ThreadIdle)
	assert.Contains(t, r.lastLine(thread), "kept repeating a call of pay that a person had rejected")
	require.Len(t, must(r.Requests(r.ctx, engine.RequestQuery{})), 1)
	assert.Zero(t, pay.count())

	r.send(thread, "I have changed my mind", engine.Enqueue)
	model.next().call(scripted.Call("pay", `{"to":"A","sum":1}`))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject"}`)
	model.next().call(scripted.Call("pay", `{"to":"B","sum":1}`))
	r.answer(r.pending(thread, 1)[0], approve)
	model.next().say("paid")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 1, pay.count())
}

func TestDelegatingAgainDoesNotAskARejectedCallAgain(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, boss("boss", model, gated("payer", calling(call("pay")), pay.Tool)))
	thread := r.start("go")
	model.next().call(ask("payer"))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject"}`)
	model.next().call(ask("payer"))
	next := model.next()
	assert.Contains(t, next.last().Text, "nobody was asked again")
	next.say("declined")
	r.rests(thread, engine.ThreadIdle)
	assert.Zero(t, pay.count())
}
