package web

import (
	"encoding/json"
	"fmt"

	"atelier/engine"
	"atelier/engine/agent"
)

const (
	iconPlan     glyph = "M2 4l1.3 1.3L5.8 2.8M8.3 4H14M2 11.3l1.3 1.3 2.5-2.5M8.3 11.3H14"
	iconToDo     glyph = "M8 13.5a5.5 5.5 0 100-11 5.5 5.5 0 000 11z"
	iconUnderWay glyph = iconToDo + "M8 5v6a3 3 0 000-6zM9.3 6v4"
	iconTicked   glyph = iconToDo + "M5.7 8.1l1.6 1.6 3-3.2"
)

// todoMark gives a step's icon, and its status in words for those who cannot see that.
func todoMark(todo agent.Todo) (glyph, string) {
	switch todo.Status {
	case agent.TodoCompleted:
		return iconTicked, "done"
	case agent.TodoInProgress:
		return iconUnderWay, "in progress"
	default:
		return iconToDo, "to do"
	}
}

func todoTally(todos []agent.Todo) string {
	done := 0
	for _, todo := range todos {
		if todo.Status == agent.TodoCompleted {
			done++
		}
	}
	return fmt.Sprintf("%d of %d done", done, len(todos))
}

// todoGlance sums up a call of write_todos, whose arguments would all begin alike. It is empty for any other call.
func todoGlance(use engine.ToolUse) string {
	var args struct {
		Todos []agent.Todo `json:"todos"`
	}
	if use.Name != agent.WriteTodosName || json.Unmarshal(use.Args, &args) != nil || len(args.Todos) == 0 {
		return ""
	}
	return todoTally(args.Todos)
}
