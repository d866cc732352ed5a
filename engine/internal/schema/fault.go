package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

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
	faults, within := map[string]error{}, map[string][]*jsonschema.ValidationError{}
	var walk func(*jsonschema.ValidationError)
	walk = func(e *jsonschema.ValidationError) {
		for _, cause := range e.Causes {
			walk(cause)
		}
		if len(e.Causes) > 0 {
			return
		}
		if at := e.InstanceLocation; len(at) > 0 {
			within[at[0]] = append(within[at[0]], &jsonschema.ValidationError{InstanceLocation: slices.Clone(at[1:]), ErrorKind: e.ErrorKind})
			return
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
	if root, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(doc)); ok {
		walk(root)
	}
	for name, causes := range within {
		faults[name] = explain(&jsonschema.ValidationError{Causes: causes})
	}
	return faults
}
