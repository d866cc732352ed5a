package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// echo is a model that repeats the last message after its own name.
type echo string

func (m echo) Name() string { return string(m) }

func (m echo) Generate(_ context.Context, req llm.Request, _ func(llm.Chunk)) (llm.Message, error) {
	return scripted.Say(string(m) + " heard " + req.Messages[len(req.Messages)-1].Text), nil
}

// chat sends each message once the thread is idle.
func (r *rig) chat(thread string, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		r.rests(thread, engine.ThreadIdle)
		r.send(thread, text, engine.Enqueue)
	}
	r.rests(thread, engine.ThreadIdle)
}

func (r *rig) fork(thread string, fork engine.Fork) {
	r.t.Helper()
	must(r.Fork(r.ctx, thread, fork))
	r.rests(thread, engine.ThreadIdle)
}

// editing returns the fork that changes the text of the message at an index.
func (r *rig) editing(thread string, index int, text string) engine.Fork {
	id := r.messages(thread)[index].ID
	return engine.Fork{Checkpoint: must(r.Arrival(r.ctx, thread, "", id)), Message: &engine.MessageEdit{ID: id, Text: text}}
}

func values(key, value string) map[string]json.RawMessage {
	return map[string]json.RawMessage{key: json.RawMessage(value)}
}

func TestEditingAMessageDropsWhatFollowedIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(echo("a")))
	thread := r.start("one")
	r.chat(thread, "two", "three")
	first := r.lines(thread)

	r.fork(thread, r.editing(thread, 2, "2"))
	assert.Equal(t, []string{"human: one", "ai: a heard one", "human: 2", "ai: a heard 2"}, r.lines(thread))
	r.fork(thread, r.editing(thread, 0, "1"))
	assert.Equal(t, []string{"human: 1", "ai: a heard 1"}, r.lines(thread))
	assert.ErrorIs(t, second(r.Fork(r.ctx, thread, r.editing(thread, 0, " "))), engine.ErrInvalid)
	assert.ErrorIs(t, second(r.Arrival(r.ctx, thread, "", "nobody's")), engine.ErrNotFound)

	r.restart()
	branches := must(r.Branches(r.ctx, thread))
	require.Len(t, branches, 3, "a refused fork leaves nothing")
	assert.Equal(t, []int{1, 1}, []int{branches[1].Parent, branches[2].Parent})
	assert.Equal(t, []string{"messages"}, branches[2].Edited)
	require.NoError(t, r.SwitchBranch(r.ctx, thread, 1))
	assert.Equal(t, first, r.lines(thread))
}

func TestEditingAMessageKeepsItsAttachments(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(echo("a")))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "solo", Text: "Read", Attachments: []agent.Attachment{{Name: "a.txt", Data: []byte("contents")}}})).ThreadID
	r.rests(thread, engine.ThreadIdle)
	old := r.messages(thread)[0]
	r.fork(thread, r.editing(thread, 0, "Sum it up"))
	edited := r.messages(thread)[0]
	assert.Equal(t, "Sum it up", edited.Text[:edited.Extra.Attached[0].At])
	assert.Equal(t, old.Text[old.Extra.Attached[0].At:], edited.Text[edited.Extra.Attached[0].At:])
}

func TestEditingAReplysToolCallsChangesWhatRuns(t *testing.T) {
	t.Parallel()
	left, right := newProbe("left"), newProbe("right")
	r := newRig(t, solo(calling(call("left")), left.Tool, right.Tool))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	fork := r.editing(thread, 1, "")
	fork.Message.ToolCalls = []llm.ToolCall{{Name: "right", Args: json.RawMessage(`[]`)}}
	assert.ErrorContains(t, second(r.Fork(r.ctx, thread, fork)), "no JSON object")
	fork.Message.ToolCalls[0].Args = json.RawMessage(`{}`)
	r.fork(thread, fork)
	assert.Equal(t, "ai: right done", r.lastLine(thread))

	r.fork(thread, r.editing(thread, 2, "forged"))
	assert.Equal(t, "ai: forged", r.lastLine(thread))
	assert.Equal(t, []int{1, 1}, []int{left.count(), right.count()})
}

func TestEditingTheStateLetsTheEdgesChooseAgain(t *testing.T) {
	t.Parallel()
	var low, high atomic.Int32
	config := graph.Config{
		Name: "fork", Nodes: []graph.Node{mark("low", &low), mark("high", &high)},
		Keys: []graph.Key{trail, total, graph.NewMap[int]("scores")},
		Branches: []graph.Branch{{From: graph.Start, To: []string{"low", "high"}, Choose: func(s graph.State) ([]graph.Target, error) {
			return graph.To(map[bool]string{true: "high", false: "low"}[must(total.Get(s)) == 9]), nil
		}}},
	}
	r := newRig(t, agent.FromGraph(must(graph.New(config)), ""))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "fork", Update: graph.Update{total.Write(2)}})).ThreadID
	r.rests(thread, engine.ThreadIdle)
	point := r.before(thread, "low").ID

	for _, bad := range []map[string]json.RawMessage{
		values("total", `"9"`), values("total", `null`), values("total", `9 9`), values("scores", `{"a":1.5}`), values("nothing", `1`),
	} {
		assert.ErrorIs(t, second(r.Fork(r.ctx, thread, engine.Fork{Checkpoint: point, Values: bad})), engine.ErrInvalid, "%s", bad)
	}
	r.fork(thread, engine.Fork{Checkpoint: point, Values: values("total", `9`)})
	assert.Equal(t, []string{"high"}, r.trail(thread), "a value replaces, past the reducer")

	made := must(r.UpdateState(r.ctx, thread, engine.Fork{Checkpoint: point, Update: graph.Update{total.Write(7)}}))
	assert.True(t, made.Head)
	assert.Equal(t, graph.To("high"), made.Next, "an update goes through it")
	r.restart()
	r.rests(thread, engine.ThreadStopped)
	assert.EqualValues(t, 1, high.Load())
	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []int32{1, 2}, []int32{low.Load(), high.Load()})
}

func TestAForkTakesNewInput(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(echo("a")))
	thread := r.start("one")
	r.rests(thread, engine.ThreadIdle)
	end := must(r.Snapshot(r.ctx, thread, "")).ID
	r.chat(thread, "two")
	r.fork(thread, engine.Fork{Checkpoint: end, Input: &engine.Input{Text: "instead"}})
	assert.Equal(t, []string{"human: one", "ai: a heard one", "human: instead", "ai: a heard instead"}, r.lines(thread))
	assert.True(t, must(r.Branches(r.ctx, thread))[1].Input)
}

func TestABranchKeepsItsModel(t *testing.T) {
	t.Parallel()
	var gone atomic.Bool
	r := newRigWith(t, engine.Config{Agents: []*agent.Agent{solo(echo("a"))}, NewModel: func(name string) (llm.Model, error) {
		if name != "b" || gone.Load() {
			return nil, errors.New("no key")
		}
		return echo(name), nil
	}})
	thread := r.start("one")
	r.rests(thread, engine.ThreadIdle)
	on := func(model string) engine.Fork {
		return engine.Fork{Checkpoint: r.before(thread, agent.ModelNode).ID, Models: map[string]string{"solo": model}}
	}
	assert.ErrorIs(t, second(r.Fork(r.ctx, thread, on("c"))), engine.ErrInvalid)
	r.fork(thread, on("b"))
	r.fork(thread, r.editing(thread, 0, "1"))
	r.restart()
	r.chat(thread, "two")
	assert.Equal(t, []string{"human: 1", "ai: b heard 1", "human: two", "ai: b heard two"}, r.lines(thread))
	assert.Equal(t, map[string]string{"solo": "b"}, must(r.Branches(r.ctx, thread))[2].Models)

	gone.Store(true)
	r.send(thread, "three", engine.Enqueue)
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "runs solo on b, but no key")
	r.fork(thread, on(""))
	assert.Contains(t, r.lastLine(thread), "a heard three", "the message was kept")
	assert.Empty(t, must(r.Branches(r.ctx, thread))[3].Models)
}

func TestAForkInsideASubagentChangesItsMessageAndModel(t *testing.T) {
	t.Parallel()
	r := newRig(t, gated("checker", echo("b"), newProbe("x").Tool), boss("boss", calling(ask("child")), newAgent(agent.Config{Name: "child", Model: echo("a")})))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "boss", Text: "go"})).ThreadID
	r.rests(thread, engine.ThreadIdle)
	history := must(r.History(r.ctx, thread, engine.HistoryQuery{}))
	inside := history[slices.IndexFunc(history, func(c engine.Checkpoint) bool { return c.Agent == "child" && len(c.Next) > 0 })]
	job := must(agent.Messages.At(must(r.Snapshot(r.ctx, thread, inside.ID)).State, 0))

	r.fork(thread, engine.Fork{Checkpoint: inside.ID, Message: &engine.MessageEdit{ID: job.ID, Text: "stay"}, Models: map[string]string{"child": "b"}})
	assert.Equal(t, "ai: b heard stay", r.lastLine(thread))
	assert.Equal(t, inside.ID, must(r.Branches(r.ctx, thread))[1].From.ID)
	compared := must(r.Compare(r.ctx, thread, [2]int{1, 2}, 0))
	assert.Equal(t, 1, compared.Shared, "the reply that delegated is shown with each result")
	assert.Equal(t, "a heard go", compared.Sides[0].Conversation.Entries[0].Tools[0].Result.Text)
}

func TestSwitchingBranchesRunsNothingAndAsksAgain(t *testing.T) {
	t.Parallel()
	pay := newProbe("pay")
	model := calling(scripted.Call("write_file", `{"file_path":"/a.txt","content":"A"}`), call("pay"))
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, DefaultTools: true, Tools: []tool.Tool{pay.Tool}, Gates: map[string]agent.Gate{"pay": {}}}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	left := r.pending(thread, 1)[0]
	paths := func() int { return len(must(r.Files(r.ctx, thread, engine.FileQuery{}))) }
	plain := r.editing(thread, 1, "No need.")
	plain.Message.ToolCalls = []llm.ToolCall{}
	r.fork(thread, plain)
	assert.Zero(t, paths())

	require.NoError(t, r.SwitchBranch(r.ctx, thread, 1))
	r.rests(thread, engine.ThreadStopped)
	assert.Equal(t, 1, paths(), "the unfinished step's file is back")
	assert.ErrorIs(t, r.tryAnswer(left, approve), engine.ErrConflict)
	must(r.Continue(r.ctx, thread))
	r.rests(thread, engine.ThreadWaiting)
	again := r.pending(thread, 1)[0]
	require.NoError(t, r.SwitchBranch(r.ctx, thread, 2))
	assert.Equal(t, engine.RequestSuperseded, r.statusOf(again))
	r.restart()
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []int{0, 1}, []int{pay.count(), int(model.turns.Load())})

	require.NoError(t, r.SwitchBranch(r.ctx, thread, 1))
	must(r.Continue(r.ctx, thread))
	r.answer(r.pending(thread, 1)[0], approve)
	r.until(thread, func() bool { return must(r.Thread(r.ctx, thread)).Status == engine.ThreadIdle })
	assert.Equal(t, []int{1, 1}, []int{pay.count(), paths()})
	assert.Len(t, must(r.Branches(r.ctx, thread)), 2)
	assert.ErrorIs(t, r.SwitchBranch(r.ctx, thread, 3), engine.ErrNotFound)
}

func TestMailThatWaitedReachesTheBranchSwitchedTo(t *testing.T) {
	t.Parallel()
	lead, helper := newPuppet(t), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: lead, Tools: []tool.Tool{newProbe("pay").Tool}, Gates: map[string]agent.Gate{"pay": {}},
		Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "helper", Model: helper}), Async: true}},
	}))
	thread := r.start("go")
	lead.next().call(scripted.Call("start_async_task", `{"subagent_type":"helper","description":"Work."}`))
	lead.next().say("started")
	r.rests(thread, engine.ThreadIdle)
	must(r.RunFrom(r.ctx, thread, r.before(thread, agent.ModelNode).ID))
	turn := lead.next()
	assert.ErrorIs(t, r.SwitchBranch(r.ctx, thread, 1), engine.ErrConflict, "it is busy")
	turn.call(call("pay"))
	r.rests(thread, engine.ThreadWaiting)
	task := must(r.Tasks(r.ctx, thread))[0].ID
	helper.next().say("42")
	r.rests(task, engine.ThreadIdle)

	require.NoError(t, r.SwitchBranch(r.ctx, thread, 1))
	woken := lead.next()
	assert.Equal(t, []string{"ai: started", "notice: helper success"}, woken.lines()[3:])
	woken.say("it is 42")
	r.rests(thread, engine.ThreadIdle)
	assert.ErrorIs(t, second(r.UpdateState(r.ctx, task, engine.Fork{})), engine.ErrConflict)
}

func TestBranchesAreComparedFromWhereTheyPart(t *testing.T) {
	t.Parallel()
	r := newRig(t, solo(echo("a")))
	thread := r.start("one")
	r.chat(thread, "two")
	early := r.editing(thread, 2, "2")
	r.fork(thread, early)
	r.chat(thread, "three")
	late := r.editing(thread, 4, "3")
	r.fork(thread, late)

	for numbers, want := range map[[2]int]struct {
		parting string
		first   [2]string
	}{
		{1, 2}: {early.Checkpoint, [2]string{"two", "2"}},
		{3, 1}: {early.Checkpoint, [2]string{"2", "two"}},
		{2, 3}: {late.Checkpoint, [2]string{"three", "3"}},
	} {
		c := must(r.Compare(r.ctx, thread, numbers, 0))
		assert.Equal(t, want.parting, c.Parting.ID)
		assert.Equal(t, want.first, [2]string{c.Sides[0].Conversation.Entries[0].Message.Text, c.Sides[1].Conversation.Entries[0].Message.Text})
	}
}
