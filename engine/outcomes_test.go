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
	"atelier/models/dbtest"
)

func TestOnceMayBeNamedAfterItsTool(t *testing.T) {
	t.Parallel()
	var paid atomic.Int32
	refund := tool.New("refund", "Refunds.", func(ctx context.Context, _ noArgs) (string, error) {
		return graph.Once(ctx, "refund", func() (string, error) { paid.Add(1); return "paid", nil })
	})
	r := newRig(t, solo(calling(call("refund")), refund))
	r.rests(r.start("go"), engine.ThreadIdle)
	assert.EqualValues(t, 1, paid.Load())
}

func TestACutOffToolThatHasChangedAsksAboutItsOutcomeFirst(t *testing.T) {
	t.Parallel()
	pay := heldProbe("pay")
	r := newRig(t, gated("solo", calling(call("pay")), pay.Tool))
	thread := r.start("go")
	r.answer(r.pending(thread, 1)[0], approve)
	receive(t, pay.entered)
	mended := pay.Tool
	mended.Version = "the script was mended"
	r.restart(gated("solo", calling(call("pay")), mended))
	request := r.pending(thread, 1)[0]
	assert.Contains(t, string(request.Value), graph.UnknownOutcomeType)
	close(pay.release)
	r.answer(request, `{"retry":true}`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: pay done", r.lastLine(thread))
	assert.Equal(t, 2, pay.count())
}

func TestAnAnswerThatWasTakenIsNotCalledUnanswered(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 2)
	id := m.launch()
	m.worker.next().call(call("pay"))
	request := m.pending(m.thread, 1)[0]
	m.hears("waiting")
	m.launch() // takes the one shared slot
	other := m.worker.next()
	m.answer(request, `{"type":"reject","message":"never pay this vendor"}`)
	m.order(updateCall(id, "use a table"))
	other.say("done")
	m.hears("success")
	assert.Contains(t, strings.Join(m.worker.next().lines(), "\n"), "never pay this vendor")
}

func TestAnAnswersSpareRunDoesNotRetryAFailure(t *testing.T) {
	t.Parallel()
	model, pay, slow := newPuppet(t), newProbe("pay"), heldProbe("slow")
	r := newRig(t, gated("solo", model, pay.Tool, slow.Tool))
	thread := r.start("go")
	model.next().call(call("pay"), call("slow"))
	r.answer(r.pending(thread, 1)[0], approve)
	receive(t, pay.entered)
	close(slow.release)
	model.next().fail(errors.New("bad key"))
	require.Equal(t, "bad key", r.rests(thread, engine.ThreadFailed).Error)
	assert.Equal(t, []engine.RunStatus{engine.RunFailed, engine.RunFailed}, r.runStatuses(thread))
}

func TestASupersededSubagentRequestSaysNothingWasApproved(t *testing.T) {
	t.Parallel()
	lead, pay := newPuppet(t), newProbe("pay")
	r := newRig(t, boss("boss", lead, gated("worker", calling(call("pay")), pay.Tool)))
	thread := r.start("go")
	lead.next().call(ask("worker"))
	r.rests(thread, engine.ThreadWaiting)
	r.send(thread, "approved", engine.Enqueue)
	assert.Contains(t, strings.Join(lead.next().lines(), "\n"), "Nothing was approved")
}

func TestATasksDecisionIsNotApprovedWhileItWaits(t *testing.T) {
	t.Parallel()
	m := newTeam(t, "", 0)
	id := m.launch()
	m.worker.next().call(call("pay"), call("pay"))
	requests := m.pending(m.thread, 2)
	m.hears("waiting")
	m.answer(requests[0], approve)
	notice := m.hears("waiting")
	assert.NotContains(t, notice.Text, "<decision>approved</decision>")
	assert.Equal(t, engine.Undecided, must(m.Task(m.ctx, id)).Decision)
}

func TestASupervisorIsReachableBehindAResumedWakeUp(t *testing.T) {
	t.Parallel()
	dbtest.UseFiles(t) // only there does the older thread get the slot at a restart
	m := newTeam(t, "", 2)
	first, older := m.thread, m.launch()
	m.worker.next().say("done")
	m.hears("success")
	m.thread = must(m.CreateThread(m.ctx, engine.NewThread{Agent: "boss"})).ID
	m.launch()
	m.worker.next().say("done")
	m.boss.next() // the wake-up is active, in the one shared slot
	second := m.thread
	m.thread = first
	m.order(updateCall(older, "a long job")) // queued for lack of a slot
	m.thread = second
	m.restart()
	m.worker.next() // the older thread has taken the shared slot
	m.send(m.thread, "hello?", engine.Enqueue)
	m.boss.next().say("noted")
	assert.Equal(t, "hello?", m.boss.next().last().Text)
}

func TestACancelledTaskIsReportedOnce(t *testing.T) {
	t.Parallel()
	top, mid, leaf := newPuppet(t), newPuppet(t), newPuppet(t)
	r := newRig(t, supervisor("top", top, supervisor("mid", mid, newAgent(agent.Config{Name: "leaf", Model: leaf}))))
	thread := r.start("go")
	top.next().call(startTask("mid"))
	top.next().say("ok")
	mid.next().call(startTask("leaf"))
	mid.next().say("ok")
	leaf.next()
	r.rests(thread, engine.ThreadIdle)
	midID := must(r.Tasks(r.ctx, thread))[0].ID
	leafID := must(r.Tasks(r.ctx, midID))[0].ID
	require.NoError(t, r.Stop(r.ctx, midID))
	top.next().say("noted")
	r.rests(thread, engine.ThreadIdle)
	r.send(leafID, "go on", engine.Enqueue)
	turn := leaf.next()
	assert.Equal(t, engine.TaskCancelled, must(r.Task(r.ctx, midID)).Status)
	turn.say("result")
	r.becomes(leafID, engine.TaskSuccess)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"notice: mid cancelled"}, r.notices(thread))
}
