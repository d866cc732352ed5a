package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"atelier/engine/files"
	"atelier/engine/llm"
)

// maxMemoryBytes bounds what memory adds to a prompt. Without a bound, a file
// that outgrew the window would fail every run, and no model could shorten it.
const maxMemoryBytes = 80_000

const (
	memoryIntro = "# Memory\n\nThese files were read as this run began, so they do not show any change made since."
	memoryUse   = " When you learn something that will matter later, such as a preference or a correction, save it at once: " +
		"with edit_file, or with write_file if the file does not exist yet. Keep it short, and remove what is no longer true. " +
		"Files under /memories/ last from one conversation to the next. Never save a password, key or token."
)

// unreadable are the reasons for which a memory file is passed over, with a note.
var unreadable = []error{files.ErrFolder, files.ErrNotFolder, files.ErrNotFile, files.ErrTooLarge, files.ErrOutside, syscall.ELOOP, fs.ErrPermission}

func (a *Agent) checkMemory() error {
	for i, name := range a.config.Memory {
		if clean, err := files.Clean(name); err != nil || clean != name || name == "/" {
			return fmt.Errorf("the memory file %q: give its whole path among the agent's files, as in /memories/notes.md", name)
		}
		if slices.Index(a.config.Memory, name) < i {
			return fmt.Errorf("the memory file %s is listed twice: remove one", name)
		}
	}
	return nil
}

// memoryPrompt quotes the agent's memory files, or is empty if it names none.
func (a *Agent) memoryPrompt(runtime runtime) (string, error) {
	if len(a.config.Memory) == 0 {
		return "", nil
	}
	c := a.reader(runtime, runtime.stores(a))
	room := maxMemoryBytes
	if window := llm.SettingsOf(a.model(runtime)).ContextWindow; window > 0 {
		room = min(room, window) // a quarter of it, at four bytes a token
	}
	prompt := memoryIntro
	if a.config.DefaultTools {
		prompt += memoryUse
	}
	for _, name := range a.config.Memory {
		text, err := c.recall(name, room/len(a.config.Memory))
		if err != nil {
			return "", fmt.Errorf("read the memory file %s: %w", name, err)
		}
		prompt += fmt.Sprintf("\n\n<memory path=%q>\n%s\n</memory>", name, strings.ReplaceAll(text, "</memory", "&lt;/memory"))
	}
	return prompt, nil
}

// recall returns a memory file's text, or a note in its place.
func (c *fileCall) recall(name string, room int) (string, error) {
	if c.modeAt(name) == files.Deny {
		return "[A rule denies you this file.]", nil
	}
	text, err := readText(files.FS(c.tree), name[1:])
	text, _ = c.hide(text)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "[This file does not exist yet.]", nil
	case slices.ContainsFunc(unreadable, func(cause error) bool { return errors.Is(err, cause) }):
		return fmt.Sprintf("[This file cannot be read: %v.]", reason(err)), nil
	case err != nil:
		return "", err
	case strings.ContainsRune(text, 0):
		return "[This file is not text.]", nil
	case len(text) > room:
		return strings.ToValidUTF8(text[:room], "") + fmt.Sprintf("\n[The last %d bytes do not fit here. The file needs shortening.]", len(text)-room), nil
	}
	return strings.TrimRight(text, "\n"), nil
}
