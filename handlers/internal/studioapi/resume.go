package studioapi

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/handlers/internal/wire"
)

type verdict struct {
	Value       json.RawMessage `json:"value,omitempty"`
	Action      string          `json:"action,omitempty"`
	InterruptID string          `json:"interrupt_id,omitempty"`

	// strays names the members that are none of those.
	strays []string
}

func (in *verdict) UnmarshalJSON(data []byte) error {
	type plain verdict
	var members wire.Object
	err := cmp.Or(json.Unmarshal(data, (*plain)(in)), json.Unmarshal(data, &members))
	in.strays = slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(name string) bool { return name == "value" || name == "action" || name == "interrupt_id" })
	return err
}

func (s *server) resume(c echo.Context, _ *agent.Agent, in verdict) (wire.Events, error) {
	if err := in.check(); err != nil {
		return wire.Events{}, err
	}
	request, err := s.addressee(c, in.InterruptID)
	if err != nil {
		return wire.Events{}, err
	}
	answer, err := in.answer(request)
	if err != nil {
		return wire.Events{}, err
	}
	made, err := s.engine.Submit(c.Request().Context(), c.Param("thread_id"), engine.Order{Answers: []engine.Answer{{RequestID: request.ID, Value: answer}}})
	if err != nil {
		return wire.Events{}, err
	}
	return s.stream(c, made.ID, wire.Start)
}

// addressee is the request with the id, or the only one that waits.
func (s *server) addressee(c echo.Context, id string) (engine.Request, error) {
	if id != "" {
		return s.engine.Request(c.Request().Context(), id)
	}
	pending, err := s.engine.Requests(c.Request().Context(), engine.RequestQuery{ThreadID: c.Param("thread_id"), Status: engine.RequestPending})
	switch {
	case err != nil:
		return engine.Request{}, err
	case len(pending) == 0:
		return engine.Request{}, echo.NewHTTPError(http.StatusConflict, "no request waits on this thread: start a run instead")
	case len(pending) == 1:
		return pending[0], nil
	}
	ids := make([]string, len(pending))
	for i, request := range pending {
		ids[i] = request.ID
	}
	return engine.Request{}, wire.Invalid("interrupt_id", "%d requests wait, so give one of: %s", len(ids), strings.Join(ids, ", "))
}

// check keeps an answer in another shape, which may say no, from passing for the default of approve.
func (in verdict) check() error {
	if in.Action == "" && !wire.Given(in.Value) && len(in.strays) > 0 {
		return wire.Invalid(in.strays[0], "an answer is not given here: send an action, or put the whole answer under value")
	}
	return wire.OneOf("action", in.Action, "approve", "reject")
}

// answer turns an action into what a type of request takes. Only a missing value
// or a reason goes with it: any other value is the answer itself, which the
// engine checks, so that a "no" can never pass for the default of approve.
func (in verdict) answer(request engine.Request) (json.RawMessage, error) {
	rejects := in.Action == "reject"
	var reason string
	if wire.Given(in.Value) {
		decides := request.Type == agent.ReviewType || request.Type == agent.ApprovalType || request.Type == agent.BudgetType
		isReason := json.Unmarshal(in.Value, &reason) == nil && (rejects || (decides && in.Action != ""))
		if !isReason && !rejects {
			return in.Value, nil
		}
		if !isReason {
			var said struct{ Reason, Message string }
			_ = json.Unmarshal(in.Value, &said) // a rejection stands, with or without one
			reason = said.Reason + said.Message
		}
	}
	if request.Type == agent.ReviewType && !rejects {
		reason = ""
	}
	answer, err := request.AnswerFor(cmp.Or(in.Action, "approve"), reason, nil)
	if err != nil {
		return nil, wire.Invalid("action", "a request of the type %s does not take it: give a value that fits the request's answer_schema", request.Type)
	}
	return answer, nil
}
