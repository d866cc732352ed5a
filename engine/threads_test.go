package engine_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/models/dbtest"
)

func TestThreadsAreFoundByTheirWordsInAnyCase(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	talk := func(question, answer string) string {
		thread := r.start(question)
		model.next().say(answer)
		r.rests(thread, engine.ThreadIdle)
		return thread
	}
	paris, maths := talk("Plan a trip", "Stay at the Élysée, <b>50%</b> off."), talk("What is a[i] * 2?", "Twice \"that\".")
	require.NoError(t, r.RenameThread(r.ctx, maths, "  Some\n sums "))
	for search, want := range map[string][]string{
		"TRIP": {paris}, "éLYSÉE plan": {paris}, "<b>50%": {paris}, paris: {paris},
		"a[i]": {maths}, "*": {maths}, "?": {maths}, `"that"`: {maths}, "some sums": {maths},
		"solo": {maths, paris}, " ": {maths, paris},
		"trip sums": nil, "content": nil, "5_%": nil, "[a-z]": nil, "' OR 1=1 --": nil,
	} {
		var found []string
		for _, thread := range must(r.Threads(r.ctx, engine.ThreadQuery{Search: search})) {
			found = append(found, thread.ID)
		}
		assert.Equal(t, want, found, search)
	}

	assert.ErrorIs(t, r.RenameThread(r.ctx, maths, " "), engine.ErrInvalid)
	assert.ErrorContains(t, r.RenameThread(r.ctx, maths, strings.Repeat("é", 81)), "80 characters")
	r.send(maths, "More", "")
	model.next().say("Done")
	assert.Equal(t, "Some sums", r.rests(maths, engine.ThreadIdle).Title)
}

func TestAThreadIsUnseenOnceItFinishesOrFails(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("one")
	model.next()
	require.NoError(t, r.Stop(r.ctx, thread))
	assert.False(t, r.rests(thread, engine.ThreadStopped).Unseen)

	r.send(thread, "two", "")
	model.next().say("done")
	assert.True(t, r.rests(thread, engine.ThreadIdle).Unseen)
	r.restart()
	assert.Equal(t, 1, must(r.CountUnseen(r.ctx)))
	require.NoError(t, r.MarkSeen(r.ctx, thread))
	assert.Empty(t, must(r.Threads(r.ctx, engine.ThreadQuery{Unseen: true})))

	r.send(thread, "three", "")
	model.next().fail(errors.New("no"))
	assert.True(t, r.rests(thread, engine.ThreadFailed).Unseen)
}

func TestDeletingAThreadStopsItsTasksAndLeavesNoRow(t *testing.T) {
	t.Parallel()
	slow, model := heldProbe("slow"), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "top", Model: model, Subagents: []agent.Subagent{
		{Agent: solo(calling(call("slow")), slow.Tool), Async: true},
		{Agent: gated("asker", calling(call("pay")), newProbe("pay").Tool), Async: true},
	}}))
	thread := r.start("go")
	model.next().call(
		scripted.Call("start_async_task", `{"subagent_type":"solo","description":"go"}`),
		scripted.Call("start_async_task", `{"subagent_type":"asker","description":"go"}`))
	busy := model.next()
	receive(t, slow.entered)
	request := r.pending(thread, 1)[0]
	r.send(thread, "queued", engine.Enqueue)

	assert.ErrorIs(t, r.DeleteThread(r.ctx, request.ThreadID), engine.ErrInvalid, "a task alone")
	require.NoError(t, r.DeleteThread(r.ctx, thread))
	assert.Error(t, busy.ctx.Err())
	assert.ErrorIs(t, r.tryAnswer(request, approve), engine.ErrNotFound)
	assert.ErrorIs(t, r.DeleteThread(r.ctx, thread), engine.ErrNotFound)

	require.NoError(t, r.Close())
	for _, table := range append(dbtest.TablesWith(t, r.config.DB, "thread_id"), "threads") {
		assert.Zero(t, r.count(table), table)
	}
}

func TestAnAnswerIsFoundHoweverItsClientEscapedIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, gated("clerk", calling(call("pay")), newProbe("pay").Tool))
	r.answer(r.pending(r.start("Pay."), 1)[0], `{"type":"reject","message":"Ask R&D <first>"}`)
	assert.Len(t, must(r.Requests(r.ctx, engine.RequestQuery{Search: "R&D <first>"})), 1)
}

func TestAnExportHasTheSubagentsRequestsAndTasks(t *testing.T) {
	t.Parallel()
	worker := boss("middle", calling(ask("clerk")), gated("clerk", calling(call("pay")), newProbe("pay").Tool))
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "top", Model: model, Subagents: []agent.Subagent{{Agent: worker, Async: true}}}))
	thread := r.start("Pay <now>")
	model.next().call(scripted.Call("start_async_task", `{"subagent_type":"middle","description":"go"}`))
	request := r.pending(thread, 1)[0]
	must(r.Answer(engine.WithCaller(r.ctx, engine.Caller{Name: "ops"}), thread, engine.Answer{RequestID: request.ID, Value: []byte(approve)}))
	r.until(thread, func() bool { return must(r.Task(r.ctx, request.ThreadID)).Status == engine.TaskSuccess })

	export := gjson.ParseBytes(must(r.Export(r.ctx, thread)))
	for path, want := range map[string]string{
		"version": "1", "id": thread, "title": "Pay <now>", "state.messages.0.content": "Pay <now>", "runs.0.cause": "input",
		"requests": "[]", "tasks.0.status": "success", "tasks.0.runs.#": "2", "tasks.0.requests.0.answer.type": "approve",
		"tasks.0.requests.0.type": "tool_approval", "tasks.0.requests.0.answered_by": "ops",
		"tasks.0.subagents.0.agent": "clerk", "tasks.0.subagents.0.state.messages.2.content": "pay done",
		"tasks.0.subagents.0.call_id": export.Get("tasks.0.state.messages.2.additional_kwargs.delegation").String(),
	} {
		assert.Equal(t, want, export.Get(path).String(), path)
	}
}
