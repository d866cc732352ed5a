package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"atelier/engine"
)

// SchemaForm asks for a JSON object with a field for each member. If there is no
// member to ask for, it asks for the whole value in one field. The form that reads
// a post must be the same as the one that was drawn.
type SchemaForm struct {
	// ID starts the ids of its elements.
	ID string
	// Schema is a JSON Schema, and may be nil.
	Schema json.RawMessage
	// Values is what the fields start with. If it is nil, they start with the schema's defaults.
	Values json.RawMessage
}

// FieldError is the refusal of what one field holds.
type FieldError struct {
	// ErrorID is the element beside the field that shows it.
	ErrorID string
	Reason  string
}

func (e *FieldError) Error() string { return e.Reason }

// Read returns the JSON that a post stands for, or a *FieldError for the first
// field that cannot be read or misses the schema. A field that was not changed
// keeps its JSON byte for byte. What is no one field's fault is left to the engine.
func (form SchemaForm) Read(posted url.Values) (json.RawMessage, error) {
	list := form.fields()
	var members [][]byte
	for _, f := range list {
		value, err := f.read(posted)
		switch {
		case err != nil:
			return nil, f.refuse(err)
		case f.whole && value == nil:
			return nil, &FieldError{f.errorID(), "This is empty. Enter a value."}
		case f.whole:
			return value, nil
		case value != nil:
			members = append(members, fmt.Appendf(nil, "%s:%s", jsonText(f.name), value))
		}
	}
	object := fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
	misfits := engine.Misfits(form.Schema, object)
	for _, f := range list {
		if err := misfits[f.name]; err != nil {
			return nil, f.refuse(err)
		}
	}
	return object, nil
}

// elementID changes with what the form asks for, since no update touches its fields otherwise.
func (form SchemaForm) elementID() string {
	return elementID(form.ID, string(form.Schema)+string(form.Values))
}

// fields has the schema's properties in their order, and then the values' other members.
func (form SchemaForm) fields() (list []formField) {
	top := form.describe(form.Schema)
	properties, _ := fields(top.Properties)
	present, isObject := fields(form.Values)
	if len(properties)+len(present) == 0 && top.Properties == nil || form.Values != nil && !isObject {
		return []formField{form.field(formField{whole: true, required: true, shape: top, start: form.Values})}
	}
	values := map[string]json.RawMessage{}
	for _, member := range present {
		values[member.name] = member.value
		properties = append(properties, field{name: member.name})
	}
	seen := map[string]bool{}
	for _, p := range properties {
		if !seen[p.name] {
			seen[p.name] = true
			list = append(list, form.field(formField{name: p.name, required: slices.Contains(top.Required, p.name), shape: form.describe(p.value), start: values[p.name]}))
		}
	}
	return list
}

func (form SchemaForm) field(f formField) formField {
	if f.id = elementID(form.ID, f.name); form.Values == nil {
		f.start = f.Default
	}
	f.items = form.describe(f.Items).choices()
	f.control = f.chooseControl()
	return f
}

// shape is what a form uses of a JSON Schema.
type shape struct {
	Ref                        string `json:"$ref"`
	Type                       json.RawMessage
	Title, Description, Format string
	Default, Const             json.RawMessage
	Properties, Items          json.RawMessage
	Required                   []string
	Enum, OneOf, AnyOf         []json.RawMessage
	EnumNames                  []string
	Minimum, Maximum           json.Number

	// types leaves out null, which nullable stands for.
	types    []string
	nullable bool
}

// describe reads a part of the form's schema. It sees through a reference within
// the schema, and through a choice between one schema and null.
func (form SchemaForm) describe(part json.RawMessage) (s shape) {
	const deepest = 8 // references can form a loop
	var outer shape
	for range deepest {
		s, _ = decoded[shape](part) // a keyword of another form only goes unused
		s.Title, s.Description, s.nullable = cmp.Or(outer.Title, s.Title), cmp.Or(outer.Description, s.Description), outer.nullable
		if outer.Default != nil {
			s.Default = outer.Default
		}
		either := slices.Concat(s.AnyOf, s.OneOf)
		if null := slices.IndexFunc(either, isNullSchema); len(either) == 2 && null >= 0 {
			part, s.nullable = either[1-null], true
		} else if path, local := strings.CutPrefix(s.Ref, "#/"); local && s.Properties == nil {
			part = memberAt(form.Schema, strings.Split(path, "/")...)
		} else {
			break
		}
		outer = s
	}
	if one, ok := decoded[string](s.Type); ok {
		s.types = []string{one}
	} else {
		s.types, _ = decoded[[]string](s.Type)
	}
	s.nullable = s.nullable || slices.Contains(s.types, "null")
	s.types = slices.DeleteFunc(s.types, func(t string) bool { return t == "null" })
	return s
}

func isNullSchema(part json.RawMessage) bool { return string(memberAt(part, "type")) == `"null"` }

// memberAt follows a path of names through objects. It is nil if there is nothing.
func memberAt(value json.RawMessage, path ...string) json.RawMessage {
	for _, name := range path {
		object, _ := decoded[map[string]json.RawMessage](value)
		value = object[name]
	}
	return value
}

// choice is a value that a schema lists.
type choice struct {
	Const json.RawMessage
	Title string
}

func (c choice) label() string { return cmp.Or(c.Title, typed(c.Const)) }

// choices lists the values that fit, unless others fit too.
func (s shape) choices() (list []choice) {
	for _, part := range slices.Concat(s.OneOf, s.AnyOf) {
		c, _ := decoded[choice](part)
		if c.Const == nil {
			return nil
		}
		list = append(list, c)
	}
	for i, value := range s.Enum {
		list = append(list, choice{Const: value})
		if i < len(s.EnumNames) {
			list[len(list)-1].Title = s.EnumNames[i]
		}
	}
	if s.Const != nil {
		list = append(list, choice{Const: s.Const})
	}
	return list
}

// jsonText is a text as JSON.
func jsonText(text string) json.RawMessage {
	data, _ := json.Marshal(text) // a string cannot fail
	return data
}
