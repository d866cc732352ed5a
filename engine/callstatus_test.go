package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// fates returns the last status of each tool's call: in the conversation, the timeline and the graph.
func (r *rig) fates(thread string, nodes ...engine.NodePath) (conversation, timeline, graph map[string]engine.CallStatus) {
	conversation, timeline, graph = map[string]engine.CallStatus{}, map[string]engine.CallStatus{}, map[string]engine.CallStatus{}
	var read func(engine.Conversation)
	read = func(c engine.Conversation) {
		for _, entry := range c.Entries {
			for _, use := range entry.Tools {
				if conversation[use.Name] = use.Status; use.Subagent != nil {
					read(*use.Subagent)
				}
			}
		}
	}
	read(must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})))
	var walk func([]engine.Span)
	walk = func(spans []engine.Span) {
		for _, s := range spans {
			if s.Kind == engine.SpanTool || s.Kind == engine.SpanSubagent {
				timeline[s.Name] = s.Status
			}
			walk(s.Parts)
		}
	}
	for _, run := range must(r.Timeline(r.ctx, thread, engine.TimelineQuery{})).Runs {
		walk(run.Spans)
	}
	for _, c := range must(r.Activity(r.ctx, thread, engine.ActivityQuery{CallsOf: nodes})).Calls {
		graph[c.Name] = c.Status
	}
	return conversation, timeline, graph
}

func TestEveryViewAgreesOnCallsThatWereEditedCutOffOrSuperseded(t *testing.T) {
	t.Parallel()
	model, slow := newPuppet(t), heldProbe("slow")
	clerk := gated("clerk", model, newProbe("pay").Tool)
	digger := gated("digger", calling(call("slow")), slow.Tool)
	asker := gated("asker", calling(call("sign")), newProbe("sign").Tool)
	r := newRig(t, boss("lead", calling(ask("clerk"), ask("digger"), ask("asker")), clerk, digger, asker))
	thread := r.start("go")
	model.next().call(scripted.Call("pay", `{"sum":9}`))
	for _, request := range r.pending(thread, 3) {
		if request.Agents[1] != "asker" {
			r.answer(request, `{"type":"edit","edited_action":{"args":{"failed":true}}}`)
		}
	}
	model.next().say("paid")
	receive(t, slow.entered)
	uses := func() []engine.ToolUse {
		return must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries[1].Tools
	}
	r.until(thread, func() bool { return uses()[0].Result != nil })
	assert.JSONEq(t, `{"failed":true}`, string(uses()[1].Subagent.Entries[1].Tools[0].Edited), "while it runs")
	assert.NoError(t, r.Stop(r.ctx, thread))
	r.restart(boss("lead", model, clerk, digger, asker))
	r.send(thread, "never mind", engine.Enqueue)
	model.next().say("fine")
	r.rests(thread, engine.ThreadIdle)

	want := map[string]engine.CallStatus{
		"clerk": engine.CallDone, "pay": engine.CallEdited, "digger": engine.CallUnknown, "slow": engine.CallUnknown,
		"asker": engine.CallSuperseded, "sign": engine.CallSuperseded,
	}
	conversation, timeline, graph := r.fates(thread, "tools", "tools:clerk:tools", "tools:digger:tools", "tools:asker:tools")
	assert.Equal(t, want, conversation)
	assert.Equal(t, want, timeline)
	assert.Equal(t, want, graph)
}

func TestEveryViewCallsARejectedCallRejected(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, gated("clerk", model, newProbe("pay").Tool))
	thread := r.start("go")
	model.next().call(call("pay"))
	r.answer(r.pending(thread, 1)[0], `{"type":"reject"}`)
	model.next().call(call("pay")) // which is rejected without asking
	model.next().say("not paid")
	r.rests(thread, engine.ThreadIdle)

	want := map[string]engine.CallStatus{"pay": engine.CallRejected}
	conversation, timeline, graph := r.fates(thread, "tools")
	assert.Equal(t, want, conversation)
	assert.Equal(t, want, timeline)
	assert.Equal(t, want, graph)
}

func TestASubagentsDurationAddsUpItsWorkAndLeavesOutItsWaits(t *testing.T) {
	t.Parallel()
	const stretch = 60 * time.Millisecond
	work := tool.New("work", "Takes time.", func(context.Context, noArgs) (string, error) {
		<-time.After(stretch)
		return "worked", nil
	})
	model := newPuppet(t)
	r := newRig(t, boss("lead", calling(ask("clerk")), gated("clerk", model, newProbe("pay").Tool, work)))
	began := time.Now()
	thread := r.start("go")
	model.next().call(call("work"))
	model.next().call(call("pay"))
	r.rests(thread, engine.ThreadWaiting)
	<-time.After(stretch)
	r.answer(r.pending(thread, 1)[0], approve)
	model.next().call(call("work"))
	model.next()
	assert.NoError(t, r.Stop(r.ctx, thread))
	must(r.Continue(r.ctx, thread))
	model.next().say("done")
	r.rests(thread, engine.ThreadIdle)
	took := r.messages(thread)[2].Extra.Took
	assert.GreaterOrEqual(t, took, 2*stretch)
	assert.LessOrEqual(t, took, time.Since(began)-stretch)
}
