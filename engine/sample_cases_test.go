package engine_test

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// sampleDay is when synctest's clock starts, and so when the sample was written.
var sampleDay = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func (s *sample) beginGate() {
	s.chat("waiting", "boss", "pay")
	s.settle("waiting", `{"type":"edit","edited_action":{"name":"pay","args":{"sum":1}}}`)
	s.say("waiting", "pay")
	s.settle("waiting", `{"type":"respond","message":"paid by hand"}`)
	s.say("waiting", "pay")
}

func (s *sample) endGate() {
	s.settle("waiting", approve)
	assert.Equal(s.t, []string{"human: pay", "ai: [pay]", "tool: pay done", "ai: heard pay done"}, s.lines("waiting")[8:])
	assert.JSONEq(s.t, `{"sum":1}`, s.messages("waiting")[2].Extra.Edited)
	assert.Equal(s.t, 1, s.pay.count())
}

func (s *sample) beginApproval() {
	s.chat("proposing", "boss", "propose")
	s.settle("proposing", `{"approved":false,"reason":"too dear"}`)
	s.say("proposing", "propose")
}

func (s *sample) endApproval() {
	assert.Equal(s.t, agent.ApprovalType, s.pending("proposing", 1)[0].Type)
	s.settle("proposing", `{"approved":true}`)
	lines := s.lines("proposing")
	assert.Equal(s.t, "tool: rejected: too dear", lines[2])
	assert.Equal(s.t, []string{"tool: approved", "ai: heard approved"}, lines[6:])
}

func (s *sample) beginTask() {
	s.chat("delegating", "boss", "delegate")
	s.becomes(must(s.Tasks(s.ctx, "delegating"))[0].ID, engine.TaskWaiting)
	s.rests("delegating", engine.ThreadIdle)
}

func (s *sample) endTask() {
	request := s.pending("delegating", 1)[0]
	assert.Equal(s.t, []string{"boss", "worker"}, request.Agents)
	s.answer(request, approve)
	s.becomes(request.ThreadID, engine.TaskSuccess)
	s.rests("delegating", engine.ThreadIdle)
	assert.Equal(s.t, []string{"notice: worker waiting", "notice: worker success"}, s.notices("delegating"))
	assert.Equal(s.t, 1, s.pay.count())
}

func (s *sample) beginFork() {
	s.chat("forked", "boss", "one")
	afterOne := must(s.Snapshot(s.ctx, "forked", "")).ID
	s.say("forked", "two")
	must(s.Wait(s.ctx, must(s.Submit(s.ctx, "forked", engine.Order{Checkpoint: afterOne, Input: engine.Input{Text: "deux"}})).ID))
}

func (s *sample) endFork() {
	s.say("forked", "trois")
	var ends []string
	for _, branch := range must(s.Branches(s.ctx, "forked")) {
		ends = append(ends, strings.Join(linesOf(must(agent.Messages.Get(must(s.Snapshot(s.ctx, "forked", branch.Tip.ID)).State))), ", "))
	}
	assert.ElementsMatch(s.t, []string{
		"human: one, ai: heard one, human: two, ai: heard two",
		"human: one, ai: heard one, human: deux, ai: heard deux, human: trois, ai: heard trois",
	}, ends)
}

// The fork starts inside a subagent, beyond its caller's breakpoint.
func (s *sample) beginInnerFork() {
	input := engine.Input{Agent: "lead", Text: "go", Breakpoints: stopBefore("tools")}
	must(s.Submit(s.ctx, "inner", engine.Order{CreateThread: true, Input: input}))
	s.answer(s.heldAt("inner", `"before":["tools"]`), `null`)
	s.rests("inner", engine.ThreadWaiting)
	s.settle("inner", `{"type":"reject"}`)
	must(s.Wait(s.ctx, must(s.RunFrom(s.ctx, "inner", s.newestIn("inner", "worker", agent.ToolsNode))).ID))
}

func (s *sample) endInnerFork() {
	s.settle("inner", approve)
	assert.Equal(s.t, []string{"human: go", "ai: [worker]", "tool: pay done", "ai: pay done"}, s.lines("inner"))
	assert.Len(s.t, must(s.Branches(s.ctx, "inner")), 2)
}

func (s *sample) beginOtherModel() {
	s.chat("remodelled", "boss", "one")
	fork := engine.Fork{Checkpoint: engine.Beginning, Models: map[string]string{"boss": otherModel{}.Name()}}
	must(s.Wait(s.ctx, must(s.Fork(s.ctx, "remodelled", fork)).ID))
}

func (s *sample) endOtherModel() {
	s.say("remodelled", "two")
	assert.Equal(s.t, []string{"human: one", "ai: another voice", "human: two", "ai: another voice"}, s.lines("remodelled"))
}

// A task has ended while its supervisor waits for a person, so the notification is undelivered.
func (s *sample) beginMailbox() {
	s.chat("mailbox", "boss", "both")
	s.quiet("mailbox", engine.ThreadWaiting, engine.TaskSuccess)
}

func (s *sample) endMailbox() {
	assert.Empty(s.t, s.notices("mailbox"))
	s.settle("mailbox", approve)
	assert.Equal(s.t, []string{"notice: reader success"}, s.notices("mailbox"))
	assert.Equal(s.t, "ai: the task is success", s.lastLine("mailbox"))
}

// One subagent has finished and one waits, in a step that has changed the files.
func (s *sample) beginOffice() {
	s.chat("office", "clerk", "plan", "work")
	require.NoError(s.t, s.PutItem(s.ctx, []string{"users", "ann"}, "likes", []byte(`{"drink":"tea"}`)))
}

func (s *sample) endOffice() {
	t := s.t
	kept := func() {
		all := must(agent.Files.Get(s.state("office")))
		assert.Equal(t, map[string]files.File{"/plan": {Content: "second", Encoding: "utf-8", Created: sampleDay, Modified: sampleDay}}, all)
		assert.Equal(t, []agent.Todo{{Content: "Pack", Status: agent.TodoInProgress}}, s.todos("office"))
	}
	kept()
	assert.Equal(t, []string{"clerk", "worker"}, s.pending("office", 1)[0].Agents)
	s.settle("office", approve)
	kept()
	lines := s.lines("office")
	assert.Equal(t, []string{"tool: read once", "tool: pay done", "ai: heard pay done"}, lines[len(lines)-3:])
	assert.Equal(t, 1, s.pay.count())
	assert.Equal(t, "first", string(must(s.ReadFileAt(s.ctx, "office", s.newestIn("office", "clerk", agent.ToolsNode), "/plan"))))

	requests := s.rebuilt("office")
	assert.NotEmpty(t, requests[0].Tools[0].Description)
	assert.Contains(t, requests[len(requests)-1].System, "Likes tea.")
	assert.JSONEq(t, `{"drink":"tea"}`, string(must(s.Item(s.ctx, []string{"users", "ann"}, "likes")).Value))
}

func (s *sample) beginSummary() { s.chat("summarised", "brief", "one", "two", "three", "four") }

func (s *sample) endSummary() {
	t := s.t
	summary := s.summary("summarised")
	require.Equal(t, 6, summary.Cut)
	assert.Contains(t, summary.Message.Text[summary.Body:], "the notes")
	s.say("summarised", "five")
	assert.Len(t, s.lines("summarised"), 10)

	requests := s.rebuilt("summarised")
	require.Len(t, requests, 6)
	assert.Equal(t, []string{"human: one", "ai: heard one", "human: two"}, sentLines(requests[1]))
	assert.True(t, requests[3].Summary)
	assert.Contains(t, strings.Join(sentLines(requests[3]), "\n"), "heard three")
	assert.Equal(t, []string{"human: " + summary.Message.Text, "human: four"}, sentLines(requests[4]))
	assert.Equal(t, []string{"human: " + summary.Message.Text, "human: four", "ai: heard four", "human: five"}, sentLines(requests[5]))
}

// A message overflows the window, so it is put in a file, and later pinned beside a summary.
func (s *sample) beginOverflow() { s.chat("overflowed", "tight", prose(11_000)) }

func (s *sample) endOverflow() {
	t, summary := s.t, s.summary("overflowed")
	assert.True(t, summary.Pinned)
	require.NotEmpty(t, summary.Files)
	assert.Contains(t, string(must(s.ReadFile(s.ctx, "overflowed", summary.Files[0]))), "lorem")
	room := func() int {
		events := s.events("overflowed", engine.EventModel)
		var sent host.Sent
		require.NoError(t, json.Unmarshal(events[len(events)-1].Sent, &sent))
		return sent.Room
	}
	learnt := room()
	s.settle("overflowed", approve)
	assert.Equal(t, "ai: Done", s.lastLine("overflowed"))
	assert.Equal(t, learnt, room(), "the room that the overflow taught")
	requests := s.rebuilt("overflowed")
	for _, request := range requests {
		require.Empty(t, request.Fault)
	}
	assert.Contains(t, requests[1].Messages[0].Text, "This whole message is in")
}

func (s *sample) beginMiddleware() {
	order := engine.Order{CreateThread: true, Input: engine.Input{Agent: "edited"}}
	for _, m := range chatOf(3, 0) {
		order.Update = append(order.Update, agent.Messages.Add(m))
	}
	must(s.Wait(s.ctx, must(s.Submit(s.ctx, "edited", order)).ID))
}

func (s *sample) endMiddleware() {
	t, request := s.t, s.rebuilt("edited")[0]
	require.Equal(t, []string{"human: <2> ", "human: be kind"}, sentLines(request)[min(1, len(request.Messages)):])
	assert.Equal(t, 1, request.Messages[0].Lost)
	assert.True(t, request.Messages[2].Changed)
	assert.Equal(t, []string{"remind"}, request.ChangedBy)
	assert.Equal(t, "test:sample", request.Model)
	assert.Equal(t, "Be brief.", request.System)
	require.Len(t, request.Tools, 1)
	assert.Equal(t, "whoami", request.Tools[0].Name)
	assert.Contains(t, string(request.Tools[0].Parameters), "object")
}

// Middleware pauses after a tool has run, so the result is kept with the call.
func (s *sample) beginResult() { s.chat("checked", "checked", "go") }

func (s *sample) endResult() {
	s.settle("checked", `true`)
	assert.Equal(s.t, "ai: seen once", s.lastLine("checked"))
	assert.Equal(s.t, fullMessage.Images, s.messages("checked")[2].Images)
}

var sampleBreakpoints = graph.Breakpoints{Before: []string{"boss:model"}, After: []string{"boss:tools"}}

// One thread waits at its own breakpoint, and a person steps through another, whose run has one too.
func (s *sample) beginBreakpoints() {
	must(s.CreateThread(s.ctx, engine.NewThread{ID: "held", Agent: "boss"}))
	require.NoError(s.t, s.SetBreakpoints(s.ctx, "held", sampleBreakpoints))
	s.say("held", "hello")

	input := engine.Input{Agent: "boss", Text: "who", Context: as("ann"), Breakpoints: graph.Breakpoints{After: []string{"model"}}}
	must(s.CreateThread(s.ctx, engine.NewThread{ID: "stepped", Agent: "boss"}))
	require.NoError(s.t, s.SetBreakpoints(s.ctx, "stepped", stopBefore("boss:model")))
	must(s.Wait(s.ctx, must(s.Send(s.ctx, "stepped", input)).ID))
	step := engine.Answer{RequestID: s.pending("stepped", 1)[0].ID, Value: json.RawMessage(`null`), Step: true}
	must(s.Answer(s.ctx, "stepped", step))
	s.rests("stepped", engine.ThreadWaiting)
	require.NoError(s.t, s.ClearBreakpoints(s.ctx, "stepped", stopBefore("boss:model")))
}

func (s *sample) endBreakpoints() {
	assert.Equal(s.t, sampleBreakpoints, must(s.Breakpoints(s.ctx, "held")))
	s.answer(s.heldAt("held", `"before":["model"]`), `null`)
	s.rests("held", engine.ThreadIdle)
	assert.Equal(s.t, []string{"human: hello", "ai: heard hello"}, s.lines("held"))

	s.answer(s.heldAt("stepped", `"before":["tools"],"after":["model"]`), `null`)
	s.answer(s.heldAt("stepped", `"after":["model"]`), `null`)
	s.rests("stepped", engine.ThreadIdle)
	assert.Equal(s.t, "ai: heard ann", s.lastLine("stepped"))
}

func (s *sample) beginBudget() { s.chat("spent", "thrifty", "pay") }

func (s *sample) endBudget() {
	t := s.t
	var request agent.BudgetRequest
	require.NoError(t, json.Unmarshal(s.pending("spent", 1)[0].Value, &request))
	assert.Equal(t, agent.BudgetRequest{
		Type: agent.BudgetType, Reason: agent.OutOfCalls, Grants: 1,
		Allowance: agent.Allowance{ModelCalls: 1, Tokens: 5000, USD: 2}, Spent: agent.Allowance{ModelCalls: 1, Tokens: 110, USD: 0.02},
	}, request)
	assert.Equal(t, engine.Usage{ModelCalls: 1, Tokens: sampleUsage, Cost: 0.02}, must(s.Spending(s.ctx, "spent")).Total)

	s.settle("spent", goOn)
	assert.Equal(t, "ai: heard pay done", s.lastLine("spent"))
	assert.InDelta(t, 0.04, must(s.Spending(s.ctx, "spent")).Total.Cost, 1e-9)
	assert.Zero(t, s.pay.count())
}

func (s *sample) beginGraph() { s.chat("graph", "flow", "go") }

func (s *sample) endGraph() {
	assert.JSONEq(s.t, `"who signs 2?"`, string(s.pending("graph", 1)[0].Value))
	s.settle("graph", `"Ann"`)
	assert.Equal(s.t, []string{"early", "1 needs no name", "2 booked by Ann", "joined"}, s.trail("graph"))
	assert.Equal(s.t, 42, must(total.Get(s.state("graph"))))
	assert.Equal(s.t, "papers", must(label.Get(s.state("graph"))))
	assert.Zero(s.t, s.effects.Load())
}

// stall starts a reply that never ends.
func (s *sample) stall(thread string) {
	s.launch(thread, "boss", "stall")
	s.until(thread, func() bool { return len(s.events(thread, engine.EventTokens)) > 0 })
}

// One reply was stopped, and one failed after a retry.
func (s *sample) beginStop() {
	s.stall("stopped")
	require.NoError(s.t, s.Stop(s.ctx, "stopped"))
	s.chat("failed", "boss", "fail")
}

func (s *sample) endStop() {
	t := s.t
	s.rests("stopped", engine.ThreadStopped)
	assert.Equal(t, []llm.Chunk{{Text: "half a", Reasoning: "hmm"}}, s.events("stopped", engine.EventTokens)[0].Chunks)
	s.say("stopped", "go on")
	assert.Equal(t, []string{"human: stall", "ai: half a (stopped)", "human: go on", "ai: heard go on"}, s.lines("stopped"))

	assert.Contains(t, s.rests("failed", engine.ThreadFailed).Error, "overloaded")
	assert.Equal(t, &llm.Retry{Error: "overloaded", Next: "test:sample", Wait: time.Second}, s.events("failed", engine.EventRetry)[0].Retry)
	must(s.Wait(s.ctx, must(s.Continue(s.ctx, "failed")).ID))
	assert.Equal(t, []string{"human: fail", "ai: heard fail"}, s.lines("failed"))
}

var sampleMetadata = map[string]json.RawMessage{"team": json.RawMessage(`"sales"`)}

func (s *sample) beginContext() {
	must(s.CreateThread(s.ctx, engine.NewThread{ID: "known", Agent: "boss", Metadata: sampleMetadata}))
	order := engine.Order{Input: engine.Input{Text: "hello", Context: as("ann")}, Metadata: sampleMetadata, Options: json.RawMessage(`{"mode":"values"}`)}
	must(s.Wait(s.ctx, must(s.Submit(s.ctx, "known", order)).ID))
}

func (s *sample) endContext() {
	run := must(s.Runs(s.ctx, "known"))[0]
	assert.Equal(s.t, sampleMetadata, run.Metadata)
	assert.JSONEq(s.t, `{"mode":"values"}`, string(run.Options))
	assert.Equal(s.t, sampleMetadata, must(s.Thread(s.ctx, "known")).Metadata)
	s.say("known", "who")
	assert.Equal(s.t, "ai: heard ann", s.lastLine("known"))
}

// fullMessage has every field of format 1 set, as no real message does.
var fullMessage = llm.Message{
	ID: "full", Role: llm.AI, Text: "text", Name: "boss", Images: []llm.Image{{MediaType: "image/png", Data: []byte("png")}}, Reasoning: "thought",
	ToolCalls: []llm.ToolCall{{ID: "c1", Name: "pay", Args: json.RawMessage(`{"sum":1}`), Malformed: "{sum"}},
	Ending:    llm.CutOff, Native: llm.Native{Origin: "test", Data: json.RawMessage(`["signed"]`)}, Model: "test:sample",
	Usage: sampleUsage, Cost: new(0.02), Stopped: true, ToolCallID: "c0", Failed: true,
	Extra: llm.Extra{
		Notification: &llm.Notification{TaskID: "t1", Agent: "worker", Status: "success", RunID: "r1"},
		Attached:     []llm.Attached{{Name: "a.txt", Size: 3, At: 2, Path: "/a.txt"}},
		Delegation:   "d1", Forked: true, Source: llm.FromLimit, Response: json.RawMessage(`{"ok":true}`), Estimate: 90,
		Rejected: true, Repeated: true, Overtaken: true, InDoubt: true, Edited: `{"sum":2}`, SavedAs: "/large", Took: time.Second,
		Retries: []llm.Retry{{Error: "overloaded", Next: "test:other", Wait: time.Minute, Fallback: true}},
		Client:  sampleMetadata,
	},
}

func (s *sample) beginMessage() {
	input := engine.Input{Agent: "boss", Update: graph.Update{agent.Messages.Add(fullMessage)}}
	must(s.Wait(s.ctx, must(s.Submit(s.ctx, "full", engine.Order{CreateThread: true, Input: input, Goto: graph.To(graph.End)})).ID))
}

func (s *sample) endMessage() { assert.Equal(s.t, []llm.Message{fullMessage}, s.messages("full")) }

func (s *sample) beginSchedule() {
	defer s.StartSchedules()()
	sleepUntil("2000-01-01 00:06 +0000")
}

func (s *sample) endSchedule() {
	t, last := s.t, must(s.Schedules(s.ctx, "boss"))[0].Last
	require.NotNil(t, last)
	assert.WithinDuration(t, sampleDay.Add(5*time.Minute), last.Due, 0)
	assert.Equal(t, "nightly", s.rests(last.ThreadID, engine.ThreadIdle).Schedule)
	assert.Equal(t, []string{"human: report", "ai: heard report"}, s.lines(last.ThreadID))
	must(s.Wait(s.ctx, must(s.RunSchedule(s.ctx, "boss", "nightly")).ID))
	assert.Len(t, must(s.Schedules(s.ctx, "boss"))[0].Recent, 2)
}

// The webhook stays unsent, since only a server asks for them to be sent.
func (s *sample) beginWebhook() {
	order := engine.Order{CreateThread: true, Input: engine.Input{Agent: "boss", Text: "hello"}, Webhook: "https://hooks.invalid/done"}
	must(s.Wait(s.ctx, must(s.Submit(s.ctx, "hooked", order)).ID))
}

func (s *sample) endWebhook() {
	due := make(chan engine.Run, 1)
	s.SendWebhooks(engine.Webhooks{Body: func(_ context.Context, run engine.Run) (json.RawMessage, error) {
		due <- run
		return nil, engine.ErrNotFound // so that nothing is dialled
	}})
	assert.Equal(s.t, must(s.Runs(s.ctx, "hooked"))[0].ID, receive(s.t, due).ID)
}

// One form was filled in, and the next is open.
func (s *sample) beginForm() {
	s.launch("form", "boss", "book")
	s.settle("form", `{"action":"accept","content":{"seats":2}}`)
	s.send("form", "book", engine.Enqueue)
	s.pending("form", 1)
}

func (s *sample) endForm() {
	s.rests("form", engine.ThreadWaiting)
	assert.Equal(s.t, graph.UnknownOutcomeType, s.pending("form", 1)[0].Type)
	s.settle("form", `{"result":"no table"}`)
	assert.Equal(s.t, `tool: accept{"seats":2}`, s.lines("form")[2])
	assert.Equal(s.t, "ai: heard no table", s.lastLine("form"))
}

// One tool has already asked about its outcome, and one is still running.
func (s *sample) beginOutcome() {
	s.chat("dropped", "boss", "wire")
	s.launch("crashed", "boss", "ship")
	receive(s.t, s.ship.entered)
}

func (s *sample) endOutcome() {
	s.settle("dropped", `{"result":"it arrived"}`)
	assert.Equal(s.t, "ai: heard it arrived", s.lastLine("dropped"))

	assert.Equal(s.t, graph.UnknownOutcomeType, s.pending("crashed", 1)[0].Type)
	assert.Zero(s.t, s.ship.count())
	s.settle("crashed", `{"retry":true}`)
	assert.Equal(s.t, "ai: heard ship done", s.lastLine("crashed"))
	assert.Equal(s.t, 1, s.ship.count())
}

func (s *sample) beginQueue() {
	s.stall("queued")
	s.send("queued", "next", engine.Enqueue)
}

func (s *sample) endQueue() {
	s.rests("queued", engine.ThreadIdle)
	assert.Equal(s.t, []string{"human: stall", "ai: heard stall", "human: next", "ai: heard next"}, s.lines("queued"))
}
