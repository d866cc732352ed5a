package agent

import (
	"encoding/json"

	"atelier/engine/graph"
	"atelier/engine/internal/durable"
)

// The "type" of the requests that an agent raises. See also ElicitationType,
// and graph.UnknownOutcomeType for a tool that was cut off.
const (
	ReviewType   = "tool_approval"
	ApprovalType = "approval_request"
)

// RequestType returns the built-in type that a request's value names, or "". The request
// is of that type only if it is also shaped like one, in its value and its answer.
// It is for an engine.
func RequestType(r durable.Request) (named string, shaped bool) {
	var value, answer struct{ Type string }
	_, _ = json.Unmarshal(r.Value, &value), json.Unmarshal(r.Schema, &answer) // any JSON is allowed
	fits := func(into any) bool {
		return (answer.Type == "" || answer.Type == "object") && json.Unmarshal(r.Value, into) == nil
	}
	switch value.Type {
	case ReviewType:
		var review Review
		shaped = fits(&review) && len(review.Allowed) > 0
	case BudgetType:
		var budget BudgetRequest
		shaped = fits(&budget) && budget.Grants > 0
	case ApprovalType:
		shaped = fits(&ApprovalRequest{})
	case ElicitationType:
		shaped = fits(&Elicitation{})
	case graph.UnknownOutcomeType:
		shaped = fits(&graph.UnknownOutcome{})
	case graph.BreakpointType:
		shaped = r.CallID == ""
	default:
		return "", false
	}
	return value.Type, shaped
}

// Review is the request that a gate raises. A Decision answers it.
type Review struct {
	Type        string          `json:"type"`
	ToolCallID  string          `json:"tool_call_id"`
	Name        string          `json:"name"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description"`
	Allowed     []DecisionType  `json:"allowed_decisions"`
	// Doubt is the error of the gate's condition, if that is why the call was held.
	Doubt string `json:"doubt,omitempty"`
}

// DecisionType is what a person does with a gated call.
type DecisionType string

// The decisions on a gated call.
const (
	Approve DecisionType = "approve" // run it as proposed
	Edit    DecisionType = "edit"    // run it with other arguments
	Reject  DecisionType = "reject"  // do not run it; Message may say why
	Respond DecisionType = "respond" // do not run it; Message is its result
)

// Decision answers a Review.
type Decision struct {
	Type    DecisionType  `json:"type"`
	Message string        `json:"message,omitempty"`
	Edited  *EditedAction `json:"edited_action,omitempty"`
	// repeated marks a rejection that was given to an earlier call just like this one.
	repeated bool
}

// EditedAction holds the arguments of an Edit. Name, if given, must be the tool's own.
type EditedAction struct {
	Name string          `json:"name,omitempty"`
	Args json.RawMessage `json:"args"`
}

// ApprovalRequest is the request that RequestApproval raises. An Approval answers it.
type ApprovalRequest struct {
	Type   string `json:"type"`
	Action string `json:"action"`
}

// Approval answers an ApprovalRequest.
type Approval struct {
	Approved bool   `json:"approved"`
	Reason   string `json:"reason,omitempty"`
}
