package engine_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// Not in parallel: its hundreds of turns would hold up the tests that share the cores.
func TestTwoHundredToolTurnsStayWithinASmallWindow(t *testing.T) {
	picture := llm.Image{MediaType: "image/png", Data: []byte("png")}
	for name, tc := range map[string]struct {
		request string
		result  tool.Result
		args    string
		dense   bool
		noFiles bool
	}{
		"ordinary results":      {result: tool.Result{Text: prose(1000)}},
		"oversized results":     {result: tool.Result{Text: strings.Repeat("ü", 20_000)}, noFiles: true},
		"results sent to files": {result: tool.Result{Text: prose(40_000)}},
		"an oversized request":  {request: prose(100_000), result: tool.Result{Text: prose(300)}},
		"oversized arguments":   {args: prose(40_000), result: tool.Result{Text: "saved"}},
		"more images than fit":  {result: tool.Result{Images: slices.Repeat([]llm.Image{picture}, 6)}},
		"text that counts more": {result: tool.Result{Text: prose(1000)}, dense: true},
	} {
		t.Run(name, func(t *testing.T) {
			model := &narrow{t: t, window: 8000, reply: working(200, scripted.Call("look", `{"at":"`+tc.args+`"}`))}
			if tc.dense {
				model.bytesPerToken, model.reports = 2.5, true
			}
			r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), DefaultTools: !tc.noFiles, Tools: []tool.Tool{giving(tc.result)}}))
			thread := r.start("Count the herons. " + tc.request)
			r.rests(thread, engine.ThreadIdle)

			assert.Zero(t, model.refused)
			assert.LessOrEqual(t, model.largest, 7000, "room is left for the reply")
			require.Len(t, model.asked, 201)
			assert.NotEmpty(t, model.summaries)
			assert.Less(t, len(model.summaries), 201)
			for _, req := range model.asked[1:] {
				require.Contains(t, textOf(req), "human: Count the herons.")
				require.True(t, utf8.ValidString(textOf(req)))
				require.Equal(t, llm.Tool, req.Messages[len(req.Messages)-1].Role)
			}
			stored := r.messages(thread)
			require.Len(t, stored, 402)
			assert.Equal(t, "Count the herons. "+tc.request, stored[0].Text)
			assert.True(t, stored[2].Text == tc.result.Text || strings.Contains(stored[2].Text, "saved as /large_tool_results/"))
			assert.Contains(t, string(stored[1].ToolCalls[0].Args), tc.args)
		})
	}
}

func TestCutKeepsAParallelBatchWhole(t *testing.T) {
	t.Parallel()
	for kept := 1; kept <= 7; kept++ {
		model := &narrow{t: t, window: 100_000, reply: working(6, call("look"), call("look"), call("look"))}
		r := newRig(t, newAgent(agent.Config{
			Name: "solo", Model: model, Tools: []tool.Tool{giving(tool.Result{Text: "seen"})},
			Summarize: agent.Summarize{MaxMessages: 10, KeepMessages: kept},
		}))
		thread := r.start("Look")
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, llm.AI, r.messages(thread)[r.summary(thread).Cut].Role)
		for _, req := range model.summaries {
			assert.Equal(t, strings.Count(textOf(req), "[assistant calls look]"), strings.Count(textOf(req), "[look result]"))
		}
	}
}

func TestBatchTooWideToShowIsSummarisedWhole(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 2000, reply: working(1, slices.Repeat([]llm.ToolCall{call("look")}, 80)...)}
	r := newRig(t, solo(model.known(), giving(tool.Result{Text: prose(500)})))
	thread := r.start("Look")
	r.rests(thread, engine.ThreadIdle)
	assert.Zero(t, model.refused)
	assert.Equal(t, 82, r.summary(thread).Cut)
	assert.Equal(t, "ai: Done", r.lastLine(thread))
}

func TestHistoryFarOverTheWindowIsSummarisedInPiecesAndStaysReadable(t *testing.T) {
	t.Parallel()
	for _, count := range []int{65, 1301} { // twice the window, and forty times
		model := &narrow{t: t, window: 8000, reply: sayingOK}
		r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), DefaultTools: true}))
		given := chatOf(count, 1000)
		thread := r.startAfter(given...)
		r.rests(thread, engine.ThreadIdle)

		assert.Zero(t, model.refused)
		assert.Greater(t, len(model.summaries), 1)
		for i, req := range model.summaries[1:] {
			assert.Contains(t, textOf(req), fmt.Sprintf("NOTES-%d ", i+1), "each piece builds on the last")
		}
		assert.Equal(t, given, r.messages(thread)[:count])
		var saved string
		for _, file := range must(agent.Files.Get(must(r.Snapshot(r.ctx, thread, "")).State)) {
			saved += file.Content
		}
		read, shown := textOf(model.summaries...), textOf(model.last())
		for i, m := range given {
			if i < r.summary(thread).Cut {
				require.Equal(t, 1, strings.Count(read, m.Text), i)
				require.Contains(t, saved, m.Text)
			} else {
				require.Contains(t, shown, m.Text)
			}
		}
	}
}

var historyFile = regexp.MustCompile(`/conversation_history/[\w-]+\.md`)

func TestSummaryNamesOnlyAHistoryFileThatTheAgentCanRead(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		config   agent.Config
		readable bool
	}{
		"in the state":    {agent.Config{DefaultTools: true}, true},
		"on disk":         {agent.Config{DefaultTools: true, Workspace: t.TempDir()}, true},
		"no file tools":   {agent.Config{}, false},
		"all else denied": {agent.Config{DefaultTools: true, Permissions: []files.Rule{{Paths: []string{"/**"}, Mode: files.Deny}}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			model := &narrow{t: t, window: 100_000, reply: func(n int, req llm.Request) (llm.Message, error) {
				if path := historyFile.FindString(textOf(req)); n == 1 && path != "" {
					return llm.Message{ToolCalls: []llm.ToolCall{scripted.Call("read_file", `{"file_path":"`+path+`"}`)}}, nil
				}
				return scripted.Say("OK"), nil
			}}
			tc.config.Name, tc.config.Model, tc.config.Summarize = "solo", model, agent.Summarize{MaxMessages: 10, KeepMessages: 1}
			r := newRig(t, newAgent(tc.config))
			thread := r.startAfter(chatOf(11, 10)...)
			r.rests(thread, engine.ThreadIdle)
			require.Len(t, model.summaries, 1)
			if !tc.readable {
				assert.NotContains(t, textOf(model.last()), "conversation_history")
				return
			}
			assert.Contains(t, r.messages(thread)[12].Text, "[person] <0> lorem")
		})
	}
}

func TestSummaryIsOneMarkerAndIsNeverStreamed(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 4000, reports: true, reply: sayingOK}
	anew := agent.Middleware{Name: "anew", WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
		return next(ctx, llm.Request{System: req.System, Messages: req.Messages})
	}}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), Middleware: []agent.Middleware{anew}}))
	thread := r.startAfter(chatOf(41, 1000)...)
	r.rests(thread, engine.ThreadIdle)

	var streamed string
	for _, event := range must(r.Events(r.ctx, thread, 0, 1000)) {
		for _, chunk := range event.Chunks {
			streamed += chunk.Text
		}
	}
	assert.Equal(t, "OK", streamed)
	entries := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries
	require.Len(t, entries, 43)
	marker := entries[r.summary(thread).Cut].Message
	assert.Equal(t, llm.FromSummary, marker.Extra.Source)
	assert.Equal(t, model.count(model.summaries[len(model.summaries)-1]), marker.Usage.Input)
	assert.Positive(t, *marker.Cost)
}

func TestFinishedSummaryIsNeverRepeated(t *testing.T) {
	t.Parallel()
	down := errors.New("the server is down")
	model := &narrow{t: t, window: 4000}
	model.summary = func(n int) (llm.Message, error) {
		if n == 2 {
			return llm.Message{}, down
		}
		return scripted.Say("NOTES"), nil
	}
	model.reply = func(n int, req llm.Request) (llm.Message, error) {
		if n == 1 {
			return llm.Message{}, down
		}
		return sayingOK(n, req)
	}
	pause := agent.Middleware{Name: "ask", WrapModel: func(ctx context.Context, req llm.Request, next agent.ModelFunc) (llm.Message, error) {
		if !req.Summary && len(model.asked) == 0 {
			if _, err := graph.Pause[bool](ctx, "Go on?"); err != nil {
				return llm.Message{}, err
			}
		}
		return next(ctx, req)
	}}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model.known(), Middleware: []agent.Middleware{pause}}))
	thread := r.startAfter(chatOf(41, 1000)...)
	r.rests(thread, engine.ThreadFailed)
	r.restart()
	must(r.Continue(r.ctx, thread))
	request := r.pending(thread, 1)[0]
	r.rests(thread, engine.ThreadWaiting)
	made := len(model.summaries)
	r.restart()
	r.answer(request, "true")
	r.rests(thread, engine.ThreadFailed)
	r.send(thread, "Again", "")
	r.rests(thread, engine.ThreadIdle)

	assert.Len(t, model.summaries, made)
	assert.Equal(t, 1, strings.Count(textOf(model.summaries...), "<0> "))
}

func TestForkFollowsTheSummaryOfItsBranch(t *testing.T) {
	t.Parallel()
	model := &narrow{t: t, window: 100_000, reply: sayingOK}
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Summarize: agent.Summarize{MaxMessages: 6}}))
	thread := r.startAfter(chatOf(3, 10)...)
	r.rests(thread, engine.ThreadIdle)
	before := must(r.History(r.ctx, thread, engine.HistoryQuery{}))[1].ID
	for range 2 {
		r.send(thread, "More", "")
		r.rests(thread, engine.ThreadIdle)
	}
	require.Positive(t, r.summary(thread).Cut)
	after := must(r.History(r.ctx, thread, engine.HistoryQuery{}))[1].ID
	summarised := textOf(model.last())

	must(r.RunFrom(r.ctx, thread, before))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, textOf(model.asked[0]), textOf(model.last()))
	must(r.RunFrom(r.ctx, thread, after))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, summarised, textOf(model.last()))
	assert.Len(t, model.summaries, 1)
}

func TestTasksTodosAndTheRequestSurviveAnySummary(t *testing.T) {
	t.Parallel()
	plan := scripted.Call("write_todos", `{"todos":[{"content":"Ring the herons","status":"pending"}]}`)
	start := scripted.Call("start_async_task", `{"description":"Survey","subagent_type":"worker"}`)
	model := &narrow{t: t, window: 4000, summary: func(int) (llm.Message, error) { return scripted.Say("Nothing."), nil }}
	model.reply = func(n int, req llm.Request) (llm.Message, error) {
		if n == 1 {
			return llm.Message{ToolCalls: []llm.ToolCall{plan, start}}, nil
		}
		return working(30, call("look"))(n, req)
	}
	r := newRig(t, newAgent(agent.Config{
		Name: "boss", Model: model.known(), Tools: []tool.Tool{agent.WriteTodos(), giving(tool.Result{Text: prose(1000)})},
		Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "worker", Model: newPuppet(t)}), Async: true}},
	}))
	thread := r.start("Count the herons")
	r.rests(thread, engine.ThreadIdle)

	require.Greater(t, len(model.summaries), 1)
	seen := model.last().Messages
	assert.Contains(t, seen[0].Text, must(r.Tasks(r.ctx, thread))[0].ID)
	assert.Contains(t, seen[0].Text, "[pending] Ring the herons")
	assert.Equal(t, r.messages(thread)[0], seen[1])
}

func TestStopDuringASummaryKeepsNoneOfItsText(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{Name: "solo", Model: model, Summarize: agent.Summarize{MaxMessages: 4}}))
	thread := r.startAfter(chatOf(5, 10)...)
	model.next().emit(llm.Chunk{Text: "Half of the notes"})
	require.NoError(t, r.Stop(r.ctx, thread))
	r.rests(thread, engine.ThreadStopped)
	assert.Len(t, r.messages(thread), 5)

	must(r.Continue(r.ctx, thread))
	model.next().say("Notes")
	model.next().say("OK")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"ai: OK"}, r.lines(thread)[5:])
}

func TestForkedSubagentStartsFromItsSupervisorsSummary(t *testing.T) {
	t.Parallel()
	lead, worker := newPuppet(t), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: lead, Summarize: agent.Summarize{MaxMessages: 10, KeepMessages: 1},
		Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "worker", Model: worker}), AsTool: true, Mode: agent.Fork}},
	}))
	r.startAfter(chatOf(11, 10)...)
	lead.next().say("Notes")
	turn := lead.next()
	turn.call(ask("worker"))
	seen := worker.next().Messages
	require.Len(t, seen, 3)
	assert.Equal(t, turn.Messages, seen[:2])
}
