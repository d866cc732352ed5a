package project

import (
	"maps"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

// linker resolves the names by which agents refer to each other and to MCP
// servers' tools. A project can be linked again when a server's list changes.
type linker struct {
	*project
	names []string
	lists map[string]toolkit.MCPStatus
	// built has an entry for each agent visited: nil if it could not be made.
	built map[string]*agent.Agent
	// reached holds the MCP tools that each built agent got.
	reached map[string][]mcpTool
	result  *linked
}

// linked is a project's agents, with the tools that its servers had at one time.
type linked struct {
	// agents is nil if the project has a fault.
	agents []*agent.Agent
	// mismatches are names that a server has said it lacks, each with its file and line.
	mismatches []string
	// undecided lists the servers that have yet to say whether they have some name.
	undecided []string
}

func (p *project) link(lists map[string]toolkit.MCPStatus) linked {
	var result linked
	if p.err() != nil {
		return result
	}
	l := linker{p, slices.Sorted(maps.Keys(p.definitions)), lists, map[string]*agent.Agent{}, map[string][]mcpTool{}, &result}
	for _, name := range l.names {
		result.agents = append(result.agents, l.build(name, nil))
	}
	// A misspelt subagent also leaves the one that was meant without a model.
	if p.err() == nil {
		l.checkModels()
		l.checkPrices()
	}
	if p.err() != nil {
		result.agents = nil
	}
	return result
}

// build makes an agent after its subagents. Above lists those that wait for it.
func (l linker) build(name string, above []string) *agent.Agent {
	if built, visited := l.built[name]; visited {
		return built
	}
	d := l.definitions[name]
	chain := append(slices.Clone(above), name)
	config, complete := d.config, true
	for _, sub := range d.subagents {
		sub.Agent = l.subagent(sub, chain)
		complete = complete && sub.Agent != nil
		config.Subagents = append(config.Subagents, sub.Subagent)
	}
	l.built[name] = nil
	if !complete {
		return nil
	}
	config.Tools = slices.Concat(config.Tools, l.mcpTools(d))
	if config.Gates, complete = l.gates(d, l.builtInTools(d, config)); !complete {
		return nil
	}
	config.Secrets, config.Profile.Servers = l.env.secrets(), l.health(d)
	built, err := agent.New(config)
	if err != nil {
		d.file.failf(0, "%v", err)
		return nil
	}
	l.built[name] = built
	return built
}

func (l linker) subagent(sub delegation, chain []string) *agent.Agent {
	if sub.remote != nil {
		return l.remoteAgent(sub)
	}
	if start := slices.Index(chain, sub.name); start >= 0 {
		sub.at.failf("subagents form a cycle (%s > %s); remove one of its links", strings.Join(chain[start:], " > "), sub.name)
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return slices.Contains(chain, name) })
	if err := (vocabulary{noun: "agent", known: others}).check(sub.name); err != nil {
		sub.at.failf("%v", err)
		return nil
	}
	if d := l.definitions[sub.name]; d.config.Description == "" {
		sub.at.failf("the subagent %s has no description for its supervisor to read; add one to %s", sub.name, d.file.path)
		return nil
	}
	return l.build(sub.name, chain)
}

// team lists an agent and every agent below it: those whose tools its gates can hold back.
func (l linker) team(d *definition) []*definition {
	team := []*definition{d}
	for i := 0; i < len(team); i++ {
		for _, sub := range team[i].subagents {
			if below := l.definitions[sub.name]; sub.remote == nil && !slices.Contains(team, below) {
				team = append(team, below)
			}
		}
	}
	return team
}

// toolNames lists an agent's tools, apart from those of MCP servers.
func (d *definition) toolNames() (names []string) {
	for _, t := range d.config.Tools {
		names = append(names, t.Name)
	}
	if d.config.DefaultTools {
		names = append(append(names, "task"), agent.FileToolNames()...)
	}
	for _, sub := range d.subagents {
		names = append(names, sub.toolNames()...)
	}
	return names
}

// builtInTools returns the file, delegation and task tools of an agent's team, if a condition may need their arguments.
func (l linker) builtInTools(d *definition, config agent.Config) (tools []tool.Tool) {
	if !slices.ContainsFunc(d.gates, func(gate *value) bool { return gate.get("when") != nil }) {
		return nil
	}
	config.Gates = nil
	for _, member := range l.team(d) {
		built := l.built[member.config.Name]
		if member == d {
			built, _ = agent.New(config) // build reports the error
		}
		if built == nil {
			continue
		}
		for _, spec := range built.Tools() {
			if !slices.ContainsFunc(built.Config().Tools, func(t tool.Tool) bool { return t.Name == spec.Name }) {
				tools = append(tools, tool.Tool{ToolSpec: spec})
			}
		}
	}
	return tools
}

func (l linker) checkModels() {
	delegatedTo := map[string]bool{}
	for _, d := range l.definitions {
		for _, sub := range d.subagents {
			delegatedTo[sub.name] = true
		}
	}
	for name, d := range l.definitions {
		if d.config.Model == nil && !delegatedTo[name] {
			d.file.failf(1, "%s has no model, and is no agent's subagent; add one to its front matter, as in model: compatible:qwen3, or list it under another agent's subagents", name)
		}
	}
}
