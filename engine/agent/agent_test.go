package agent_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/tool"
)

// How agents run is tested in package engine, on a real database.

func build(t *testing.T, config agent.Config) *agent.Agent {
	t.Helper()
	a, err := agent.New(config)
	require.NoError(t, err)
	return a
}

func TestNewNamesEachMistake(t *testing.T) {
	ask := agent.RequestApproval()
	worker := build(t, agent.Config{Name: "worker", Description: "Works.", Tools: []tool.Tool{ask}})
	with := func(subagents ...agent.Subagent) agent.Config {
		return agent.Config{Name: "boss", Subagents: subagents}
	}
	deep := worker
	for i := range 8 {
		deep = build(t, agent.Config{Name: fmt.Sprint("level", i), Description: "Delegates.", Subagents: []agent.Subagent{{Agent: deep}}})
	}
	for want, config := range map[string]agent.Config{
		`agent name "a b"`:               {Name: "a b"},
		"two tools are named":            {Name: "boss", Tools: []tool.Tool{ask, ask}},
		`a gate names the tool "refund"`: {Name: "boss", Gates: map[string]agent.Gate{"refund": {}}},
		`allows "maybe"`:                 {Name: "boss", Tools: []tool.Tool{ask}, Gates: map[string]agent.Gate{ask.Name: {Decisions: []agent.DecisionType{"maybe"}}}},
		"middleware 1 needs a Name":      {Name: "boss", Middleware: []agent.Middleware{{}}},
		"has no Agent":                   with(agent.Subagent{}),
		"needs a description":            with(agent.Subagent{Agent: build(t, agent.Config{Name: "mute"})}),
		"is listed twice":                with(agent.Subagent{Agent: worker}, agent.Subagent{Agent: worker}),
		"as_tool and output do not":      with(agent.Subagent{Agent: worker, Async: true, AsTool: true}),
		"update_strategy does not":       with(agent.Subagent{Agent: worker, UpdateStrategy: agent.UpdateEnqueue}),
		`has the output "all"`:           with(agent.Subagent{Agent: worker, Output: "all"}),
		"8 levels deep":                  with(agent.Subagent{Agent: deep}),
	} {
		_, err := agent.New(config)
		assert.ErrorContains(t, err, want)
	}
}
