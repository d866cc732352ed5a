package cases

import (
	"encoding/json"

	"atelier/engine"
	"atelier/engine/agent"
)

// encode returns the answer in the form that the request takes.
func (a Answer) encode(request engine.Request) (json.RawMessage, error) {
	switch {
	case a.Verb != Form:
		return request.AnswerFor(string(a.Verb), a.Text, a.Object)
	case a.Object != nil:
		return request.AnswerFor(string(agent.Accept), "", a.Object)
	default:
		return request.AnswerFor(a.Text, "", nil)
	}
}

// Given returns the answer that an approval got. Its Verb is empty if it got none.
func (r Request) Given() (answer Answer) {
	var decision agent.Decision
	var approval agent.Approval
	switch {
	case r.Type == agent.ReviewType && json.Unmarshal(r.Answer, &decision) == nil:
		answer = Answer{Verb: decision.Type, Text: decision.Message}
		if decision.Edited != nil {
			answer = Answer{Verb: decision.Type, Object: decision.Edited.Args}
		}
	case r.Type == agent.ApprovalType && json.Unmarshal(r.Answer, &approval) == nil:
		answer = Answer{Verb: agent.Reject, Text: approval.Reason}
		if approval.Approved {
			answer.Verb = agent.Approve
		}
	}
	return answer
}
