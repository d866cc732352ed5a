package engine_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func (r *rig) timeline(thread string) engine.Timeline {
	return must(r.Timeline(r.ctx, thread, engine.TimelineQuery{}))
}

// sketch writes spans in short. It leaves out a run's wait for a slot once that is over, which a slow disk can cause.
func sketch(spans []engine.Span, indent string) (lines []string) {
	for _, s := range spans {
		if s.Kind == engine.SpanSlot && s.Status == engine.CallDone {
			continue
		}
		lines = append(lines, indent+strings.Join(strings.Fields(fmt.Sprint(s.Kind, " ", s.Name, " ", s.Status, " ", s.Text)), " "))
		lines = append(lines, sketch(s.Parts, indent+"  ")...)
	}
	return lines
}

func (r *rig) sketch(thread string) (lines []string) {
	for _, run := range r.timeline(thread).Runs {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(run.Agent, " ", run.Status, " ", run.Text)))
		lines = append(lines, sketch(run.Spans, "  ")...)
	}
	return lines
}

func callsIn(spans []engine.Span) []engine.Span {
	return slices.DeleteFunc(slices.Clone(spans), func(s engine.Span) bool { return !s.Kind.IsCall() })
}

func TestATimelineNestsSubagentsAndShowsTheWaitForAPerson(t *testing.T) {
	t.Parallel()
	r := newRig(t, boss("lead", calling(ask("clerk"), call("missing")), gated("clerk", calling(call("pay")), newProbe("pay").Tool)))
	thread := r.start("pay it")
	request := r.pending(thread, 1)[0]
	r.rests(thread, engine.ThreadWaiting)
	waiting := []string{
		"lead paused pay it",
		"  model test:relay done calls clerk, missing",
		"  subagent clerk waiting",
		"    model test:relay done calls pay",
		"    tool pay waiting",
		"      person waiting",
		`  tool missing failed Error: there is no tool named "missing". The tools are: clerk`,
	}
	assert.Equal(t, waiting, r.sketch(thread))

	r.answer(request, approve)
	r.rests(thread, engine.ThreadIdle)
	waiting[5] = "      person done"
	assert.Equal(t, append(waiting, "lead success", "  subagent clerk done", "    tool pay done", "    model test:relay done pay done",
		`  model test:relay done pay done + Error: there is no tool named "missing". The tools are: clerk`), r.sketch(thread))

	pay := must(r.CallDetail(r.ctx, thread, request.CallID))
	assert.Equal(t, []string{"tool pay done", "  person done"}, sketch([]engine.Span{pay.Span}, ""))
	assert.Equal(t, "pay done", pay.Result.Text)
	assert.Equal(t, "calls pay", must(r.CallDetail(r.ctx, thread, pay.Previous)).Text)
	assert.Equal(t, "pay done", must(r.CallDetail(r.ctx, thread, pay.Next)).Reply.Text)
}

func TestATimelineHasTasksAndTheirWaitForASlot(t *testing.T) {
	t.Parallel()
	dig := scripted.Call("start_async_task", `{"subagent_type":"far","description":"dig"}`)
	lead, far := newPuppet(t), newPuppet(t)
	r := newRigWith(t, engine.Config{Workers: 2, Agents: []*agent.Agent{newAgent(agent.Config{
		Name: "lead", Model: lead, Subagents: []agent.Subagent{{Agent: newAgent(agent.Config{Name: "far", Model: far}), Async: true}},
	})}})
	thread := r.start("go")
	lead.next().call(dig, dig)
	turn := lead.next()
	r.send(thread, "and then?", engine.Enqueue)
	assert.Subset(t, r.sketch(thread), []string{"lead pending and then?", "  turn waiting"})
	turn.say("started")
	lead.next().say("we wait")
	r.rests(thread, engine.ThreadIdle)
	digging := far.next()

	runs := r.timeline(thread).Runs
	require.Len(t, runs, 4)
	tasks := slices.Concat(sketch(runs[1].Spans, ""), sketch(runs[2].Spans, ""))
	assert.ElementsMatch(t, []string{"model test:puppet running", "slot waiting"}, tasks)

	digging.emit(llm.Chunk{Text: "so far"})
	running := callsIn(slices.Concat(runs[1].Spans, runs[2].Spans))[0]
	assert.Zero(t, running.End)
	detail := must(r.CallDetail(r.ctx, thread, running.CallID))
	r.until(detail.ThreadID, func() bool { detail = must(r.CallDetail(r.ctx, thread, running.CallID)); return detail.Reply != nil })
	assert.Equal(t, "so far", detail.Reply.Text)
	assert.Equal(t, "dig", must(r.ModelRequest(r.ctx, thread, running.CallID, 0)).Messages[0].Text)

	_, err := r.CallDetail(r.ctx, detail.ThreadID, callsIn(runs[0].Spans)[0].CallID)
	assert.ErrorIs(t, err, engine.ErrNotFound, "a task's timeline has no call of its supervisor")
}

func TestATimelineShowsRetriesSummariesLimitsAndMiddleware(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "solo", Model: llm.With(model, llm.Settings{MaxRetries: 1}), Tools: []tool.Tool{newProbe("look").Tool},
		Summarize: agent.Summarize{MaxMessages: 6}, Limits: agent.Limits{ModelCalls: 1},
		Middleware: []agent.Middleware{{
			Name:        "audit",
			BeforeAgent: func(context.Context, graph.State) (graph.Update, error) { return nil, nil },
			WrapTool: func(context.Context, llm.ToolCall, agent.ToolFunc) (tool.Result, error) {
				return tool.Result{Text: "cached"}, nil
			},
		}, wrapping("date", func(req *llm.Request) { req.System += " Monday." })},
	}))
	thread := r.startAfter(chatOf(7, 0)...)
	model.next().say("notes")
	model.next().fail(&llm.TransientError{Err: errors.New("overloaded"), RetryAfter: time.Millisecond})
	model.next().call(call("look"))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{
		"solo success <6>",
		"  hook audit.before_agent done",
		"  summary test:puppet done notes",
		"    wrapper date.wrap_model done changed the system prompt",
		"  model test:puppet done calls look",
		"    wrapper date.wrap_model done changed the system prompt",
		"    attempt attempt 1 failed overloaded",
		"    backoff test:puppet done",
		"  tool look done",
		"    wrapper audit.wrap_tool done answered in its place",
		"  limit done Atelier ended solo before it had finished: it reached its limit on model calls (limits.model_calls: 1).",
	}, r.sketch(thread))
}

func TestATimelineShowsANodesAttempts(t *testing.T) {
	t.Parallel()
	tries := 0
	r := graphRig(t, graph.Config{
		Keys:  []graph.Key{label},
		Edges: []graph.Edge{{From: graph.Start, To: "fetch"}, {From: "fetch", To: graph.End}},
		Nodes: []graph.Node{{Name: "fetch", Retry: &graph.Retry{Wait: time.Millisecond}, Run: func(context.Context, *graph.Call) (graph.Update, error) {
			if tries++; tries == 1 {
				return nil, errors.New("no route")
			}
			return graph.Update{label.Write("found")}, nil
		}}},
	})
	thread := must(r.Start(r.ctx, engine.Input{Agent: "flow", Update: graph.Update{label.Write("start")}})).ThreadID
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"flow success", "  node fetch done writes label", "    attempt attempt 1 failed no route"}, r.sketch(thread))
	assert.Len(t, must(r.CallDetail(r.ctx, thread, callsIn(r.timeline(thread).Runs[0].Spans)[0].CallID)).Writes, 1)
}

func TestATimelineShowsARestartAStopAndNothingRolledBack(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model))
	thread := r.start("one")
	model.next()
	r.restart()
	model.next().emit(llm.Chunk{Text: "half"})
	require.NoError(t, r.Stop(r.ctx, thread))
	stopped := []string{"solo stopped one", "  model test:puppet open half", "    cut_off done"}
	assert.Equal(t, stopped, r.sketch(thread))
	assert.Equal(t, 2, must(r.CallDetail(r.ctx, thread, callsIn(r.timeline(thread).Runs[0].Spans)[0].CallID)).Requests)

	r.send(thread, "two", engine.Enqueue)
	model.next()
	gone := callsIn(r.timeline(thread).Runs[1].Spans)[0].CallID
	r.send(thread, "three", engine.Rollback)
	model.next().say("done")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, append(stopped, "solo success three", "  model test:puppet done done"), r.sketch(thread))
	for _, id := range []string{gone, "", "nonsense_1", strings.TrimSuffix(callsIn(r.timeline(thread).Runs[0].Spans)[0].CallID, "0") + "7"} {
		_, err := r.CallDetail(r.ctx, thread, id)
		assert.ErrorIs(t, err, engine.ErrNotFound, id)
	}
}

func TestAHeldSerialCallIsNotSaidToBeRunning(t *testing.T) {
	t.Parallel()
	shell := heldProbe("execute")
	d := newDesk(t, agent.Config{Workspace: folderWith(t, map[string]string{"data": "the only copy"}), Tools: []tool.Tool{shell.Tool}})
	d.begin(call("execute"), deleting("/data"))
	receive(t, shell.entered)
	d.restart()
	request := d.pending(d.thread, 1)[0]
	d.rests(d.thread, engine.ThreadWaiting)
	statuses := func() (seen []string) {
		for _, event := range must(d.LatestEvents(d.ctx, d.thread, engine.EventQuery{Type: engine.EventCall})) {
			if event.Label == "delete" {
				seen = append(seen, event.Status)
			}
		}
		return seen
	}
	assert.Equal(t, "open", statuses()[0])

	close(shell.release)
	d.answer(request, `{"retry":true}`)
	d.end()
	assert.Equal(t, []string{"done", "running", "open"}, statuses()[:3])
}

func TestATimelineIsPagedByRuns(t *testing.T) {
	t.Parallel()
	c := newChat(t)
	c.talkUntil(25)
	all := must(c.Runs(c.ctx, c.thread))
	page := func(query engine.TimelineQuery) engine.Timeline { return must(c.Timeline(c.ctx, c.thread, query)) }
	newest := page(engine.TimelineQuery{})
	middle := page(engine.TimelineQuery{Page: newest.Older})
	oldest := page(engine.TimelineQuery{Page: middle.Older})
	var paged []engine.Run
	for _, run := range slices.Concat(oldest.Runs, middle.Runs, newest.Runs) {
		paged = append(paged, run.Run)
		assert.Len(t, callsIn(run.Spans), 3)
	}
	assert.Equal(t, all, paged)
	assert.Empty(t, oldest.Older+newest.Newer+newest.Page)
	assert.Equal(t, middle.Page, oldest.Newer)
	assert.Equal(t, all[3].ID, page(engine.TimelineQuery{Around: all[3].StartedAt}).Page)
	assert.Empty(t, page(engine.TimelineQuery{Around: all[20].StartedAt}).Page)

	_, err := c.Timeline(c.ctx, c.thread, engine.TimelineQuery{Page: "nonsense"})
	assert.ErrorIs(t, err, engine.ErrNotFound)
	_, err = c.LatestEvents(c.ctx, c.thread, engine.EventQuery{Type: "nonsense"})
	assert.ErrorIs(t, err, engine.ErrInvalid)
}

func TestALongRunIsPagedByCallsUnderTheirSubagent(t *testing.T) {
	t.Parallel()
	const turns = 120
	clerk := newAgent(agent.Config{
		Name: "clerk", Model: &narrow{t: t, window: 1 << 20, reply: working(turns, call("look"))}, Tools: []tool.Tool{giving(tool.Result{Text: "seen"})},
	})
	r := newRig(t, boss("lead", calling(ask("clerk")), clerk))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	seen, pages := map[string]bool{}, 0
	for query := (engine.TimelineQuery{Run: r.timeline(thread).Runs[0].ID}); pages == 0 || query.Before != 0; pages++ {
		run := must(r.Timeline(r.ctx, thread, query)).Runs[0]
		at := slices.IndexFunc(run.Spans, func(s engine.Span) bool { return s.Kind == engine.SpanSubagent })
		require.GreaterOrEqual(t, at, 0)
		for _, s := range append(run.Spans[at].Parts, run.Spans[at]) {
			assert.Equal(t, engine.CallDone, s.Status)
			assert.False(t, s.End.Before(s.Start))
			seen[s.CallID] = true
		}
		query.Before = run.Earlier
	}
	assert.Equal(t, 2, pages)
	assert.Len(t, seen, 2*turns+2)
}
