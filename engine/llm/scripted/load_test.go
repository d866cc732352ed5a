package scripted_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"atelier/engine/llm/scripted"
)

func TestFaultsAreFoundAtLoadWithTheirLine(t *testing.T) {
	for name, c := range map[string]struct{ rules, want string }{
		"empty file":         {"", "1: there are no rules"},
		"only comments":      {"# later\n", "1: there are no rules"},
		"not a list":         {"when: asked\nsay: Hi", "1: a rules file is a list"},
		"not a mapping":      {"- say: Hi\n- Hello", `2: a rule must be made of "key: value" lines`},
		"empty entry":        {"- say: Hi\n-\n", `2: a rule must be made of "key: value" lines`},
		"broken YAML":        {"- say: Hi\n- say: a: b", "2: mapping value is not allowed"},
		"repeated key":       {"- say: Hi\n  say: Ho", `2: mapping key "say" already defined`},
		"not UTF-8":          {"- say: Hi\n- say: caf\xe9", "2: this is not UTF-8 text"},
		"unknown key":        {"- say: Hi\n  wen: asked", `2: unknown key "wen": a rule takes each, let, when`},
		"unknown call key":   {"- call:\n    tool: t\n    arg: {}", `3: unknown key "arg": a call takes tool, args`},
		"call without tool":  {"- call:\n    args: {}", "2: this call names no tool"},
		"args not a mapping": {"- call:\n    tool: t\n    args: [1]", "3: args must be made of"},
		"no action":          {"- say: Hi\n- when: asked", "2: this rule does nothing"},
		"fail and call":      {"- fail: no\n  call: {tool: t}", "1: a rule that fails cannot also call"},
		"empty value":        {"- when:\n  say: Hi", "1: a value is missing"},
		"alias":              {"- say: &a Hi\n- say: *a", "1: expected text"},
		"unquoted not":       {"- when: !asked\n  say: Hi", "1: "},
		"bare number delay":  {"- say: Hi\n  delay: 6", `2: "6" is not a length of time`},
		"negative pace":      {"- say: Hi\n  pace: -1s", `2: "-1s" is not a length of time`},
		"continue not bool":  {"- say: Hi\n  continue: maybe", "2: expected true or false"},
		"unknown name":       {"- say: Hi\n  when: mesage == ''", "2: unknown name mesage; define it above with let, or use one of: all_messages"},
		"name in a block":    {"- say: |\n    a\n    ${1 +\n      2} ${nope}", "4: unknown name nope"},
		"name in arguments":  {"- call:\n    tool: t\n    args:\n      a: ['${nope}']", "4: unknown name nope"},
		"name used early":    {"- let:\n    a: b\n    b: 1\n  say: Hi", "2: unknown name b"},
		"another rule's let": {"- let: {a: 1}\n  say: Hi\n- say: ${a}", "3: unknown name a"},
		"it without each":    {"- say: ${it}", "1: unknown name it"},
		"unknown function":   {"- say: ${shout(message)}", "1: unknown name shout"},
		"unknown field":      {"- each: results\n  say: ${it.txt}", "2: type scripted.result has no field txt"},
		"field through let":  {"- let: {n: 'last(notifications)'}\n- say: ${n.state}", "2: type scripted.notification has no field state"},
		"taken name":         {"- let:\n    message: 1\n  say: Hi", "2: the name message is taken"},
		"bad name":           {"- let:\n    my-name: 1\n  say: Hi", `2: "my-name" cannot be a name`},
		"when not bool":      {"- when: message\n  say: Hi", "1: when needs true or false, and this gives string"},
		"each not a list":    {"- each: message\n  say: Hi", "1: each needs a list"},
		"bad pattern":        {"- say: Hi\n- say: ${capture(message, `(`)}", "2: error parsing regexp"},
		"bad matches":        {"- when: message matches `(`\n  say: Hi", "1: error parsing regexp"},
		"unclosed":           {"- say: Hi ${message", "1: ${ is never closed"},
		"bad expression":     {"- say: Hi ${1 +}", "1: unexpected token"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := load(c.rules)
			assert.ErrorContains(t, err, rulesPath+":"+c.want)
		})
	}
}

func TestMissingFileIsNamed(t *testing.T) {
	_, err := scripted.Load(fstest.MapFS{}, rulesPath)
	require.ErrorIs(t, err, fs.ErrNotExist)
	assert.ErrorContains(t, err, rulesPath)
}

func TestFilesSavedOnWindowsLoadLikeCleanOnes(t *testing.T) {
	const clean = "# Greets.\n- when: asked\n  say: |\n    Café\n\n    ${message}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)

	for _, rules := range []string{clean, crlf, "\ufeff" + crlf, utf16, "---\n" + clean} {
		assert.Equal(t, "Café\n\nopen", reply(t, mustLoad(t, rules), human("open")).Text)
	}
	_, err = load("\ufeff" + crlf + "- say: ${nope}\r\n")
	assert.ErrorContains(t, err, rulesPath+":7: unknown name nope")
}
