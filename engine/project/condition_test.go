package project_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/project"
)

// gated is a project whose gate on pay is on line 5.
func gated(parameters, gate string) files {
	return files{bossFile: front(model + "tools: [{name: pay, description: Pays., run: [cat], parameters: " + parameters + "}]\ninterrupt_on:\n  pay: " + gate)}
}

func TestOnlyACleanFalseLetsACallThrough(t *testing.T) {
	t.Parallel()
	const (
		passes, holds = "false", "true"
		missing       = "is missing or null"
		unlike        = "cannot be compared with"
		rounded       = "too many digits"
	)
	for when, cases := range map[string]map[string]string{
		"args.n > 100": {
			`{"n":100}`: passes, `{"n":100.00}`: passes, `{"n":1e2}`: passes, `{"n":99.99}`: passes, `{"n":100.01}`: holds,
			`{}`: "args.n " + missing, `{"n":null}`: missing, `{"N":500}`: missing, `{"n":1,"id":123456789012345678901}`: passes,
			`{"n":"5"}`: "args.n is text, and cannot be compared with a number (100)", `{"n":[500]}`: unlike, `{"n":false}`: unlike,
			`{"n":100.000000000000000001}`: rounded, `{"n":1e400}`: rounded, `{"n":1e-999999999}`: rounded, `{"n":18446744073709551616}`: rounded,
		},
		"args.n == 5":                        {`{"n":5.0}`: holds, `{"n":6}`: passes, `{}`: missing, `{"n":"5"}`: unlike},
		"!(args.n != 5)":                     {`{"n":6}`: passes, `{}`: missing, `{"n":"5"}`: unlike},
		"args.n == 9007199254740993":         {`{"n":9007199254740993}`: rounded},
		"args.n * args.m > 100":              {`{"n":4294967296,"m":4294967296}`: holds, `{"n":2,"m":3}`: passes, `{"n":2}`: missing},
		"args.n / args.m > 1":                {`{"n":0,"m":0}`: "not a finite number"},
		"10 < args.n < 20":                   {`{"n":15}`: holds, `{"n":25}`: passes, `{}`: missing},
		"args.n in [1, 'one']":               {`{"n":1}`: holds, `{"n":"two"}`: passes, `{"n":true}`: unlike, `{}`: missing},
		"args.n in 1..5":                     {`{"n":5}`: holds, `{"n":6}`: passes, `{"n":"5"}`: unlike},
		"args.s not in ['a']":                {`{"s":"a"}`: passes, `{"s":"b"}`: holds},
		"'all' in args.to":                   {`{"to":["a"]}`: passes, `{"to":[]}`: passes, `{"to":["a",["all"]]}`: unlike, `{"to":"all"}`: "not defined on string"},
		"args.s contains 'rm'":               {`{"s":"ls"}`: passes, `{"s":null}`: missing, `{"s":["rm"]}`: "not string"},
		"args.s matches '^rm'":               {`{"s":"ls"}`: passes, `{"s":"rm x"}`: holds, `{}`: missing},
		"string(args.n) == '5'":              {`{}`: missing, `{"n":5}`: holds},
		"any(args.to, # endsWith '.gov')":    {`{"to":["a.com"]}`: passes, `{"to":[null]}`: missing, `{}`: missing},
		"any(args.rows, .n > 1)":             {`{"rows":[{"n":1}]}`: passes, `{"rows":[{"n":1},{}]}`: missing},
		"any(args.rows, .force)":             {`{"rows":[{"force":false}]}`: passes, `{"rows":[{}]}`: missing},
		"sum(args.rows, .n) > 10":            {`{"rows":[{"n":6},{"n":5}]}`: holds, `{"rows":[{"n":6}]}`: passes, `{"rows":[{}]}`: missing},
		"let n = args.n; n == 5":             {`{"n":4}`: passes, `{}`: missing},
		"args.force":                         {`{"force":false}`: passes, `{}`: "gave nothing", `{"force":0}`: "gave a number", `{"force":"false"}`: "gave text"},
		"args.force && args.n > 1":           {`{"force":false}`: passes, `{"n":5}`: missing, `{"force":"","n":5}`: "not bool"},
		"args.force ? true : false":          {`{}`: missing},
		"(args.n ?? 0) > 100":                {`{}`: passes, `{"n":null}`: passes, `{"n":"500"}`: unlike},
		"args.cc != nil && len(args.cc) > 0": {`{}`: passes, `{"cc":["a"]}`: holds},
		"(args.a?.b ?? 0) > 1":               {`{}`: passes, `{"a":{"b":2}}`: holds},
		"'cc' in args":                       {`{}`: passes, `{"cc":1}`: holds},
		"context.role == 'guest'":            {`{}`: "context.role " + missing},
	} {
		t.Run(when, func(t *testing.T) {
			gate := load(t, gated("{type: object}", fmt.Sprintf("{when: %q}", when)), project.Options{})[0].Config().Gates["pay"]
			assert.Empty(t, gate.Decisions)
			for args, want := range cases {
				verdict, err := gate.When(t.Context(), json.RawMessage(args))
				if want != passes && want != holds {
					assert.ErrorContains(t, err, want, args)
				} else if assert.NoError(t, err, args) {
					assert.Equal(t, want, fmt.Sprint(verdict), args)
				}
			}
		})
	}
}

const payment = `{type: object, properties: {amount: {type: number}, currency: {enum: [USD, EUR]}, to: {properties: {bank: {}}}, extra: {type: object}}}`

func TestWrongConditions(t *testing.T) {
	t.Parallel()
	for gate, want := range map[string]string{
		`{when: args.amount >> 1}`:                       "5: when: unexpected token Operator(\">\"), at column 14 of the condition",
		"\n    when: |\n      true &&\n      amount > 1": "6: when: unknown name amount, at line 2, column 1 of the condition",
		`{when: len(args)}`:                              "5: when: expected bool, but got int",
		`{when: false}`:                                  `5: when must be a condition, as in args.amount > 100, but is "false"`,
		`{when: }`:                                       "5: when must be a condition",
		`{when: " "}`:                                    "5: when is blank",
		`{when: "args.amount matches '('"}`:              "5: when: error parsing regexp",
		`{when: args.amount > 1,000}`:                    `5: unknown key "000"`,
		`{when: args.amount > 1, decisions: []}`:         "5: this gate allows no decision",
		`{allowed_decisions: [approve]}`:                 `5: unknown key "allowed_decisions"; write decisions`,
		`{if: args.amount > 1}`:                          `5: unknown key "if"`,
		`{when: args.amout == 5}`:                        `5: when: unknown argument "amout"; did you mean "amount"?`,
		`{when: "(args['amout'] ?? 0) > 5"}`:             `5: when: unknown argument "amout"`,
		`{when: "'amout' in args"}`:                      `5: when: unknown argument "amout"`,
		`{when: "args.to?.bnak != nil"}`:                 `5: when: unknown argument "bnak"; did you mean "bank"?`,
		`{when: "args.currency == 'usd'"}`:               `5: when: args.currency: unknown value "usd"; did you mean "USD"?`,
		`{when: "args.currency in ['USD', 'EURO']"}`:     `5: when: args.currency: unknown value "EURO"`,
	} {
		t.Run(want, func(t *testing.T) { assertOneFault(t, gated(payment, gate), bossFile+":"+want) })
	}
}

func TestAConditionOnABuiltInToolMustNameItsArguments(t *testing.T) {
	t.Parallel()
	team := func(tool, argument string) files {
		return files{
			bossFile:   front(model + "default_tools: false\nsubagents: [worker, {agent: worker, async: true}, {agent: worker, as_tool: true}]\ninterrupt_on: {" + tool + `: {when: "(args.` + argument + ` ?? '') != ''"}}`),
			workerFile: front("description: Works."),
		}
	}
	for tool, argument := range map[string]string{"write_file": "file_path", "task": "description", "cancel_async_task": "task_id", "worker": "query"} {
		load(t, team(tool, argument), project.Options{})
		assertOneFault(t, team(tool, argument+"s"), `did you mean "`+argument+`"?`)
	}
	assertOneFault(t, files{bossFile: front(model + `interrupt_on: {write_file: {when: "(args.path ?? '') != ''"}}`)}, `unknown argument "path"`)
}

func TestConditionMayNameWhatSomeSchemaAllows(t *testing.T) {
	t.Parallel()
	gates := load(t, gated(payment, `{decisions: [approve], when: args.extra.any > 1}`), project.Options{})[0].Config().Gates
	assert.Equal(t, []agent.DecisionType{agent.Approve}, gates["pay"].Decisions)
	load(t, gated(`{type: object, properties: {a: {}}, additionalProperties: true}`, `{when: args.b > 1}`), project.Options{})

	delegating := func(when string) files {
		given := gated(payment, "{when: "+when+"}\nsubagents: [worker]")
		given[workerFile] = front("description: Works.\ntools: [{name: pay, description: Pays., run: [cat], parameters: {type: object, properties: {cents: {}}}}]")
		return given
	}
	require.NotNil(t, load(t, delegating("args.cents > 1"), project.Options{})[0].Config().Gates["pay"].When)
	assertOneFault(t, delegating("args.cent > 1"), `did you mean "cents"?`)
}
