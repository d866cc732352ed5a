package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// Todos is the state key of an agent that has WriteTodos. A subagent has its own.
var Todos = graph.NewValue[[]Todo]("todos")

// Todo is a step of an agent's plan.
type Todo struct {
	Content string     `json:"content"`
	Status  TodoStatus `json:"status"`
}

// TodoStatus is how far a step is.
type TodoStatus string

// The statuses of a step.
const (
	TodoPending    TodoStatus = "pending"
	TodoInProgress TodoStatus = "in_progress"
	TodoCompleted  TodoStatus = "completed"
)

// WriteTodosName is the name of the tool that WriteTodos returns.
const WriteTodosName = "write_todos"

const todosDescription = "Keep a to-do list for a job of three steps or more; the person watches it as you work. " +
	"Each call replaces the whole list, so give every step, finished ones too. " +
	"Mark a step in_progress when you start it, and completed as soon as it is really done. Add or drop steps as you learn more. " +
	"Call this at most once in a turn; other tools can share that turn. The list is not your answer: give that after the last update."

const todosParameters = `{"type":"object","required":["todos"],"additionalProperties":false,"properties":{` +
	`"todos":{"type":"array","description":"Every step, in order. An empty list clears the plan.","items":{` +
	`"type":"object","required":["content","status"],"additionalProperties":false,"properties":{` +
	`"content":{"type":"string","minLength":1,"description":"The step, in a few words."},` +
	`"status":{"type":"string","enum":["pending","in_progress","completed"]}}}}}}`

// WriteTodos returns the tool with which a model keeps a plan under the key Todos.
func WriteTodos() tool.Tool {
	return tool.Tool{
		ToolSpec:   llm.ToolSpec{Name: WriteTodosName, Description: todosDescription, Parameters: json.RawMessage(todosParameters)},
		Idempotent: true,
		Run: func(_ context.Context, call tool.Call) (tool.Result, error) {
			var args struct {
				Todos []Todo `json:"todos"`
			}
			if err := json.Unmarshal(call.Args, &args); err != nil {
				return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
			}
			return tool.Result{Text: listTodos(args.Todos), Update: graph.Update{Todos.Write(args.Todos)}}, nil
		},
	}
}

func listTodos(todos []Todo) string {
	if len(todos) == 0 {
		return "The to-do list is now empty."
	}
	lines := []string{"The to-do list is now:"}
	for i, todo := range todos {
		lines = append(lines, fmt.Sprintf("%d. [%s] %s", i+1, todo.Status, todo.Content))
	}
	return strings.Join(lines, "\n")
}

// todoKeys returns Todos if the agent needs that key and its Config lacks it.
func (a *Agent) todoKeys() []graph.Key {
	if a.tools[WriteTodosName] == nil || slices.ContainsFunc(a.config.Keys, func(k graph.Key) bool { return k.Name() == Todos.Name() }) {
		return nil
	}
	return []graph.Key{Todos}
}

var errRivalTodos = errors.New("the list was not changed, because this turn called write_todos more than once and each call replaces it. " +
	"Make one call with the whole list")

// rivalTodos reports whether c is one of several calls of write_todos in a reply.
func rivalTodos(c llm.ToolCall, reply llm.Message) bool {
	return c.Name == WriteTodosName &&
		slices.ContainsFunc(reply.ToolCalls, func(other llm.ToolCall) bool { return other.Name == c.Name && other.ID != c.ID })
}
