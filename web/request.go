package web

import (
	"encoding/json"
	"slices"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/graph"
)

// The values of an answer form's decision field, beside those of agent.DecisionType.
// What the person typed is in its text field.
const (
	DecideRetry  = "retry"  // run a tool that was cut off again
	DecideResult = "result" // take the text as that tool's result
	DecideText   = "text"   // answer with the text as a JSON string
	DecideJSON   = "json"   // answer with the text, which is JSON
	DecideForm   = "form"   // answer with the fields of AnswerForm
	DecideStep   = "step"   // go on from a breakpoint for one step
	DecidePass   = "pass"   // go on from a breakpoint
)

// request is a request with its value decoded.
type request struct {
	engine.Request
	// action is what an approval request proposes, or what a form is for.
	action string
	// tool and args are the call that a review or an unknown outcome is about.
	tool    string
	args    json.RawMessage
	allowed []agent.DecisionType
	// cause is the error that led to a review or an unknown outcome, if one did.
	cause string
	// form is the schema of an elicitation's fields.
	form json.RawMessage
	// edit is what a file tool would do to its file, if that can be told.
	edit *agent.FileEdit
}

// decoded reports whether JSON has the shape of T.
func decoded[T any](raw json.RawMessage) (T, bool) {
	var value T
	err := json.Unmarshal(raw, &value)
	return value, err == nil
}

func newRequest(r engine.Request) request {
	card := request{Request: r}
	switch r.Type { // The engine has checked the value's shape.
	case agent.ApprovalType:
		v, _ := decoded[agent.ApprovalRequest](r.Value)
		card.action = v.Action
	case agent.BudgetType:
		v, _ := decoded[agent.BudgetRequest](r.Value)
		card.action = shortfall(v)
	case agent.ReviewType:
		v, _ := decoded[agent.Review](r.Value)
		card.tool, card.args, card.allowed, card.cause = v.Name, v.Args, v.Allowed, v.Doubt
	case graph.UnknownOutcomeType:
		v, _ := decoded[graph.UnknownOutcome](r.Value)
		card.tool, card.args, card.cause = v.Tool, v.Args, v.Reason
	case agent.ElicitationType:
		v, _ := decoded[agent.Elicitation](r.Value)
		card.tool, card.action, card.form = v.Tool, v.Message, v.Fields
	case graph.BreakpointType:
		v, _ := decoded[graph.Breakpoint](r.Value)
		card.action = whereabouts(v)
	}
	return card
}

func (r request) pending() bool { return r.Status == engine.RequestPending }

func (r request) allows(decision agent.DecisionType) bool {
	return slices.Contains(r.allowed, decision)
}

func (r request) errorID() string { return "error-" + r.ID }

func (r request) asker() string {
	if len(r.Agents) == 0 {
		return "An agent"
	}
	return r.Agents[len(r.Agents)-1]
}

// gist is the request on one line.
func (r request) gist() string {
	switch {
	case r.action != "":
		return clip(r.action, 140)
	case r.tool != "":
		return r.tool + " " + glance(r.args)
	}
	return glance(r.Value)
}

// verdict is what became of a closed request, and a line that says more.
func (r request) verdict() (status, string) {
	switch r.Status {
	case engine.RequestSuperseded:
		return statusOf(r.Status), "The thread moved on before this was answered."
	case engine.RequestCancelled:
		return statusOf(r.Status), "The work that asked had ended before this was answered."
	default:
		return r.decision()
	}
}

func (r request) decision() (status, string) {
	if r.Type == graph.BreakpointType {
		return status{good, "continued"}, ""
	}
	approved, rejected := status{good, "approved"}, status{bad, "rejected"}
	if answer, ok := decoded[agent.Approval](r.Answer); ok && (r.Type == agent.ApprovalType || r.Type == agent.BudgetType) {
		if answer.Approved {
			return approved, answer.Reason
		}
		return rejected, answer.Reason
	}
	if answer, ok := decoded[agent.Decision](r.Answer); ok && r.Type == agent.ReviewType {
		switch {
		case answer.Type == agent.Approve:
			return approved, answer.Message
		case answer.Type == agent.Reject:
			return rejected, answer.Message
		case answer.Edited != nil:
			return status{good, "edited"}, "Approved with " + indented(answer.Edited.Args)
		}
		return status{good, "responded"}, answer.Message
	}
	if r.Type == graph.UnknownOutcomeType {
		if result := memberAt(r.Answer, "result"); result != nil {
			return status{good, "answered"}, readable(result)
		}
		return status{good, "run again"}, ""
	}
	if answer, ok := decoded[agent.Elicited](r.Answer); ok && r.Type == agent.ElicitationType {
		if answer.Action != agent.Accept {
			return status{bad, "declined"}, ""
		}
		return status{good, "answered"}, readable(answer.Content)
	}
	return status{good, "answered"}, readable(r.Answer)
}

// demandsShape reports whether the answer's schema rules anything out.
func (r request) demandsShape() bool {
	members, _ := fields(r.Schema)
	return len(members) > 0
}

func pendingCount(requests []engine.Request) int {
	n := 0
	for _, r := range requests {
		if r.Status == engine.RequestPending {
			n++
		}
	}
	return n
}

// AnswerForm is the typed form on a request's card: a gated call's arguments, an
// elicitation's fields, or else the answer itself.
func AnswerForm(r engine.Request) SchemaForm { return newRequest(r).answerForm() }

func (r request) answerForm() SchemaForm {
	form := SchemaForm{ID: "field-" + r.ID, Schema: r.Schema}
	switch r.Type {
	case agent.ReviewType:
		form.Schema, form.Values = memberAt(r.Schema, "properties", "edited_action", "properties", "args"), r.args
	case agent.ElicitationType:
		form.Schema = r.form
	}
	return form
}

// Requests are the cards of a list.
type Requests struct {
	List []engine.Request
	// Edits has what the pending calls of file tools would do, by their request's id.
	Edits map[string]*agent.FileEdit
}

func (r Requests) cards() []request {
	cards := make([]request, len(r.List))
	for i, each := range r.List {
		cards[i] = newRequest(each)
		cards[i].edit = r.Edits[each.ID]
	}
	return cards
}
