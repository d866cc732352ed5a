package project

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/engine/internal/cases"
)

const (
	defaultCaseTimeout = 5 * time.Minute
	// workspaceWord stands in allow for the agents' folders on disk.
	workspaceWord = "workspace"
)

var (
	// sharedCaseKeys may also stand above a file's cases, and then hold for each.
	sharedCaseKeys = []string{"stand_ins", "allow", "answers", "context", "timeout"}
	caseKeys       = vocabulary{noun: "key", known: append([]string{"name", "messages", "expect"}, sharedCaseKeys...)}
	caseFileKeys   = vocabulary{noun: "key", known: append(slices.Clone(caseKeys.known), "cases")}
	messageKeys    = vocabulary{noun: "key", known: []string{"say", "context", "answers", "expect"}}
)

// caseReader reads the cases of one agent.
type caseReader struct {
	*caseNames
	agent *agent.Agent
}

// readFile starts each case's name with stem.
func (r caseReader) readFile(f *file, stem string) (all []Case) {
	text, err := readText(f.path)
	if f.unreadable = err; err != nil {
		return nil
	}
	root := f.parse(text)
	if root == nil || root.is(kindEmpty) {
		if len(f.faults) == 0 {
			f.failf(1, "the file is empty; give it messages and expect, or remove it")
		}
		return nil
	}
	root.name = "the file"
	if !root.expect(kindMap, "a map with messages and expect, or with cases") || !root.checkKeys(caseFileKeys) {
		return nil
	}
	shared, list := cases.Case{Timeout: defaultCaseTimeout}, root.get("cases")
	if list == nil {
		root.name = "the case"
		c := r.readCase(root, shared)
		c.Name = strings.TrimSuffix(stem+": "+c.Name, ": ")
		return []Case{c}
	}

	for _, key := range []string{"name", "messages", "expect"} {
		if field := root.get(key); field != nil {
			field.failf("%s belongs to one case; move it into an entry of cases", key)
		}
	}
	shared = r.readSetting(root, shared)
	for _, entries := range shared.Answers {
		for i := range entries {
			entries[i].Value.Shared = true
		}
	}
	const example = "{messages: [Hello], expect: {reply_contains: Hello}}"
	for _, entry := range someOf(list, list.list("["+example+"]")) {
		if !entry.expect(kindMap, "a map, as in "+example) || !entry.checkKeys(caseKeys) {
			continue
		}
		c := r.readCase(entry, shared)
		if c.Name == "" && len(c.spec.Messages) > 0 {
			c.Name = fmt.Sprintf("%.80s", strings.Join(strings.Fields(c.spec.Messages[0].Text), " "))
		}
		c.Name = stem + ": " + c.Name
		if at := slices.IndexFunc(all, func(other Case) bool { return other.Name == c.Name }); at >= 0 && len(f.faults) == 0 {
			entry.failf("the case on line %d also goes by %q; give each a name of its own", all[at].Line, c.Name)
		}
		all = append(all, c)
	}
	return all
}

func (r caseReader) readCase(v *value, shared cases.Case) Case {
	faults := len(v.file.faults)
	spec := r.readSetting(v, shared)
	spec.Place, spec.Expect = v.place(), r.readExpect(v.get("expect"))
	expects := len(spec.Expect) > 0
	for _, entry := range oneOrMore(v.require("messages", "[Refund order A-17.]")) {
		m := r.readMessage(entry)
		spec.Messages, expects = append(spec.Messages, m), expects || len(m.Expect) > 0
	}
	if !expects && len(v.file.faults) == faults {
		v.failf("%s expects nothing; add expect, as in expect: {delegated_to: [billing]}", v.name)
	}
	c := Case{Agent: r.agent.Name(), File: v.file.path, Line: v.line, spec: &spec, root: r.agent}
	if name := v.get("name"); name != nil {
		c.Name = strings.Join(strings.Fields(name.words()), " ")
	}
	if model := r.agent.Config().Model; model != nil {
		c.Model = model.Name()
	}
	return c
}

// readSetting adds the sharedCaseKeys of v to those of the file. For one tool, v's replace the file's.
func (r caseReader) readSetting(v *value, c cases.Case) cases.Case {
	c.StandIns = merged(c.StandIns, r.readStandIns(v.get("stand_ins")))
	c.Answers = merged(c.Answers, r.readAnswers(v.get("answers")))
	c.Context = merged(c.Context, readContext(v.get("context")))
	c.Timeout = cmp.Or(readDuration(v.get("timeout")), c.Timeout)
	for _, entry := range v.get("allow").entries() {
		if entry.scalar == workspaceWord {
			c.RealWorkspace = true
		} else {
			c.Allowed = slices.Concat(c.Allowed, r.allowed(entry))
		}
	}
	// A shell works in the real folder, and the file tools must see what it sees.
	c.RealWorkspace = c.RealWorkspace || slices.Contains(c.Allowed, execute)
	return c
}

func merged[M ~map[string]V, V any](under, over M) M {
	all := M{}
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func (r caseReader) readMessage(v *value) cases.Message {
	if !v.is(kindMap) {
		return cases.Message{Text: v.words()}
	}
	if len(v.items) == 1 && v.get("say") == nil {
		v.failf("this is neither text nor a map with say; quote a message that holds a colon")
		return cases.Message{}
	}
	if !v.checkKeys(messageKeys) {
		return cases.Message{}
	}
	m := cases.Message{Text: v.require("say", "Hello").words(), Answers: r.readAnswers(v.get("answers")), Expect: r.readExpect(v.get("expect"))}
	if own := v.get("context"); own != nil {
		m.Context = merged(nil, readContext(own)) // even an empty one replaces the case's
	}
	return m
}

func (v *value) place() string { return v.file.place(v.line) }

// words is text, but takes a number or a boolean as it was written.
func (v *value) words() string {
	if v.is(kindNumber) || v.is(kindBool) {
		return v.scalar
	}
	return v.text()
}

// verbatim is words with the spaces at its ends.
func (v *value) verbatim() string {
	if v.words() == "" {
		return ""
	}
	return v.scalar
}

// entries returns a list's entries, and any other value as the only one.
func (v *value) entries() []*value {
	switch {
	case v == nil || v.is(kindEmpty):
		return nil
	case v.is(kindList):
		return v.items
	}
	return []*value{v}
}

func oneOrMore(v *value) []*value { return someOf(v, v.entries()) }

// someOf refuses an empty list or map, which would pass for a check that holds.
func someOf(v *value, items []*value) []*value {
	if len(items) == 0 && (v.is(kindEmpty) || v.is(kindList) || v.is(kindMap)) {
		v.failf("%s is empty; fill it in, or remove it", v.name)
	}
	return items
}
