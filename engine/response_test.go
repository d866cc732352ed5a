package engine_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/schema"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

type verdict struct {
	Winner string `json:"winner"`
	Weeks  int    `json:"weeks"`
}

const cedar = `{"winner":"Cedar","weeks":6}`

func finalAnswer(args string) llm.ToolCall { return scripted.Call(agent.AnswerTool, args) }

func judge(model llm.Model, tools ...tool.Tool) *agent.Agent {
	return newAgent(agent.Config{Name: "judge", Model: model, Tools: tools, ResponseFormat: agent.SchemaOf[verdict]()})
}

func (r *rig) response(thread string) string {
	return string(must(agent.StructuredResponse.Get(must(r.Snapshot(r.ctx, thread, "")).State)))
}

func TestAnswerIsSentBackUntilItFits(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, judge(model))
	thread := r.start("Which?")
	model.next().say("Cedar, surely.")
	turn := model.next()
	assert.Contains(t, turn.last().Text, "plain text")
	turn.call(finalAnswer(`{"weeks":"six"}`))
	model.next()
	r.restart()
	turn = model.next()
	assert.Contains(t, turn.last().Text, "missing property 'winner'; weeks: got string, want integer")
	turn.call(finalAnswer(`{"winner": "Ce`))
	turn = model.next()
	assert.Contains(t, turn.last().Text, "not one JSON object")
	turn.call(finalAnswer(cedar))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, verdict{"Cedar", 6}, must(agent.ResponseOf[verdict](must(r.Snapshot(r.ctx, thread, "")).State)))

	// The next turn has a valid history, no value yet, and all its attempts.
	r.send(thread, "And now?", "")
	turn = model.next()
	assert.Equal(t, []string{"ai: [final_answer]", "tool: The answer was accepted.", "human: And now?"}, turn.lines()[7:])
	assert.Empty(t, r.response(thread))
	turn.say("Hm.")
	model.next().fail(errors.New("down"))
	assert.Equal(t, "down", r.rests(thread, engine.ThreadFailed).Error)
	r.restart()
	state := must(r.Snapshot(r.ctx, thread, "")).State
	_, err := agent.ResponseOf[verdict](state)
	assert.ErrorIs(t, err, agent.ErrNoResponse)
	assert.NotContains(t, state.Keys(), "structured_response")
}

func TestAnswersThatNeverFitFailTheRunNamingTheMismatch(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, judge(model))
	thread := r.start("Which?")
	for range 4 {
		model.next().call(finalAnswer(`{"winner":"Cedar","weeks":1.5}`))
	}
	assert.Regexp(t, "judge gave no answer that fits its response_format in 4 attempts.*weeks: got number, want integer", r.rests(thread, engine.ThreadFailed).Error)
	must(r.Continue(r.ctx, thread))
	model.next().call(finalAnswer(cedar))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, cedar, r.response(thread))
}

func TestUnfinishedReplyIsNoAnswer(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, judge(model))
	thread := r.start("Which?")
	model.next().reply <- played{message: llm.Message{Ending: llm.CutOff, ToolCalls: []llm.ToolCall{finalAnswer(cedar)}}}
	turn := model.next()
	assert.Contains(t, turn.last().Text, "token limit")
	turn.reply <- played{message: llm.Message{Ending: llm.Refused, Text: "I would rather not."}}
	assert.Contains(t, r.rests(thread, engine.ThreadFailed).Error, "the model refused: I would rather not.")
}

func TestAnySchemaCanBeTheFormat(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ format, good, bad string }{
		{`{"type":"string","enum":["yes","no"]}`, `"yes"`, `"maybe"`},
		{`{"type":["integer","null"]}`, `null`, `"1"`},
		{`{"type":"integer"}`, `12345678901234567890`, `1.5`},
		{`{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"type":"number"}}}`, `[1,2]`, `["a"]`},
		{`{"$id":"https://example.com/tree","type":"array","items":{"$ref":"#"}}`, `[[],[[]]]`, `[[1]]`},
		{`{"type":"array","prefixItems":[{"type":"boolean"},{"$ref":"#/prefixItems/0"}]}`, `[true,false]`, `[true,1]`},
		{`{"type":"object","oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":1}`, `{"a":1,"b":2}`},
	} {
		model := newPuppet(t)
		r := newRig(t, newAgent(agent.Config{Name: "judge", Model: model, ResponseFormat: json.RawMessage(tc.format)}))
		thread := r.start("Which?")
		good, bad := `{"value":`+tc.good+`}`, `{"value":`+tc.bad+`}`
		turn := model.next()
		offered := must(schema.Compile(turn.Tools[0].Parameters))
		assert.NoError(t, offered.Check([]byte(good)), tc.format)
		assert.Error(t, offered.Check([]byte(bad)), tc.format)
		turn.call(finalAnswer(bad))
		model.next().call(finalAnswer(`{}`))
		model.next().call(finalAnswer(good))
		r.rests(thread, engine.ThreadIdle)
		assert.Equal(t, tc.good, r.response(thread))
	}
}

func TestTextThatIsJSONIsCheckedAsAnAnswer(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, judge(model))
	thread := r.start("Which?")
	model.next().say(`{"winner":"Cedar"}`)
	turn := model.next()
	assert.Contains(t, turn.last().Text, "missing property 'weeks'")
	turn.say("```json\n{\"winner\": \"Cedar\", \"weeks\": 6}\n```\n")
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, cedar, r.response(thread))
}

func TestAnswerBesideOtherCallsWaitsForTheirResults(t *testing.T) {
	t.Parallel()
	model, look := newPuppet(t), newProbe("look")
	r := newRig(t, judge(model, look.Tool))
	thread := r.start("Which?")
	model.next().call(call("look"), finalAnswer(`{"winner":"Harbor","weeks":9}`))
	turn := model.next()
	assert.Equal(t, "tool: look done", turn.lines()[2])
	assert.Contains(t, turn.last().Text, "must come alone")
	assert.Empty(t, r.response(thread))
	turn.call(finalAnswer(cedar), finalAnswer(cedar))
	model.next().call(finalAnswer(cedar))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, 1, look.count())
	assert.Equal(t, cedar, r.response(thread))
}

func TestSubagentReportsItsAnswerAsJSONOrItsMismatch(t *testing.T) {
	t.Parallel()
	const marked = `{"winner":"<R&D>","weeks":6}`
	for args, want := range map[string]string{cedar: cedar, marked: marked, `{}`: "Error: subagent judge failed: agent judge gave no answer that fits"} {
		stubborn := &narrow{t: t, window: 10_000, reply: working(10, finalAnswer(args))}
		r := newRig(t, boss("boss", calling(ask("judge")), judge(stubborn)))
		thread := r.start("Ask")
		r.rests(thread, engine.ThreadIdle)
		assert.Contains(t, r.lastLine(thread), "ai: "+want)
		assert.Empty(t, r.response(thread))
	}
}

func TestSupervisorMayWaitForItsTasksBeforeItAnswers(t *testing.T) {
	t.Parallel()
	lead, worker := newPuppet(t), newPuppet(t)
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: lead, ResponseFormat: agent.SchemaOf[[]verdict](), Subagents: []agent.Subagent{{Agent: judge(worker), Async: true}},
	}))
	thread := r.start("Which?")
	lead.next().call(scripted.Call("start_async_task", `{"description":"Judge","subagent_type":"judge"}`))
	lead.next().say("I will wait for the judge.")
	r.rests(thread, engine.ThreadIdle)
	assert.Empty(t, r.response(thread))

	worker.next().call(finalAnswer(cedar))
	turn := lead.next()
	require.NotNil(t, turn.last().Extra.Notification)
	assert.Contains(t, turn.last().Text, "<result>{&#34;winner&#34;:&#34;Cedar&#34;,&#34;weeks&#34;:6}</result>")
	turn.say("It is Cedar.")
	lead.next().call(finalAnswer(`{"value":[` + cedar + `]}`))
	r.rests(thread, engine.ThreadIdle)
	assert.Equal(t, "["+cedar+"]", r.response(thread))
}

func TestFormatThatCannotWorkIsRefused(t *testing.T) {
	t.Parallel()
	_, err := agent.New(agent.Config{Name: "judge", ResponseFormat: json.RawMessage(`{"type":"text"}`)})
	assert.ErrorContains(t, err, "response_format: not a valid JSON Schema")
	_, err = agent.New(agent.Config{Name: "judge", ResponseFormat: agent.SchemaOf[verdict](), Tools: []tool.Tool{newProbe(agent.AnswerTool).Tool}})
	assert.ErrorContains(t, err, "rename the tool")
}
