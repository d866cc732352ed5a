package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// control is how a field is filled in.
type control string

const (
	textControl   control = "text"
	numberControl control = "number"
	oneControl    control = "one"  // of its options
	someControl   control = "some" // of its items
	jsonControl   control = "json"
)

// formField is one member of a SchemaForm's object, or else its whole value.
type formField struct {
	shape
	id, name        string
	whole, required bool
	// start is the value that it starts with, or nil for none.
	start   json.RawMessage
	items   []choice
	control control
}

var jsonNull = json.RawMessage("null")

// jsonType is the JSON Schema type of a value, and empty for nil.
func jsonType(value json.RawMessage) string {
	if len(value) == 0 {
		return ""
	}
	return cmp.Or(map[byte]string{'"': "string", '{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': "null"}[value[0]], "number")
}

// kind is the one type that both the schema and the starting value allow, or else empty.
func (f formField) kind() string {
	has := jsonType(f.start)
	if len(f.types) == 0 && len(f.AnyOf)+len(f.OneOf) == 0 {
		return has
	}
	if len(f.types) != 1 {
		return ""
	}
	wants := strings.Replace(f.types[0], "integer", "number", 1)
	if has == "" || has == wants || has == "null" && f.nullable {
		return wants
	}
	return ""
}

// chooseControl falls back on JSON wherever another control could not give the starting value back.
func (f formField) chooseControl() control {
	switch kind := f.kind(); {
	case len(f.choices()) > 0, kind == "boolean":
		return oneControl
	case kind == "number":
		return numberControl
	case kind == "string" && survivesTextBox(readable(f.start)):
		return textControl
	case kind == "array" && len(f.items) > 0 && len(f.ticked()) == len(f.startItems()):
		return someControl
	}
	return jsonControl
}

// survivesTextBox reports whether a text can be rebuilt from what a browser sends
// back, which has one kind of line end and U+FFFD for what it cannot hold.
func survivesTextBox(text string) bool {
	returns := strings.Count(text, "\r")
	uniform := returns == 0 || returns == strings.Count(text, "\r\n") && returns == strings.Count(text, "\n")
	return uniform && !strings.ContainsAny(text, "\x00\uFFFD")
}

func (f formField) label() string { return cmp.Or(f.Title, f.name, "Value") }

// caption says what the field takes.
func (f formField) caption() string {
	switch f.control {
	case textControl:
		return cmp.Or(f.Format, "text")
	case numberControl:
		caption := cmp.Or(strings.Join(f.types, ""), "number")
		if f.Minimum != "" {
			caption += ", at least " + f.Minimum.String()
		}
		if f.Maximum != "" {
			caption += ", at most " + f.Maximum.String()
		}
		return caption
	case jsonControl:
		return strings.TrimSpace("JSON " + strings.Join(f.types, " or "))
	default:
		return ""
	}
}

// The prefixes of these names keep a member from passing for another control of the same form.
func (f formField) input() string      { return "field:" + url.QueryEscape(f.name) }
func (f formField) emptyInput() string { return "empty:" + url.QueryEscape(f.name) }

func (f formField) errorID() string { return f.id + "-error" }

func (f formField) refuse(err error) error {
	return &FieldError{f.errorID(), fmt.Sprintf("%s does not fit: %v.", f.label(), err)}
}

// text is what a typed field starts with.
func (f formField) text() string {
	switch {
	case f.control == jsonControl:
		return indented(f.start)
	case jsonType(f.start) == "null":
		return ""
	}
	return strings.ReplaceAll(readable(f.start), "\r\n", "\n")
}

func sameJSON(a, b json.RawMessage) bool {
	return jsonType(a) == jsonType(b) && readable(a) == readable(b)
}

func (f formField) starts(c choice) bool { return sameJSON(c.Const, f.start) }

// options are those of oneControl. One without a value leaves the member out.
func (f formField) options() []choice {
	list := f.choices()
	if len(list) == 0 {
		list = []choice{{json.RawMessage("true"), "Yes"}, {json.RawMessage("false"), "No"}}
	}
	if f.nullable && !slices.ContainsFunc(list, func(c choice) bool { return jsonType(c.Const) == "null" }) {
		list = append(list, choice{Const: jsonNull})
	}
	if !f.required {
		list = slices.Insert(list, 0, choice{})
	}
	if !slices.ContainsFunc(list, f.starts) {
		list = slices.Insert(list, 0, choice{Const: f.start})
	}
	return list
}

// blanks are what an empty box of text can stand for. The first is the default.
func (f formField) blanks() []choice {
	empty, null, absent := choice{jsonText(""), "empty text"}, choice{jsonNull, "null"}, choice{nil, "left out"}
	if f.start == nil {
		return []choice{absent}
	}
	list := []choice{empty}
	if f.nullable {
		list = append(list, null)
	}
	if f.starts(null) {
		slices.Reverse(list)
	}
	if !f.required {
		list = append(list, absent)
	}
	return list
}

func (f formField) startItems() []json.RawMessage {
	items, _ := decoded[[]json.RawMessage](f.start)
	return items
}

// ticked are the items that someControl starts with.
func (f formField) ticked() (indexes []string) {
	start := f.startItems()
	for i, c := range f.items {
		if slices.ContainsFunc(start, func(item json.RawMessage) bool { return sameJSON(item, c.Const) }) {
			indexes = append(indexes, fmt.Sprint(i))
		}
	}
	return indexes
}

// read returns the JSON of what was entered, or nil if the member is left out.
func (f formField) read(posted url.Values) (json.RawMessage, error) {
	entered := strings.ReplaceAll(posted.Get(f.input()), "\r\n", "\n")
	switch {
	case f.control == someControl:
		return f.readItems(posted[f.input()])
	case !posted.Has(f.input()):
		return f.start, nil
	case f.control == oneControl:
		return pick(f.options(), entered)
	case f.control == textControl && entered == "":
		return pick(f.blanks(), cmp.Or(posted.Get(f.emptyInput()), "0"))
	case entered == f.text():
		return f.start, nil
	case f.control == textControl && strings.Contains(readable(f.start), "\r\n"):
		return jsonText(strings.ReplaceAll(entered, "\n", "\r\n")), nil
	case f.control == textControl:
		return jsonText(entered), nil
	case strings.TrimSpace(entered) == "":
		return nil, nil
	case f.control == numberControl:
		return f.readNumber(strings.TrimSpace(entered))
	}
	var value json.RawMessage
	if err := json.Unmarshal([]byte(entered), &value); err != nil {
		return nil, fmt.Errorf("it is not valid JSON (%w). Check its quotes, commas and braces", err)
	}
	return value, nil
}

// pick returns the value of the choice whose index was posted.
func pick(list []choice, index string) (json.RawMessage, error) {
	for i, c := range list {
		if fmt.Sprint(i) == index {
			return c.Const, nil
		}
	}
	return nil, errors.New("it has no such choice. Reload the page")
}

func (f formField) readItems(indexes []string) (json.RawMessage, error) {
	if slices.Equal(indexes, f.ticked()) && (f.start != nil || !f.required) {
		return f.start, nil
	}
	items := make([]json.RawMessage, len(indexes))
	for i, index := range indexes {
		var err error
		if items[i], err = pick(f.items, index); err != nil {
			return nil, err
		}
	}
	return json.Marshal(items)
}

// looseNumber also matches +3, 007, .5 and 5., which JSON does not. Its groups are the sign, and the digits around the point.
var looseNumber = regexp.MustCompile(`^(?:\+|(-))?(\d*)\.?(\d*)$`)

// readNumber works on the digits, so that none is lost to a float.
func (f formField) readNumber(text string) (json.RawMessage, error) {
	number := text
	if m := looseNumber.FindStringSubmatch(text); m != nil && m[2]+m[3] != "" {
		number = strings.TrimSuffix(m[1]+cmp.Or(strings.TrimLeft(m[2], "0"), "0")+"."+m[3], ".")
	}
	value := json.RawMessage(number)
	if kind := jsonType(value); json.Valid(value) && (kind == "number" || kind == "null" && f.nullable) {
		return value, nil
	}
	return nil, fmt.Errorf("%q is not a number. Write one such as 1200 or 0.5", clip(text, 40))
}
