package project

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// value is a piece of front matter that knows where it stands. Its methods
// record a fault in its file and return a zero result, so that reading goes
// on. A nil value is a key that was left out, and gives zero results too.
type value struct {
	file *file
	line int
	// name is the key of a map's field, and otherwise describes the place.
	name   string
	kind   kind
	scalar string          // as it was written
	json   json.RawMessage // of a number or boolean
	items  []*value        // a list's entries, or a map's fields
}

// kind is worded for messages. The zero kind marks a value already found faulty.
type kind string

const (
	kindEmpty  kind = "empty"
	kindText   kind = "text"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindList   kind = "a list"
	kindMap    kind = "a map of keys and values"
)

func (v *value) failf(format string, args ...any) { v.file.failf(v.line, format, args...) }

func (v *value) lackf(format string, args ...any) {
	v.file.lacks = append(v.file.lacks, fault{v.line, fmt.Sprintf(format, args...)})
}

func (v *value) is(k kind) bool { return v != nil && v.kind == k }

// mismatch records that v should have been something else.
func (v *value) mismatch(want string) {
	switch v.kind {
	case "":
	case kindText, kindNumber, kindBool:
		v.failf("%s must be %s, but is %q", v.name, want, v.scalar)
	default:
		v.failf("%s must be %s, but is %s", v.name, want, v.kind)
	}
}

func (v *value) expect(k kind, want string) bool {
	if v != nil && v.kind != k {
		v.mismatch(want)
	}
	return v.is(k)
}

func (v *value) text() string {
	if !v.expect(kindText, "text (in quotes, if need be)") {
		return ""
	}
	if strings.TrimSpace(v.scalar) == "" {
		v.failf("%s is blank; fill it in", v.name)
	}
	return strings.TrimSpace(v.scalar)
}

func (v *value) boolean() bool {
	return v.expect(kindBool, string(kindBool)) && string(v.json) == "true"
}

// list takes an example for the message. An empty value is an empty list.
func (v *value) list(example string) []*value {
	if v.is(kindEmpty) || !v.expect(kindList, "a list, as in "+example) {
		return nil
	}
	return v.items
}

// fields returns a map's values, whose names are their keys.
func (v *value) fields(example string) []*value {
	if v.is(kindEmpty) || !v.expect(kindMap, "a map, as in "+example) {
		return nil
	}
	return v.items
}

func (v *value) get(key string) *value {
	if v.is(kindMap) {
		for _, field := range v.items {
			if field.name == key {
				return field
			}
		}
	}
	return nil
}

func (v *value) addField(field *value) {
	if earlier := v.get(field.name); earlier != nil {
		field.failf("%s is already set on line %d; keep one of the two", field.name, earlier.line)
		return
	}
	v.items = append(v.items, field)
}

// require is get for a key that a map must have.
func (v *value) require(key, example string) *value {
	field := v.get(key)
	if field == nil {
		v.failf("%s lacks %s; add it, as in %[2]s: %s", v.name, key, example)
	}
	return field
}

// checkKeys reports whether a map has known keys only.
func (v *value) checkKeys(keys vocabulary) bool {
	ok := true
	for _, field := range v.items {
		if err := keys.check(field.name); err != nil {
			field.failf("%v", err)
			ok = false
		}
	}
	return ok
}

// oneOf returns v's text if it is a known word.
func (v *value) oneOf(words vocabulary) string {
	word := v.text()
	if word == "" {
		return ""
	}
	if err := words.check(word); err != nil {
		v.failf("%v", err)
		return ""
	}
	return word
}

// toJSON keeps the order of keys, which a model follows when it writes arguments.
func (v *value) toJSON() []byte {
	quote := func(text string) []byte {
		quoted, _ := json.Marshal(text) // a string always marshals
		return quoted
	}
	var parts [][]byte
	switch v.kind {
	case kindText:
		return quote(v.scalar)
	case kindNumber, kindBool:
		return v.json
	case kindList:
		for _, item := range v.items {
			parts = append(parts, item.toJSON())
		}
		return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
	case kindMap:
		for _, field := range v.items {
			parts = append(parts, fmt.Appendf(nil, "%s:%s", quote(field.name), field.toJSON()))
		}
		return fmt.Appendf(nil, "{%s}", bytes.Join(parts, []byte(",")))
	default:
		return []byte("null")
	}
}

// vocabulary is the words that may stand in one place.
type vocabulary struct {
	noun  string
	known []string
	// instead has advice on unknown words that people are likely to try.
	instead map[string]string
}

func (w vocabulary) check(word string) error {
	choices := strings.Join(w.known, ", ")
	switch {
	case slices.Contains(w.known, word):
		return nil
	case w.instead[word] != "":
		return fmt.Errorf("unknown %s %q; %s", w.noun, word, w.instead[word])
	case len(w.known) == 0:
		return fmt.Errorf("unknown %s %q; there is none to choose from, so add it or remove this", w.noun, word)
	}
	distance := func(known string) int {
		return levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(known))
	}
	nearest := slices.MinFunc(w.known, func(a, b string) int { return distance(a) - distance(b) })
	if distance(nearest) <= max(2, len(nearest)/2) {
		return fmt.Errorf("unknown %s %q; did you mean %q?", w.noun, word, nearest)
	}
	return fmt.Errorf("unknown %s %q; choose from %s", w.noun, word, choices)
}
