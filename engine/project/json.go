package project

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/safeyaml"
)

// parseJSON reads a JSON file. After a fault, or if the file is blank, it returns nil.
func (f *file) parseJSON(text string) *value {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	f.text = text
	r := jsonReader{f, text, json.NewDecoder(strings.NewReader(text))}
	if wrong, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		f.failf(r.lineAt(max(0, wrong.Offset-1)), "not valid JSON (%v); JSON has no comments and no comma before a closing bracket, and its text is in double quotes", wrong)
		return nil
	}
	if depth, _ := graph.Measure([]byte(text)); depth > safeyaml.MaxDepth {
		f.failf(1, "it nests more than %d levels deep; flatten it", safeyaml.MaxDepth)
		return nil
	}
	r.tokens.UseNumber()
	return r.read("the file")
}

// jsonReader turns text that is known to be valid into values.
type jsonReader struct {
	file   *file
	text   string
	tokens *json.Decoder
}

func (r jsonReader) lineAt(offset int64) int { return 1 + strings.Count(r.text[:offset], "\n") }

func (r jsonReader) next() (token json.Token, line int) {
	token, _ = r.tokens.Token()
	return token, r.lineAt(r.tokens.InputOffset())
}

func (r jsonReader) read(name string) *value {
	token, line := r.next()
	v := &value{file: r.file, name: name, line: line, kind: kindEmpty}
	switch t := token.(type) {
	case string:
		v.kind, v.scalar = kindText, t
	case json.Number:
		v.kind, v.scalar, v.json = kindNumber, t.String(), json.RawMessage(t)
	case bool:
		v.kind, v.scalar, v.json = kindBool, strconv.FormatBool(t), strconv.AppendBool(nil, t)
	case json.Delim:
		v.kind = map[json.Delim]kind{'[': kindList, '{': kindMap}[t]
		for r.tokens.More() {
			if v.kind == kindList {
				v.items = append(v.items, r.read("an entry of "+name))
			} else {
				r.readField(v)
			}
		}
		r.next()
	}
	return v
}

func (r jsonReader) readField(parent *value) {
	token, line := r.next()
	key, _ := token.(string)
	field := r.read(key)
	field.line = line
	parent.addField(field)
}
