package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/graph"
	"atelier/engine/internal/schema"
	"atelier/models"
)

// Request returns a request by its id.
func (e *Engine) Request(ctx context.Context, id string) (Request, error) {
	row, err := findRequest(e.db.Read(ctx), id)
	return requestOf(row), err
}

// PendingRequests counts the requests that wait, on all threads.
func (e *Engine) PendingRequests(ctx context.Context) (int, error) {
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

// Answer is a person's reply to a request.
type Answer struct {
	// RequestID may be empty while exactly one request waits.
	RequestID string
	Value     json.RawMessage
	// Step, at a breakpoint, has the thread wait again before the next step of the
	// agent that asked, or of one above it. A run that is still active does not heed it.
	Step bool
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
	if CallerOf(ctx).ChatOnly {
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
	request.Answer = compact.String()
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

// closeRequest gives a request its final status, or fails if another change got there first.
func (c *change) closeRequest(t models.Thread, request models.Request, status RequestStatus) error {
	if status == RequestAnswered {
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
func (c *change) raise(t models.Thread, run models.Run, asked graph.Request) error {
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
