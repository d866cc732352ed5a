package toolkit

import (
	"fmt"
	"strings"
)

const (
	maxResultBytes = 256 << 10
	maxErrorBytes  = 8 << 10
)

// head keeps the start of what is written to it. It accepts the rest too, so
// that a talkative program neither blocks nor dies of a closed pipe.
type head struct {
	kept    []byte
	dropped int
}

func (h *head) Write(p []byte) (int, error) {
	n := min(len(p), maxResultBytes-len(h.kept))
	h.kept = append(h.kept, p[:n]...)
	h.dropped += len(p) - n
	return len(p), nil
}

func (h *head) String() string {
	if h.dropped > 0 {
		return fmt.Sprintf("%s\n[output cut: %d more bytes]", text(h.kept), h.dropped)
	}
	return text(h.kept)
}

// tail keeps the end of what is written to it, where a program says why it failed.
type tail struct {
	kept    []byte
	dropped int
}

func (t *tail) Write(p []byte) (int, error) {
	t.kept = append(t.kept, p...)
	if extra := len(t.kept) - maxErrorBytes; extra > 0 {
		t.kept = t.kept[extra:]
		t.dropped += extra
	}
	return len(p), nil
}

func (t *tail) String() string {
	if t.dropped > 0 {
		return fmt.Sprintf("[output cut: %d earlier bytes]\n%s", t.dropped, text(t.kept))
	}
	return text(t.kept)
}

// text makes output fit for JSON and a database column.
func text(output []byte) string {
	const replacement = "\uFFFD"
	valid := strings.ToValidUTF8(string(output), replacement)
	return strings.TrimRight(strings.ReplaceAll(valid, "\x00", replacement), "\r\n")
}
