package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"atelier/engine/graph"
)

// ElicitationType is the "type" of an Elicitation.
const ElicitationType = "elicitation"

// Elicitation is a form that a running tool puts to a person. An Elicited answers it.
type Elicitation struct {
	Type string `json:"type"`
	// Tool is the tool that asks.
	Tool    string `json:"tool"`
	Message string `json:"message"`
	// Fields is the JSON Schema of an object, whose properties are the form's fields.
	Fields json.RawMessage `json:"requested_schema"`
}

// Elicited is what a person did with a form. Content comes only with Accept.
type Elicited struct {
	Action  FormAction      `json:"action"`
	Content json.RawMessage `json:"content,omitempty"`
}

// FormAction is what a person does with a form.
type FormAction string

// The actions on a form.
const (
	Accept  FormAction = "accept"
	Decline FormAction = "decline"
	Cancel  FormAction = "cancel" // also when the request was superseded
)

// Elicit asks a person to fill in a form, from the tool that ctx belongs to, and
// blocks as graph.Await does. Accepted content fits the form's Fields.
func Elicit(ctx context.Context, form Elicitation) (Elicited, error) {
	form.Type = ElicitationType
	content, err := embeddable(form.Fields)
	if err != nil {
		return Elicited{}, fmt.Errorf("the form's fields: %w", err)
	}
	data, err := graph.Await(ctx, form, fmt.Appendf(nil, `{"type":"object","required":["action"],"additionalProperties":false,`+
		`"properties":{"action":{"enum":["accept","decline","cancel"]},"content":%s},`+
		`"if":{"properties":{"action":{"const":"accept"}}},"then":{"required":["content"]},"else":{"maxProperties":1}}`, content))
	if errors.Is(err, graph.ErrUnanswered) {
		return Elicited{Action: Cancel}, nil
	} else if err != nil {
		return Elicited{}, err
	}
	var answer Elicited
	err = json.Unmarshal(data, &answer)
	return answer, err
}
