package agent

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"atelier/engine/files"
)

const byteOrderMark = "\uFEFF"

// textFile is a file's text as a model sees it, with \n for every line end, no byte
// order mark and no secret. Changes made through it leave all three as the file had them.
type textFile struct {
	text string
	// hidden are the placeholders in text that stand for secrets, in order.
	hidden []hiddenSecret
	// mark and raw are the file as it is. Its line end is that of its first line.
	mark, raw, lineEnd string
}

func (c *fileCall) parseText(data []byte) (textFile, error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return textFile{}, errors.New("it is UTF-16 text, and the file tools take only UTF-8: have it converted")
	case bytes.IndexByte(data, 0) >= 0:
		return textFile{}, fmt.Errorf("it is a binary file of %d bytes, not text", len(data))
	case !utf8.Valid(data):
		return textFile{}, errors.New("it is binary, or text in another encoding than UTF-8: have it converted")
	}
	f := textFile{lineEnd: "\n"}
	var marked bool
	if f.raw, marked = strings.CutPrefix(string(data), byteOrderMark); marked {
		f.mark = byteOrderMark
	}
	switch first := strings.IndexByte(f.raw, '\n'); {
	case first > 0 && f.raw[first-1] == '\r':
		f.lineEnd = "\r\n"
	case first < 0 && strings.Contains(f.raw, "\r"):
		f.lineEnd = "\r"
	}
	f.text, f.hidden = c.hide(f.plain(f.raw))
	return f, nil
}

// plain gives a text the line ends that a model sees.
func (f textFile) plain(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if f.lineEnd == "\r" {
		return strings.ReplaceAll(text, "\r", "\n")
	}
	return text
}

// lines returns the lines without their ends. An empty text has none.
func (f textFile) lines() []string { return linesOf(f.text) }

func linesOf(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// rewrite returns the file with new content. Content that has a \r chooses its own line ends.
func (f textFile) rewrite(content string) ([]byte, error) {
	ownEnds := strings.Contains(content, "\r")
	content, err := f.restore(content, 0, len(f.text))
	if !ownEnds {
		content = strings.ReplaceAll(content, "\n", f.lineEnd)
	}
	return []byte(f.mark + strings.TrimPrefix(content, f.mark)), err
}

// replace returns the file after an edit, and how many places changed. Every
// byte outside them stays, even where line ends are mixed.
func (f textFile) replace(old, replacement string, all bool) (_ []byte, count int, _ error) {
	old, replacement = f.plain(old), f.plain(replacement)
	count = strings.Count(f.text, old)
	switch {
	case old == "" && f.text != "":
		return nil, 0, errors.New("old_string is empty: give the text to replace, or use write_file")
	case count == 0:
		return nil, 0, errors.New("old_string is not in it. Read the file, and copy the text exactly, with its indentation and without the line numbers. " +
			"If it looks the same, a space or an accent may differ: try a shorter piece")
	case count > 1 && !all:
		return nil, 0, fmt.Errorf("old_string is in it %d times. Add the text around the one that you mean, or set replace_all", count)
	}
	edited, raw, done := []byte(f.mark), f.raw, 0
	// take moves on to a place in the text, and returns what it passed as the file has it.
	take := func(to int) (taken string) {
		n, end := to-done, 0
		for _, h := range f.hiddenIn(done, to) {
			n += len(h.value) - len(h.placeholder)
		}
		for range n {
			if strings.HasPrefix(raw[end:], "\r\n") {
				end++
			}
			end++
		}
		taken, raw, done = raw[:end], raw[end:], to
		return taken
	}
	for range count {
		start := done + strings.Index(f.text[done:], old)
		end := start + len(old)
		for _, h := range f.hiddenIn(start, end) {
			if h.at < start || h.end() > end {
				return nil, 0, fmt.Errorf("old_string matches a part of %s, which stands for a secret: take in all of it, or none", h.placeholder)
			}
		}
		restored, err := f.restore(replacement, start, end)
		if err != nil {
			return nil, 0, err
		}
		edited = append(append(edited, take(start)...), strings.ReplaceAll(restored, "\n", f.lineEnd)...)
		if take(end); len(edited) > files.MaxSize {
			return nil, 0, files.ErrTooLarge // before the rest is built
		}
	}
	return append(edited, raw...), count, nil
}

// splitChars cuts a text after n characters.
func splitChars(text string, n int) (head, tail string) {
	for at := range text {
		if n == 0 {
			return text[:at], text[at:]
		}
		n--
	}
	return text, ""
}

// shorten cuts a line to n characters, and marks the cut.
func shorten(line string, n int) string {
	if head, tail := splitChars(line, n); tail != "" {
		return head + "…"
	}
	return line
}
