package project

import (
	"regexp"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/internal/cases"
	"atelier/engine/internal/jsontext"
)

var (
	expectKeys = vocabulary{noun: "expectation", known: []string{
		string(cases.DelegatedTo), string(cases.NeverDelegatedTo), string(cases.Called), string(cases.CalledWith), string(cases.NeverCalled),
		string(cases.AskedApproval), string(cases.NeverAskedApproval), string(cases.ReplyContains), string(cases.ReplyLacks), string(cases.ReplyMatches),
	}}
	standInKeys = vocabulary{noun: "key", known: []string{"with", "result", "error"}}
	answerVerbs = append(slices.Clone(decisions.known), string(cases.Form))
	answerKeys  = vocabulary{noun: "key", known: append([]string{"with"}, answerVerbs...)}
	formActions = vocabulary{noun: "action", known: []string{string(agent.Decline), string(agent.Cancel)}}
)

func (r caseReader) readExpect(v *value) (all []cases.Expectation) {
	for _, field := range someOf(v, v.fields("{delegated_to: [billing]}")) {
		kind := cases.Kind(field.name)
		if err := expectKeys.check(field.name); err != nil {
			field.failf("%v", err)
			continue
		}
		if kind == cases.CalledWith {
			all = append(all, r.readCalledWith(field)...)
			continue
		}
		for _, entry := range oneOrMore(field) {
			all = append(all, cases.Expectation{Kind: kind, Subject: r.readSubject(kind, entry), Place: entry.place()})
		}
	}
	return all
}

func (r caseReader) readSubject(kind cases.Kind, v *value) string {
	switch kind {
	case cases.DelegatedTo, cases.NeverDelegatedTo:
		return r.subagent(v, r.agent.Name())
	case cases.ReplyContains, cases.ReplyLacks:
		return v.verbatim()
	case cases.ReplyMatches:
		pattern := v.verbatim()
		if _, err := regexp.Compile(pattern); err != nil {
			v.failf("reply_matches takes a regular expression: %v", err)
		}
		return pattern
	default:
		if v.is(kindMap) && kind == cases.Called {
			v.failf("called takes the names of tools; put a tool with its arguments under called_with")
			return ""
		}
		return r.tool(v.text(), v)
	}
}

func (r caseReader) readCalledWith(v *value) (all []cases.Expectation) {
	for _, field := range someOf(v, v.fields("{refund: {order_id: A-17}}")) {
		name := r.tool(field.name, field)
		for _, entry := range oneOrMore(field) {
			all = append(all, cases.Expectation{Kind: cases.CalledWith, Subject: name, Args: r.readPattern(entry, r.schemas[name]), Place: entry.place()})
		}
	}
	return all
}

func (r caseReader) readStandIns(v *value) map[string][]cases.Entry[cases.Result] {
	all := map[string][]cases.Entry[cases.Result]{}
	for _, field := range v.fields("{refund: Refunded $49.}") {
		name, schema := r.replaceable(field, r.agent.Name())
		for _, entry := range oneOrMore(field) {
			all[name] = append(all[name], cases.Entry[cases.Result]{With: r.readPattern(entry.get("with"), schema), Value: readResult(entry), Place: entry.place()})
		}
	}
	return all
}

// readResult keeps a text's spaces, and writes any other value as JSON.
func readResult(v *value) (result cases.Result) {
	if v.is(kindMap) {
		given, failure := v.get("result"), v.get("error")
		switch {
		case !v.checkKeys(standInKeys):
			return result
		case (given == nil) == (failure == nil):
			v.failf("a stand-in has either result or error, as in {with: {order_id: A-17}, result: Refunded.}")
			return result
		case failure != nil:
			v, result.Failed = failure, true
		default:
			v = given
		}
	}
	if result.Text = v.scalar; v.is(kindMap) || v.is(kindList) {
		result.Text = jsontext.Plain(v.toJSON())
	}
	return result
}

func (r caseReader) readAnswers(v *value) cases.Answers {
	all := cases.Answers{}
	for _, field := range v.fields("{refund: approve}") {
		name := r.tool(field.name, field)
		for _, entry := range oneOrMore(field) {
			answer, schema := r.readAnswer(entry, r.schemas[name]), r.schemas[name]
			if answer.Verb == cases.Form {
				schema = textArgument("message")
			}
			if name == cases.RequestApproval && !slices.Contains([]agent.DecisionType{"", agent.Approve, agent.Reject}, answer.Verb) {
				entry.failf("%s is answered with approve or reject", name)
			}
			all[name] = append(all[name], cases.Entry[cases.Answer]{With: r.readPattern(entry.get("with"), schema), Value: answer, Place: entry.place()})
		}
	}
	return all
}

func (r caseReader) readAnswer(v *value, schema schemaFields) (answer cases.Answer) {
	const example = "approve, reject, or a map such as {reject: Too dear}, {edit: {amount: 20}} or {respond: Done}"
	if v.is(kindText) {
		if answer.Verb = agent.DecisionType(v.oneOf(decisions)); answer.Verb == agent.Edit || answer.Verb == agent.Respond {
			v.mismatch(example)
		}
		return answer
	}
	if !v.expect(kindMap, example) || !v.checkKeys(answerKeys) {
		return answer
	}
	verbs := slices.DeleteFunc(slices.Clone(v.items), func(field *value) bool { return field.name == "with" })
	if len(verbs) != 1 {
		v.failf("an answer has exactly one of %s", strings.Join(answerVerbs, ", "))
		return answer
	}
	verb := verbs[0]
	switch answer.Verb = agent.DecisionType(verb.name); {
	case answer.Verb == cases.Form && verb.is(kindText):
		answer.Text = verb.oneOf(formActions)
	case answer.Verb == cases.Form && verb.expect(kindMap, "the form's fields, or decline"):
		answer.Object = verb.toJSON()
	case answer.Verb == agent.Edit && verb.expect(kindMap, "all of the call's new arguments, as in {amount: 20}"):
		answer.Object = fitted(verb, schema).toJSON()
	case answer.Verb == cases.Form || answer.Verb == agent.Edit:
	case answer.Verb == agent.Respond || !verb.is(kindBool):
		answer.Text = verb.words()
	case !verb.boolean():
		verb.mismatch("true or a reason")
	}
	return answer
}

// readPattern reads the arguments that a call must have. It is nil if v is.
func (r caseReader) readPattern(v *value, schema schemaFields) cases.Pattern {
	if !v.expect(kindMap, "a map of arguments, as in {order_id: A-17}") {
		return nil
	}
	someOf(v, v.items)
	return fitted(v, schema).toJSON()
}

// fitted checks the names of arguments against their schema. It returns a copy in
// which a number or boolean is text where the schema wants text, as 01234 for a postcode.
func fitted(v *value, schema schemaFields) *value {
	copied := *v
	copied.items = nil
	wantsText := string(schema["type"]) == `"string"`
	properties := fieldsOf(schema["properties"])
	for _, item := range v.items {
		inner := fieldsOf(properties[item.name])
		switch {
		case v.is(kindList):
			inner = fieldsOf(schema["items"])
		case wantsText:
			inner = schema
			if item.name != cases.Contains {
				item.failf("%s is text, so write the text, or {contains: some words}", v.name)
			}
		case schema.closed():
			if err := (vocabulary{noun: "argument", known: sortedKeys(properties)}).check(item.name); err != nil {
				item.failf("%v", err)
			}
		}
		// Where no schema says that it is an argument's name, this may meet text, and would fit any if blank.
		if item.name == cases.Contains && (wantsText || (len(v.items) == 1 && inner == nil && item.is(kindText))) {
			item.verbatim()
		}
		copied.items = append(copied.items, fitted(item, inner))
	}
	if wantsText && (v.is(kindNumber) || v.is(kindBool)) {
		copied.kind = kindText
	}
	return &copied
}
