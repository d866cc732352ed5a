package testcase

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/cases"
	"atelier/engine/llm"
)

func (d *draft) write(thread engine.Thread, fileName string) []byte {
	var file mapping
	file.set("name", text(thread.Title))
	oneContext := !slices.ContainsFunc(d.turns, func(t turn) bool { return t.context().flow() != d.turns[0].context().flow() })
	if oneContext {
		file.setAny("context", d.turns[0].context())
	}

	var messages sequence
	var answers mapping
	expect := d.routing(d.turns[0])
	if len(d.turns) == 1 {
		messages, answers = sequence{text(d.turns[0].text)}, d.turns[0].answers.written("")
	} else {
		expect = nil
		for _, t := range d.turns {
			message := mapping{{"say", text(t.text)}}
			if !oneContext {
				message.setAny("context", t.context())
			}
			message.setAny("answers", t.answers.written(""))
			own := d.routing(t)
			own.setNames(cases.AskedApproval, t.waiting)
			message.setAny("expect", own)
			messages = append(messages, message)
		}
	}
	file.set("messages", messages)
	file.setAny("stand_ins", d.standIns.written("result"))
	file.setAny("answers", answers)
	expect = append(expect, d.expectedCalls()...)
	if len(expect) == 0 && len(d.routing(d.turns[0])) == 0 {
		expect.set(string(cases.ReplyMatches), text(`\S`))
	}
	file.setAny("expect", expect)

	var out strings.Builder
	fmt.Fprintf(&out, "# Save this file as %s, and run `atelier test`.\n", path.Join("agents", d.root.Name(), "tests", fileName))
	out.WriteString("# A model's wording varies, so no words are expected of the reply. Add reply_contains under expect for those that matter.\n")
	for _, gap := range d.gaps(thread) {
		fmt.Fprintf(&out, "# %s\n", gap)
	}
	file.block(&out, "")
	return []byte(out.String())
}

func (t turn) context() (values mapping) {
	for _, name := range slices.Sorted(maps.Keys(t.Context)) {
		values.set(name, fromJSON(t.Context[name]))
	}
	return values
}

// routing expects a message to go to the subagents that it went to, and to no other.
func (d *draft) routing(t turn) (expect mapping) {
	var idle []string
	for _, sub := range d.root.Subagents() {
		if name := sub.Agent.Name(); !slices.Contains(t.delegates, name) && !slices.Contains(d.nested, name) {
			idle = appendNew(idle, name)
		}
	}
	expect.setNames(cases.DelegatedTo, t.delegates)
	expect.setNames(cases.NeverDelegatedTo, idle)
	return expect
}

// expectedCalls holds a tool that has an effect to its exact arguments, and the others to being called.
func (d *draft) expectedCalls() (expect mapping) {
	var called []string
	var exact uses
	for _, call := range d.calls {
		if args := stableArguments(d.declared(call.Name, call.Args)); len(args) > 0 && !d.outside[call.Name].Idempotent {
			exact.add(call.Name, nil, args)
		} else {
			called = appendNew(called, call.Name)
		}
	}
	var with mapping
	for _, name := range exact.names() {
		with.set(name, oneOrAll(distinct(exact.valuesOf(name))))
	}
	if len(d.nested) > 0 && len(d.turns) > 1 {
		expect.setNames(cases.DelegatedTo, d.nested)
	}
	expect.setNames(cases.Called, called)
	expect.setAny(string(cases.CalledWith), with)
	expect.setNames(cases.AskedApproval, d.asked)
	return expect
}

// gaps says what of the thread a case cannot play again.
func (d *draft) gaps(thread engine.Thread) (lines []string) {
	for _, step := range d.record.Steps {
		m := step.Message
		if n := m.Extra.Notification; n != nil && (n.Status == "corrected" || n.Status == string(engine.TaskCancelled)) {
			lines = appendNew(lines, "A person corrected or cancelled a task directly, which this case does not do.")
		}
		if len(m.Images) > 0 || slices.ContainsFunc(m.Extra.Attached, func(a llm.Attached) bool { return a.Path != "" }) {
			lines = appendNew(lines, "A message had attachments, which this case lacks.")
		}
		if m.Extra.Source == llm.FromLimit || m.Ending != "" {
			lines = appendNew(lines, "A limit or a refusal broke the work off, and this case fails if that happens again.")
		}
		if m.Stopped {
			lines = appendNew(lines, "A run was stopped, which this case lets finish.")
		}
	}
	for _, call := range d.calls {
		if call.Result != nil && call.Result.Extra.SavedAs != "" {
			lines = appendNew(lines, "The file with a large result of "+call.Name+" is gone, so its stand-in has only the preview.")
		}
		if call.Result != nil && len(call.Result.Images) > 0 {
			lines = appendNew(lines, "A result of "+call.Name+" had images, which its stand-in lacks.")
		}
	}
	if len(d.turns) > 1 && d.turns[1].Copied && len(d.turns[1].Context) > 0 {
		lines = append(lines, "The thread is a copy, so each copied message has the context of the last of them.")
	}
	if thread.Status == engine.ThreadFailed {
		lines = append(lines, "The last run failed, and so does this case until the cause is mended.")
	}
	return lines
}

var editPreface = regexp.MustCompile(`(?s)^A person changed the arguments to .*? before the call ran\.\n\n`)

// writtenResult is what the tool itself gave.
func writtenResult(result llm.Message) node {
	given := editPreface.ReplaceAllString(result.Text, "")
	if result.Failed {
		return mapping{{"error", text(strings.TrimPrefix(given, "Error: "))}}
	}
	return text(given)
}

// writtenAnswer is nil for no answer.
func writtenAnswer(answer cases.Answer) node {
	switch verb := string(answer.Verb); {
	case verb == "":
		return nil
	case answer.Verb == agent.Edit:
		return mapping{{verb, fromJSON(answer.Object)}}
	case strings.TrimSpace(answer.Text) != "":
		return mapping{{verb, text(answer.Text)}}
	default:
		return text(verb)
	}
}

// use is a call, and what it was given.
type use struct {
	tool  string
	args  mapping
	value node
}

type uses []use

func (u *uses) add(tool string, args mapping, value node) {
	*u = append(*u, use{tool, args, value})
}

func (u uses) names() (names []string) {
	for _, one := range u {
		names = appendNew(names, one.tool)
	}
	return names
}

func (u uses) of(tool string) uses {
	return slices.DeleteFunc(slices.Clone(u), func(one use) bool { return one.tool != tool })
}

func (u uses) valuesOf(tool string) (values sequence) {
	for _, one := range u.of(tool) {
		values = append(values, one.value)
	}
	return values
}

// written has an entry for each tool. Where its calls got different values, each says which
// call it is for. Key is where a text goes beside that; an answer's text is itself a key.
func (u uses) written(key string) (all mapping) {
	for _, tool := range u.names() {
		calls := u.of(tool)
		if len(distinct(u.valuesOf(tool))) == 1 {
			calls = calls[:1]
		}
		var entries sequence
		for _, call := range calls {
			with := calls.setsApart(call)
			word, isText := call.value.(text)
			switch fields, _ := call.value.(mapping); {
			case call.value == nil:
			case len(with) == 0:
				entries = append(entries, call.value)
			case isText && key == "":
				entries = append(entries, mapping{{"with", with}, {string(word), literal("true")}})
			case isText:
				entries = append(entries, mapping{{"with", with}, {key, word}})
			default:
				entries = append(entries, append(mapping{{"with", with}}, fields...))
			}
		}
		if len(entries) > 0 {
			all.set(tool, oneOrAll(entries))
		}
	}
	return all
}

// setsApart returns the stable arguments in which a call differs from another of them.
// Calls that differ only in their wording go by their order.
func (u uses) setsApart(call use) (with mapping) {
	for _, argument := range stableArguments(call.args) {
		if slices.ContainsFunc(u, func(other use) bool { return !slices.Contains(stableArguments(other.args), argument) }) {
			with = append(with, argument)
		}
	}
	return with
}

// identifier is a text that a model would not word differently next time.
var identifier = regexp.MustCompile(`^\S+$`)

// stableArguments keeps the numbers, booleans and identifiers.
func stableArguments(args mapping) (stable mapping) {
	for _, argument := range args {
		word, _ := argument.value.(text)
		if plain, _ := argument.value.(literal); cmp.Or(plain, null) != null || (len(word) <= 200 && identifier.MatchString(string(word))) {
			stable = append(stable, argument)
		}
	}
	return stable
}

func distinct(values sequence) (kept sequence) {
	seen := map[string]bool{}
	for _, value := range values {
		var written string
		if value != nil {
			written = value.flow()
		}
		if !seen[written] {
			seen[written], kept = true, append(kept, value)
		}
	}
	return kept
}

func oneOrAll(values sequence) node {
	if len(values) == 1 {
		return values[0]
	}
	return values
}
