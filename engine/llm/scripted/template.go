package scripted

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/expr-lang/expr/parser"

	"atelier/engine/internal/jsontext"
)

// value is a part of a call's arguments. It evaluates to something that JSON can hold.
type value interface {
	eval(f *frame) (any, error)
}

type (
	constant struct{ value any }
	list     []value
	object   map[string]value
)

func (c constant) eval(*frame) (any, error) { return c.value, nil }

func (l list) eval(f *frame) (any, error) {
	items := make([]any, len(l))
	for i, item := range l {
		var err error
		if items[i], err = item.eval(f); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// eval leaves out a key whose expression gives nil, which makes an argument optional.
func (o object) eval(f *frame) (any, error) {
	fields := map[string]any{}
	for key, field := range o {
		v, err := field.eval(f)
		if err != nil {
			return nil, err
		}
		if _, written := field.(constant); written || v != nil {
			fields[key] = v
		}
	}
	return fields, nil
}

// template is text with ${expressions} in it.
type template struct {
	parts []value
}

func (s scope) template(source string, at position) (*template, error) {
	t := &template{}
	for source != "" {
		before, rest, found := strings.Cut(source, "${")
		if before != "" {
			t.parts = append(t.parts, constant{before})
		}
		if !found {
			break
		}
		at = at.down(strings.Count(before, "\n"))
		end := closingBrace(rest)
		if end < 0 {
			return nil, at.errorf("${ is never closed: add }")
		}
		e, err := s.compile(rest[:end], at)
		if err != nil {
			return nil, err
		}
		t.parts = append(t.parts, e)
		at = at.down(strings.Count(rest[:end], "\n"))
		source = rest[end+1:]
	}
	return t, nil
}

// closingBrace finds the first } that ends a whole expression, since one may
// hold braces of its own. Failing that it gives the first }, for the compiler
// to say what is wrong before it.
func closingBrace(s string) int {
	for i, r := range s {
		if r != '}' {
			continue
		}
		if _, err := parser.Parse(s[:i]); err == nil {
			return i
		}
	}
	return strings.IndexByte(s, '}')
}

// eval keeps the type of an expression that is the whole template.
func (t *template) eval(f *frame) (any, error) {
	if len(t.parts) == 1 {
		return t.parts[0].eval(f)
	}
	return t.text(f)
}

func (t *template) text(f *frame) (string, error) {
	var b strings.Builder
	for _, part := range t.parts {
		v, err := part.eval(f)
		if err != nil {
			return "", err
		}
		b.WriteString(display(v))
	}
	return b.String(), nil
}

// display writes text as it is, nil as nothing, and the rest as JSON.
func display(v any) string {
	if s, ok := v.(string); ok || v == nil {
		return s
	}
	encoded, err := json.Marshal(v)
	if err != nil {
		return fmt.Sprint(v) // JSON has no infinity
	}
	return jsontext.Plain(encoded)
}
