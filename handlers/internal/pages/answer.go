package pages

import (
	"context"
	"encoding/json"
	"errors"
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
	decision, text := f.text("decision"), f.text("text")
	needsText := decision == string(agent.Respond) || decision == web.DecideResult || decision == web.DecideText
	if needsText && strings.TrimSpace(text) == "" {
		return nil, unprocessable("The answer is empty. Write what the agent should be told.")
	}
	notTaken := unprocessable(fmt.Sprintf("This request does not take the decision %q. Use one of the buttons on its card.", decision))
	var fields json.RawMessage
	var err error
	switch edits := request.Type == agent.ReviewType && decision == string(agent.Edit); {
	case decision == web.DecideJSON:
		return parseJSON(text)
	case decision == web.DecideText:
		return json.Marshal(text)
	case request.Type == engine.OtherRequest && decision == web.DecideForm:
		return f.read(web.AnswerForm(request))
	case request.Type == engine.OtherRequest:
		return nil, notTaken
	case request.Type == graph.BreakpointType && (decision == web.DecidePass || decision == web.DecideStep):
		decision = string(agent.Approve)
	case request.Type == graph.UnknownOutcomeType && decision == web.DecideResult:
		decision = string(agent.Respond)
	case edits && f.values.Has("text"):
		fields, err = parseJSON(text)
	case edits, request.Type == agent.ElicitationType && decision == string(agent.Accept):
		fields, err = f.read(web.AnswerForm(request))
	default:
		text = strings.TrimSpace(text)
	}
	if err != nil {
		return nil, err
	}
	value, err := request.AnswerFor(decision, text, fields)
	if errors.Is(err, engine.ErrInvalid) {
		return nil, notTaken
	}
	return value, err
}
