package engine_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

// asking starts a thread whose tool waits for a form. Calling giveUp ends the tool's wait.
func asking(t *testing.T) (r *rig, request engine.Request, giveUp func()) {
	cancels := make(chan func(), 2)
	r = newRig(t, solo(calling(call("form")), tool.New("form", "", func(ctx context.Context, _ noArgs) (string, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		cancels <- cancel
		answer, err := agent.Elicit(ctx, agent.Elicitation{Fields: json.RawMessage(`{"type":"object","required":["n"]}`)})
		return string(answer.Action) + string(answer.Content), err
	})))
	return r, r.pending(r.start("go"), 1)[0], receive(t, cancels)
}

func TestALiveRequestKeepsItsCallAndItsSlot(t *testing.T) {
	t.Parallel()
	r, request, _ := asking(t)
	used, _ := r.Slots()
	assert.Equal(t, 1, used)
	for _, bad := range []string{`{"action":"accept"}`, `{"action":"accept","content":{}}`, `{"action":"decline","content":{"n":1}}`, `true`} {
		require.ErrorIs(t, r.tryAnswer(request, bad), engine.ErrInvalid, bad)
	}
	r.answer(request, `{"action":"accept","content":{"n":1}}`)
	r.rests(request.ThreadID, engine.ThreadIdle)
	assert.Equal(t, []string{"human: go", "ai: [form]", `tool: accept{"n":1}`, `ai: accept{"n":1}`}, r.lines(request.ThreadID))
}

func TestALiveRequestEndsWithItsCall(t *testing.T) {
	t.Parallel()
	t.Run("a restart cuts it off", func(t *testing.T) {
		r, request, _ := asking(t)
		r.restart()
		r.rests(request.ThreadID, engine.ThreadWaiting)
		assert.Equal(t, engine.RequestCancelled, r.statusOf(request))
		assert.Contains(t, string(r.pending(request.ThreadID, 1)[0].Value), graph.UnknownOutcomeType)
	})
	t.Run("a stop", func(t *testing.T) {
		r, request, _ := asking(t)
		require.NoError(t, r.Stop(r.ctx, request.ThreadID))
		r.rests(request.ThreadID, engine.ThreadStopped)
		require.ErrorIs(t, r.tryAnswer(request, `{"action":"decline"}`), engine.ErrConflict)
	})
	t.Run("the tool gives up", func(t *testing.T) {
		r, request, giveUp := asking(t)
		giveUp()
		r.rests(request.ThreadID, engine.ThreadIdle)
		assert.Equal(t, engine.RequestCancelled, r.statusOf(request))
	})
	t.Run("queued input supersedes it", func(t *testing.T) {
		r, request, _ := asking(t)
		r.send(request.ThreadID, "never mind", engine.Enqueue)
		assert.Equal(t, engine.RequestSuperseded, r.statusOf(request))
		r.pending(request.ThreadID, 1)
		assert.Equal(t, []string{"tool: cancel", "ai: cancel", "human: never mind"}, r.lines(request.ThreadID)[2:5])
	})
}
