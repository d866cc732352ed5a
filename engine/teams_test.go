package engine_test

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func handTo(subagent string) llm.ToolCall {
	return scripted.Call("task", `{"subagent_type":"`+subagent+`","description":"the job"}`)
}

func (t *turn) toolNames() (names []string) {
	for _, spec := range t.Tools {
		names = append(names, spec.Name)
	}
	return names
}

func TestTheGeneralPurposeSubagentHasItsParentsToolsAndGuards(t *testing.T) {
	t.Parallel()
	model, pay := newPuppet(t), newProbe("pay")
	stamp := agent.Middleware{Name: "stamp", WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
		result, err := next(ctx, c)
		result.Text += "!"
		return result, err
	}}
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: model, DefaultTools: true, Tools: []tool.Tool{pay.Tool},
		Gates: map[string]agent.Gate{"pay": {}}, Middleware: []agent.Middleware{stamp},
	}), newAgent(agent.Config{Name: "another", DefaultTools: true}))
	thread := r.start("go")
	model.next().call(handTo(agent.GeneralPurpose))
	inner := model.next()
	assert.Equal(t, []string{"human: the job"}, inner.lines())
	assert.NotContains(t, inner.toolNames(), "task")
	inner.call(call("pay"))
	request := r.pending(thread, 1)[0]
	assert.Equal(t, []string{"lead", agent.GeneralPurpose}, request.Agents)
	r.restart()
	r.answer(request, approve)
	inner = model.next()
	assert.Equal(t, "pay done!", inner.last().Text)
	inner.say("paid")
	assert.Equal(t, "paid!", model.next().last().Text)
}

func TestOnlyASubagentThatNamesSubagentsDelegates(t *testing.T) {
	t.Parallel()
	lead, worker := newPuppet(t), newPuppet(t)
	leaf := newAgent(agent.Config{Name: "leaf", Model: worker, DefaultTools: true})
	r := newRig(t, newAgent(agent.Config{Name: "lead", Model: lead, Subagents: []agent.Subagent{{Agent: leaf}}}))
	r.start("go")
	lead.next().call(handTo("leaf"))
	turn := worker.next()
	assert.NotContains(t, turn.toolNames(), "task")
	turn.call(handTo(agent.GeneralPurpose))
	assert.Contains(t, worker.next().last().Text, "do this job yourself")

	must(r.Start(r.ctx, engine.Input{Agent: "leaf", Text: "alone"}))
	assert.Contains(t, worker.next().toolNames(), "task")
}

func TestAForkedSubagentStartsWithTheConversation(t *testing.T) {
	t.Parallel()
	const marker = "only-one-copy-of-this"
	background := strings.Repeat("-", 100) + marker
	for _, async := range []bool{false, true} {
		lead, worker := newPuppet(t), newPuppet(t)
		sub := agent.Subagent{Agent: newAgent(agent.Config{Name: "worker", Prompt: "Work.", Model: worker}), Mode: agent.Fork, Async: async}
		job, prompt := startTask("worker"), "Work."
		if !async {
			job, prompt, sub.Output = handTo("worker"), "Lead.\n\nWork.", agent.FullHistory
		}
		r := newRig(t, newAgent(agent.Config{Name: "lead", Prompt: "Lead.", Model: lead, Subagents: []agent.Subagent{sub}}))
		thread := r.start(background)
		lead.next().say("noted")
		r.send(thread, "now delegate", engine.Enqueue)
		lead.next().call(job)

		turn := worker.next()
		require.Len(t, turn.Messages, 4)
		assert.Equal(t, []string{"human: " + background, "ai: noted", "human: now delegate"}, turn.lines()[:3])
		assert.Contains(t, turn.last().Text, "You are a subagent")
		assert.Equal(t, prompt, turn.System)
		if async {
			task := must(r.Tasks(r.ctx, thread))[0]
			assert.NotContains(t, task.Title, "subagent")
			assert.Len(t, must(r.Conversation(r.ctx, task.ID, engine.ConversationQuery{})).Entries, 1, "a person sees only its own")
			continue
		}
		turn.say("the report")
		turn = lead.next()
		assert.NotContains(t, turn.last().Text, marker, "the digest leaves out what the supervisor has")
		turn.say("done")
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, 1, bytes.Count(r.file(), []byte(marker)))
	}
}

func TestARequestSurfacesThroughInlineAndBackgroundTiers(t *testing.T) {
	t.Parallel()
	pay, top, middle := newProbe("pay"), newPuppet(t), newPuppet(t)
	clerk := boss("clerk", calling(ask("teller")), gated("teller", calling(call("pay")), pay.Tool))
	r := newRig(t, boss("top", top, supervisor("middle", middle, clerk)))
	thread := r.start("go")
	top.next().call(ask("middle"))
	middle.next().call(startTask("clerk"))
	middle.next().say("started")
	top.next().say("under way")
	request := r.pending(thread, 1)[0]
	assert.Equal(t, []string{"top", "middle", "clerk", "teller"}, request.Agents)
	top.next().say("it waits")
	r.rests(thread, engine.ThreadIdle)
	r.restart()
	r.answer(request, approve)
	assert.Contains(t, top.next().last().Text, "<result>pay done</result>")
	assert.Equal(t, 1, pay.count())
}
