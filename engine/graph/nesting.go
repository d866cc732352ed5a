package graph

import (
	"bytes"
	"fmt"
)

// MaxNesting bounds how deeply the lists and objects of a JSON value may nest. It
// leaves room to wrap any value that is accepted, and still be read by every decoder.
const MaxNesting = 256

// CheckNesting refuses JSON that nests more deeply than MaxNesting.
func CheckNesting(data []byte) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxNesting {
		return nil
	}
	if depth, _ := Measure(data); depth > MaxNesting {
		return fmt.Errorf("its JSON nests %d levels deep, and the limit is %d: flatten it, or send it as text", depth, MaxNesting)
	}
	return nil
}

// Measure returns how deeply JSON nests and how many values it has, in one pass that
// allocates nothing. An empty list or object counts as two. It does not check the syntax.
func Measure(data []byte) (depth, values int) {
	level, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			level, values = level+1, values+1
			depth = max(depth, level)
		case c == ']' || c == '}':
			level--
		case c == ',':
			values++
		}
	}
	return depth, values + 1
}
