package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/llm"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func writeTodo(content string, status agent.TodoStatus) llm.ToolCall {
	return scripted.Call("write_todos", fmt.Sprintf(`{"todos":[{"content":%q,"status":%q}]}`, content, status))
}

func (r *rig) todos(thread string) []agent.Todo {
	return must(r.Conversation(r.ctx, thread, engine.ConversationQuery{})).Todos
}

func TestTodosAreReplacedWholeAndSurviveARestart(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, solo(model, agent.WriteTodos()))
	thread := r.start("plan")
	model.next().call(writeTodo("Pack", agent.TodoInProgress))
	turn := model.next()
	assert.Contains(t, turn.last().Text, "1. [in_progress] Pack")
	turn.call(writeTodo("Leave", agent.TodoPending))
	model.next().say("planned")
	r.rests(thread, engine.ThreadIdle)

	r.restart()
	assert.Equal(t, []agent.Todo{{Content: "Leave", Status: agent.TodoPending}}, r.todos(thread))

	r.send(thread, "forget it", engine.Enqueue)
	model.next().call(scripted.Call("write_todos", `{"todos":[]}`))
	assert.Contains(t, model.next().last().Text, "empty")
	assert.Empty(t, r.todos(thread))
}

func TestRefusedTodosLeaveTheListAsItWas(t *testing.T) {
	t.Parallel()
	model, other := newPuppet(t), newProbe("other")
	r := newRig(t, solo(model, agent.WriteTodos(), other.Tool))
	thread := r.start("plan")
	model.next().call(writeTodo("Pack", agent.TodoPending))

	model.next().call(writeTodo("One", agent.TodoPending), call("other"), writeTodo("Two", agent.TodoPending))
	turn := model.next()
	results := turn.Messages[len(turn.Messages)-3:]
	for _, refused := range []llm.Message{results[0], results[2]} {
		assert.True(t, refused.Failed)
		assert.Contains(t, refused.Text, "Make one call with the whole list")
	}
	assert.Equal(t, "other done", results[1].Text)

	turn.call(writeTodo("Pack", "done"))
	assert.Contains(t, model.next().last().Text, "todos.0.status: value must be one of 'pending', 'in_progress', 'completed'")
	assert.Equal(t, []agent.Todo{{Content: "Pack", Status: agent.TodoPending}}, r.todos(thread))
}

func TestTodosShowWhileASiblingWaitsAndOutlastItsRequest(t *testing.T) {
	t.Parallel()
	model := newPuppet(t)
	r := newRig(t, gated("solo", model, newProbe("send").Tool, agent.WriteTodos()))
	thread := r.start("go")
	model.next().call(writeTodo("Send", agent.TodoInProgress), call("send"))
	r.rests(thread, engine.ThreadWaiting)
	want := []agent.Todo{{Content: "Send", Status: agent.TodoInProgress}}
	assert.Equal(t, want, r.todos(thread))

	r.send(thread, "never mind", engine.Enqueue)
	model.next()
	assert.Equal(t, want, r.todos(thread))
}

func TestASubagentKeepsItsOwnTodos(t *testing.T) {
	t.Parallel()
	planning := []tool.Tool{agent.WriteTodos()}
	worker := newAgent(agent.Config{Name: "worker", Model: calling(writeTodo("Dig", agent.TodoCompleted)), Tools: planning})
	r := newRig(t, newAgent(agent.Config{
		Name: "lead", Model: calling(writeTodo("Delegate", agent.TodoInProgress), ask("worker")),
		Tools: planning, Subagents: []agent.Subagent{{Agent: worker, AsTool: true}},
	}))
	thread := r.start("go")
	r.rests(thread, engine.ThreadIdle)

	conversation := must(r.Conversation(r.ctx, thread, engine.ConversationQuery{}))
	assert.Equal(t, []agent.Todo{{Content: "Delegate", Status: agent.TodoInProgress}}, conversation.Todos)
	assert.Equal(t, []agent.Todo{{Content: "Dig", Status: agent.TodoCompleted}}, conversation.Entries[1].Tools[1].Subagent.Todos)
}
