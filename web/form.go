package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/a-h/templ"

	"atelier/engine"
)

// formField is one property of the flat schema with which a tool asks for input.
type formField struct {
	name string
	// input names the HTML control. It is a number, so that no property can pass for another control.
	input    string
	required bool

	Type                                   string
	Title                                  string
	Description                            string
	Format                                 string
	Default                                json.RawMessage
	Minimum, Maximum, MinLength, MaxLength json.Number
	choices
	Items choices
}

// choices are the ways in which a schema lists values.
type choices struct {
	Enum         []json.RawMessage
	EnumNames    []string
	OneOf, AnyOf []choice
}

type choice struct {
	Const json.RawMessage
	Title string
}

func (c choices) list() []choice {
	list := slices.Concat(c.OneOf, c.AnyOf)
	for i, value := range c.Enum {
		list = append(list, choice{Const: value})
		if i < len(c.EnumNames) {
			list[len(list)-1].Title = c.EnumNames[i]
		}
	}
	return slices.DeleteFunc(list, func(c choice) bool { return c.Const == nil })
}

func (c choice) label() string { return cmp.Or(c.Title, readable(c.Const)) }

func formFields(schema json.RawMessage) (form []formField) {
	top, _ := decoded[struct {
		Properties json.RawMessage
		Required   []string
	}](schema)
	members, _ := fields(top.Properties)
	for i, member := range members {
		f, ok := decoded[formField](member.value)
		if !ok {
			f = formField{}
		}
		f.name, f.input, f.required = member.name, "field-"+strconv.Itoa(i), slices.Contains(top.Required, member.name)
		form = append(form, f)
	}
	return form
}

func (f formField) label() string { return cmp.Or(f.Title, f.name) }

// options lists what can be chosen, or nothing if the value is typed.
func (f formField) options() []choice {
	switch f.Type {
	case "boolean":
		return []choice{{json.RawMessage("true"), "Yes"}, {json.RawMessage("false"), "No"}}
	case "array":
		return f.Items.list()
	}
	return f.list()
}

func (f formField) several() bool { return f.Type == "array" && len(f.options()) > 0 }

func (f formField) byDefault(c choice) bool {
	defaults, ok := decoded[[]json.RawMessage](f.Default)
	if !ok {
		defaults = []json.RawMessage{f.Default}
	}
	return slices.ContainsFunc(defaults, func(d json.RawMessage) bool { return readable(d) == readable(c.Const) })
}

func (f formField) attributes() templ.Attributes {
	attrs := templ.Attributes{"name": f.input, "value": readable(f.Default), "required": f.required, "autocomplete": "off"}
	for name, limit := range map[string]json.Number{"min": f.Minimum, "max": f.Maximum, "minlength": f.MinLength, "maxlength": f.MaxLength} {
		if limit != "" {
			attrs[name] = limit.String()
		}
	}
	switch {
	case f.Type == "number":
		attrs["type"], attrs["step"] = "number", "any"
	case f.Type == "integer":
		attrs["type"] = "number"
	case f.Type != "string":
		attrs["placeholder"] = "JSON"
	case f.Format == "email" || f.Format == "date":
		attrs["type"] = f.Format
	case f.Format == "uri":
		attrs["type"] = "url"
	case f.Format == "date-time":
		attrs["placeholder"] = "2030-12-31T09:00:00Z"
	}
	return attrs
}

// value is the JSON of what a person entered, or nil if they left it out.
func (f formField) value(entered []string) (json.RawMessage, error) {
	entered = slices.DeleteFunc(slices.Clone(entered), func(text string) bool { return text == "" })
	switch {
	case f.several() && (len(entered) > 0 || f.required || f.Default != nil):
		entered = []string{"[" + strings.Join(entered, ",") + "]"}
	case len(entered) == 0:
		return nil, nil
	case f.Type == "string" && len(f.options()) == 0:
		return json.Marshal(entered[0])
	}
	if json.Valid([]byte(entered[0])) {
		return json.RawMessage(entered[0]), nil
	}
	// A browser takes .5 and 007 for numbers, and JSON does not.
	if number, err := strconv.ParseFloat(entered[0], 64); err == nil {
		if data, err := json.Marshal(number); err == nil {
			return data, nil
		}
	}
	return nil, fmt.Errorf("%s must be a number or other JSON, but is %q", f.label(), clip(entered[0], 40))
}

// FormContent reads the posted form of an elicitation as the object that it asks for.
func FormContent(r engine.Request, posted url.Values) (json.RawMessage, error) {
	content := map[string]json.RawMessage{}
	for _, f := range formFields(newRequest(r).form) {
		value, err := f.value(posted[f.input])
		if err != nil {
			return nil, err
		}
		if value != nil {
			content[f.name] = value
		}
	}
	return json.Marshal(content)
}
