package engine_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
)

func TestARestartWithdrawsTheReplyThatItCutOff(t *testing.T) {
	t.Parallel()
	for _, where := range []string{"the agent", "a subagent"} {
		t.Run(where, func(t *testing.T) {
			model := newPuppet(t)
			a := newAgent(agent.Config{Name: "writer", Model: model})
			if where == "a subagent" {
				a = boss("lead", calling(ask("writer")), a)
			}
			r := newRig(t, a)
			thread := r.start("go")
			logged := func(kind engine.EventType) []engine.Event {
				return slices.DeleteFunc(must(r.Events(r.ctx, thread, 0, 0)), func(e engine.Event) bool { return e.Type != kind })
			}
			model.next().emit(llm.Chunk{Text: "Half a"})
			r.until(thread, func() bool { return len(logged(engine.EventTokens)) > 0 })
			r.restart()
			model.next() // it shows nothing, so the next restart has nothing to withdraw
			r.restart()
			model.next().say("A whole reply.")
			r.rests(thread, engine.ThreadIdle)

			shown, withdrawn := logged(engine.EventTokens)[0], logged(engine.EventRetry)
			require.Len(t, withdrawn, 1)
			assert.Equal(t, []string{shown.MessageID, shown.Subject, shown.Namespace}, []string{withdrawn[0].MessageID, withdrawn[0].Subject, withdrawn[0].Namespace})
		})
	}
}
