package engine

import (
	"encoding/json"
	"time"
)

// Request is a pause that waits for a person.
type Request struct {
	ID       string
	ThreadID string
	// RootID is the top thread: ThreadID itself, unless a task asks.
	RootID    string
	RootTitle string
	// Type is the "type" of a built-in Value, and otherwise OtherRequest.
	Type string
	// CallID is the call that asks. A breakpoint has none.
	CallID string
	// Agents is the chain of delegation, from the root thread's agent to the one that asks.
	Agents []string
	// Value is any JSON. The built-in requests are objects with a "type": see
	// agent.Review, agent.ApprovalRequest, graph.Breakpoint and graph.UnknownOutcome.
	Value json.RawMessage
	// Schema is the JSON Schema that an answer must fit.
	Schema json.RawMessage
	Status RequestStatus
	Answer json.RawMessage
	// AnsweredBy is the Name of the Caller who answered.
	AnsweredBy string
	CreatedAt  time.Time
	ClosedAt   time.Time
}

// OtherRequest is the Type of a request that is not built in.
const OtherRequest = "other"

// RequestStatus is what became of a request.
type RequestStatus string

// The statuses of a request.
const (
	RequestPending    RequestStatus = "pending"
	RequestAnswered   RequestStatus = "answered"
	RequestSuperseded RequestStatus = "superseded" // by new input, a fork or a changed tool
	RequestCancelled  RequestStatus = "cancelled"  // with its task or its run
)
