package web

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"atelier/engine/agent"
	"atelier/engine/llm/scripted"
	"atelier/engine/tool"
)

func TestADiagramShowsTheWholeTeamWithoutOverlap(t *testing.T) {
	var tools []tool.Tool
	for i := range 1 + toolsAbreast {
		t := agent.RequestApproval()
		t.Name = fmt.Sprint("tool_", strings.Repeat("x", 16*i))
		tools = append(tools, t)
	}
	worker, err := agent.New(agent.Config{Name: "worker", Description: "Works.", Tools: tools})
	require.NoError(t, err)
	lead, err := agent.New(agent.Config{
		Name: "lead", Model: scripted.Func(nil), Gates: map[string]agent.Gate{"tool_": {}},
		Subagents: []agent.Subagent{{Agent: worker}, {Agent: worker, AsTool: true}, {Agent: worker, Async: true}},
	})
	require.NoError(t, err)
	d, err := NewDiagram(lead)
	require.NoError(t, err)

	var gated []string
	for i, n := range d.nodes {
		if n.gated {
			gated = append(gated, n.id)
		}
		assert.True(t, n.x-n.width/2 >= 0 && n.x+n.width/2 <= d.width && n.y+n.height/2 <= d.height, "%s is inside", n.id)
		for _, m := range d.nodes[:i] {
			apart := math.Abs(n.x-m.x) > (n.width+m.width)/2 || math.Abs(n.y-m.y) > (n.height+m.height)/2
			assert.True(t, apart, "%s and %s overlap", n.id, m.id)
		}
	}
	assert.Len(t, d.nodes, 4+2*5, "the loop, and the worker with its tools inline and in the background")
	assert.Equal(t, []string{"tools/worker/tool_", "tools/&worker/tool_"}, gated, "a supervisor's gate reaches down")
}

func TestManyToolsShareABoxThatLightsUp(t *testing.T) {
	config := agent.Config{Name: "clerk", Gates: map[string]agent.Gate{"tool_0": {}}}
	for i := range 30 {
		one := agent.RequestApproval()
		one.Name = fmt.Sprint("tool_", i)
		config.Tools = append(config.Tools, one)
	}
	clerk, err := agent.New(config)
	require.NoError(t, err)
	d, err := NewDiagram(clerk)
	require.NoError(t, err)
	gated, rest := d.nodes[len(d.nodes)-2], d.nodes[len(d.nodes)-1]
	assert.Equal(t, []string{"tool_0", "29 tools"}, []string{gated.name, rest.name})

	busy := activity{"tools/tool_7": {running: 1}, "tools/tool_8": {running: 1}}
	assert.Equal(t, status{running, "2 running"}, busy.at(rest))
	assert.Zero(t, busy.at(gated))
}
