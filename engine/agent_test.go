package engine_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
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

func TestToolsRunTogetherAndAnswerInCallOrder(t *testing.T) {
	t.Parallel()
	slow, quick := heldProbe("slow"), newProbe("quick")
	r := newRig(t, solo(calling(call("slow"), call("quick")), slow.Tool, quick.Tool))
	thread := r.start("go")
	r.until(thread, func() bool { return len(r.lines(thread)) == 3 })
	assert.Equal(t, "tool: quick done", r.lastLine(thread), "a result shows as soon as it is saved")
	close(slow.release)
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, []string{"human: go", "ai: [slow][quick]", "tool: slow done", "tool: quick done", "ai: slow done + quick done"}, r.lines(thread))
	assert.NotEqual(t, receive(t, slow.entered), receive(t, quick.entered))
}

func TestEveryToolFailureIsAResultAndSiblingsFinish(t *testing.T) {
	t.Parallel()
	type order struct {
		ID     string `json:"id"`
		Amount int    `json:"amount"`
	}
	fine := newProbe("fine")
	broken := newAgent(agent.Config{Name: "broken", Model: scripted.Func(func(context.Context, llm.Request) (llm.Message, error) {
		return llm.Message{}, errors.New("no such model")
	})})
	cases := []struct {
		call llm.ToolCall
		want []string
	}{
		{call("fails"), []string{"out of stock"}},
		{call("panics"), []string{"panicked: boom"}},
		{call("nonesuch"), []string{`no tool named "nonesuch"`, "fails, fine"}},
		{scripted.Call("typed", `{"amount":"ten"}`), []string{"missing property 'id'", "amount: got string, want integer"}},
		{scripted.Call("typed", `{"id":`), []string{"one JSON object", `{"id":`}},
		{scripted.Call("typed", `[1]`), []string{"one JSON object"}},
		{scripted.Call("task", `{"description":"x","subagent_type":"brokn"}`), []string{"'broken'"}},
		{scripted.Call("task", `{"description":"x","subagent_type":"broken"}`), []string{"subagent broken failed: no such model"}},
	}
	model := calling()
	for _, c := range cases {
		c.call.ID = "same" // as some servers do
		model.calls = append(model.calls, c.call)
	}
	model.calls = append(model.calls, scripted.Call("fine", ""))
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Subagents: []agent.Subagent{{Agent: broken}}, Tools: []tool.Tool{
		fine.Tool,
		tool.New("fails", "", func(context.Context, noArgs) (string, error) { return "", errors.New("out of stock") }),
		tool.New("panics", "", func(context.Context, noArgs) (string, error) { panic("boom") }),
		tool.New("typed", "", func(context.Context, order) (string, error) { return "ran", nil }),
	}, Gates: map[string]agent.Gate{"typed": {}}}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	results := r.messages(thread)[2:]
	for i, c := range cases {
		assert.True(t, results[i].Failed, results[i].Text)
		for _, want := range c.want {
			assert.Contains(t, results[i].Text, want)
		}
	}
	assert.Equal(t, "fine done", results[len(cases)].Text)
}

func TestATransientFailureIsRetriedWithoutItsText(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("go")
	first := model.next()
	first.emit(llm.Chunk{Text: "half a"})
	first.fail(&llm.TransientError{Err: errors.New("connection reset")})
	second := model.next()
	second.emit(llm.Chunk{Text: "whole"})
	r.until(thread, func() bool { return r.streaming(thread) == "whole" })
	second.say("whole")
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, []string{"human: go", "ai: whole"}, r.lines(thread))
	tokens, retries := r.eventsOf(thread, engine.EventTokens), r.eventsOf(thread, engine.EventRetry)
	require.Len(t, tokens, 2)
	require.Len(t, retries, 1)
	assert.Equal(t, tokens[0].MessageID, retries[0].MessageID)
	assert.Equal(t, r.messages(thread)[1].ID, tokens[1].MessageID)
}

func TestTheModelsOwnFailureFailsTheRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("go")
	model.next().fail(errors.New("wrong key"))
	assert.Equal(t, "wrong key", r.rests(thread, engine.ThreadFailed).Error)

	must(r.Continue(r.ctx, thread))
	model.next().say("hello")
	assert.Empty(t, r.rests(thread, engine.ThreadIdle).Error)
	assert.Equal(t, []string{"human: go", "ai: hello"}, r.lines(thread))
}

func TestMiddlewareRunsInItsOrder(t *testing.T) {
	t.Parallel()
	var order []string
	layer := func(name string) agent.Middleware {
		hook := func(point string) agent.Hook {
			return func(context.Context, graph.State) (graph.Update, error) {
				order = append(order, name+"."+point)
				return graph.Update{total.Write(1)}, nil
			}
		}
		return agent.Middleware{
			Name: name, BeforeAgent: hook("ba"), BeforeModel: hook("bm"), AfterModel: hook("am"), AfterAgent: hook("aa"),
			WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
				req.System += name
				return next(ctx, req)
			},
			WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
				result, err := next(ctx, c)
				return tool.Result{Text: name + "(" + result.Text + ")"}, err
			},
		}
	}
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Prompt: "P", Model: model, Tools: []tool.Tool{newProbe("work").Tool},
		Keys: []graph.Key{total}, Middleware: []agent.Middleware{layer("a"), layer("b")},
	}))
	thread := r.start("go")
	turn := model.next()
	assert.Equal(t, "Pab", turn.System)
	turn.call(call("work"))
	turn = model.next()
	assert.Equal(t, "a(b(work done))", turn.last().Text)
	turn.say("end")
	r.rests(thread, engine.ThreadIdle)

	assert.Equal(t, "a.ba b.ba a.bm b.bm b.am a.am a.bm b.bm b.am a.am b.aa a.aa", strings.Join(order, " "))
	assert.Equal(t, 12, must(total.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
}

func TestMiddlewareThatPausesAfterAToolDoesNotRepeatIt(t *testing.T) {
	t.Parallel()
	work := newProbe("work")
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: calling(call("work")), Tools: []tool.Tool{work.Tool}, Middleware: []agent.Middleware{{
		Name: "check",
		WrapTool: func(ctx context.Context, c llm.ToolCall, next agent.ToolFunc) (tool.Result, error) {
			result, err := next(ctx, c)
			if err != nil {
				return result, err
			}
			remark, err := graph.Pause[string](ctx, result.Text)
			return tool.Result{Text: result.Text + remark}, err
		},
	}}}))
	thread := r.start("go")
	request := r.pending(thread, 1)[0]
	r.restart()
	r.answer(request, `", checked"`)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: work done, checked", r.lastLine(thread))
	assert.Equal(t, 1, work.count())
}

func TestInputDuringAHookLeavesTheModelAValidHistory(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Tools: []tool.Tool{newProbe("work").Tool}, Middleware: []agent.Middleware{{
		Name: "check",
		AfterModel: func(ctx context.Context, _ graph.State) (graph.Update, error) {
			return nil, second(graph.Pause[bool](ctx, "go on?"))
		},
	}}}))
	thread := r.start("go")
	model.next().call(call("work"))
	r.rests(thread, engine.ThreadWaiting)
	r.send(thread, "no, stop", engine.Enqueue)

	assert.Equal(t, []string{"human: go", "ai: [work]", "tool: Error: this call did not run, because a new message came first", "human: no, stop"}, model.next().lines())
}

func second[T any](_ T, err error) error { return err }

func TestADelegationLeavesFourMessagesAndATranscriptThatLasts(t *testing.T) {
	t.Parallel()
	for output, want := range map[agent.Output]string{
		agent.LastMessage: "a done + b done",
		agent.FullHistory: "[request] go\n\n[worker calls a] {}\n\n[worker calls b] {}\n\n[a result] a done\n\n[b result] b done\n\n[worker] a done + b done",
	} {
		t.Run(string(output), func(t *testing.T) {
			worker := newAgent(agent.Config{Name: "worker", Model: calling(call("a"), call("b")), Tools: []tool.Tool{newProbe("a").Tool, newProbe("b").Tool}})
			r := newRig(t, newAgent(agent.Config{
				Name: "boss", Model: calling(ask("worker")), Subagents: []agent.Subagent{{Agent: worker, AsTool: true, Output: output}},
			}))
			thread := r.start("question")
			r.rests(thread, engine.ThreadIdle)
			r.restart(solo(nil)) // neither agent is needed to read it

			assert.Equal(t, []string{"human: question", "ai: [worker]", "tool: " + want, "ai: " + want}, r.lines(thread))
			inner := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries[1].Tools[0].Subagent
			require.NotNil(t, inner)
			assert.Equal(t, "worker", inner.Agent)
			require.Len(t, inner.Entries, 3)
			assert.Equal(t, "b done", inner.Entries[1].Tools[1].Result.Text)
		})
	}
}

func TestASubagentSeesOnlyItsJobAndBorrowsTheModel(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	scout := newAgent(agent.Config{Name: "scout", Prompt: "Scout."})
	r := newRig(t, newAgent(agent.Config{Name: "boss", Prompt: "Lead.", Model: model, Subagents: []agent.Subagent{{Agent: scout}}}))
	thread := r.start("a secret")
	turn := model.next()
	require.Len(t, turn.Tools, 1)
	assert.Contains(t, turn.Tools[0].Description, "scout: The agent scout.")
	turn.call(scripted.Call("task", `{"description":"find it","subagent_type":"scout"}`))

	turn = model.next()
	assert.Equal(t, "Scout.", turn.System)
	assert.Equal(t, []string{"human: find it"}, turn.lines())
	assert.Empty(t, turn.Tools)
	turn.say("")

	turn = model.next()
	assert.Equal(t, "The subagent finished without a report.", turn.last().Text)
	turn.say("end")
	r.rests(thread, engine.ThreadIdle)

	alone := must(r.Start(r.ctx, engine.Input{Agent: "scout", Text: "hello"})).ThreadID
	assert.Contains(t, r.rests(alone, engine.ThreadFailed).Error, "scout has no model")
}

func TestAToolPausesWithAnyValueAndTakesAnyAnswer(t *testing.T) {
	t.Parallel()
	refund := tool.New("refund", "", func(ctx context.Context, _ noArgs) (string, error) {
		answer, err := graph.Pause[json.RawMessage](ctx, []any{"A-17", 40.5})
		return string(answer), err
	})
	worker := newAgent(agent.Config{Name: "billing", Model: calling(call("refund")), Tools: []tool.Tool{refund}})
	r := newRig(t, boss("boss", calling(ask("billing")), worker))
	for _, answer := range []string{`"yes"`, `false`, `null`, `0`, `{"a":[1]}`} {
		thread := r.start("go")
		request := r.pending(thread, 1)[0]
		assert.JSONEq(t, `["A-17",40.5]`, string(request.Value))
		r.answer(request, answer)
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, "ai: "+answer, r.lastLine(thread))
	}
}
