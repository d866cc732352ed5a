package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

func as(user string) graph.RunContext { return graph.RunContext{"user": must(json.Marshal(user))} }

var whoami = tool.New("whoami", "", func(ctx context.Context, _ noArgs) (string, error) {
	return graph.ContextValue[string](ctx, "user")
})

func TestAContextLastsUntilInputBringsAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t, boss("lead", calling(ask("teller")), gated("teller", calling(call("whoami")), whoami)))
	thread := must(r.CreateThread(r.ctx, engine.NewThread{Agent: "lead"})).ID
	heard := func() string {
		r.rests(thread, engine.ThreadWaiting)
		r.restart()
		r.answer(r.pending(thread, 1)[0], approve)
		r.rests(thread, engine.ThreadIdle)
		return r.lastLine(thread)
	}
	sent := func(values graph.RunContext) string {
		must(r.Send(r.ctx, thread, engine.Input{Text: "who?", Context: values}))
		return heard()
	}
	assert.Equal(t, "ai: first", sent(as("first")))
	point := r.newestIn(thread, "teller", agent.ToolsNode)
	assert.Equal(t, "ai: first", sent(nil))
	assert.Equal(t, "ai: second", sent(as("second")))
	assert.Contains(t, sent(graph.RunContext{}), `has no "user"`)
	must(r.RunFrom(r.ctx, thread, point))
	assert.Equal(t, "ai: first", heard(), "a fork runs for whoever its checkpoint did")

	for _, bad := range []graph.RunContext{{"user": []byte("bare")}, as(strings.Repeat("x", 40_000))} {
		require.ErrorIs(t, second(r.Send(r.ctx, thread, engine.Input{Text: "who?", Context: bad})), engine.ErrInvalid)
	}
}

func TestATaskAndItsWakeUpRunForWhoeverStartedIt(t *testing.T) {
	t.Parallel()
	lead, worker := newPuppet(t), newPuppet(t)
	r := newRig(t, supervisor("lead", lead, newAgent(agent.Config{Name: "worker", Model: worker})))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "lead", Text: "go", Context: as("first")})).ThreadID
	lead.next().call(startTask("worker"))
	lead.next().say("started")
	must(r.Send(r.ctx, thread, engine.Input{Text: "hello", Context: as("second")}))
	lead.next().say("hello")
	r.rests(thread, engine.ThreadIdle)
	turn := worker.next()
	assert.Equal(t, as("first"), graph.RunContextOf(turn.ctx))
	turn.say("done")
	assert.Equal(t, as("first"), graph.RunContextOf(lead.next().ctx))
	assert.Equal(t, as("second"), must(r.Thread(r.ctx, thread)).Context)
}
