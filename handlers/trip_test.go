package handlers_test

import (
	"context"
	"testing"

	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func TestATripsTodosTickOffAndItsSubagentsUnfold(t *testing.T) {
	t.Parallel()
	_, agents := loadTemplate(t, "trip")
	agents, release := hold(t, agents, "sights-planner")
	b := siteOf(t, agents...).visit("/studio/ui/agents/trip-planner")
	b.see(`.node[data-node="write_todos"][data-kind="planning"]`)
	b.starter("Plan Paris")
	b.node("sights-planner", "running")
	b.see("#todos", "0 of 3 done")
	b.see(`#todos .todo[data-status="in_progress"]`, "Plan the sights in Paris")
	b.see(`#todos .todo[data-status="pending"]`, "save the plan")
	b.see(`.call[data-tool="write_todos"][data-kind="planning"]`, "0 of 3 done")
	b.see(`.call[data-tool="task"][data-status="done"]`)
	b.inspect("trip-running")

	release()
	b.replied("Auberge du Canal", "Day 2", "/trips/paris.md")
	b.count(3, `#todos .todo[data-status="completed"]`)

	b.reload()
	b.see("#todos", "3 of 3 done")
	b.shot("trip-done")
	b.count(0, `.call[data-tool="search_travel"]`)
	b.unfold(`.call[data-tool="task"]`)
	b.see(".nested .instruction", "Plan the sights in Paris for 2 days.")
	b.unfold(`.nested .call[data-tool="search_travel"]`)
	b.see(".nested .result", "Book a time slot.")
}

func TestASubagentsTodosShowUnderItsCallAsText(t *testing.T) {
	t.Parallel()
	callsOnce := func(call llm.ToolCall) llm.Model {
		return scripted.Func(func(_ context.Context, req llm.Request) (llm.Message, error) {
			if lastMessage(req).Role == llm.Tool {
				return scripted.Say("Finished."), nil
			}
			return llm.Message{ToolCalls: []llm.ToolCall{call}}, nil
		})
	}
	worker := newAgent(t, agent.Config{
		Name: "worker", Description: "Works.", Tools: []tool.Tool{agent.WriteTodos()},
		Model: callsOnce(scripted.Call("write_todos", `{"todos":[{"content":"Fix the <b> tag","status":"completed"},{"content":"Rest","status":"pending"}]}`)),
	})
	lead := newAgent(t, agent.Config{
		Name: "lead", Model: callsOnce(scripted.Call("worker", `{"query":"Go."}`)), Subagents: []agent.Subagent{{Agent: worker, AsTool: true}},
	})
	b := siteOf(t, lead).visit("/studio/ui/agents/lead")
	b.send("Go.")
	b.replied("Finished.")
	b.unfold(`.call[data-tool="worker"]`)
	b.see(".call .plan", "1 of 2 done", "Fix the <b> tag")
	b.count(0, "#todos .plan")
	b.shot("subagent-todos")
}
