package project

import (
	"atelier/engine/agent"
	"atelier/engine/remote"
)

var (
	subagentKeys = vocabulary{
		noun:  "key",
		known: append([]string{"agent", "as_tool", "output", "async", "mode", "update_strategy", "url"}, remoteKeys...),
	}
	outputs    = vocabulary{noun: "output", known: []string{string(agent.LastMessage), string(agent.FullHistory)}}
	modes      = vocabulary{noun: "mode", known: []string{string(agent.Isolated), string(agent.Fork)}}
	strategies = vocabulary{noun: "update_strategy", known: []string{string(agent.UpdateInterrupt), string(agent.UpdateEnqueue)}}
)

// delegation is an entry of subagents, whose Agent is still only a name.
type delegation struct {
	agent.Subagent
	name string
	at   *value
	// remote is nil for a subagent that runs here.
	remote *remote.Config
}

func (p *project) readSubagents(v *value) []delegation {
	var all []delegation
	for _, entry := range v.list("[researcher]") {
		switch {
		case entry.is(kindText):
			all = append(all, delegation{name: entry.text(), at: entry})
		case entry.expect(kindMap, "an agent's name, or a map with agent") && entry.checkKeys(subagentKeys):
			all = append(all, p.readDelegation(entry))
		}
	}
	return all
}

func (p *project) readDelegation(v *value) delegation {
	d := delegation{name: v.require("agent", "researcher").text(), at: v, Subagent: agent.Subagent{
		AsTool:         v.get("as_tool").boolean(),
		Output:         agent.Output(v.get("output").oneOf(outputs)),
		Async:          v.get("async").boolean(),
		Mode:           agent.Mode(v.get("mode").oneOf(modes)),
		UpdateStrategy: agent.UpdateStrategy(v.get("update_strategy").oneOf(strategies)),
	}}
	switch {
	case d.Async && d.AsTool:
		v.failf("a subagent runs either inline (as_tool) or in the background (async); keep one")
	case d.Async && d.Output != "":
		v.get("output").failf("output applies to an inline subagent; remove it, or remove async")
	case !d.Async && d.UpdateStrategy != "":
		v.get("update_strategy").failf("update_strategy applies to a background subagent; add async: true, or remove it")
	}
	d.remote = p.readRemote(v, d)
	return d
}

// toolNames lists the tools that a delegation gives to the supervisor.
func (d delegation) toolNames() []string {
	switch {
	case d.Async:
		return []string{"start_async_task", "check_async_task", "update_async_task", "cancel_async_task", "list_async_tasks"}
	case d.AsTool:
		return []string{d.name}
	}
	return []string{"task"}
}
