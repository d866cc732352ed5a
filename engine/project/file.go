package project

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"atelier/engine/internal/textfile"
)

// unsupported is said of whatever the format has a place for, but Load cannot act on.
const unsupported = "not supported by this version of Atelier"

// file collects the faults of one agent file, so that one load reports them all.
type file struct {
	path string
	// text is what has been read of it.
	text   string
	faults []fault
	// lacks are what the machine is missing, such as a key. The project still
	// loads, and whatever needs the missing thing fails with the same words.
	lacks []fault
	// unreadable is why the file gave no text. It names the file itself.
	unreadable error
}

type fault struct {
	line    int // 0 for the file as a whole
	message string
}

func (f *file) failf(line int, format string, args ...any) {
	f.faults = append(f.faults, fault{line, fmt.Sprintf(format, args...) + textfile.Hint(f.text, line)})
}

func (f *file) err() error {
	errs := []error{f.unreadable}
	for _, line := range f.describe(f.faults) {
		errs = append(errs, errors.New(line))
	}
	return errors.Join(errs...)
}

// describe puts the file and line before each message, in the order of the lines.
func (f *file) describe(faults []fault) (lines []string) {
	for _, fault := range slices.SortedStableFunc(slices.Values(faults), func(a, b fault) int { return cmp.Compare(a.line, b.line) }) {
		if line := f.place(fault.line) + ": " + fault.message; !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (f *file) place(line int) string {
	if line == 0 {
		return f.path
	}
	return fmt.Sprintf("%s:%d", f.path, line)
}

// readText reads UTF-8, or whatever a byte order mark declares, with any line ending.
func readText(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, garbled := textfile.Decode(raw)
	if garbled > 0 {
		return "", fmt.Errorf("%s:%d: %s", path, garbled, textfile.NotText)
	}
	return text, nil
}

// split separates the front matter from the prompt. Blank lines stand in for
// what precedes the front matter, so that its lines keep their numbers.
func (f *file) split(text string) (front, prompt string) {
	f.text = text
	lines := strings.Split(text, "\n")
	open := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	if open < 0 || !textfile.IsFence(lines[open]) {
		f.refuseStrayKeys(lines, 0, agentKeys.known)
		return "", strings.TrimSpace(text)
	}
	first := open + 1
	length := slices.IndexFunc(lines[first:], textfile.IsFence)
	if length < 0 {
		f.failf(first, "the front matter that starts here never ends; add a line of --- before the prompt")
		return "", ""
	}
	body := first + length + 1
	f.refuseStrayKeys(lines, body, []string{"interrupt_on"})
	front = strings.Repeat("\n", first) + strings.Join(lines[first:first+length], "\n") + "\n"
	return front, strings.TrimSpace(strings.Join(lines[body:], "\n"))
}

// refuseStrayKeys catches a setting that slipped into the prompt, where a gate
// would hold nothing back.
func (f *file) refuseStrayKeys(lines []string, from int, keys []string) {
	for i := from; i < len(lines); i++ {
		key, _, ok := strings.Cut(strings.Replace(lines[i], "：", ":", 1), ":")
		if key = strings.TrimFunc(key, textfile.IsStray); ok && slices.Contains(keys, key) {
			f.failf(i+1, "%s is in the prompt, where it has no effect; put it between two lines of --- at the very top of the file, or indent it if it is prose", key)
			return
		}
	}
}
