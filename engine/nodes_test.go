package engine_test

import (
	"context"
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
	"atelier/models/dbtest"
)

func sharing(a *agent.Agent) graph.Node { return a.AsNode(agent.NodeConfig{}) }

// briefed is an agent with a conversation of its own, whose answer becomes the label.
func briefed(a *agent.Agent) graph.Node {
	return a.AsNode(agent.NodeConfig{
		Input: func(call *graph.Call) (string, error) { return "brief for " + call.Node, nil },
		Output: func(_ *graph.Call, final graph.State) (graph.Update, error) {
			answer, err := agent.FinalAnswer(final)
			return graph.Update{label.Write(answer)}, err
		},
	})
}

func (r *rig) lastEntry(thread string) engine.Entry {
	entries := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries
	return entries[len(entries)-1]
}

func entryLines(c *engine.Conversation) (lines []string) {
	for _, e := range c.Entries {
		lines = append(lines, linesOf([]llm.Message{e.Message})...)
	}
	return lines
}

func TestAgentsAsNodesShareTheConversationWithoutDuplicates(t *testing.T) {
	t.Parallel()
	send, editor := newProbe("send"), newPuppet(t)
	r := graphRig(t, line("", sharing(gated("writer", calling(call("send")), send.Tool)), sharing(solo(editor))))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.restart()
	request, waiting := r.pending(thread, 1)[0], r.lastEntry(thread)
	assert.Equal(t, []string{"flow", "writer"}, request.Agents)
	assert.Equal(t, engine.CallWaiting, waiting.Call.Status)
	assert.Equal(t, []string{"ai: [send]"}, entryLines(waiting.Subagent))
	assert.Zero(t, send.count())

	r.answer(request, approve)
	turn := editor.next()
	written := []string{"human: go", "ai: [send]", "tool: send done", "ai: send done"}
	assert.Equal(t, written, turn.lines()[:4])
	assert.Equal(t, llm.Human, turn.last().Role, "a request may not end with a reply")
	turn.say("fine")
	r.rests(thread, engine.ThreadIdle)
	r.restart()
	assert.Equal(t, append(written, "ai: fine"), r.lines(thread))

	must(r.RunFrom(r.ctx, thread, r.before(thread, agent.ModelNode).ID)) // inside the editor
	editor.next().say("better")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, append(written, "ai: better"), r.lines(thread))
	assert.Equal(t, 1, send.count())
}

func TestASharedConversationIsStoredOnce(t *testing.T) {
	t.Parallel()
	words := strings.Repeat("an answer to be stored once ", 4000)
	whole := agent.Summarize{MaxTokens: 20 * len(words)} // summaries would be stored too
	r := graphRig(t, line("", sharing(newAgent(agent.Config{Name: "solo", Model: mute(words), Summarize: whole}))))
	thread := r.start("go")
	for range 19 {
		r.send(thread, "more", engine.Enqueue)
	}
	r.rests(thread, engine.ThreadIdle)
	assert.Len(t, r.lines(thread), 40)
	require.NoError(t, r.Close())
	assert.Less(t, len(dbtest.Contents(t, r.config.DB)), 30*len(words))
}

// mute is a model that says its text without streaming it into the log.
type mute string

func (mute) Name() string { return "test:mute" }

func (m mute) Generate(context.Context, llm.Request, func(llm.Chunk)) (llm.Message, error) {
	return scripted.Say(string(m)), nil
}

func TestNewInputKeepsWhatASharingAgentHadDone(t *testing.T) {
	t.Parallel()
	send, model := heldProbe("send"), newPuppet(t)
	r := graphRig(t, line("", sharing(solo(model, send.Tool))))
	thread := r.start("go")
	model.next().call(call("send"))
	receive(t, send.entered)
	r.send(thread, "wait", engine.Interrupt)
	turn := model.next()
	require.Len(t, turn.Messages, 4)
	assert.Contains(t, turn.lines()[2], "It may have taken effect")

	turn.emit(llm.Chunk{Text: "As I was"})
	r.until(thread, func() bool { return len(r.lastEntry(thread).Subagent.Entries) == 1 })
	r.send(thread, "enough", engine.Interrupt)
	assert.Equal(t, []string{"human: wait", "ai: As I was (stopped)", "human: enough"}, model.next().lines()[3:])
}

func TestAnAgentWithAnInputReportsAndKeepsItsTranscript(t *testing.T) {
	t.Parallel()
	r := graphRig(t, line("", briefed(gated("writer", calling(call("send")), newProbe("send").Tool))))
	thread := r.start("go")
	r.rests(thread, engine.ThreadWaiting)
	r.send(thread, "again", engine.Enqueue)
	r.rests(thread, engine.ThreadWaiting)
	r.answer(r.pending(thread, 1)[0], approve)
	r.rests(thread, engine.ThreadIdle)
	r.restart()

	assert.Equal(t, []string{"human: go", "ai:  (stopped)", "human: again", "ai: send done"}, r.lines(thread))
	assert.Equal(t, "send done", must(label.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
	entries := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Entries
	assert.Equal(t, []string{"human: brief for writer", "ai: [send]"}, entryLines(entries[1].Subagent))
	assert.Equal(t, []string{"human: brief for writer", "ai: [send]", "ai: send done"}, entryLines(entries[3].Subagent))
}

func TestAnAgentAsANodeStartsTasksAndHearsOfThem(t *testing.T) {
	t.Parallel()
	chief, worker := newPuppet(t), newPuppet(t)
	r := graphRig(t, line("", sharing(newAgent(agent.Config{
		Name: "chief", Model: chief, Subagents: []agent.Subagent{{Agent: solo(worker), Async: true}},
	}))))
	thread := r.start("go")
	chief.next().call(scripted.Call("start_async_task", `{"description":"dig","subagent_type":"solo"}`))
	chief.next().say("started")
	r.rests(thread, engine.ThreadIdle)
	worker.next().say("gold")
	turn := chief.next()
	assert.Contains(t, turn.last().Text, "<result>gold</result>")
	turn.say("we have gold")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"ai: started", "notice: solo success", "ai: we have gold"}, r.lines(thread)[3:])
}

func TestMailDoesNotRestartAnAgentThatIsTheInbox(t *testing.T) {
	t.Parallel()
	chief, worker := newPuppet(t), newPuppet(t)
	config := line("", sharing(newAgent(agent.Config{
		Name: "chief", Model: chief, Subagents: []agent.Subagent{{Agent: solo(worker), Async: true}},
	})))
	config.Inbox = "chief"
	r := graphRig(t, config)
	thread := r.start("go")
	chief.next().call(scripted.Call("start_async_task", `{"description":"dig","subagent_type":"solo"}`))
	chief.next()
	worker.next().say("gold")
	r.until(thread, func() bool { return must(r.Tasks(r.ctx, thread))[0].Status == engine.TaskSuccess })
	r.restart()
	assert.Equal(t, llm.Tool, chief.next().last().Role, "it goes on after the call that started the task")
}

func TestAGraphIsASubagentUnderItsSupervisorsGates(t *testing.T) {
	t.Parallel()
	for name, async := range map[string]bool{"inline": false, "background": true} {
		t.Run(name, func(t *testing.T) {
			send, chief := newProbe("send"), newPuppet(t)
			flow := agent.FromGraph(newGraph(line("flow", mark("prepare", nil), sharing(solo(calling(call("send")), send.Tool)))), "Sends.")
			r := newRig(t, newAgent(agent.Config{
				Name: "chief", Model: chief, Gates: map[string]agent.Gate{"send": {}}, Subagents: []agent.Subagent{{Agent: flow, Async: async}},
			}))
			thread := r.start("go")
			const job = `{"description":"send it","subagent_type":"flow"}`
			if async {
				chief.next().call(scripted.Call("start_async_task", job))
			} else {
				chief.next().call(scripted.Call("task", job))
			}
			request := r.pending(thread, 1)[0]
			assert.Equal(t, []string{"chief", "flow", "solo"}, request.Agents)
			assert.Zero(t, send.count())
			r.answer(request, approve)
			for turn := chief.next(); !strings.Contains(turn.last().Text, "send done"); turn = chief.next() {
				turn.say("noted")
			}
			assert.Equal(t, 1, send.count())
		})
	}
}

func TestAGraphWithoutMessagesIsRefusedWhereItNeedsThem(t *testing.T) {
	t.Parallel()
	silent := agent.FromGraph(must(graph.New(line("silent", mark("a", nil)))), "Counts.")
	for _, async := range []bool{false, true} {
		_, err := agent.New(agent.Config{Name: "chief", Subagents: []agent.Subagent{{Agent: silent, Async: async}}})
		assert.ErrorContains(t, err, "subagent silent is a graph that cannot be given a job: add agent.Messages to its Keys")
	}
	_, err := graph.New(line("flow", sharing(solo(nil))))
	assert.ErrorContains(t, err, `node "solo" needs the state key "messages"`)
}

func TestAQuietAgentNeedsNoConversation(t *testing.T) {
	t.Parallel()
	config := line("flow", solo(mute("done")).AsNode(agent.NodeConfig{
		Quiet: true,
		Input: func(call *graph.Call) (string, error) { return label.Get(call.State) },
		Output: func(_ *graph.Call, final graph.State) (graph.Update, error) {
			return graph.Update{label.Write(must(agent.FinalAnswer(final)))}, nil
		},
	}))
	config.Keys = []graph.Key{label}
	r := newRig(t, agent.FromGraph(must(graph.New(config)), ""))
	thread := must(r.Start(r.ctx, engine.Input{Agent: "flow", Update: graph.Update{label.Write("")}})).ThreadID
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "the Input of node solo gave it no text")
	must(r.Send(r.ctx, thread, engine.Input{Update: graph.Update{label.Write("job")}}))
	r.rests(thread, engine.ThreadIdle)
	assert.JSONEq(t, `{"label":"done"}`, string(must(must(r.Snapshot(r.ctx, thread, "")).State.MarshalJSON())))
}

func TestAGraphDoesNotGoOnFromAnAgentThatALimitEnded(t *testing.T) {
	t.Parallel()
	for name, node := range map[string]func(*agent.Agent) graph.Node{"sharing": sharing, "with an input": briefed} {
		t.Run(name, func(t *testing.T) {
			var s spender
			r := graphRig(t, line("", node(s.looper(agent.Config{Limits: agent.Limits{ModelCalls: 1}})), mark("publish", nil)))
			thread := r.start("go")
			assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "limits.model_calls: 1")
			assert.Empty(t, must(trail.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
		})
	}
}

func TestADeclinedBudgetEndsALoopOfAgents(t *testing.T) {
	t.Parallel()
	config := line("flow", sharing(solo(mute("a draft"))))
	config.Edges, config.StepLimit = append(config.Edges, graph.Edge{From: "solo", To: "solo"}), 50
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: calling(ask("flow")), Budget: agent.Allowance{ModelCalls: 3},
		Subagents: []agent.Subagent{{Agent: agent.FromGraph(newGraph(config), "Drafts."), AsTool: true}},
	}))
	thread := r.start("go")
	r.answer(r.pending(thread, 1)[0], noMore)
	r.rests(thread, engine.ThreadIdle)
	assert.Contains(t, r.lines(thread)[2], declined)
}

func TestAGraphReportsTheStructuredAnswerOfItsLastAgent(t *testing.T) {
	t.Parallel()
	flow := newGraph(line("flow", sharing(solo(mute("a draft"))), sharing(judge(calling(finalAnswer(cedar))))))
	r := newRig(t, boss("boss", calling(ask("flow")), agent.FromGraph(flow, "Judges.")))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "ai: "+cedar, r.lastLine(thread))
}

func TestAnAgentIsGivenItsTurnAfterAStructuredAnswer(t *testing.T) {
	t.Parallel()
	editor := newPuppet(t)
	r := graphRig(t, line("", sharing(judge(calling(finalAnswer(cedar)))), sharing(solo(editor))))
	thread := r.start("go")
	turn := editor.next()
	assert.Contains(t, turn.last().Text, "It is your turn, solo")
	turn.say("noted")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, []string{"human: go", "ai: [final_answer]", "tool: The answer was accepted.", "ai: noted"}, r.lines(thread))
}

func TestASummaryDoesNotHideWhatASiblingSaid(t *testing.T) {
	t.Parallel()
	busy, reader := &narrow{t: t, window: 100_000, reply: working(3, call("look"))}, newPuppet(t)
	config := abreast(sharing(newAgent(agent.Config{Name: "a", Model: mute("the bridge is out")})), sharing(newAgent(agent.Config{
		Name: "b", Model: busy, Tools: []tool.Tool{giving(tool.Result{Text: "fine"})}, Summarize: agent.Summarize{MaxMessages: 6, KeepMessages: 2},
	})))
	config.Nodes, config.Joins = append(config.Nodes, sharing(solo(reader))), []graph.Join{{From: []string{"a", "b"}, To: "solo"}}
	graphRig(t, config).start("go")
	turn := reader.next()
	require.NotEmpty(t, busy.summaries)
	assert.Contains(t, turn.lines(), "ai: the bridge is out")
}

func TestAForkedSubagentIsNotToldThatItIsItsSupervisorsTurn(t *testing.T) {
	t.Parallel()
	worker := newPuppet(t)
	chief := newAgent(agent.Config{Name: "chief", Model: calling(handTo("solo")), Subagents: []agent.Subagent{{Agent: solo(worker), Mode: agent.Fork}}})
	graphRig(t, line("", sharing(newAgent(agent.Config{Name: "first", Model: mute("hi")})), sharing(chief))).start("go")
	assert.NotContains(t, textOf(worker.next().Request), "It is your turn")
}

func TestAnAgentWithAnInputHearsOfItsTask(t *testing.T) {
	t.Parallel()
	chief, worker := newPuppet(t), newPuppet(t)
	r := graphRig(t, line("", briefed(supervisor("chief", chief, solo(worker)))))
	thread := r.start("go")
	chief.next().call(startTask("solo"))
	chief.next().say("started")
	r.rests(thread, engine.ThreadIdle)
	worker.next().say("gold")
	assert.Contains(t, chief.next().last().Text, "gold", "with the same brief alone, it starts the task again")
}
