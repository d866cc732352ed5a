package agent

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"atelier/engine/internal/textfile"
)

// systems holds the system prompts of one run. Each is made once, since a
// prompt that changed between calls would void the provider's cache.
type systems struct {
	mu      sync.Mutex
	byAgent map[*Agent]string
}

// system returns the system prompt of the agent's model calls: its own text,
// then its skills and its memory.
func (a *Agent) system(ctx context.Context) (string, error) {
	if a.config.Skills == "" && len(a.config.Memory) == 0 {
		return a.config.Prompt, nil
	}
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return "", err
	}
	made := runtime.systems
	made.mu.Lock()
	defer made.mu.Unlock()
	if text, found := made.byAgent[a]; found {
		return text, nil
	}
	memory, err := a.memoryPrompt(runtime)
	if err != nil {
		return "", err
	}
	parts := slices.DeleteFunc([]string{a.config.Prompt, a.skillsPrompt(ctx), memory}, func(part string) bool { return part == "" })
	made.byAgent[a] = strings.Join(parts, "\n\n")
	return made.byAgent[a], nil
}

// readText reads UTF-8, or whatever a byte order mark declares, with any line ending.
func readText(tree fs.FS, name string) (string, error) {
	raw, err := fs.ReadFile(tree, name)
	if err != nil {
		return "", err
	}
	text, _ := textfile.Decode(raw)
	return text, nil
}

// reason drops the path from an error, for a message that names the file already.
func reason(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
