package engine_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

func transient(text string, after time.Duration) error {
	return &llm.TransientError{Err: errors.New(text), RetryAfter: after}
}

func TestEachModelIsRetriedAndThenTheNextTakesOver(t *testing.T) {
	t.Parallel()
	first, second, third := newPuppet(t), newPuppet(t), newPuppet(t)
	r := newRig(t, solo(llm.With(first, llm.Settings{MaxRetries: 2, Fallbacks: []llm.Model{second, third}})))
	thread := r.start("go")
	first.next().fail(transient("reset", 0))
	first.next().fail(transient("slow down", 3*time.Millisecond))
	first.next().fail(transient("reset again", 0))
	second.next().fail(errors.New("wrong key"))
	third.next().say("at last")
	r.rests(thread, engine.ThreadIdle)

	retries := r.messages(thread)[1].Extra.Retries
	require.Len(t, retries, 4)
	assert.InDelta(t, 440*time.Millisecond, retries[0].Wait, float64(65*time.Millisecond), "half a second, less its jitter")
	assert.Equal(t, []llm.Retry{
		{Error: "slow down", Next: "test:puppet", Wait: 3 * time.Millisecond},
		{Error: "reset again", Next: "test:puppet", Fallback: true},
		{Error: "wrong key", Next: "test:puppet", Fallback: true},
	}, retries[1:])

	r.send(thread, "again", engine.Enqueue)
	first.next().fail(transient("quota", time.Hour))
	second.next().fail(errors.New("wrong key"))
	third.next().fail(errors.New("no such model"))
	assert.Equal(t, "quota (the server asks to wait 1h0m0s)\nwrong key\nno such model", r.rests(thread, engine.ThreadFailed).Error)
}

func TestASilentModelIsGivenUpOn(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(llm.With(newPuppet(t), llm.Settings{MaxRetries: 1, IdleTimeout: time.Millisecond})))
	failure := r.rests(r.start("go"), engine.ThreadFailed).Error
	assert.Equal(t, "test:puppet sent nothing for 1ms; check its server, or raise idle_timeout (tried 2 times)", failure)
}

func TestStopEndsTheWaitForARetryAndKeepsNoWithdrawnText(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("go")
	attempt := model.next()
	attempt.emit(llm.Chunk{Text: "withdrawn"})
	attempt.fail(transient("slow down", time.Minute))
	r.until(thread, func() bool { return len(r.eventsOf(thread, engine.EventRetry)) == 1 })
	require.NoError(t, r.Stop(r.ctx, thread))
	assert.Equal(t, []string{"human: go"}, r.lines(thread))
}

func TestAnUnknownCostIsNotZero(t *testing.T) {
	t.Parallel()
	usage := llm.Usage{Input: 1_000_000, CacheRead: 500_000, CacheWrite: 250_000, Output: 100_000}
	price := &llm.Price{Input: 4, Output: 20, CacheRead: 1, CacheWrite: 8}
	for name, c := range map[string]struct {
		price *llm.Price
		usage llm.Usage
		want  *float64
	}{
		"priced":   {price, usage, new(5.5)},
		"no price": {nil, usage, nil},
		"no usage": {price, llm.Usage{}, nil},
		"free":     {&llm.Price{}, llm.Usage{}, new(0.0)},
	} {
		model := newPuppet(t)
		r := newRig(t, solo(llm.With(model, llm.Settings{Price: c.price})))
		thread := r.start("go")
		model.next().reply <- played{message: llm.Message{Text: "hi", Usage: c.usage}}
		r.rests(thread, engine.ThreadIdle)
		r.restart()
		assert.Equal(t, c.want, r.messages(thread)[1].Cost, name)
	}
}

func TestACallThatTheModelDidNotFinishDoesNotRun(t *testing.T) {
	t.Parallel()
	for ending, whole := range map[llm.Ending]int{llm.CutOff: 1, llm.Refused: 0} {
		model, first, last := newPuppet(t), newProbe("first"), newProbe("last")
		r := newRig(t, gated("solo", model, last.Tool, first.Tool))
		r.start("go")
		model.next().reply <- played{message: llm.Message{Ending: ending, ToolCalls: []llm.ToolCall{call("first"), call("last")}}}
		assert.Contains(t, model.next().last().Text, "did not run")
		assert.Equal(t, []int{whole, 0}, []int{first.count(), last.count()})
	}
}

func TestASupervisorHearsThatAReportWasCutOff(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, boss("boss", calling(ask("solo")), solo(model)))
	thread := r.start("go")
	model.next().reply <- played{message: llm.Message{Text: "The total is 1", Ending: llm.CutOff}}
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: The total is 1\n\n[This reply was cut off at the token limit.]", r.lastLine(thread))
}

func TestARunKeepsItsAgentsAndTheNextTakesTheNewOnes(t *testing.T) {
	t.Parallel()
	model, work := newPuppet(t), newProbe("work")
	r := newRig(t, newAgent(agent.Config{Name: "solo", Prompt: "old", Model: model, Tools: []tool.Tool{work.Tool}}))
	thread := r.start("go")
	first := model.next()
	require.NoError(t, r.SetAgents([]*agent.Agent{newAgent(agent.Config{Name: "solo", Prompt: "new", Model: model})}))
	require.ErrorIs(t, r.SetAgents([]*agent.Agent{solo(nil), solo(nil)}), engine.ErrInvalid)
	first.call(call("work"))
	second := model.next()
	assert.Equal(t, []string{"old", "work done"}, []string{second.System, second.last().Text})
	second.say("done")
	r.send(thread, "again", engine.Enqueue)
	assert.Equal(t, "new", model.next().System)
}

func TestACutOffToolThatHasGoneIsSaidToMaybeHaveActed(t *testing.T) {
	t.Parallel()
	pay := heldProbe("pay")
	r := newRig(t, solo(calling(call("pay")), pay.Tool))
	thread := r.start("go")
	receive(t, pay.entered)
	r.restart(solo(calling()))
	r.rests(thread, engine.ThreadIdle)
	assert.Contains(t, r.lastLine(thread), "It may have taken effect")
}
