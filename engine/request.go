package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"atelier/engine/agent"
	"atelier/engine/internal/durable"
	"atelier/models"
)

// Request is a pause that waits for a person.
type Request struct {
	ID       string
	ThreadID string
	// RootID is the top thread: ThreadID itself, unless a task asks.
	RootID    string
	RootTitle string
	// Type is the "type" of a built-in Value, and otherwise OtherRequest. To be built in,
	// a request must also have that type's shape.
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

// Request returns a request by its id.
func (e *Engine) Request(ctx context.Context, id string) (Request, error) {
	row, err := findRequest(e.db.Read(ctx), id)
	return requestOf(row), err
}

// CountPending counts the requests that wait, on all threads.
func (e *Engine) CountPending(ctx context.Context) (int, error) {
	return e.db.Read(ctx).CountPendingRequests()
}

func findRequest(r models.Reader, id string) (models.Request, error) {
	row, err := r.Request(id)
	if errors.Is(err, models.ErrNotFound) || row.MemberOf != "" {
		return row, notFound("there is no request %q: look up the pending ones in the inbox", id)
	}
	return row, err
}

func requestOf(row models.Request) Request {
	request := Request{
		ID: row.UUID, ThreadID: row.ThreadUUID, RootID: row.RootUUID, RootTitle: row.RootTitle, Type: row.Kind, CallID: row.CallID, Agents: row.Agents,
		Value: json.RawMessage(row.Value), Schema: json.RawMessage(row.AnswerSchema), Status: RequestStatus(row.Status), AnsweredBy: row.AnsweredBy,
		CreatedAt: row.Created.Time(), ClosedAt: row.Closed.Time(),
	}
	if row.Answer != "" {
		request.Answer = json.RawMessage(row.Answer)
	}
	return request
}

// closeRequest gives a request its final status, or fails if another change got there first.
func (c *change) closeRequest(t models.Thread, request models.Request, status RequestStatus) error {
	if status == RequestAnswered {
		// Continuing a thread answers its breakpoints without checkAnswers, so this is the check that every answer passes.
		if request.AnsweredBy = c.caller.Name; c.caller.ChatOnly {
			return chatCannot("answer a request")
		}
	}
	closed, err := c.CloseRequest(request, string(status), request.Answer)
	if err != nil {
		return err
	}
	if !closed {
		now, err := c.Request(request.UUID)
		if err != nil {
			return err
		}
		return stale(now.UUID, RequestStatus(now.Status))
	}
	if request.MemberOf != "" {
		return c.leaveShared(request, status)
	}
	return c.emitRequest(t, request, status)
}

// closeRequests closes all of a thread's own pending requests.
func (c *change) closeRequests(t models.Thread, status RequestStatus) error {
	pending, err := c.PendingRequests(t.ID)
	if err != nil {
		return err
	}
	for _, request := range pending {
		if err := c.closeRequest(t, request, status); err != nil {
			return err
		}
	}
	return nil
}

// closeLiveRequests closes the pending requests for which a call of the thread is blocking.
func (c *change) closeLiveRequests(t models.Thread, status RequestStatus) error {
	pending, err := c.PendingRequests(t.ID)
	if err != nil {
		return err
	}
	for _, request := range slices.DeleteFunc(pending, func(r models.Request) bool { return !r.Live }) {
		if err := errors.Join(c.closeRequest(t, request, status), c.tellWorker(t.ID, aboutAnswer)); err != nil {
			return err
		}
	}
	return nil
}

// closeIfPending closes a request, unless something else already has.
func (c *change) closeIfPending(t models.Thread, id string, status RequestStatus) error {
	request, err := c.Request(id)
	if err != nil || RequestStatus(request.Status) != RequestPending {
		return err
	}
	return c.closeRequest(t, request, status)
}

func (c *change) emitRequest(t models.Thread, request models.Request, status RequestStatus) error {
	c.observeRequest(t, request, status)
	c.signalAll()
	err := c.emit(t, request.RunID, Event{Type: EventRequest, Subject: request.UUID, Status: string(status)})
	if err != nil || status != RequestPending {
		return err
	}
	return c.noticeRequest(request)
}

// raise saves a call's request.
func (c *change) raise(t models.Thread, run models.Run, asked durable.Request) error {
	if asked.Replaces != "" {
		old, err := c.Request(asked.Replaces) // it may have been answered
		if err == nil {
			err = c.closeRequest(t, old, RequestSuperseded)
		}
		if err != nil {
			return err
		}
	}
	request := models.Request{
		UUID: asked.ID, ThreadID: t.ID, RootID: t.Root(), RunID: run.ID, BudgetID: run.BudgetID, CallID: asked.CallID,
		Agents: slices.Concat(t.Delegators, asked.Graphs), Value: string(asked.Value), AnswerSchema: string(asked.Schema),
		Kind: requestType(asked), Live: asked.Live, Status: string(RequestPending), Created: models.Now(),
	}
	if asked.Shared {
		return c.raiseShared(request)
	}
	if err := c.CreateRequest(&request); err != nil {
		return err
	}
	return errors.Join(c.noteDecision(t, request), c.emitRequest(t, request, RequestPending))
}

func requestType(asked durable.Request) string {
	if named, shaped := agent.RequestType(asked); shaped {
		return named
	}
	return OtherRequest
}
