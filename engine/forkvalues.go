package engine

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
)

// checkValue holds a built-in key's new value, which fits its type, to the rules of the tools that write it.
func checkValue(key graph.Key, value json.RawMessage) error {
	switch key.(type) {
	case graph.MapKey[files.File]:
		if key.Name() == agent.Files.Name() {
			return checkFiles(value)
		}
	case graph.ValueKey[[]agent.Todo]:
		return checkTodos(value)
	}
	return nil
}

func checkFiles(value json.RawMessage) error {
	var all map[string]files.File
	if err := json.Unmarshal(value, &all); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		file := all[name]
		switch clean, err := files.Clean(name); {
		case err != nil:
			return err
		case clean == "/":
			return fmt.Errorf("the path %q is a folder: give the file a name", name)
		case clean != name:
			return fmt.Errorf("no tool could reach the path %q: write it as %s", name, clean)
		case !slices.Contains([]string{"", "utf-8", "base64"}, file.Encoding):
			return fmt.Errorf("%s has the encoding %q: use utf-8 or base64", name, file.Encoding)
		}
		if _, err := file.Bytes(); err != nil {
			return fmt.Errorf("the content of %s is not base64: correct it, or set its encoding to utf-8", name)
		}
		for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
			if _, taken := all[folder]; taken {
				return fmt.Errorf("%s would be both a file and a folder: rename it, or %s", folder, name)
			}
		}
	}
	return nil
}

func checkTodos(value json.RawMessage) error {
	var todos []agent.Todo
	if err := json.Unmarshal(value, &todos); err != nil {
		return err
	}
	for i, todo := range todos {
		switch {
		case todo.Content == "":
			return fmt.Errorf("to-do %d has no content: write the step in a few words", i+1)
		case !slices.Contains([]agent.TodoStatus{agent.TodoPending, agent.TodoInProgress, agent.TodoCompleted}, todo.Status):
			return fmt.Errorf("to-do %d has the status %q: use pending, in_progress or completed", i+1, todo.Status)
		}
	}
	return nil
}
