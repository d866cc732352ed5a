package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// mailer is a tool whose schema has a reference, and which lists whom it has written to.
func mailer(sent *[]string) tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{Name: "mail", Parameters: json.RawMessage(
			`{"type":"object","required":["to"],"properties":{"to":{"$ref":"#/$defs/address"}},"$defs":{"address":{"type":"string"}}}`)},
		Run: func(_ context.Context, call tool.Call) (tool.Result, error) {
			*sent = append(*sent, string(call.Args))
			return tool.Result{Text: "sent"}, nil
		},
	}
}

func TestEachDecisionOnAGatedCall(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		answer, result string
		failed         bool
		sent           []string
	}{
		"approve": {approve, "sent", false, []string{`{"to":"A"}`}},
		"edit": {
			`{"type":"edit","edited_action":{"name":"mail","args":{"to": "B"}}}`,
			"A person changed the arguments to {\"to\":\"B\"} before the call ran.\n\nsent", false, []string{`{"to":"B"}`},
		},
		"edit with markup": {
			`{"type":"edit","edited_action":{"args":{"to":"R\u0026D \u003cb\u003e"}}}`,
			"A person changed the arguments to {\"to\":\"R&D <b>\"} before the call ran.\n\nsent", false, []string{`{"to":"R&D <b>"}`},
		},
		"reject":  {`{"type":"reject","message":"too late"}`, "Error: a person rejected this call, so it did not run. Their reason: too late\nDo not repeat it unless they ask you to.", true, nil},
		"respond": {`{"type":"respond","message":"I phoned instead"}`, "I phoned instead", false, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var sent []string
			r := newRig(t, gated("solo", calling(scripted.Call("mail", `{"to":"A"}`)), mailer(&sent)))
			thread := r.start("go")
			request := r.pending(thread, 1)[0]
			assert.Regexp(t, `^[0-9a-f]{32}$`, request.ID)
			r.answer(request, c.answer)
			r.rests(thread, engine.ThreadIdle)

			messages := r.messages(thread)
			assert.JSONEq(t, `{"to":"A"}`, string(messages[1].ToolCalls[0].Args))
			assert.Equal(t, c.result, messages[2].Text)
			assert.Equal(t, c.failed, messages[2].Failed)
			assert.Equal(t, c.sent, sent)
		})
	}
}

func TestABadAnswerIsRefusedAndTheRequestStaysOpen(t *testing.T) {
	t.Parallel()
	var sent []string
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: calling(scripted.Call("mail", `{"to":"A"}`)), Tools: []tool.Tool{mailer(&sent)},
		Gates: map[string]agent.Gate{"mail": {Decisions: []agent.DecisionType{agent.Approve, agent.Edit}}},
	}))
	thread, other := r.start("go"), r.start("go")
	request := r.pending(thread, 1)[0]
	for answer, want := range map[string]string{
		``:                                 "not JSON",
		`{"type":`:                         "not JSON",
		`"approve"`:                        "want object",
		`{}`:                               "missing property 'type'",
		`{"type":"reject"}`:                "'approve', 'edit'",
		`{"type":"edit"}`:                  "missing property 'edited_action'",
		`{"type":"approve","Type":"edit"}`: "'Type'",
		`{"type":"approve","edited_action":{"args":{"to":"B"}}}`:            "must be 'edit'",
		`{"type":"edit","edited_action":{"args":{"to":7}}}`:                 "edited_action.args.to: got number, want string",
		`{"type":"edit","edited_action":{"name":"wipe","args":{"to":"B"}}}`: "must be 'mail'",
	} {
		err := r.tryAnswer(request, answer)
		assert.ErrorIs(t, err, engine.ErrInvalid, answer)
		assert.ErrorContains(t, err, want, answer)
	}
	unknown, elsewhere := request, request
	unknown.ID, elsewhere.RootID = strings.Repeat("0", 32), other
	assert.ErrorIs(t, r.tryAnswer(unknown, approve), engine.ErrNotFound)
	assert.ErrorIs(t, r.tryAnswer(elsewhere, approve), engine.ErrNotFound)

	r.answer(request, approve)
	r.rests(thread, engine.ThreadIdle)
	assert.Len(t, sent, 1)
	err := r.tryAnswer(request, approve)
	assert.ErrorIs(t, err, engine.ErrConflict)
	assert.ErrorContains(t, err, "already answered")
}

func TestFiftySimultaneousAnswersRunTheToolOnce(t *testing.T) {
	t.Parallel()
	refund := newProbe("refund")
	r := newRig(t, gated("solo", calling(call("refund")), refund.Tool))
	// In the later rounds, approvals race rejections.
	for round := range 6 {
		thread := r.start("go")
		request := r.pending(thread, 1)[0]
		before := refund.count()
		var approvals, rejections atomic.Int32
		var answering sync.WaitGroup
		gun := make(chan struct{})
		for i := range 50 {
			answer, wins := approve, &approvals
			if round > 2 && i%2 == round%2 {
				answer, wins = `{"type":"reject"}`, &rejections
			}
			answering.Go(func() {
				<-gun
				if err := r.tryAnswer(request, answer); err == nil {
					wins.Add(1)
				} else {
					assert.ErrorIs(t, err, engine.ErrConflict)
				}
			})
		}
		close(gun)
		answering.Wait()
		r.rests(thread, engine.ThreadIdle)

		assert.EqualValues(t, 1, approvals.Load()+rejections.Load())
		assert.EqualValues(t, approvals.Load(), refund.count()-before)
		assert.Len(t, r.runStatuses(thread), 2)
	}
}

func TestParallelRequestsKeepTheirIDsAndTheirAnswers(t *testing.T) {
	t.Parallel()
	asking := func(action string) llm.ToolCall {
		return scripted.Call("request_approval", `{"action_description":"`+action+`"}`)
	}
	r := newRig(t, solo(calling(asking("a"), asking("b"), asking("c")), agent.RequestApproval()))
	thread := r.start("go")
	byAction := map[string]engine.Request{}
	for _, request := range r.pending(thread, 3) {
		var value agent.ApprovalRequest
		require.NoError(t, json.Unmarshal(request.Value, &value))
		assert.Equal(t, "approval_request", value.Type)
		byAction[value.Action] = request
	}
	r.answer(byAction["c"], `{"approved":true,"reason":"c is fine"}`)
	r.rests(thread, engine.ThreadWaiting)
	r.answer(byAction["b"], `{"approved":false,"reason":"not b"}`)
	r.rests(thread, engine.ThreadWaiting)
	assert.ErrorIs(t, r.tryAnswer(byAction["a"], `{"reason":"undecided"}`), engine.ErrInvalid)
	r.answer(byAction["a"], `{"approved":true}`)
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, "ai: approved + rejected: not b + approved: c is fine", r.lastLine(thread))
	assert.Len(t, must(r.Requests(r.ctx, engine.RequestQuery{})), 3)
}

func TestSeveralAnswersAreTakenAllOrNone(t *testing.T) {
	t.Parallel()
	refund := newProbe("refund")
	r := newRig(t, gated("solo", calling(call("refund"), call("refund")), refund.Tool))
	thread := r.start("go")
	r.until(thread, func() bool {
		n := must(r.CountPending(r.ctx))
		assert.NotEqual(t, 1, n, "a step's gates are raised together")
		return n == 2
	})
	requests := r.pending(thread, 2)
	yes := func(i int) engine.Answer {
		return engine.Answer{RequestID: requests[i].ID, Value: json.RawMessage(approve)}
	}

	assert.ErrorIs(t, second(r.Answer(r.ctx, thread, yes(0), engine.Answer{RequestID: requests[1].ID, Value: json.RawMessage(`1`)})), engine.ErrInvalid)
	assert.ErrorIs(t, second(r.Answer(r.ctx, thread, yes(0), yes(0))), engine.ErrConflict)
	assert.Equal(t, 2, must(r.CountPending(r.ctx)))

	assert.Len(t, must(r.Answer(r.ctx, thread, yes(0), yes(1))), 1)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 2, refund.count())
}

func TestAnAnswerIsTakenUpWhileASiblingStillRuns(t *testing.T) {
	t.Parallel()
	refund, research := newProbe("refund"), heldProbe("research")
	billingModel := calling(call("refund"))
	billing := gated("billing", billingModel, refund.Tool)
	middle := boss("middle", calling(ask("billing")), billing)
	researcher := newAgent(agent.Config{Name: "researcher", Model: calling(call("research")), Tools: []tool.Tool{research.Tool}})
	r := newRig(t, boss("boss", calling(ask("researcher"), ask("middle")), researcher, middle))
	thread := r.start("go")
	request := r.pending(thread, 1)[0]
	assert.Equal(t, []string{"boss", "middle", "billing"}, request.Agents)
	r.answer(request, approve)
	r.until(thread, func() bool { return r.lastLine(thread) == "tool: refund done" })
	close(research.release)
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, "ai: research done + refund done", r.lastLine(thread))
	assert.Equal(t, []engine.RunStatus{engine.RunSuccess, engine.RunSuccess}, r.runStatuses(thread))
	assert.Equal(t, 1, refund.count())
	assert.EqualValues(t, 2, billingModel.turns.Load())
}

func TestASubagentsRequestOutlastsARestartAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	write, read, count := newProbe("write"), newProbe("read"), newProbe("count")
	workerModel, bossModel := calling(call("read"), call("write")), calling(call("count"), ask("worker"))
	r := newRig(t, newAgent(agent.Config{
		Name: "boss", Model: bossModel, Tools: []tool.Tool{count.Tool},
		Subagents: []agent.Subagent{{Agent: gated("worker", workerModel, write.Tool, read.Tool), AsTool: true}},
	}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.restart()

	uses := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries[1].Tools
	inner := uses[1].Subagent.Entries[1].Tools
	assert.Equal(t, []engine.CallStatus{engine.CallDone, engine.CallWaiting, engine.CallDone, engine.CallWaiting},
		[]engine.CallStatus{uses[0].Status, uses[1].Status, inner[0].Status, inner[1].Status})
	r.answer(r.pending(thread, 1)[0], approve)
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, "ai: count done + read done + write done", r.lastLine(thread))
	assert.Equal(t, []int{1, 1, 1}, []int{count.count(), read.count(), write.count()})
	assert.EqualValues(t, []int32{2, 2}, []int32{workerModel.turns.Load(), bossModel.turns.Load()})
}

func TestNewInputSupersedesARequest(t *testing.T) {
	t.Parallel()
	model, refund := newPuppet(t), newProbe("refund")
	r := newRig(t, gated("solo", model, refund.Tool))
	thread := r.start("go")
	model.next().call(call("refund"))
	r.rests(thread, engine.ThreadWaiting)
	request := r.pending(thread, 1)[0]
	r.send(thread, "approved", engine.Reject) // a waiting thread is not busy

	assert.Equal(t, engine.RequestSuperseded, r.statusOf(request))
	assert.ErrorContains(t, r.tryAnswer(request, approve), "superseded")
	turn := model.next()
	assert.Contains(t, turn.Messages[2].Text, "Nothing was approved")
	turn.say("ok")
	r.rests(thread, engine.ThreadIdle)
	assert.Zero(t, refund.count())
}

func TestAnAnswerGoesAheadOfQueuedInput(t *testing.T) {
	t.Parallel()
	refund, slow := newProbe("refund"), heldProbe("slow")
	model := newPuppet(t)
	r := newRig(t, gated("solo", model, refund.Tool, slow.Tool))
	thread := r.start("go")
	model.next().call(call("refund"), call("slow"))
	request := r.pending(thread, 1)[0]
	r.send(thread, "later", engine.Enqueue)
	assert.Equal(t, engine.RequestPending, r.statusOf(request), "until the queued run starts")
	r.answer(request, approve)
	close(slow.release)
	model.next().say("first")
	model.next().say("second")
	r.rests(thread, engine.ThreadIdle)

	runs := must(r.Runs(r.ctx, thread))
	assert.True(t, runs[2].StartedAt.Before(runs[1].StartedAt))
	assert.Equal(t, 1, refund.count())
}

func TestASubagentKeepsItsSupervisorsGates(t *testing.T) {
	t.Parallel()
	refund := newProbe("refund")
	worker := gated("worker", calling(call("refund")), refund.Tool) // which would allow an edit
	r := newRig(t, newAgent(agent.Config{
		Name: "boss", Model: calling(ask("worker"), startTask("worker")),
		Gates:     map[string]agent.Gate{"refund": {Decisions: []agent.DecisionType{agent.Reject}}},
		Subagents: []agent.Subagent{{Agent: worker, AsTool: true}, {Agent: worker, Async: true}},
	}))
	for _, request := range r.pending(r.start("go"), 2) {
		assert.Equal(t, []string{"boss", "worker"}, request.Agents)
		assert.ErrorIs(t, r.tryAnswer(request, approve), engine.ErrInvalid)
	}
	assert.Zero(t, refund.count())
}

func TestGatesOnOneCallAllowOnlyWhatAllOfThemDo(t *testing.T) {
	t.Parallel()
	only := func(decisions ...agent.DecisionType) agent.Gate { return agent.Gate{Decisions: decisions} }
	idle := only(agent.Reject)
	idle.When = func(context.Context, json.RawMessage) (bool, error) { return false, nil }
	for name, c := range map[string]struct{ boss, worker, want agent.Gate }{
		"the subagent's is stricter": {only(), only(agent.Approve, agent.Reject), only(agent.Approve, agent.Reject)},
		"they overlap":               {only(agent.Approve, agent.Edit), only(agent.Reject, agent.Approve), only(agent.Approve)},
		"they share nothing":         {only(agent.Edit), only(agent.Approve), only(agent.Reject)},
		"one does not hold":          {only(agent.Approve), idle, only(agent.Approve)},
	} {
		t.Run(name, func(t *testing.T) {
			refund := newProbe("refund")
			worker := newAgent(agent.Config{Name: "worker", Model: calling(call("refund")), Tools: []tool.Tool{refund.Tool}, Gates: map[string]agent.Gate{"refund": c.worker}})
			r := newRig(t, newAgent(agent.Config{
				Name: "boss", Model: calling(ask("worker"), startTask("worker")), Gates: map[string]agent.Gate{"refund": c.boss},
				Subagents: []agent.Subagent{{Agent: worker, AsTool: true}, {Agent: worker, Async: true}},
			}))
			for _, request := range r.pending(r.start("go"), 2) {
				var review agent.Review
				require.NoError(t, json.Unmarshal(request.Value, &review))
				assert.Equal(t, c.want.Decisions, review.Allowed)
				assert.ErrorIs(t, r.tryAnswer(request, `{"type":"edit","edited_action":{"args":{}}}`), engine.ErrInvalid)
			}
		})
	}
}

func TestARequestCountsAfterItsGateIsGone(t *testing.T) {
	t.Parallel()
	refund, model := newProbe("refund"), calling(call("refund"))
	r := newRig(t, gated("solo", model, refund.Tool))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.restart(solo(model, refund.Tool))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject"}`)
	r.rests(thread, engine.ThreadIdle)
	assert.Zero(t, refund.count())
}

func TestAnApprovalLapsesWhenItsToolChanges(t *testing.T) {
	t.Parallel()
	refund, model := newProbe("refund"), calling(call("refund"))
	r := newRig(t, gated("solo", model, refund.Tool))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	changed := refund.Tool
	changed.Version = "2"
	r.restart(gated("solo", model, changed))
	old := r.pending(thread, 1)[0]
	r.answer(old, approve)
	r.rests(thread, engine.ThreadWaiting)

	assert.Zero(t, refund.count())
	assert.Equal(t, engine.RequestSuperseded, r.statusOf(old))
	r.answer(r.pending(thread, 1)[0], approve)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 1, refund.count())
}
