package project_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/project"
)

const pricedModel = "model: {id: 'compatible:paid', base_url: 'http://127.0.0.1:1/v1', price: {input: 3, output: 15}}\n"

func TestLimitsAndABudgetAreRead(t *testing.T) {
	t.Parallel()
	given := files{bossFile: front(pricedModel + "limits: {model_calls: 50, tool_calls: 200}\nbudget: {model_calls: 9, tokens: 3000000000, usd: 2.5}")}
	config := load(t, given, project.Options{})[0].Config()
	assert.Equal(t, agent.Limits{ModelCalls: 50, ToolCalls: 200}, config.Limits)
	assert.Equal(t, agent.Allowance{ModelCalls: 9, Tokens: 3_000_000_000, USD: 2.5}, config.Budget)
	assert.Empty(t, project.Check(t.Context(), write(t, given), project.Options{}, true).Problems)
}

func TestAWrongLimitOrBudgetNamesItsLine(t *testing.T) {
	t.Parallel()
	for setting, want := range map[string]string{
		"limits: 50":                 "limits must be a map",
		"limits: {model_call: 5}":    `unknown key "model_call"; did you mean "model_calls"?`,
		"limits: {tool_calls: 0}":    "tool_calls must be a whole number above 0",
		"budget: {model_calls: 1.5}": "model_calls must be a whole number above 0",
		"budget: {usd: $5}":          "usd must be a number of dollars",
		"budget: {usd: 0}":           "usd must be a number of dollars",
	} {
		assertOneFault(t, files{bossFile: front(pricedModel + setting)}, ":3: "+want)
	}
}

func TestADollarBudgetNamesAModelWithoutAPrice(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		bossFile:                  front(pricedModel + "budget: {usd: 5}\nsubagents: [helper]"),
		"agents/helper/AGENTS.md": front("description: Helps.\nmodel: {id: 'compatible:mystery', base_url: 'http://127.0.0.1:1/v1'}"),
	})
	problems := project.Check(t.Context(), dir, project.Options{}, false).Problems
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0], ":3: a budget in dollars cannot count compatible:mystery")
}
