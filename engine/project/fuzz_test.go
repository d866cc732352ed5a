package project_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

// fuzzFile saves each text as one file of a sound project. It must load, or fail in a way that names a file.
// An offline check starts no program and contacts no server.
func fuzzFile(f *testing.F, name string, seeds ...string) {
	dir := write(f, team(files{name: ""}))
	for _, seed := range append(seeds, "", "\ufeff\r\n", "\xff\xfe-\x00") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		for _, problem := range project.Check(t.Context(), dir, project.Options{}, true).Problems {
			assert.True(t, strings.HasPrefix(problem, dir), "no file is named in: %s", problem)
		}
	})
}

func FuzzAgentFile(f *testing.F) {
	fuzzFile(f, bossFile, everyKey,
		front(model+"timeout: 10m\nlimits: {model_calls: 5}\nbudget: {usd: 1.5, tokens: 9}\nsummarize: {max_tokens: 8000}\nstarters: [{label: a, message: b}]"),
		front(model+"tools: [pay]\ninterrupt_on: {pay: {decisions: [approve], when: args.amount > 100 && context.role != 'admin'}}"),
		front(model+"subagents: [worker, {agent: scout, async: true, mode: fork}]\nschedules: [{cron: '0 2 * * *', timezone: Europe/Paris, message: Go}]"),
		front(model+"response_format: &a {type: object, properties: {b: &b {type: string}, c: *b}}\ndescription: !!str |\n  x\n? [k]\n: .inf"),
	)
}

func FuzzToolFile(f *testing.F) {
	fuzzFile(f, "tools/extra.yaml",
		"description: Pays.\nparameters: {type: object, properties: {id: {type: string}}, required: [id]}\nrun: [sh, -c, 'true']\nenv: [HOME]\ntimeout: 5s\n",
		"description: Pays.\nparameters: {type: object, properties: {id: {$ref: '#/$defs/a'}}, $defs: {a: {enum: [1, null]}}}\n"+
			"http: {method: GET, url: '${SHOP}/a/{id}?b=c', headers: {A: 'Bearer ${KEY:-x}'}}\nidempotent: true\n",
	)
}

func FuzzCaseFile(f *testing.F) {
	fuzzFile(f, caseFile,
		"messages: pay A\nanswers: {pay: {edit: {amount: 1}}}\nstand_ins: {pay: Paid., look: [one, {with: {what: {contains: B}}, result: {n: 1}}, {error: gone}]}\n"+
			"expect: {delegated_to: worker, called_with: {pay: {what: A, amount: 20.0}}, never_called: [look], reply_matches: 'a.*b'}\n",
		"context: {role: admin}\ntimeout: 5s\ncases:\n- name: one\n  allow: [look]\n  messages:\n  - {say: hi, expect: &e {reply_contains: x}}\n  expect: *e\n",
	)
}

func FuzzEnvFile(f *testing.F) {
	fuzzFile(f, ".env", "# note\nexport A=1\nB='x\ny'\nC=\"a\\n${A}$B\" # more\nD: 4\n", "A=\"open\n", "=\n", "A=\\")
}

func FuzzMCPFile(f *testing.F) {
	fuzzFile(f, ".mcp.json", `{"mcpServers": {"a": {"command": "sh", "args": ["${A:-b}"], "env": {"B": "c"}, "timeout": 1000},`+"\n"+
		`"b": {"type": "http", "url": "${SHOP}/mcp", "headers": {"A": "b"}, "disabled": true}}}`, `[1, null, {"a": 1e999}]`)
}

func FuzzSkillFile(f *testing.F) {
	fuzzFile(f, "agents/boss/skills/tea/SKILL.md",
		"---\nname: tea\ndescription: >\n  Makes tea.\nallowed-tools: [a, b]\nmetadata: &m {a: !!binary aGk=, 1: [2.5]}\nmore: {<<: *m}\n---\nBoil.\n")
}

// laughs is YAML of a few lines whose last alias stands for a thousand million values.
func laughs() string {
	text := "a: &a [x,x,x,x,x,x,x,x,x,x]\n"
	for name := 'b'; name <= 'i'; name++ {
		text += string(name) + ": &" + string(name) + " [" + strings.Repeat("*"+string(name-1)+",", 9) + "*" + string(name-1) + "]\n"
	}
	return text
}

func TestAFileThatWouldExhaustMemoryIsRefusedByItsLine(t *testing.T) {
	t.Parallel()
	const skill, many = "agents/boss/skills/tea/SKILL.md", 100_000
	for name, c := range map[string]struct{ file, text, want string }{
		"aliases":            {bossFile, front(laughs() + "response_format: {type: object, const: *i}"), "its aliases stand for more than"},
		"a skill's aliases":  {skill, front(laughs() + "name: tea\ndescription: Tea.\nallowed-tools: *i"), "its aliases stand for more than"},
		"a long text's":      {bossFile, front("a: &a " + strings.Repeat("x", many) + "\nb: [" + strings.Repeat("*a,", 1000) + "]"), "its aliases stand for more than"},
		"an alias of itself": {skill, front("name: tea\ndescription: Tea.\nallowed-tools: &a [*a]"), "inside its own anchor"},
		"brackets":           {bossFile, front("a: " + strings.Repeat("[", many)), "levels deep"},
		"dashes":             {caseFile, strings.Repeat("- ", many) + "x", "levels deep"},
		"a rule's brackets":  {"agents/boss/rules.yaml", "- call: " + strings.Repeat("{a: ", many), "levels deep"},
		"JSON":               {".mcp.json", strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "levels deep"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := write(t, team(files{c.file: c.text}))
			problems := strings.Join(project.Check(t.Context(), dir, project.Options{}, true).Problems, "\n")
			assert.Regexp(t, filepath.Base(c.file)+`:\d+: .*`+c.want, problems)
		})
	}
}
