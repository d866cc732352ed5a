package engine_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// streaming returns the text of the reply that is arriving.
func (r *rig) streaming(thread string) string {
	entries := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries
	if len(entries) == 0 || !entries[len(entries)-1].Streaming {
		return ""
	}
	return entries[len(entries)-1].Message.Text
}

func TestBadInputIsRefusedAndStartsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(calling()))
	for _, c := range []struct {
		input engine.Input
		kind  error
		want  string
	}{
		{engine.Input{Agent: "solo", Text: " \n\t"}, engine.ErrInvalid, "the message is empty"},
		{engine.Input{Agent: "sole", Text: "hi"}, engine.ErrNotFound, "use one of: solo"},
		{engine.Input{Agent: "solo", Text: "hi", Strategy: "barge"}, engine.ErrInvalid, "use enqueue"},
		{engine.Input{Agent: "solo", Update: graph.Update{total.Write(1)}}, engine.ErrInvalid, `no state key "total"`},
	} {
		_, err := r.Start(r.ctx, c.input)
		assert.ErrorIs(t, err, c.kind)
		assert.ErrorContains(t, err, c.want)
	}
	assert.Empty(t, must(r.Threads(r.ctx, engine.ThreadQuery{})))
	assert.ErrorIs(t, second(r.Send(r.ctx, "nowhere", engine.Input{Text: "hi"})), engine.ErrNotFound)
	empty := must(r.CreateThread(r.ctx, engine.NewThread{Agent: "solo"}))
	assert.ErrorIs(t, second(r.Continue(r.ctx, empty.ID)), engine.ErrConflict)
	assert.ErrorIs(t, second(r.RunFrom(r.ctx, empty.ID, "nowhere")), engine.ErrNotFound)
	assert.Empty(t, r.messages(empty.ID))
}

func TestARunOutlivesTheContextThatStartedIt(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	ctx, cancel := context.WithCancel(r.ctx)
	run := must(r.Start(ctx, engine.Input{Agent: "solo", Text: "  two\n lines "}))
	cancel()
	model.next().say("hello")
	assert.Equal(t, engine.RunSuccess, must(r.Wait(r.ctx, run.ID)).Status)
	assert.Equal(t, "two lines", must(r.Thread(r.ctx, run.ThreadID)).Title)
}

func TestEachStrategyOnABusyThread(t *testing.T) {
	t.Parallel()
	const (
		success = engine.RunSuccess
		stopped = engine.RunStopped
	)
	for strategy, want := range map[engine.Strategy]struct {
		lines []string
		runs  []engine.RunStatus
	}{
		engine.Enqueue:   {[]string{"human: one", "ai: ok", "human: two", "ai: ok", "human: three", "ai: ok"}, []engine.RunStatus{success, success, success}},
		engine.Reject:    {[]string{"human: one", "ai: ok", "human: two", "ai: ok"}, []engine.RunStatus{success, success}},
		engine.Interrupt: {[]string{"human: one", "ai: par (stopped)", "human: two", "human: three", "ai: ok"}, []engine.RunStatus{stopped, stopped, success}},
		engine.Rollback:  {[]string{"human: three", "ai: ok"}, []engine.RunStatus{success}},
	} {
		t.Run(string(strategy), func(t *testing.T) {
			model := newPuppet(t)
			r := newRig(t, solo(model))
			thread := r.start("one")
			first := model.next()
			first.emit(llm.Chunk{Text: "par"})
			r.send(thread, "two", engine.Enqueue)
			assert.Equal(t, []string{"human: two"}, linesOf(must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Queued))

			_, err := r.Send(r.ctx, thread, engine.Input{Text: "three", Strategy: strategy})
			if strategy == engine.Reject {
				require.ErrorIs(t, err, engine.ErrConflict)
			} else {
				require.NoError(t, err)
			}
			first.say("ok")
			for _, status := range want.runs[1:] {
				if status == success {
					model.next().say("ok")
				}
			}
			if strategy == engine.Rollback {
				model.next().say("ok")
			}
			r.rests(thread, engine.ThreadIdle)
			r.restart()
			assert.Equal(t, want.lines, r.lines(thread))
			assert.Equal(t, want.runs, r.runStatuses(thread))
		})
	}
}

func TestStopKeepsTheTextAndTheNextTurnIsValid(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("go")
	speak := func(turn *turn, words ...string) {
		for _, word := range words {
			turn.emit(llm.Chunk{Text: word})
		}
		require.NoError(t, r.Stop(r.ctx, thread))
		assert.Error(t, turn.ctx.Err())
		assert.Equal(t, engine.ThreadStopped, must(r.Thread(r.ctx, thread)).Status)
	}
	speak(model.next(), "Once ", "upon")
	r.restart()
	assert.Equal(t, []string{"human: go", "ai: Once upon (stopped)"}, r.lines(thread))

	must(r.Continue(r.ctx, thread))
	turn := model.next()
	assert.Equal(t, []string{"human: go"}, turn.lines())
	speak(turn, "Twice")

	r.send(thread, "enough", engine.Enqueue)
	turn = model.next()
	assert.Equal(t, []string{"human: go", "ai: Twice (stopped)", "human: enough"}, turn.lines())
	turn.say("ok")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"human: go", "ai: Once upon (stopped)", "ai: Twice (stopped)", "human: enough", "ai: ok"}, r.lines(thread))
}

func TestACallThatIgnoresAStopWritesNothingLater(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	model.deaf = true
	work := newProbe("work")
	r := newRigWith(t, engine.Config{Agents: []*agent.Agent{solo(model, work.Tool)}, StopGrace: time.Millisecond})
	thread := r.start("one")
	old := model.next()
	old.emit(llm.Chunk{Text: "early"})
	r.send(thread, "two", engine.Interrupt)
	model.next().say("new")
	r.rests(thread, engine.ThreadIdle)
	events := must(r.Events(r.ctx, thread, 0, 0))

	old.emit(llm.Chunk{Text: "late"})
	old.call(call("work"))
	r.restart()
	assert.Equal(t, []string{"human: one", "ai: early (stopped)", "human: two", "ai: new"}, r.lines(thread))
	assert.Equal(t, events, must(r.Events(r.ctx, thread, 0, 0)))
	assert.Zero(t, work.count())
}

func TestARunWithoutItsLeaseCannotSave(t *testing.T) {
	t.Parallel()
	entered, release, refused := make(chan bool), make(chan bool), make(chan error)
	var effects atomic.Int32
	deaf := newGraph(line("", graph.Node{Name: "deaf", Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
		entered <- true
		<-release
		refused <- second(graph.Once(context.WithoutCancel(ctx), "late", func() (int32, error) { return effects.Add(1), nil }))
		return graph.Update{trail.Add("late")}, nil
	}}))
	r := newRigWith(t, engine.Config{Agents: []*agent.Agent{agent.FromGraph(deaf, "")}, StopGrace: time.Millisecond})
	thread := r.start("go")
	receive(t, entered)
	require.NoError(t, r.Stop(r.ctx, thread))
	close(release)

	assert.ErrorContains(t, receive(t, refused), "the run has ended")
	assert.Zero(t, effects.Load())
	assert.Empty(t, r.trail(thread))
}

// cutOff leaves a thread whose subagent's tool was cut off, in one of the ways that can happen.
func cutOff(t *testing.T, how string, idempotent bool) (r *rig, thread string, charge *probe) {
	charge = heldProbe("charge")
	charge.Idempotent = idempotent
	worker := newAgent(agent.Config{Name: "worker", Model: calling(call("charge")), Tools: []tool.Tool{charge.Tool}})
	r = newRig(t, boss("boss", calling(ask("worker")), worker))
	thread = r.start("go")
	charge.entered <- receive(t, charge.entered)
	if how == "stop" {
		require.NoError(t, r.Stop(r.ctx, thread))
		close(charge.release)
		must(r.Continue(r.ctx, thread))
	} else {
		require.NoError(t, r.Close())
		close(charge.release)
		r.open()
	}
	return r, thread, charge
}

func TestAToolThatWasCutOffRunsAgainOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stop", "restart"} {
		t.Run(how+", result given", func(t *testing.T) {
			r, thread, charge := cutOff(t, how, false)
			request := r.pending(thread, 1)[0]
			assert.JSONEq(t, `{"type":"unknown_outcome","tool":"charge","args":{}}`, string(request.Value))
			for _, bad := range []string{`{}`, `{"retry":false}`, `{"result":1}`, `{"retry":true,"result":"x"}`} {
				assert.ErrorIs(t, r.tryAnswer(request, bad), engine.ErrInvalid, bad)
			}
			r.answer(request, `{"result":"it went through"}`)
			r.rests(thread, engine.ThreadIdle)
			assert.Equal(t, "ai: it went through", r.lastLine(thread))
			assert.Equal(t, 1, charge.count())
		})
		t.Run(how+", retried", func(t *testing.T) {
			r, thread, charge := cutOff(t, how, false)
			r.answer(r.pending(thread, 1)[0], `{"retry":true}`)
			r.rests(thread, engine.ThreadIdle)
			assert.Equal(t, "ai: charge done", r.lastLine(thread))
			assert.Equal(t, receive(t, charge.entered), receive(t, charge.entered), "the call keeps its id")
		})
		t.Run(how+", idempotent", func(t *testing.T) {
			r, thread, charge := cutOff(t, how, true)
			r.rests(thread, engine.ThreadIdle)
			assert.Equal(t, 2, charge.count())
		})
	}
}

func TestNewInputSaysThatACutOffToolMayHaveActed(t *testing.T) {
	t.Parallel()
	model, charge, quick := newPuppet(t), heldProbe("charge"), newProbe("quick")
	r := newRig(t, solo(model, charge.Tool, quick.Tool))
	thread := r.start("go")
	model.next().call(call("charge"), call("quick"))
	receive(t, charge.entered)
	r.until(thread, func() bool { return r.lastLine(thread) == "tool: quick done" })
	r.send(thread, "never mind", engine.Interrupt)

	messages := model.next().Messages
	require.Len(t, messages, 5)
	assert.True(t, messages[2].Failed)
	assert.Contains(t, messages[2].Text, "may have taken effect")
	assert.Equal(t, "quick done", messages[3].Text)
	assert.Equal(t, 1, charge.count())
}

func TestEachTimeOutAsksAgain(t *testing.T) {
	t.Parallel()
	var attempts atomic.Int32
	charge := tool.New("charge", "", func(context.Context, noArgs) (string, error) {
		if attempts.Add(1) < 3 {
			return "", fmt.Errorf("timed out: %w", tool.ErrCutOff)
		}
		return "charged", nil
	})
	r := newRig(t, solo(calling(call("charge")), charge))
	thread := r.start("go")
	for want := range 2 {
		r.rests(thread, engine.ThreadWaiting)
		assert.EqualValues(t, want+1, attempts.Load())
		request := r.pending(thread, 1)[0]
		assert.Contains(t, string(request.Value), "timed out")
		r.answer(request, `{"retry":true}`)
	}
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: charged", r.lastLine(thread))
}

func TestARestartResumesActiveAndQueuedRunsInOrder(t *testing.T) {
	t.Parallel()
	model, work := newPuppet(t), newProbe("work")
	r := newRig(t, solo(model, work.Tool))
	thread := r.start("one")
	model.next().call(call("work"))
	model.next().emit(llm.Chunk{Text: "lost"})
	r.until(thread, func() bool { return r.streaming(thread) == "lost" })
	r.send(thread, "two", engine.Enqueue)
	r.restart()

	turn := model.next()
	assert.Empty(t, r.streaming(thread))
	turn.say("first")
	model.next().say("second")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"human: one", "ai: [work]", "tool: work done", "ai: first", "human: two", "ai: second"}, r.lines(thread))
	assert.Equal(t, 1, work.count())
}

func TestAMissingAgentFailsItsRunsByNameAndLosesNoMessage(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("one")
	model.next()
	r.send(thread, "two", engine.Enqueue)
	r.send(thread, "three", engine.Enqueue)
	r.restart(newAgent(agent.Config{Name: "other"}))
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, `no agent named "solo"`)
	assert.Equal(t, []string{"human: two", "human: three"}, linesOf(must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Queued))

	r.restart(solo(model))
	must(r.Continue(r.ctx, thread))
	assert.Equal(t, []string{"human: one", "human: two", "human: three"}, model.next().lines())
}

func TestOpenRefusesABadConfig(t *testing.T) {
	t.Parallel()
	r := newFileRig(t, solo(nil))
	for want, config := range map[string]engine.Config{
		"another Atelier process": {DB: r.config.DB},
		"at least 2":              {DB: r.config.DB, Workers: 1},
		"two different agents":    {DB: r.config.DB, Agents: []*agent.Agent{solo(nil), solo(nil)}},
		"no database":             {},
		"use at least 1s":         {DB: r.config.DB, Lease: time.Millisecond},
		"nothing would run":       {DB: r.config.DB, NoRuns: true},
	} {
		assert.ErrorContains(t, second(engine.Open(r.ctx, config)), want)
	}
}

func TestThreadsArePagedNewestFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(calling()), newAgent(agent.Config{Name: "other"}))
	a, b, c := r.start("a"), r.start("b"), r.start("c")
	other := must(r.CreateThread(r.ctx, engine.NewThread{Agent: "other"})).ID
	ids := func(query engine.ThreadQuery) (ids []string) {
		for _, thread := range must(r.Threads(r.ctx, query)) {
			ids = append(ids, thread.ID)
		}
		return ids
	}
	assert.Equal(t, []string{other, c}, ids(engine.ThreadQuery{Limit: 2}))
	assert.Equal(t, []string{b, a}, ids(engine.ThreadQuery{Before: c}))
	assert.Equal(t, []string{c, b, a}, ids(engine.ThreadQuery{Agent: "solo"}))
}
