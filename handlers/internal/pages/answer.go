package pages

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/web"
)

func (s *studio) answer(ctx context.Context, f form) (outcome, error) {
	request, err := s.engine.Request(ctx, f.subject)
	if err != nil {
		return outcome{}, err
	}
	value, err := answerValue(request, f)
	if err != nil {
		return outcome{}, err
	}
	_, err = s.engine.Answer(ctx, request.ThreadID, engine.Answer{RequestID: request.ID, Value: value, Step: f.text("decision") == web.DecideStep})
	return outcome{threadID: request.RootID}, err
}

// answerValue turns a posted form into the JSON that a type of request takes.
// The engine checks that against the request itself.
func answerValue(request engine.Request, f form) (json.RawMessage, error) {
	requestType, decision, text := web.RequestType(request), f.text("decision"), f.text("text")
	choice := agent.DecisionType(decision)
	needsText := choice == agent.Respond || decision == web.DecideResult || decision == web.DecideText
	if needsText && strings.TrimSpace(text) == "" {
		return nil, unprocessable("The answer is empty. Write what the agent should be told.")
	}
	switch {
	case decision == web.DecideJSON:
		return parseJSON(text)
	case decision == web.DecideForm && requestType == "":
		return f.read(web.AnswerForm(request))
	case decision == web.DecideText:
		return json.Marshal(text)
	case (requestType == agent.ApprovalType || requestType == agent.BudgetType) && (choice == agent.Approve || choice == agent.Reject):
		return json.Marshal(agent.Approval{Approved: choice == agent.Approve, Reason: strings.TrimSpace(text)})
	case requestType == agent.ReviewType && choice == agent.Edit:
		args, err := f.read(web.AnswerForm(request))
		if f.values.Has("text") {
			args, err = parseJSON(text)
		}
		if err != nil {
			return nil, err
		}
		return json.Marshal(agent.Decision{Type: choice, Edited: &agent.EditedAction{Args: args}})
	case requestType == agent.ReviewType:
		return json.Marshal(agent.Decision{Type: choice, Message: strings.TrimSpace(text)})
	case requestType == agent.ElicitationType && agent.FormAction(decision) == agent.Accept:
		content, err := f.read(web.AnswerForm(request))
		if err != nil {
			return nil, err
		}
		return json.Marshal(agent.Elicited{Action: agent.Accept, Content: content})
	case requestType == agent.ElicitationType:
		return json.Marshal(agent.Elicited{Action: agent.FormAction(decision)})
	case requestType == graph.BreakpointType && (decision == web.DecidePass || decision == web.DecideStep):
		return json.RawMessage(`null`), nil
	case requestType == graph.UnknownOutcomeType && decision == web.DecideRetry:
		return json.RawMessage(`{"retry":true}`), nil
	case requestType == graph.UnknownOutcomeType && decision == web.DecideResult:
		return json.Marshal(map[string]string{"result": text})
	}
	return nil, unprocessable(fmt.Sprintf("This request does not take the decision %q. Use one of the buttons on its card.", decision))
}
