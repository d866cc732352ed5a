package pages

import (
	"encoding/json"
	"errors"

	"atelier/web"
)

// read returns the JSON of a posted web.SchemaForm. A refusal shows beside its field.
func (f form) read(fields web.SchemaForm) (json.RawMessage, error) {
	value, err := fields.Read(f.values)
	if refusal, ok := errors.AsType[*web.FieldError](err); ok {
		return nil, fieldError{refusal.ErrorID, unprocessable(refusal.Reason)}
	}
	return value, err
}
