package engine_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func (r *rig) effects(thread string, query engine.EffectQuery) (lines []string) {
	for _, e := range must(r.ToolEffects(r.ctx, thread, query)).List {
		lines = append(lines, fmt.Sprintf("%s %s%s %s", e.Agent, e.Tool, e.Args, e.Outcome))
	}
	return lines
}

func TestToolEffectsSayWhatRanAndWithWhichArguments(t *testing.T) {
	t.Parallel()
	model, look, slow := newPuppet(t), newProbe("look"), heldProbe("slow")
	look.Idempotent = true
	broken := tool.New("broken", "Fails.", func(context.Context, noArgs) (string, error) { return "", errors.New("no") })
	r := newRig(t, gated("solo", model, newProbe("pay").Tool, look.Tool, broken, slow.Tool))
	thread := r.start("go")
	model.next().call(scripted.Call("pay", `{"sum":9}`))
	r.answer(r.pending(thread, 1)[0], `{"type":"edit","edited_action":{"args":{"sum":5}}}`)
	model.next().call(scripted.Call("pay", `{"sum":7}`), call("look"), call("broken"))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject"}`)
	model.next().call(call("slow"))
	receive(t, slow.entered)

	before := []string{`solo pay{"sum":5} done`, `solo broken{} failed`}
	assert.Equal(t, append(before, "solo slow{} running"), r.effects(thread, engine.EffectQuery{}))
	assert.NoError(t, r.Stop(r.ctx, thread))
	assert.Equal(t, append(before, "solo slow{} unknown"), r.effects(thread, engine.EffectQuery{}))
	assert.Equal(t, []string{"solo slow{} unknown"}, r.effects(thread, engine.EffectQuery{After: r.before(thread, agent.ToolsNode).ID}))
	newest := must(r.ToolEffects(r.ctx, thread, engine.EffectQuery{Limit: 2}))
	assert.Equal(t, 1, newest.Earlier)
	assert.Equal(t, "Error: no", newest.List[0].Result)
	assert.ErrorIs(t, second(r.ToolEffects(r.ctx, thread, engine.EffectQuery{After: "nowhere"})), engine.ErrNotFound)
}

func TestToolEffectsIncludeTasksAndOutlastARollback(t *testing.T) {
	t.Parallel()
	model, slow := newPuppet(t), heldProbe("slow")
	mailer := newAgent(agent.Config{Name: "mailer", Model: calling(call("mail")), Tools: []tool.Tool{newProbe("mail").Tool}})
	r := newRig(t, newAgent(agent.Config{Name: "lead", Model: model, Tools: []tool.Tool{slow.Tool}, Subagents: []agent.Subagent{{Agent: mailer, Async: true}}}))
	thread := r.start("go")
	model.next().call(scripted.Call("start_async_task", `{"subagent_type":"mailer","description":"Send it."}`))
	turn := model.next()
	task := must(r.Tasks(r.ctx, thread))[0].ID
	r.rests(task, engine.ThreadIdle)
	turn.call(call("slow"))
	receive(t, slow.entered)

	assert.Equal(t, []string{"mailer mail{} done"}, r.effects(task, engine.EffectQuery{}))
	assert.Equal(t, []string{"lead slow{} running"}, r.effects(thread, engine.EffectQuery{Tasks: true, After: r.before(thread, agent.ToolsNode).ID}))
	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	assert.Empty(t, must(r.TasksSince(r.ctx, thread, history[0].ID)))
	assert.Len(t, must(r.TasksSince(r.ctx, thread, history[len(history)-1].ID)), 1)
	r.send(thread, "forget that", engine.Rollback)
	model.next()
	assert.Equal(t, []string{"mailer mail{} done", " slow unknown"}, r.effects(thread, engine.EffectQuery{Tasks: true}))
}

func TestAChangedMemoryIsAnEffectAndAThreadsFileIsNot(t *testing.T) {
	t.Parallel()
	write := func(path string) string { return `{"file_path":"` + path + `","content":"A"}` }
	model := calling(scripted.Call("write_file", write("/a.txt")), scripted.Call("write_file", write("/memories/a.txt")))
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"solo write_file" + write("/memories/a.txt") + " done"}, r.effects(thread, engine.EffectQuery{}))
}
