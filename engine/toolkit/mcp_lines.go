package toolkit

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
)

// maxMessageBytes bounds one message from an MCP server.
const maxMessageBytes = 32 << 20

// lineEditor reads a stream whose lines, with their endings, pass through edit.
type lineEditor struct {
	io.Closer
	lines   *bufio.Scanner
	edit    func(line []byte) []byte
	pending []byte
}

func editLines(source io.ReadCloser, edit func(line []byte) []byte) io.ReadCloser {
	lines := bufio.NewScanner(source)
	lines.Buffer(nil, maxMessageBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length := bytes.IndexByte(data, '\n') + 1
		if length == 0 && atEOF {
			length = len(data)
		}
		if length == 0 {
			return 0, nil, nil
		}
		return length, data[:length], nil
	})
	return &lineEditor{Closer: source, lines: lines, edit: edit}
}

func (e *lineEditor) Read(p []byte) (int, error) {
	for len(e.pending) == 0 {
		switch {
		case e.lines.Scan():
			e.pending = e.edit(e.lines.Bytes())
		case errors.Is(e.lines.Err(), bufio.ErrTooLong):
			return 0, errMessageTooLong
		default:
			return 0, cmp.Or(e.lines.Err(), io.EOF)
		}
	}
	n := copy(p, e.pending)
	e.pending = e.pending[n:]
	return n, nil
}

var errMessageTooLong = fmt.Errorf("it sent a message of more than %d MiB", maxMessageBytes>>20)
