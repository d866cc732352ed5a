package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/schema"
	"atelier/models"
)

// Answer is a person's reply to a request.
type Answer struct {
	// RequestID may be empty while exactly one request waits.
	RequestID string
	Value     json.RawMessage
	// Step, at a breakpoint, has the thread wait again before the next step of the
	// agent that asked, or of one above it. A run that is still active does not heed it.
	Step bool
}

// AnswerFor returns the Answer.Value that stands for a decision on the request. Of
// the request it reads Type and Schema. The decisions, by type, are:
//
//   - a review: "approve", "reject" or "respond" with a text, and "edit" with all the arguments as fields
//   - an approval or a budget: "approve" or "reject", with a reason as text
//   - a form: "accept" with its fields, "cancel", and "decline" or "reject"
//   - an unknown outcome: "retry", and "respond" with the result as text
//   - a breakpoint: "approve"
//   - any other: "respond" with a text, and "approve" or "reject", which give a
//     boolean if the schema asks for one, and otherwise an agent.Approval
//
// Anything else is ErrInvalid. Whether the value fits the schema is for Engine.Answer to say.
func (r Request) AnswerFor(decision, text string, fields json.RawMessage) (json.RawMessage, error) {
	var wanted struct{ Type string }
	_ = json.Unmarshal(r.Schema, &wanted) // a schema need not name one type
	verb, action := agent.DecisionType(decision), agent.FormAction(decision)
	yesOrNo, other := verb == agent.Approve || verb == agent.Reject, r.Type == OtherRequest
	switch {
	case r.Type == agent.ReviewType && verb == agent.Edit:
		return json.Marshal(agent.Decision{Type: verb, Edited: &agent.EditedAction{Args: fields}})
	case r.Type == agent.ReviewType && (yesOrNo || verb == agent.Respond):
		return json.Marshal(agent.Decision{Type: verb, Message: text})
	case other && yesOrNo && wanted.Type == "boolean":
		return json.Marshal(verb == agent.Approve)
	case (other || r.Type == agent.ApprovalType || r.Type == agent.BudgetType) && yesOrNo:
		return json.Marshal(agent.Approval{Approved: verb == agent.Approve, Reason: text})
	case other && verb == agent.Respond:
		return json.Marshal(text)
	case r.Type == agent.ElicitationType && action == agent.Accept:
		return json.Marshal(agent.Elicited{Action: action, Content: fields})
	case r.Type == agent.ElicitationType && action == agent.Cancel:
		return json.Marshal(agent.Elicited{Action: action})
	case r.Type == agent.ElicitationType && (action == agent.Decline || verb == agent.Reject):
		return json.Marshal(agent.Elicited{Action: agent.Decline})
	case r.Type == graph.UnknownOutcomeType && decision == "retry":
		return json.RawMessage(`{"retry":true}`), nil
	case r.Type == graph.UnknownOutcomeType && verb == agent.Respond:
		return json.Marshal(map[string]string{"result": text})
	case r.Type == graph.BreakpointType && verb == agent.Approve:
		return json.RawMessage("null"), nil
	}
	return nil, invalid("a request of the type %s does not take the decision %q", r.Type, decision)
}

// Answer takes all the answers or none, and returns a run for each thread that
// they continue. The requests belong to the thread or to tasks below it. An
// answer that misses its request's schema is ErrInvalid, and one to a request
// that is no longer pending is ErrConflict.
func (e *Engine) Answer(ctx context.Context, threadID string, answers ...Answer) ([]Run, error) {
	if len(answers) == 0 {
		return nil, invalid("no answer was given: give at least one")
	}
	answered, err := e.checkAnswers(ctx, threadID, answers)
	if err != nil {
		return nil, err
	}
	var runs []Run
	err = e.write(ctx, func(c *change) (err error) {
		runs, err = c.answer(answered, answers)
		return err
	})
	if err != nil {
		return nil, err
	}
	return runs, nil
}

// checkAnswers comes before the write, so that compiling schemas does not hold up the writer.
func (e *Engine) checkAnswers(ctx context.Context, threadID string, answers []Answer) (answered []models.Request, _ error) {
	if len(answers) == 0 {
		return nil, nil
	}
	if CallerOf(ctx).ChatOnly { // closeRequest would refuse too, but only after errors that tell of the requests and their schemas
		return nil, chatCannot("answer a request")
	}
	err := e.view(ctx, threadID, func(r models.Reader, t models.Thread) (err error) {
		answered, err = convert(answers, func(a Answer) (models.Request, error) { return checkAnswer(r, t, a) })
		return err
	})
	return answered, err
}

// answer takes the requests that checkAnswers has made of the answers.
func (c *change) answer(answered []models.Request, answers []Answer) (runs []Run, _ error) {
	for _, request := range answered {
		if _, err := findRequest(c.Reader, request.UUID); err != nil { // its thread was deleted since
			return nil, err
		}
	}
	requests, err := c.shareOut(answered)
	if err != nil {
		return nil, err
	}
	for _, request := range requests {
		asker, err := c.takeAnswer(request)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(runs, func(run Run) bool { return run.ThreadID == asker.UUID }) {
			continue
		}
		paused, err := c.Run(request.RunID)
		if err != nil {
			return nil, err
		}
		run := models.Run{Agent: asker.Agent, Cause: string(CauseAnswer), Context: paused.Context, Priority: priorityAnswer, BudgetID: request.BudgetID}
		step := slices.ContainsFunc(answers, func(a Answer) bool { return a.Step && (a.RequestID == "" || a.RequestID == request.UUID) })
		if run.Breakpoints, err = breakpointsAfter(request, paused, step); err != nil {
			return nil, err
		}
		if err := errors.Join(c.enqueue(asker, &run), c.tellWorker(asker.ID, aboutAnswer)); err != nil {
			return nil, err
		}
		runs = append(runs, runOf(asker.UUID, run))
	}
	return runs, nil
}

// checkAnswer returns the pending request that an answer fits, with the answer filled in.
func checkAnswer(r models.Reader, t models.Thread, answer Answer) (models.Request, error) {
	request, err := addressee(r, t, answer.RequestID)
	if err != nil {
		return request, err
	}
	if RequestStatus(request.Status) != RequestPending {
		return request, stale(request.UUID, RequestStatus(request.Status))
	}
	if answer.Step && !isBreakpoint(request) {
		return request, invalid("only a breakpoint can be stepped from: answer without Step; the request is still open")
	}
	if err := graph.CheckNesting(answer.Value); err != nil {
		return request, invalid("the answer: %v; the request is still open", err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, answer.Value); err != nil {
		return request, invalid("the answer is not JSON (%v): correct it; the request is still open", err)
	}
	compiled, err := schema.Compile(json.RawMessage(request.AnswerSchema))
	if err != nil {
		return request, fmt.Errorf("the schema of request %s: %w", request.UUID, err)
	}
	if err := compiled.Check(answer.Value); err != nil {
		return request, invalid("the answer does not fit (%v): correct it; the request is still open", err)
	}
	var escaped bytes.Buffer // as all stored JSON is, which a search relies on
	json.HTMLEscape(&escaped, compact.Bytes())
	request.Answer = escaped.String()
	return request, nil
}

// addressee returns the request, at or below t, that an answer is for.
func addressee(r models.Reader, t models.Thread, id string) (models.Request, error) {
	if id == "" {
		pending, err := r.Requests(models.RequestFilter{Under: &t, Statuses: []string{string(RequestPending)}}, models.NewestRequest, 0, 0)
		switch {
		case err != nil:
			return models.Request{}, err
		case len(pending) == 0:
			return models.Request{}, conflict("no request waits on this thread: send a message instead")
		case len(pending) == 1:
			return pending[0], nil
		}
		ids := make([]string, len(pending))
		for i, request := range pending {
			ids[i] = request.UUID
		}
		return models.Request{}, invalid("%d requests wait, so an answer needs its request's id: %s", len(ids), strings.Join(ids, ", "))
	}
	request, err := findRequest(r, id)
	if err == nil && request.Shared && request.RootID == t.Root() { // the tasks that wait for it list it too
		return request, nil
	}
	for above := request.ThreadID; err == nil && above != t.ID; {
		if above == 0 {
			return request, notFound("request %s belongs to another thread: answer it on %s", id, request.ThreadUUID)
		}
		var asker models.Thread
		asker, err = r.Thread(above)
		above = asker.ParentID
	}
	return request, err
}

func stale(id string, status RequestStatus) error {
	why := "was already answered"
	switch status {
	case RequestSuperseded:
		why = "was superseded by newer work on its thread"
	case RequestCancelled:
		why = "was cancelled with the work that raised it"
	case RequestPending, RequestAnswered:
	}
	return conflict("request %s %s, so this answer was not taken: look in the inbox for what waits now", id, why)
}

// takeAnswer saves a checked answer if its request is still pending, and returns the thread that asked.
func (c *change) takeAnswer(request models.Request) (models.Thread, error) {
	t, err := c.Thread(request.ThreadID)
	if err != nil {
		return t, err
	}
	if t.CancelledBy != "" {
		return t, stale(request.UUID, RequestCancelled)
	}
	if err := c.closeRequest(t, request, RequestAnswered); err != nil {
		return t, err
	}
	return t, c.noteDecision(t, request)
}
