package project_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/project"
)

// faults loads a project that must fail, and returns its error's lines with
// paths relative to the project.
func faults(t *testing.T, given files) []string {
	t.Helper()
	dir := write(t, given)
	agents, err := project.Load(dir, project.Options{})
	require.Error(t, err)
	assert.Nil(t, agents)
	return strings.Split(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""), "\n")
}

func assertOneFault(t *testing.T, given files, want string) {
	t.Helper()
	got := faults(t, given)
	if assert.Len(t, got, 1) {
		assert.Contains(t, got[0], want)
	}
}

func TestWrongFrontMatter(t *testing.T) {
	t.Parallel()
	const (
		// Each of these fills the lines from 2 on.
		send   = model + "tools:\n  - name: send\n    description: Sends.\n"
		gate   = send + "    run: [cat]\ninterrupt_on:\n  "
		sub    = model + "subagents:\n  - "
		remote = `model: {id: "compatible:m", base_url: "http://127.0.0.1:8080/v1", `
		later  = " is not supported by this version"
	)
	for _, tc := range []struct{ front, want string }{
		{model + "interupt_on: {}", `3: unknown key "interupt_on"; did you mean "interrupt_on"?`},
		{model + "zzz: 1", `3: unknown key "zzz"; choose from description, model,`},
		{model + model, "3: model is already set on line 2"},
		{model + "workspace: ~/work", `3: workspace is taken as it is written, without ~ or variables`},
		{model + "workspace: agents/boss/AGENTS.md", `3: the workspace agents/boss/AGENTS.md is a file`},
		{model + "default_tools: no", `3: default_tools must be true or false, but is "no"`},
		{model + "tools: [read_file]", `3: the file tools come together, unless default_tools is false; remove read_file`},
		{model + "permissions: [{paths: [/a], mode: denny}]", `3: unknown mode "denny"; did you mean "deny"?`},
		{model + "permissions: [{paths: [secrets/**], mode: deny}]", `3: the path "secrets/**" would match nothing`},
		{model + `permissions: [{paths: ["/a/[b"], mode: deny}]`, `3: the path "/a/[b" is not a valid glob`},
		{model + "permissions: [{paths: [], mode: deny}]", `3: the rule has no paths`},
		{model + "permissions: [{paths: [/a], mode: ask, operations: []}]", `3: operations is empty`},
		{model + "permissions: [{paths: [/a], mode: ask, operations: [edit]}]", `3: unknown operation "edit"`},
		{model + "description: [a]", "3: description must be text (in quotes, if need be), but is a list"},
		{model + "description: Note: this", "3: not valid YAML"},
		{model + "...\ninterrupt_on: {a: true}", "4: a second YAML document"},
		{model + "description: *gone", "3: no anchor &gone"},
		{model + "description: !env X", "3: description cannot be !env"},
		{model + "starters: [{label: Hi}]", "3: an entry of starters lacks message"},
		{"- a", "2: the front matter must be a map"},
		{"description: Idle.", "1: boss has no model, and is no agent's subagent"},
		{"# nothing", "1: boss has no model"},

		{"model:", "2: model must be provider:name, or a map with id, but is empty"},
		{"model: qwen3", `2: write the model "qwen3" as provider:name`},
		{"model: compatable:m", `2: unknown provider "compatable"; did you mean "compatible"?`},
		{"model: scripted:gone.yaml", "2: read the rules file: open agents/boss/gone.yaml"},
		{"model: scripted:../../../x.yaml", "2: the rules file ../../../x.yaml is outside the project"},
		{"model: {id: scripted:rules.yaml, temperature: 0}", "2: a scripted model has no temperature"},
		{"model: {id: compatible:m, base_url: localhost}", "2: base_url: the base URL must start with http://"},
		{"model: {id: groq:m, base_url: localhost, api_key_env: PROJECT_TEST_UNSET}", "2: base_url: the base URL must start with http://"},
		{remote + "fallbacks: groq:m}", "2: fallbacks must be a list"},
		{remote + "\n  fallbacks: [grok:m]}", `3: unknown provider "grok"; did you mean "groq"?`},
		{remote + "max_retries: -1}", "2: max_retries must be a whole number, 0 or more"},
		{remote + "max_retries: }", "2: max_retries must be a whole number, 0 or more"},
		{remote + "context_window: 32k}", "2: context_window must be a whole number above 0"},
		{remote + "idle_timeout: 30}", "2: idle_timeout must be a length of time with its unit"},
		{remote + "reasoning: hihg}", `2: unknown reasoning effort "hihg"; did you mean "high"?`},
		{remote + "reasoning: true}", "2: reasoning must be one of [none minimal"},
		{remote + "resend_reasoning: never}", "2: resend_reasoning must be true or false"},
		{remote + "price: {input: 3}}", "2: price lacks output"},
		{remote + "price: {input: $3, output: 1}}", "2: input must be a number, 0 or more"},
		{remote + "max_tokens: 3000000000}", `2: max_tokens must be at most 2147483647`},
		{remote + "max_tokens: 1.5}", `2: max_tokens must be a whole number above 0, but is "1.5"`},
		{remote + "temperature: warm}", "2: temperature must be a number"},
		{remote + "api_key_env: sk-123}", "2: api_key_env must be the name of an environment variable, as in MY_KEY; put"},

		{model + "tools: request_approval", "3: tools must be a list"},
		{model + "tools: [request_aproval]", `3: unknown tool "request_aproval"; did you mean "request_approval"?`},
		{model + "tools: [write_todo]", `3: unknown tool "write_todo"; did you mean "write_todos"?`},
		{model + "tools: [shop/*]", `3: unknown MCP server "shop"; add it under mcpServers in .mcp.json`},
		{model + "tools:\n- request_approval\n- request_approval", "5: the tool request_approval is already listed on line 4"},
		{send, "4: an entry of tools lacks run"},
		{send + "    run: python3 send.py", "6: run must be a list, as in [python3, send_email.py]"},
		{send + "    run: []", "4: tool send has no program to run"},
		{send + "    run: [cat]\n    timeout: 60", `7: timeout must be a length of time with its unit`},
		{send + "    run: [cat]\n    idempotent: yes", `7: idempotent must be true or false, but is "yes"`},
		{send + "    run: [cat]\n    env: [A=b]", "7: an entry of env must be the name of an environment variable"},
		{send + "    run: [cat]\n    parameters: {to: string}", "4: tool send: its parameters must be a JSON Schema"},

		{gate + "sned: true", `8: interrupt_on: unknown tool "sned"; did you mean "send"?`},
		{gate + "sned: false", `8: interrupt_on: unknown tool "sned"`},
		{gate + "send:", "8: send must be true, false, or a list of decisions"},
		{gate + "send: no", "8: send must be true, false, or a list of decisions"},
		{gate + "send: []", "8: this gate allows no decision"},
		{gate + "send: {}", "8: send lacks decisions"},
		{gate + "send: {decisions: }", "8: this gate allows no decision"},
		{gate + "send: {decision: [approve]}", `8: unknown key "decision"; did you mean "decisions"?`},
		{gate + "send: [aprove]", `8: unknown decision "aprove"; did you mean "approve"?`},
		{gate + "send: true\n  send: false", "9: send is already set on line 8"},
		{gate + "- send", "7: interrupt_on must be a map"},
		{gate + "<<: {send: true}", `8: unknown key "send"`},

		{sub + "wroker", `4: unknown agent "wroker"; did you mean "worker"?`},
		{sub + "boss", "4: subagents form a cycle (boss > boss)"},
		{sub + "{as_tool: true}", "4: an entry of subagents lacks agent"},
		{sub + "{agent: worker, async: true, mode: forked}", `4: unknown mode "forked"; did you mean "fork"?`},
		{sub + "{agent: worker, async: true, as_tool: true}", "4: a subagent runs either inline"},
		{sub + "{agent: worker, async: true, output: full_history}", "4: output applies to an inline subagent"},
		{sub + "{agent: worker, update_strategy: enqueue}", "4: update_strategy applies to a background subagent"},
		{sub + "{agent: worker, output: fullhistory}", `4: unknown output "fullhistory"; did you mean "full_history"?`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			worker := front("description: Works.\nmodel: scripted:../boss/rules.yaml")
			assertOneFault(t, files{bossFile: front(tc.front), workerFile: worker}, bossFile+":"+tc.want)
		})
	}
}

func TestWrongProject(t *testing.T) {
	t.Parallel()
	boss, delegating := front(model), front(model+"subagents: [worker]")
	for want, given := range map[string]files{
		bossFile + ": missing": {},
		bossFile + ":1: the front matter that starts here never ends":  {bossFile: "---\n" + model},
		bossFile + ":3: model is in the prompt":                        {bossFile: "# Boss\n" + boss},
		bossFile + ":4: interrupt_on is in the prompt":                 {bossFile: "---\n" + model + "---\ninterrupt_on: {a: true}\n"},
		bossFile + ":3: this line is not UTF-8":                        {bossFile: front(model + "description: caf\xe9")},
		bossFile + ":5: unknown key":                                   {bossFile: "\uFEFF\r\n---\r\nmodel: scripted:rules.yaml\r\n\r\nx: 1\r\n---"},
		bossFile + ":3: the subagent worker has no description":        {bossFile: delegating, workerFile: "Work."},
		workerFile + ":3: subagents form a cycle (boss > worker > bos": {bossFile: delegating, workerFile: front("description: W.\nsubagents: [boss]")},
		"agents/boss/rules.yaml:1":                                     {bossFile: boss, "agents/boss/rules.yaml": "- sya: Hi\n"},
		`"my agent" cannot name an agent`:                              {bossFile: boss, "agents/my agent/AGENTS.md": boss},
		"agents/helper.md: an agent is a folder":                       {bossFile: boss, "agents/helper.md": boss},
	} {
		t.Run(want, func(t *testing.T) { assertOneFault(t, given, want) })
	}
}

func TestFolderWithoutAgents(t *testing.T) {
	t.Parallel()
	_, err := project.Load(t.TempDir(), project.Options{})
	require.ErrorContains(t, err, "atelier init DIR --template NAME")
}

func TestOneLoadReportsEveryFile(t *testing.T) {
	t.Parallel()
	got := faults(t, files{bossFile: front(model + "tools: [nope]\nmemory: [notes.md]"), workerFile: front("descripton: Works.")})
	require.Len(t, got, 3)
	assert.Contains(t, got[0], bossFile+":3:")
	assert.Contains(t, got[1], bossFile+":4:")
	assert.Contains(t, got[2], workerFile+":2:")
}

func TestWrongEnvFileKeepsItsSecrets(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"A=1\nsecret!\nB=secret\n", "A=1\nB=\"secret\n", "A=1\nsecret"} {
		assert.Equal(t, []string{".env:2: write each line as NAME=value, and close any quote"},
			faults(t, files{bossFile: front(model), ".env": text}))
	}
}
