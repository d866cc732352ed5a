package engine_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func (r *rig) lastOf(thread, agentName string) string {
	r.t.Helper()
	for _, at := range must(r.History(r.ctx, thread, engine.HistoryQuery{})) {
		if at.Agent == agentName && len(at.Next) > 0 {
			return at.ID
		}
	}
	require.FailNow(r.t, "no checkpoint of "+agentName)
	return ""
}

func (r *rig) restartedTools(thread, checkpoint string) (names []string) {
	for _, e := range must(r.Repeats(r.ctx, thread, checkpoint, 0)).Effects.List {
		names = append(names, e.Tool)
	}
	return names
}

func TestRestartListsWhatAForkInsideASubagentDoesAgain(t *testing.T) {
	t.Parallel()
	stamp, seal, mail, late := newProbe("stamp"), newProbe("seal"), newProbe("mail"), newPuppet(t)
	mailer := newAgent(agent.Config{Name: "mailer", Model: calling(call("mail")), Tools: []tool.Tool{mail.Tool}})
	inner := newAgent(agent.Config{
		Name: "inner", Tools: []tool.Tool{newProbe("pay").Tool, stamp.Tool}, Gates: map[string]agent.Gate{"pay": {}},
		Subagents: []agent.Subagent{{Agent: mailer, Async: true}},
		Model:     calling(call("pay"), call("stamp"), scripted.Call("start_async_task", `{"subagent_type":"mailer","description":"Send it."}`)),
	})
	finished := newAgent(agent.Config{Name: "finished", Model: calling(call("seal")), Tools: []tool.Tool{seal.Tool}})
	chosen := newAgent(agent.Config{Name: "chosen", Model: late, Tools: []tool.Tool{newProbe("look").Tool}})
	r := newRig(t, boss("lead", calling(ask("stuck"), ask("finished"), ask("chosen")), boss("stuck", calling(ask("inner")), inner), finished, chosen))
	thread := r.start("go")
	turn := late.next()
	for _, p := range []*probe{stamp, seal, mail} {
		receive(t, p.entered)
	}
	turn.call(call("look"))
	late.next().say("done")
	r.rests(thread, engine.ThreadWaiting)
	r.rests(must(r.Tasks(r.ctx, thread))[0].ID, engine.ThreadIdle)

	at := r.lastOf(thread, "chosen")
	restart := must(r.Repeats(r.ctx, thread, at, 1))
	require.Len(t, restart.Calls, 1)
	assert.Equal(t, "stuck", restart.Calls[0].Label)
	assert.Len(t, restart.Tasks, 1)
	assert.Equal(t, 1, restart.Effects.Earlier)
	assert.ElementsMatch(t, []string{"stamp", "mail"}, r.restartedTools(thread, at))
	assert.Empty(t, r.restartedTools(thread, r.lastOf(thread, "lead")), "all of those follow the checkpoint")

	must(r.RunFrom(r.ctx, thread, at))
	late.next().say("done")
	receive(t, mail.entered)
	r.rests(thread, engine.ThreadWaiting)
	assert.Equal(t, []int{2, 2, 1}, []int{stamp.count(), mail.count(), seal.count()}, "what was listed ran again, and nothing else")
	// The new branch has the finished sibling's result, and the old one its effect.
	assert.Contains(t, r.restartedTools(thread, r.lastOf(thread, "lead")), "seal")
	assert.NotContains(t, r.restartedTools(thread, r.lastOf(thread, "chosen")), "seal")
}

func TestRestartListsWhatACallerDidAfterItsSubgraph(t *testing.T) {
	t.Parallel()
	inner := newAgent(agent.Config{Name: "inner", Model: calling(call("look")), Tools: []tool.Tool{newProbe("look").Tool}})
	outer := must(graph.New(graph.Config{
		Name: "outer", Keys: []graph.Key{agent.Messages}, Edges: []graph.Edge{{From: graph.Start, To: "work"}},
		Nodes: []graph.Node{{Name: "work", Subgraph: inner, Run: func(ctx context.Context, _ *graph.Call) (graph.Update, error) {
			act := func() (bool, error) { return true, nil }
			must(graph.Once(ctx, "reserve", act))
			must(inner.Graph().Invoke(ctx, agent.Say("go")))
			return nil, second(graph.Once(ctx, "charge", act))
		}}},
	}))
	r := newRig(t, agent.FromGraph(outer, "Books."))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"charge"}, r.restartedTools(thread, r.lastOf(thread, "inner")))
}
