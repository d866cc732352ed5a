package handlers_test

import (
	"encoding/json"
	"testing"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
)

func TestSummaryIsOneMarkerThatUnfolds(t *testing.T) {
	t.Parallel()
	model := direct("test:writer")
	s := siteOf(t, newAgent(t, agent.Config{Name: "writer", Model: model, DefaultTools: true, Summarize: agent.Summarize{MaxMessages: 5, KeepMessages: 1}}))
	model.end(scripted.Say("Cedar costs $18,000."), nil)
	model.end(scripted.Say("Harbor costs $12,000."), nil)
	b := s.visit("/studio/ui/threads/" + s.converse("writer", "What does Cedar cost?", "And Harbor?"))

	b.send("Which is cheaper?")
	model.emit(llm.Chunk{Text: "Cedar: $18,000."})
	b.see(".thinking", "writer is summarising earlier messages")
	b.count(0, ".streaming")
	model.end(llm.Message{Text: "Cedar: $18,000. Harbor: $12,000. <b>Both</b> are quotes.", Usage: llm.Usage{Input: 1200, Output: 20}}, nil)
	b.see(".thinking", "writer is thinking")
	model.end(scripted.Say("Harbor is."), nil)
	b.replied("Harbor is.")
	b.see(".reply + .summary + .human", "Which is cheaper?")
	b.count(3, "#transcript .human")
	b.unfold("#transcript .summary")
	b.see(".summary-body", "<b>Both</b> are quotes.", "/conversation_history/writer-00001", "1,200 in")
	b.inspect("summary")

	for _, text := range []string{"You are welcome.", "Notes", "Goodbye."} {
		model.end(scripted.Say(text), nil)
	}
	s.say(b.threadID(), "Thanks", "Bye")
	b.replied("Goodbye.")
	b.unfold("#transcript .summary")
	b.see(".summary-text", "Notes")
	b.count(1, "#transcript .summary")
}

func TestStructuredResponseIsShownReadably(t *testing.T) {
	t.Parallel()
	model := direct("test:judge")
	s := siteOf(t, newAgent(t, agent.Config{Name: "judge", Model: model, ResponseFormat: json.RawMessage(`{"type":"object","required":["winner"]}`)}))
	answer := func(args string) {
		model.end(llm.Message{ToolCalls: []llm.ToolCall{scripted.Call(agent.AnswerTool, args)}}, nil)
	}
	b := s.visit("/studio/ui/agents/judge")
	b.send("Cedar or Harbor?")
	model.end(scripted.Say("Cedar, I think."), nil)
	b.see(".sent-back", "the reply was plain text")
	answer(`{}`)
	b.see(`.call[data-tool="final_answer"][data-status="failed"]`)
	answer(`{"winner":"<i>Cedar</i>","reasons":["It takes 6 weeks.","Harbor is a week late."],"projects":[{"name":"Cedar","cost":18000},{"name":"Harbor","cost":12000}]}`)
	b.see(".response > dl", "winner", "<i>Cedar</i>", "Harbor is a week late.", "18000")
	b.count(1, "#transcript .human")
	b.count(1, "#transcript .call")
	b.inspect("response")
}
