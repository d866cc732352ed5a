package engine

import (
	"encoding/json"

	"atelier/engine/internal/schema"
)

// Misfits says what is wrong with each member of an object that makes it miss a
// JSON Schema, so that a form can show a refusal beside its field. It leaves out
// what is no one member's fault, and finds nothing against a schema that is invalid.
func Misfits(jsonSchema, object json.RawMessage) map[string]error {
	compiled, err := schema.Compile(jsonSchema)
	if err != nil {
		return nil
	}
	return compiled.Members(object)
}
