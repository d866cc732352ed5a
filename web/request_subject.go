package web

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// take picks text members out of a call's arguments, and returns the others. It
// fails unless each is there once, in any case, since a tool might read another than is shown.
func (r request) take(names ...string) (texts []string, rest []field, ok bool) {
	members, _ := fields(r.args)
	rest = slices.Clone(members)
	for _, name := range names {
		before := len(rest)
		rest = slices.DeleteFunc(rest, func(f field) bool { return strings.EqualFold(f.name, name) })
		value := memberAt(r.args, name)
		if before-len(rest) != 1 || jsonType(value) != "string" {
			return nil, nil, false
		}
		texts = append(texts, readable(value))
	}
	return texts, rest, true
}

// fileChange is a call of write_file or edit_file as a diff.
type fileChange struct {
	path, before, after string
	// note says what the diff is against, and warning why that is not the file.
	note, warning string
	rest          []field
}

func (r request) fileChange() (c fileChange, ok bool) {
	if texts, rest, ok := r.take("file_path", "content"); ok && r.tool == "write_file" {
		c = fileChange{path: texts[0], after: texts[1], note: "whole content", rest: rest}
	} else if texts, rest, ok := r.take("file_path", "old_string", "new_string"); ok && r.tool == "edit_file" {
		c = fileChange{path: texts[0], before: texts[1] + "\n", after: texts[2] + "\n", note: "replacement", rest: rest}
	} else {
		return c, false
	}
	switch edit := r.edit; {
	case !r.pending():
	case edit == nil:
		c.warning = "The file cannot be read here, so this shows the call alone, and not what the file holds now."
	case edit.Refusal != "":
		cause, _, _ := strings.Cut(edit.Refusal, ". ") // the rest is advice for a model
		c.warning = "As the file is now, this call would fail: " + cause + "."
	case edit.New:
		c.after, c.note = edit.After, "new file"
	default:
		c.before, c.after, c.note = edit.Before, edit.After, "against the file as it is now"
	}
	if allCRLF(c.before) && allCRLF(c.after) { // the line ends stay, so they need no mark
		c.before, c.after = strings.ReplaceAll(c.before, "\r\n", "\n"), strings.ReplaceAll(c.after, "\r\n", "\n")
	}
	return c, true
}

func allCRLF(text string) bool { return strings.Count(text, "\r\n") == strings.Count(text, "\n") }

// diffLimit cuts only what can no longer be approved.
func (r request) diffLimit() int {
	if r.pending() {
		return 0
	}
	return shownDiffLines
}

// revealed spells out the characters that a browser would not draw, or that reorder
// those around them. It leaves the joiners that emoji and some scripts are written with.
func revealed(text string) string {
	var out strings.Builder
	var last rune
	for _, r := range text {
		joins := (r == '\u200C' || r == '\u200D') && last > unicode.MaxASCII && unicode.IsGraphic(last)
		switch {
		case r == '\n', r == '\t', joins, r >= ' ' && r < unicode.MaxASCII, unicode.IsGraphic(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, "‹U+%04X›", r)
		}
		last = r
	}
	return out.String()
}
