package cases

import (
	"encoding/json"

	"atelier/engine/agent"
)

// encode returns the answer in the form that a request of the type takes.
func (a Answer) encode(requestType string) (json.RawMessage, error) {
	switch {
	case requestType == agent.ElicitationType && a.Object != nil:
		return json.Marshal(agent.Elicited{Action: agent.Accept, Content: a.Object})
	case requestType == agent.ElicitationType:
		return json.Marshal(agent.Elicited{Action: agent.FormAction(a.Text)})
	case requestType == agent.ApprovalType:
		return json.Marshal(agent.Approval{Approved: a.Verb == agent.Approve, Reason: a.Text})
	case a.Verb == agent.Edit:
		return json.Marshal(agent.Decision{Type: a.Verb, Edited: &agent.EditedAction{Args: a.Object}})
	default:
		return json.Marshal(agent.Decision{Type: a.Verb, Message: a.Text})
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
