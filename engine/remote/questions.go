package remote

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/durable"
	"atelier/engine/internal/schema"
)

// question is a request to raise here. It is the input of an ask call.
type question struct {
	// Key changes with the run that paused and with what it asks.
	Key    string          `json:"key"`
	Value  json.RawMessage `json:"value"`
	Schema json.RawMessage `json:"schema"`
}

// encode is for values made of texts and of JSON, which cannot fail.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// pause is an interrupt with the questions that stand for it.
type pause struct {
	id        string
	questions []question
	// compose makes the interrupt's answer of theirs. A breakpoint has none.
	compose func(answers []json.RawMessage) any
}

func onlyAnswer(answers []json.RawMessage) any { return answers[0] }

// pauses returns what a thread waits on. A refusal of the last answer is shown in each question.
func (s *server) pauses(v sight, refusal string) (all []pause) {
	add := func(p pause, asked []byte) {
		sum := sha256.Sum256(slices.Concat([]byte(v.runs.last().ID+" "+p.id+" "), asked))
		for i := range p.questions {
			p.questions[i].Key = fmt.Sprintf("%x-%d", sum[:8], i)
		}
		all = append(all, p)
	}
	for _, asked := range v.interrupts {
		asked.Value, asked.Schema = s.maskJSON(asked.Value), s.maskJSON(asked.Schema)
		p := translate(asked, refusal)
		p.id = asked.ID
		add(p, canonical(asked.Value))
	}
	if v.waiting && len(all) == 0 {
		add(pause{questions: []question{{
			Value:  encode(object{"type": "remote_breakpoint", "before": s.secrets.Mask(strings.Join(v.next, ", "))}),
			Schema: json.RawMessage(`{"type":"object","required":["continue"],"properties":{"continue":{"type":"boolean","const":true}}}`),
		}}}, nil)
	}
	return all
}

// canonical writes a document with its keys in order.
func canonical(document json.RawMessage) []byte {
	var value any
	_ = json.Unmarshal(document, &value) // a missing one is null
	return encode(value)
}

// asks reports whether a thread waits on the question with the key.
func (s *server) asks(v sight, key string) bool {
	return slices.ContainsFunc(s.pauses(v, ""), func(p pause) bool {
		return slices.ContainsFunc(p.questions, func(q question) bool { return q.Key == key })
	})
}

// resumption returns the body of the run that answers each pause whose questions all have answers, if any has.
func resumption(pauses []pause, answers map[string]json.RawMessage) (body object, answered bool) {
	byID := object{}
	for _, p := range pauses {
		var given []json.RawMessage
		for _, q := range p.questions {
			if answer, found := answers[q.Key]; found {
				given = append(given, answer)
			}
		}
		switch {
		case len(given) < len(p.questions):
		case p.compose == nil:
			return nil, true
		case p.id == "": // from a server whose interrupts have none
			return object{"command": object{"resume": p.compose(given)}}, true
		default:
			byID[p.id] = p.compose(given)
		}
	}
	return object{"command": object{"resume": byID}}, len(byID) > 0
}

// translate makes our own kind of request of an interrupt whose shape it knows.
func translate(asked interrupt, refusal string) pause {
	if p, ok := reviews(asked.Value, refusal); ok {
		return p
	}
	var known struct{ Type, Action, Tool string }
	_ = json.Unmarshal(asked.Value, &known) // any JSON is allowed
	q := question{Value: asked.Value, Schema: usable(asked.Schema, `{}`)}
	builtIn, _ := agent.RequestType(durable.Request{Value: asked.Value})
	approval := known.Type == agent.ApprovalType && known.Action != ""
	unknownOutcome := known.Type == graph.UnknownOutcomeType && known.Tool != ""
	switch {
	case approval || known.Type == agent.BudgetType:
		q.Schema, _ = schema.For[agent.Approval]() // a plain struct cannot fail
	case unknownOutcome:
		q.Schema = usable(asked.Schema, unknownOutcomeSchema)
	}
	switch {
	case approval:
		q.Value = encode(agent.ApprovalRequest{Type: known.Type, Action: withRefusal(known.Action, refusal)})
	case refusal != "":
		q.Value = encode(object{"type": "remote_request", "refusal": refusal, "value": asked.Value})
	case !unknownOutcome && builtIn != "": // It would pass for a request about this engine's own budget, servers or steps.
		q.Value = encode(object{"type": "remote_request", "value": asked.Value})
	}
	return pause{questions: []question{q}, compose: onlyAnswer}
}

const unknownOutcomeSchema = `{"type":"object","properties":{"retry":{"const":true},"result":{"type":"string"}},"additionalProperties":false,"minProperties":1,"maxProperties":1}`

func withRefusal(text, refusal string) string { return strings.TrimSpace(text + "\n\n" + refusal) }

// usable returns a server's schema if it is an object that compiles, or else the fallback.
func usable(theirs json.RawMessage, fallback string) json.RawMessage {
	if _, err := schema.Compile(theirs); err != nil || !bytes.HasPrefix(theirs, []byte("{")) {
		return json.RawMessage(fallback)
	}
	return theirs
}

// action is a tool call under review.
type action struct {
	Name        string          `json:"name"`
	CallID      string          `json:"tool_call_id"`
	Args        json.RawMessage `json:"args"`
	Description string          `json:"description"`
}

// rule is what a person may do with an action, in Python's spelling or JavaScript's.
type rule struct {
	Name         string               `json:"action_name"`
	NameCamel    string               `json:"actionName"`
	Allowed      []agent.DecisionType `json:"allowed_decisions"`
	AllowedCamel []agent.DecisionType `json:"allowedDecisions"`
	Schema       json.RawMessage      `json:"args_schema"`
	SchemaCamel  json.RawMessage      `json:"argsSchema"`
}

// reviews makes a Review of each action in an interrupt that lists some.
func reviews(value json.RawMessage, refusal string) (p pause, ok bool) {
	var batch struct {
		Actions      []action `json:"action_requests"`
		ActionsCamel []action `json:"actionRequests"`
		Rules        []rule   `json:"review_configs"`
		RulesCamel   []rule   `json:"reviewConfigs"`
	}
	if json.Unmarshal(value, &batch) != nil {
		return p, false
	}
	actions, rules := either(batch.Actions, batch.ActionsCamel), either(batch.Rules, batch.RulesCamel)
	for i, a := range actions {
		if a.Name == "" {
			return p, false
		}
		// The lists are parallel, or else have one rule for each tool.
		named := func(r rule) bool { return cmp.Or(r.Name, r.NameCamel) == a.Name }
		var own rule
		if i < len(rules) && named(rules[i]) {
			own = rules[i]
		} else if at := slices.IndexFunc(rules, named); at >= 0 {
			own = rules[at]
		}
		p.questions = append(p.questions, a.question(own, refusal))
	}
	p.compose = func(answers []json.RawMessage) any {
		decisions := make([]object, len(actions))
		for i, a := range actions {
			decisions[i] = a.decision(answers[i], len(batch.Actions) == 0)
		}
		return object{"decisions": decisions}
	}
	return p, len(actions) > 0
}

func either[S ~[]E, E any](first, second S) S {
	if len(first) > 0 {
		return first
	}
	return second
}

func (a action) question(r rule, refusal string) question {
	allowed := slices.DeleteFunc(slices.Clone(either(r.Allowed, r.AllowedCamel)), func(d agent.DecisionType) bool {
		return !slices.Contains([]agent.DecisionType{agent.Approve, agent.Edit, agent.Reject, agent.Respond}, d)
	})
	review := agent.Review{
		Type: agent.ReviewType, ToolCallID: a.CallID, Name: a.Name, Args: objectOr(a.Args), Description: withRefusal(a.Description, refusal),
		Allowed: either(allowed, []agent.DecisionType{agent.Approve, agent.Edit, agent.Reject}),
	}
	const anyArgs = `{"type":"object"}`
	// Both are objects, which is all that DecisionSchema asks.
	theirs, _ := review.DecisionSchema(usable(either(r.Schema, r.SchemaCamel), anyArgs))
	plain, _ := review.DecisionSchema(json.RawMessage(anyArgs))
	return question{Value: encode(review), Schema: usable(theirs, string(plain))}
}

// decision spells a person's Decision as the server spelt its request.
func (a action) decision(answer json.RawMessage, camel bool) object {
	var given agent.Decision
	_ = json.Unmarshal(answer, &given) // it has passed its schema
	decision := object{"type": given.Type}
	if given.Message != "" {
		decision["message"] = given.Message
	}
	if given.Edited != nil {
		key := "edited_action"
		if camel {
			key = "editedAction"
		}
		decision[key] = object{"name": a.Name, "args": given.Edited.Args}
	}
	return decision
}
