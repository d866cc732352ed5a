package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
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

func TestOverflowTeachesAWindowThatWasNotDeclared(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 4000, reply: working(100, call("look"))}
	r := newRig(t, solo(model, giving(tool.Result{Text: prose(1000)})))
	thread := r.start("Look")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: Done", r.lastLine(thread))
	assert.Equal(t, 1, model.refused)

	// A person's next message lets it use a window that has grown since.
	model.window, model.reply, model.summaries = 100_000, working(140, call("look")), nil
	r.send(thread, "Look again", "")
	r.rests(thread, engine.ThreadIdle)
	assert.Empty(t, model.summaries)
}

func TestOverflowOfASummaryOrOfOneMessageIsAskedAgainSmaller(t *testing.T) {
	t.Parallel()
	for _, given := range [][]llm.Message{chatOf(201, 1000), chatOf(1, 200_000)} {
		model := &narrow{t: t, window: 4000, reply: sayingOK}
		r := newRig(t, solo(model))
		thread := r.startAfter(given...)
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, "ai: OK", r.lastLine(thread))
		assert.Less(t, model.refused, 7)
	}
}

func TestWindowTooSmallForThePromptFailsByName(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 1000, reply: sayingOK}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), Prompt: prose(5000)}))
	assert.Contains(t, r.rests(r.start("Hi"), engine.ThreadFailed).Error, "in a context window of 1000: shorten the prompt")
	assert.Zero(t, model.largest)

	r.restart(newAgent(agent.Config{Name: "solo", Model: model, Prompt: prose(5000)}))
	assert.Contains(t, r.rests(r.startAfter(chatOf(21, 1000)...), engine.ThreadFailed).Error, llm.ErrOverflow.Error())
	assert.Less(t, model.refused, 7)
}

func TestRoomIsLeftForTheLongestReply(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 8000, reply: working(60, call("look"))}
	r := newRig(t, solo(llm.With(model, llm.Settings{ContextWindow: 8000, MaxTokens: 3000}), giving(tool.Result{Text: prose(1000)})))
	r.rests(r.start("Look"), engine.ThreadIdle)
	assert.InDelta(t, 4750, model.largest, 250)
}

func TestMaxTokensIsAThresholdAndShortensNoMessageThatFits(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 100_000, reply: working(40, call("look"))}
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: model.known(), Tools: []tool.Tool{giving(tool.Result{Text: prose(1000)})},
		Summarize: agent.Summarize{MaxTokens: 3000, Instructions: "Keep every bird."},
	}))
	thread := r.start("Look")
	r.rests(thread, engine.ThreadIdle)
	assert.LessOrEqual(t, model.largest, 3200)
	assert.Contains(t, model.summaries[0].System, "Keep every bird.")

	r.send(thread, prose(40_000), "")
	r.rests(thread, engine.ThreadIdle)
	assert.Contains(t, textOf(model.last()), prose(40_000))
}

func TestSubagentSummarisesToTheWindowOfTheModelThatItUses(t *testing.T) {
	t.Parallel()
	for _, own := range []bool{true, false} {
		work := working(40, call("look"))
		model := &narrow{t: t, window: 3000}
		model.reply = func(n int, req llm.Request) (llm.Message, error) {
			if req.Tools[0].Name == "worker" {
				return calling(ask("worker")).Generate(t.Context(), req, nil)
			}
			return work(n, req)
		}
		worker, bossModel := agent.Config{Name: "worker", Tools: []tool.Tool{giving(tool.Result{Text: prose(1000)})}}, model.known()
		if own {
			worker.Model, bossModel = model.known(), calling(ask("worker"))
		}
		r := newRig(t, boss("boss", bossModel, newAgent(worker)))
		thread := r.start("Go")
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, "ai: Done", r.lastLine(thread))
		assert.Zero(t, model.refused)
		assert.NotEmpty(t, model.summaries)
		assert.Zero(t, r.summary(thread).Cut)
	}
}

func TestOldFileArgumentsGoBeforeAnyMessageDoes(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 20_000, reply: working(12, scripted.Call("write_file", `{"file_path":"/a.txt","content":"`+prose(8000)+`"}`))}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), DefaultTools: true}))
	thread := r.start("Write")
	r.rests(thread, engine.ThreadIdle)

	assert.Empty(t, model.summaries)
	seen := model.last().Messages
	require.Len(t, seen, 25)
	assert.Regexp(t, `^{"file_path":"/a.txt","content":"lorem ips lorem ips ….{1,60}"}$`, string(seen[1].ToolCalls[0].Args))
	assert.Contains(t, string(seen[23].ToolCalls[0].Args), prose(8000))
	assert.Contains(t, string(r.messages(thread)[1].ToolCalls[0].Args), prose(8000))
}

func TestHooksRunOncePerReplyAndOnlyASummaryAddsAStep(t *testing.T) {
	t.Parallel()
	var before, after int
	counting := func(n *int) agent.Hook {
		return func(context.Context, graph.State) (graph.Update, error) { *n++; return nil, nil }
	}
	model := &narrow{t: t, window: 3000, reply: working(20, call("look"))}
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: model.known(), Tools: []tool.Tool{giving(tool.Result{Text: prose(1000)})},
		Middleware: []agent.Middleware{{Name: "count", BeforeModel: counting(&before), AfterModel: counting(&after)}},
	}))
	thread := r.start("Look")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []int{21, 21}, []int{before, after})
	assert.NotEmpty(t, model.summaries)
	assert.Len(t, must(r.History(r.ctx, thread, engine.HistoryQuery{Limit: 1000})), 1+21*3+20+len(model.summaries))
}

func TestSummaryThatIsEmptyOrEndlessStopsNothing(t *testing.T) {
	t.Parallel()
	for _, reply := range []llm.Message{{}, {Text: "No.", Ending: llm.Refused}, {Text: prose(50_000)}, {ToolCalls: []llm.ToolCall{call("look")}}} {
		model := &narrow{t: t, window: 3000, reply: sayingOK, summary: func(int) (llm.Message, error) { return reply, nil }}
		r := newRig(t, solo(model.known()))
		thread := r.startAfter(chatOf(41, 1000)...)
		r.rests(thread, engine.ThreadIdle)
		assert.Zero(t, model.refused)
		assert.Contains(t, r.summary(thread).Message.Text, "lorem")
	}
}

func TestCutFollowsItsMessageWhenOthersAreDeleted(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 100_000, reply: sayingOK}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Summarize: agent.Summarize{MaxMessages: 10, KeepMessages: 3}}))
	thread := r.startAfter(chatOf(11, 10)...)
	r.rests(thread, engine.ThreadIdle)
	remove := func(ids ...int) {
		input := engine.Input{Text: "Forget"}
		for _, id := range ids {
			input.Update = append(input.Update, agent.Messages.Delete(fmt.Sprint("m", id)))
		}
		must(r.Send(r.ctx, thread, input))
		r.rests(thread, engine.ThreadIdle)
	}
	remove(0, 1)
	assert.True(t, strings.HasPrefix(model.last().Messages[1].Text, "<8>"))
	remove(2, 3, 4, 5, 6, 7)
	assert.NotContains(t, textOf(model.last()), "NOTES")
}

func TestKeptRepliesKeepTheirSignatures(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 3000}
	model.reply = func(n int, req llm.Request) (llm.Message, error) {
		reply, err := working(30, call("look"))(n, req)
		reply.Reasoning, reply.Native = prose(300), llm.Native{Origin: "test", Data: json.RawMessage(fmt.Sprint(n))}
		return reply, err
	}
	r := newRig(t, solo(model.known(), giving(tool.Result{Text: prose(20_000)})))
	thread := r.start("Look")
	r.rests(thread, engine.ThreadIdle)
	stored := r.messages(thread)
	for i, req := range model.asked[1:] {
		assert.Equal(t, stored[2*i+1], req.Messages[len(req.Messages)-2])
	}
}

func TestAgentsThatShareAGraphsConversationShareItsSummary(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 4000, reply: func(n int, _ llm.Request) (llm.Message, error) {
		return scripted.Say(fmt.Sprintf("<%d> %s", n, prose(1000))), nil
	}}
	member := func(name string) graph.Node { return sharing(newAgent(agent.Config{Name: name, Model: model.known()})) }
	r := graphRig(t, line("", member("writer"), member("editor")))
	thread := r.start("Write")
	for range 29 {
		r.send(thread, "More", "")
	}
	r.rests(thread, engine.ThreadIdle)
	assert.Zero(t, model.refused)
	assert.Positive(t, r.summary(thread).Cut)
	for n := 1; n < 40; n++ {
		assert.Equal(t, 1, strings.Count(textOf(model.summaries...), fmt.Sprintf("<%d> ", n)), n)
	}
}

func TestMessageTooLongToShowCanBeReadFromAFile(t *testing.T) {
	t.Parallel()
	for _, window := range []int{8000, 1_000_000} {
		model := &narrow{t: t, window: window, reply: func(n int, req llm.Request) (llm.Message, error) {
			return working(1, scripted.Call("grep", `{"pattern":"heron","output_mode":"content","path":"`+historyFile.FindString(textOf(req))+`"}`))(n, req)
		}}
		r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), DefaultTools: true}))
		thread := r.start(prose(150_000) + "\nThe heron is grey.\n" + prose(150_000))
		r.rests(thread, engine.ThreadIdle)
		assert.Zero(t, model.refused)
		assert.NotContains(t, textOf(model.asked[0]), "grey")
		assert.Contains(t, textOf(model.last()), "The heron is grey.")
	}
}

func TestBudgetPausesBetweenPiecesAndRepeatsNone(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 4000, reports: true, reply: sayingOK}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), Budget: agent.Allowance{ModelCalls: 3}}))
	thread := r.startAfter(chatOf(55, 1000)...)
	request := r.pending(thread, 1)[0]
	r.rests(thread, engine.ThreadWaiting)
	assert.Len(t, model.summaries, 3)
	r.restart()
	r.answer(request, goOn)
	r.rests(thread, engine.ThreadIdle)

	require.Greater(t, len(model.summaries), 3)
	for i := range r.summary(thread).Cut {
		assert.Equal(t, 1, strings.Count(textOf(model.summaries...), fmt.Sprintf("<%d> ", i)), i)
	}
}

func TestOneDenseRequestDoesNotLeaveAThreadWithoutRoom(t *testing.T) {
	t.Parallel()
	model := scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
		reply := scripted.Say("OK")
		if reply.Usage.Input = 2100; len(textOf(req)) > 6000 { // figures take far more tokens than prose
			reply.Usage.Input = 7600
		}
		return reply, nil
	})
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Prompt: prose(8000), Model: llm.With(model, llm.Settings{ContextWindow: 8000, MaxTokens: 4000}),
	}))
	thread := r.start(prose(7000))
	r.rests(thread, engine.ThreadIdle)
	r.send(thread, "Thanks.", engine.Enqueue)
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: OK", r.lastLine(thread))
}
