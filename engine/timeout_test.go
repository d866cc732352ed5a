package engine_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// These run on synctest's clock, which moves only when everything waits.

const allowed = 20 * time.Second

func (r *rig) statusAfter(wait time.Duration, thread string) engine.ThreadStatus {
	time.Sleep(wait)
	synctest.Wait()
	return must(r.Thread(r.ctx, thread)).Status
}

func TestATimeOutStopsAsAStopDoes(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		model, pay := newPuppet(t), heldProbe("pay")
		r := newRig(t, solo(model, pay.Tool).WithTimeout(allowed))
		thread := r.start("go")
		model.next().emit(llm.Chunk{Text: "So far"})
		got := r.rests(thread, engine.ThreadFailed)
		assert.True(t, got.TimedOut)
		assert.Contains(t, got.Error, "solo worked for longer than its timeout of 20s")
		assert.Equal(t, "ai: So far (stopped)", r.lastLine(thread))

		must(r.Continue(r.ctx, thread))
		model.next().call(call("pay"))
		r.rests(thread, engine.ThreadFailed)
		must(r.Continue(r.ctx, thread))
		assert.Contains(t, string(r.pending(thread, 1)[0].Value), "unknown_outcome")
		r.rests(thread, engine.ThreadWaiting)
		assert.Equal(t, []engine.RunStatus{engine.RunTimedOut, engine.RunTimedOut, engine.RunPaused}, r.runStatuses(thread))
		assert.Equal(t, 1, pay.count())
	})
}

func TestATimeOutEndsARunWhoseToolIgnoresIt(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		release := make(chan bool)
		defer close(release)
		hung := tool.New("hung", "", func(context.Context, noArgs) (string, error) { <-release; return "late", nil })
		r := newRig(t, solo(calling(call("hung")), hung).WithTimeout(allowed))
		assert.True(t, r.rests(r.start("go"), engine.ThreadFailed).TimedOut)
		synctest.Wait()
		used, _ := r.Slots()
		assert.Zero(t, used+r.RunningTools())
	})
}

func TestTimeCountsAcrossARestartButNotWhileDownOrWaitingForAPerson(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		model := newPuppet(t)
		form := tool.New("form", "", func(ctx context.Context, _ noArgs) (string, error) {
			_, err := agent.Elicit(ctx, agent.Elicitation{Fields: json.RawMessage(`{"type":"object"}`)})
			return "filled", err
		})
		r := newRig(t, gated("clerk", model, form).WithTimeout(allowed))
		thread := r.start("go")
		model.next().call(call("form"))
		assert.Equal(t, engine.ThreadWaiting, r.statusAfter(10*allowed, thread), "at the gate")
		r.answer(r.pending(thread, 1)[0], approve)
		assert.Equal(t, engine.ThreadBusy, r.statusAfter(10*allowed, thread), "at the form")
		r.answer(r.pending(thread, 1)[0], `{"action":"decline"}`)
		assert.Equal(t, engine.ThreadBusy, r.statusAfter(allowed/2, thread))

		require.NoError(t, r.Close())
		time.Sleep(10 * allowed)
		r.open()
		assert.Equal(t, engine.ThreadBusy, r.statusAfter(allowed/2-time.Second, thread))
		assert.Equal(t, engine.ThreadFailed, r.statusAfter(2*time.Second, thread))
	})
}

func TestATaskThatTimesOutEndsItsOwnAndItsSupervisorHearsOnce(t *testing.T) {
	t.Parallel()
	simulated(t, func(t *testing.T) {
		top, middle := newPuppet(t), newPuppet(t)
		r := newRig(t, supervisor("boss", top, supervisor("worker", middle, solo(newPuppet(t))).WithTimeout(allowed)))
		m := &team{rig: r, boss: top, thread: must(r.CreateThread(r.ctx, engine.NewThread{Agent: "boss"})).ID}
		id := m.launch()
		middle.next().call(startTask("solo"))
		middle.next()

		assert.Contains(t, m.hears("timeout").Text, "longer than its timeout")
		assert.Contains(t, r.becomes(id, engine.TaskTimedOut).Error, "longer than its timeout")
		r.becomes(must(r.Tasks(r.ctx, id))[0].ID, engine.TaskCancelled)
		synctest.Wait()
		assert.Len(t, r.notices(m.thread), 1)

		m.order(updateCall(id, "again"))
		middle.next().say("done")
		m.hears("success")
	})
}
