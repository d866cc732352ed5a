package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Members names the members of an object that make it miss the schema, by being
// wrong, missing or not allowed. It has what is wrong with each.
func (s *Schema) Members(object json.RawMessage) map[string]error {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(object))
	if err != nil {
		return nil
	}
	root, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(doc))
	if !ok {
		return nil
	}
	faults, within := map[string]error{}, map[string][]*jsonschema.ValidationError{}
	for _, e := range leaves(root) {
		if at := e.InstanceLocation; len(at) > 0 {
			within[at[0]] = append(within[at[0]], &jsonschema.ValidationError{InstanceLocation: slices.Clone(at[1:]), ErrorKind: e.ErrorKind})
			continue
		}
		switch k := e.ErrorKind.(type) {
		case *kind.Required:
			for _, name := range k.Missing {
				faults[name] = errors.New("it is required")
			}
		case *kind.AdditionalProperties:
			for _, name := range k.Properties {
				faults[name] = errors.New("it is not allowed")
			}
		}
	}
	for name, causes := range within {
		faults[name] = explain(&jsonschema.ValidationError{Causes: causes})
	}
	return faults
}

// leaves returns the errors of a tree that have no causes of their own.
func leaves(e *jsonschema.ValidationError) (found []*jsonschema.ValidationError) {
	if len(e.Causes) == 0 {
		return append(found, e)
	}
	for _, cause := range e.Causes {
		found = append(found, leaves(cause)...)
	}
	return found
}

// describe words a fault. The library's "want 500" would pass a bound off as the one value that fits.
func describe(fault jsonschema.ErrorKind) string {
	var bound string
	switch fault.(type) {
	case *kind.Minimum, *kind.MinLength, *kind.MinItems, *kind.MinProperties:
		bound = "at least "
	case *kind.Maximum, *kind.MaxLength, *kind.MaxItems, *kind.MaxProperties:
		bound = "at most "
	case *kind.ExclusiveMinimum:
		bound = "more than "
	case *kind.ExclusiveMaximum:
		bound = "less than "
	case *kind.MultipleOf:
		bound = "a multiple of "
	}
	return strings.Replace(fault.LocalizedString(english), ", want ", ", want "+bound, 1)
}
