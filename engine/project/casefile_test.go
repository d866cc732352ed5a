package project_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"atelier/engine/project"
)

func TestWrongCaseFile(t *testing.T) {
	t.Parallel()
	const (
		said  = "messages: hello\n"
		sound = said + "expect: {called: pay}\n"
	)
	for text, want := range map[string]string{
		"":                                    "1: the file is empty",
		"# soon\n":                            "1: the file is empty",
		"- messages: hello":                   "1: the file must be a map with messages and expect, or with cases",
		said + "expect: {called: [pay}":       "2: not valid YAML",
		sound + "---\n" + sound:               "4: a second YAML document starts here",
		sound + "name: caf\xe9":               "3: this line is not UTF-8",
		"message: hello":                      `1: unknown key "message"; did you mean "messages"?`,
		"expect: {called: pay}":               "1: the case lacks messages",
		said:                                  "1: the case expects nothing",
		said + "expect:":                      "2: expect is empty",
		said + "expect: {never_called: []}":   "2: never_called is empty",
		"expect: {called: pay}\nmessages: []": "2: messages is empty",
		"expect: {called: pay}\nmessages:\n- Refund: A-17":                        "3: this is neither text nor a map with say; quote a message that holds a colon",
		"messages:\n- say: hello\n  expects: {called: pay}":                       `3: unknown key "expects"; did you mean "expect"?`,
		said + "expect:\n  delegates_to: worker":                                  `3: unknown expectation "delegates_to"; did you mean "delegated_to"?`,
		said + "expect:\n  never_delegated_to: wroker":                            `3: unknown subagent "wroker"; did you mean "worker"?`,
		said + "expect:\n  never_called:\n  - look\n  - pya":                      `5: unknown tool "pya"; did you mean "pay"?`,
		said + "expect:\n  called: {pay: {what: A}}":                              "3: called takes the names of tools",
		said + "expect:\n  called_with:\n    pay: {whqt: A}":                      `4: unknown argument "whqt"; did you mean "what"?`,
		said + "expect:\n  called_with: {pay: {what: {a: b}}}":                    "3: what is text, so write the text, or {contains: some words}",
		said + "expect:\n  called_with: {pay: A}":                                 "3: pay must be a map of arguments",
		said + "expect:\n  reply_matches: (a":                                     "3: reply_matches takes a regular expression",
		said + "expect:\n  reply_lacks: ''":                                       "3: reply_lacks is blank",
		said + "expect:\n  called: pay\n  called: look":                           "4: called is already set on line 3",
		sound + "stand_ins: {lok: Seen.}":                                         `3: unknown tool or subagent "lok"; did you mean "look"?`,
		sound + "stand_ins: {read_file: Text.}":                                   "3: read_file runs inside the case's own database and folder, so it needs no stand-in",
		sound + "stand_ins: {look: {reslt: Seen.}}":                               `3: unknown key "reslt"; did you mean "result"?`,
		sound + "stand_ins: {look: {with: {what: A}}}":                            "3: a stand-in has either result or error",
		sound + "stand_ins: {worker: {with: {jb: A}, result: B}}":                 `3: unknown argument "jb"; did you mean "job"?`,
		sound + "stand_ins:\n  look:":                                             "4: look is empty",
		sound + "allow: [loko]":                                                   `3: unknown tool "loko"; did you mean "look"?`,
		sound + "allow: [worker]":                                                 "3: worker runs inside",
		sound + "allow: [shop/*]":                                                 `3: unknown MCP server "shop"`,
		sound + "answers: {pay: aprove}":                                          `3: unknown decision "aprove"; did you mean "approve"?`,
		sound + "answers: {pay: edit}":                                            "3: pay must be approve, reject, or a map",
		sound + "answers: {pay: true}":                                            "3: pay must be approve, reject, or a map",
		sound + "answers: {pay: {approve: false}}":                                "3: approve must be true or a reason",
		sound + "answers: {pay: {approve: true, reject: No}}":                     "3: an answer has exactly one of",
		sound + "answers: {pay: {edit: {amont: 1}}}":                              `3: unknown argument "amont"; did you mean "amount"?`,
		sound + "answers: {request_approval: {respond: Go}}":                      "3: request_approval is answered with approve or reject",
		said + "expect: {reply_matches: ' '}":                                     "2: reply_matches is blank",
		said + "expect: {called_with: {pay: {what: {contains: ''}}}}":             "2: contains is blank",
		sound + "stand_ins: {worker: {with: {job: {contains: ' '}}, result: B}}":  "3: contains is blank",
		sound + "answers: {pay: {with: {what: {contains: }}, approve: true}}":     "3: contains must be text",
		said + "\n\nexpect: {called_with: {task: {description: {contains: ''}}}}": "4: contains is blank",
		"expect: {called: pay}\nmessages: {say: hello, context: admin}":           "2: context must be a map",
		sound + "timeout: 30":                                                     "3: timeout must be a length of time",
		said + "cases: [{messages: a, expect: {called: pay}}]":                    "1: messages belongs to one case",
		"cases: []": "1: cases is empty",
		"cases:\n- {messages: a, expect: {called: pay}}\n- {messages: a, expect: {called: look}}": `3: the case on line 2 also goes by "a: a"`,
	} {
		t.Run(want, func(t *testing.T) {
			dir := write(t, team(files{caseFile: text}))
			_, err := project.OpenSuite(t.Context(), dir, project.Options{})
			require.ErrorContains(t, err, filepath.Join(dir, caseFile)+":"+want)
			assert.Equal(t, []string{err.Error()}, project.Check(t.Context(), dir, project.Options{}, true).Problems, "it is the only fault, and check finds it too")
		})
	}
}

func TestWrongCaseIsAnAlertOnAServer(t *testing.T) {
	t.Parallel()
	p, err := project.Open(t.Context(), write(t, team(files{caseFile: "messages: hello"})), project.Options{})
	require.NoError(t, err)
	defer p.Close()
	require.Len(t, p.State().Alerts, 1)
	assert.Contains(t, p.State().Alerts[0].Detail, caseFile+":1: the case expects nothing")
	assert.Len(t, p.State().Agents, 3)
}

func TestCaseFileHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	const text = "---\nmessages:\n  - |\n    look café\nstand_ins:\n  look: Seen.\nexpect:\n  called_with:\n    look: {what: café}\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for name, saved := range map[string]string{
		"a.yml": text, "a.YAML": "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"), "wide.yaml": wide,
	} {
		assertMisses(t, write(t, team(files{"agents/boss/tests/" + name: saved, "agents/boss/tests/.a.yaml": "\x00", "agents/boss/tests/notes.md": "Notes"})))
	}
}

func TestCasesInSubfolders(t *testing.T) {
	t.Parallel()
	const text = "{messages: hello, expect: {never_called: pay}}"
	dir := write(t, team(files{caseFile: text, "agents/boss/tests/x/a.yaml": text, "agents/boss/tests/x/y.yaml/b.yml": text, "agents/boss/tests/.old/a.yaml": "wrong", "common/c.yaml": text}))
	tests := filepath.Join(dir, "agents", "boss", "tests")
	require.NoError(t, os.Symlink(filepath.Join(dir, "common"), filepath.Join(tests, "linked")))
	require.NoError(t, os.Symlink("..", filepath.Join(tests, "x", "loop")))
	suite, err := project.OpenSuite(t.Context(), dir, project.Options{})
	require.NoError(t, err)
	defer suite.Close()
	var names []string
	for _, c := range suite.Cases {
		names = append(names, c.Name)
	}
	assert.Equal(t, []string{"a", "linked/c", "x/a", "x/y.yaml/b"}, names)

	p := watch(t, team(files{caseFile: text}))
	p.save("agents/boss/tests/x/y/b.yaml", "messages: hello")
	p.alerted("b.yaml:1: the case expects nothing")
	problems := project.Check(t.Context(), p.dir, project.Options{}, true).Problems
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0], filepath.Join("x", "y", "b.yaml")+":1: the case expects nothing")
	p.save("agents/boss/tests/x/y/b.yaml", text)
	p.settled()
}

func TestProjectWithoutCasesDoesNotPass(t *testing.T) {
	t.Parallel()
	_, err := project.OpenSuite(t.Context(), write(t, team(nil)), project.Options{})
	assert.ErrorContains(t, err, filepath.Join("agents", "<name>", "tests", "*.yaml")+": write a case there")
}
