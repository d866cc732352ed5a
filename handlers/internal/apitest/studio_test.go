package apitest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

// story lists the events of a Studio stream with their nodes, each run of equal ones once.
func story(frames []frame) (told []string) {
	for _, f := range frames {
		if f.doc == "[DONE]" {
			told = append(told, "[DONE]")
		} else {
			told = append(told, strings.TrimSpace(f.text("event")+" "+f.text("node")))
		}
	}
	return slices.Compact(told)
}

func planner(t *testing.T) *agent.Agent {
	t.Helper()
	m, _ := mailer(t)
	return newAgent(t, agent.Config{
		Name: "planner", Prompt: "Plan.", Tools: []tool.Tool{agent.WriteTodos(), agent.RequestApproval()}, Subagents: []agent.Subagent{{Agent: m}},
		Model: calling(scripted.Call("write_todos", `{"todos":[{"content":"Look","status":"pending"}]}`)),
	})
}

func TestTheStudioAPIDescribesAgents(t *testing.T) {
	a := serve(t, planner(t))
	assert.Equal(t, "2", a.do("GET /studio/info", "").text("agent_count"))
	assert.Equal(t, []string{"mailer", "planner"}, a.do("GET /studio/agents", "").texts("#.name"))
	assert.Equal(t, "Plan.", a.do("GET /studio/agents/planner/config", "").text("config.prompt"))
	assert.Equal(t, []string{"query"}, a.do("GET /studio/agents/planner/schemas", "").texts("input_schema.required"))

	drawn, page := a.do("GET /studio/agents/planner/graph", ""), a.try("GET /studio/ui/agents/planner", "").doc
	assert.Subset(t, drawn.texts("nodes.#.type"), []string{"start", "end", "agent", "planning", "subagent", "tool"})
	ids := drawn.texts("nodes.#.id")
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), len(ids))
	assert.Subset(t, ids, append(drawn.texts("edges.#.source"), drawn.texts("edges.#.target")...))
	var onPage []string
	for _, match := range regexp.MustCompile(`data-node="([^"]+)"`).FindAllStringSubmatch(string(page), -1) {
		onPage = append(onPage, match[1])
	}
	assert.Subset(t, drawn.texts("nodes.#.name"), onPage)
	assert.Subset(t, onPage, drawn.texts(`nodes.#(id!%"*__")#.name`))
}

func TestAStudioRunIsStreamedKeptAndRejoined(t *testing.T) {
	a := serve(t, planner(t))
	const planner = "/studio/agents/planner"
	assert.JSONEq(t, "{}", string(a.do("GET "+planner+"/threads/mine/state", "").at("state")))
	f := a.stream("POST "+planner+"/runs/stream", `{"query":"Plan it.","thread_id":"mine"}`)
	frames := f.rest()
	assert.Equal(t, []string{
		"run_start", "node_start model", "node_end model", "node_start tool:write_todos", "task_update planning:write_todos", "node_end tool:write_todos",
		"node_start model", "message_chunk scripted:func", "node_end model", "run_complete", "[DONE]",
	}, story(frames))
	assert.Equal(t, "Look", named(frames, "task_update").text("0.data.todos.todos.0.content"))

	run := planner + "/runs/" + f.response.Header.Get("X-Studio-Run-Id")
	assert.Equal(t, frames[4:], a.stream("GET "+run+"/stream", "", "Last-Event-ID", fmt.Sprint(frames[3].id)).rest())
	kept := a.do("GET "+run, "")
	assert.Equal(t, []string{"completed", "mine", "Plan it.", fmt.Sprint(len(frames) - 1)}, kept.texts("[status,thread_id,input.query,events.#]"))
	assert.Equal(t, kept.at("output"), a.do("GET "+planner+"/threads/mine/state", "").at("state"))

	history := a.do("GET "+planner+"/threads/mine/history", "")
	assert.Equal(t, []string{"3", "2", "1", "0"}, history.texts("#.step"))
	assert.Equal(t, history.text("1.id"), history.text("0.parent_id"))
	edited := a.do("POST "+planner+"/threads/mine/state", `{"updates":{"todos":[{"content":"Rest","status":"pending"}]}}`)
	assert.Equal(t, []string{"Rest"}, edited.texts("state.todos.#.content"))
	replayed := a.do("POST "+planner+"/runs", fmt.Sprintf(`{"thread_id":"mine","checkpoint_id":%q}`, history.text("3.id")))
	assert.Equal(t, []string{"Look"}, replayed.texts("output.todos.#.content"))
}

func TestResumeHonoursItsActionInsideASubagent(t *testing.T) {
	m, box := mailer(t, "a@example.com", "b@example.com")
	a := serve(t, boss(t, agent.Subagent{Agent: m}))
	frames := a.stream("POST /studio/agents/boss/runs/stream", `{"query":"Go.","thread_id":"t"}`).rest()
	assert.Contains(t, story(frames), "subagent_start mailer")
	assert.NotContains(t, story(frames), "run_complete")
	hits := named(frames, "breakpoint_hit")
	require.Equal(t, []string{"a@example.com", "b@example.com"}, hits.texts("#.data.value.args.to"))

	const resume = "POST /studio/agents/boss/threads/t/resume"
	a.refuses(422, "interrupt_id", resume, `{}`)
	a.refuses(422, "does not fit", resume, fmt.Sprintf(`{"interrupt_id":%s,"value":"no"}`, hits.at("0.data.interrupt_id")))
	rejection := fmt.Sprintf(`{"interrupt_id":%s,"action":"reject","value":"not her"}`, hits.at("0.data.interrupt_id"))
	assert.Equal(t, hits.at("[1.data.interrupt_id]"), named(a.stream(resume, rejection).rest(), "breakpoint_hit").at("#.data.interrupt_id"))
	a.refuses(409, "already answered", resume, rejection)

	frames = a.stream(resume, `{}`).rest()
	assert.Subset(t, story(frames), []string{"subagent_end mailer", "run_complete", "done"})
	assert.Contains(t, named(frames, "run_complete").text("0.data.output."+lastText), "not her")
	assert.Equal(t, []string{"b@example.com"}, box.sent())
}

func TestATasksRequestIsListedAndAnsweredOnItsSupervisorsThread(t *testing.T) {
	a := serve(t, boss(t, agent.Subagent{Agent: asker(t), Async: true}))
	const thread = "/studio/agents/boss/threads/t"
	a.do("POST /studio/agents/boss/runs", `{"query":"Go.","thread_id":"t"}`)
	task := a.do("GET "+thread+"/tasks", "").at("0")
	a.do("GET /threads/"+task.text("id")+"/runs/"+task.text("run_id")+"/join", "")
	assert.Equal(t, "waiting", a.do("GET "+thread+"/tasks", "").text("0.status"))
	assert.JSONEq(t, `[1,["request_approval"]]`, string(a.do("GET "+thread+"/tasks", "").at("0.[run_count,current_calls]")))
	assert.Equal(t, []string{"boss", "asker"}, a.do("GET /studio/requests", "").texts("0.agents"))

	frames := a.stream("POST "+thread+"/resume", `{"action":"reject","value":"too early"}`).rest()
	assert.Contains(t, named(frames, "run_complete").text("0.data.output."+lastText), "too early")
	assert.Equal(t, []string{"success", "rejected"}, a.do("GET "+thread+"/tasks", "").texts("0.[status,decision]"))
	assert.JSONEq(t, `[{"approved":false,"reason":"too early"}]`, string(a.do("GET "+thread+"/requests?status=all", "").at("#.answer")))
}

func TestAStudioRunStopsAtABreakpointFailsAndIsCancelled(t *testing.T) {
	d, _ := digger(t)
	a := serve(t, d, boom(t))
	hit := named(a.stream("POST /studio/agents/digger/runs/stream", `{"query":"Dig.","thread_id":"t","breakpoints":["tool:dig"]}`).rest(), "breakpoint_hit")
	assert.Equal(t, "breakpoint", hit.text("0.data.interrupt_type"))
	assert.Contains(t, hit.text("0.node"), "tools")
	a.refuses(422, "action", "POST /studio/agents/digger/threads/t/resume", `{"action":"reject"}`)
	f := a.stream("POST /studio/agents/digger/threads/t/resume", `{}`)
	f.until("halfway down")
	assert.Equal(t, "cancelled", a.do("POST /studio/agents/digger/runs/"+f.response.Header.Get("X-Studio-Run-Id")+"/cancel", "").text("status"))
	assert.Contains(t, story(f.rest()), "run_cancelled")

	assert.Contains(t, named(a.stream("POST /studio/agents/boom/runs/stream", `{"query":"Hi."}`).rest(), "run_error").text("0.data.error"), "out of order")
	assert.Equal(t, []string{"failed"}, a.do("GET /studio/agents/boom/runs", "").texts("#.status"))
}
