package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"unicode/utf8"

	"atelier/engine/files"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

const (
	// maxResultChars is the longest result that a model with a wide window is given.
	maxResultChars = 80_000
	minResultChars = 2000
	// maxResultBytes is how much is kept of any tool's text. It fits a file.
	maxResultBytes = 8 << 20
	previewLines   = 5
	previewChars   = 1000
)

// maxResult returns how many characters a result may have. At four to a token,
// that is no more than a quarter of the model's window.
func (a *Agent) maxResult(runtime runtime) int {
	if window := llm.SettingsOf(a.model(runtime)).ContextWindow; window > 0 {
		return min(max(window, minResultChars), maxResultChars)
	}
	return maxResultChars
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// shelve returns what the model gets of a result. One that is too long goes to
// the file at path, if the agent can read files.
func (a *Agent) shelve(ctx context.Context, callID string, c llm.ToolCall, text string) (shown, path string) {
	runtime, err := runtimeOf(ctx)
	if len(text) > maxResultBytes {
		text = fmt.Sprintf("%s\n[output cut: %d more bytes]", strings.ToValidUTF8(text[:maxResultBytes], ""), len(text)-maxResultBytes)
	}
	if err != nil || len(text) <= minResultChars || !a.config.DefaultTools || a.fileTool(c.Name) != nil {
		return text, ""
	}
	room, length := a.maxResult(runtime), utf8.RuneCountInString(text)
	if length <= room {
		return text, ""
	}
	id, _ := splitChars(notInName.ReplaceAllString(c.ID, "_"), 100)
	name, err := runtime.Files.ChangeFiles(host.FileChange{CallID: callID, Name: "result " + fingerprint([]byte(text)), Make: func(s host.Stores) (string, error) {
		return saveBeside(files.Stored(s.Thread, "/"), resultsFolder+"/"+id, text)
	}})
	where := fmt.Sprintf("It is saved as %s. Read it in parts with read_file, or search it with grep.", name)
	if err != nil {
		name, where = "", fmt.Sprintf("It could not be saved as a file either (%v). If you need the rest, ask for less at a time.", err)
	}
	return fmt.Sprintf("The result has %d characters, too many to show. %s\n\n%s", length, where, preview(text, room)), name
}

// saveBeside writes a file under a name, or with a number after it if that is
// taken, since models reuse the ids of calls.
func saveBeside(tree files.Backend, wanted, text string) (string, error) {
	for n, name := 2, wanted; ; n, name = n+1, fmt.Sprintf("%s_%d", wanted, n) {
		if _, err := tree.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return name, tree.Write(name, func() ([]byte, error) { return []byte(asText(text)), nil })
		} else if err != nil {
			return "", err
		}
	}
}

// asText replaces the bytes that would make read_file refuse a whole result.
func asText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// preview numbers a text's first and last lines, in at most half of room.
func preview(text string, room int) string {
	lines := linesOf(strings.ReplaceAll(text, "\r\n", "\n"))
	var shown []string
	for i, line := range lines {
		switch omitted := len(lines) - 2*previewLines; {
		case i < previewLines || i >= len(lines)-previewLines:
			shown = append(shown, rows(i+1, shorten(line, min(previewChars, room/(4*previewLines)))))
		case i == previewLines:
			shown = append(shown, fmt.Sprintf("[%s left out]", counted(omitted, "line")))
		}
	}
	return strings.Join(shown, "\n")
}
