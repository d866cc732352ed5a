package web

import (
	"cmp"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/files"
)

// member is something that an agent has at its disposal: a step, a tool or a subagent.
type member struct {
	name, caption string
	// kind gives the hue: agent, planning, tool, subagent or end.
	kind  string
	icon  glyph
	gated bool
	sub   *agent.Subagent
	// tools are those that the member stands for, if it is several, and group tells it from other such members.
	tools []member
	group string
}

// team lists the subagents and tools of the last agent in a chain of delegation,
// all of whose gates apply.
func team(chain ...agent.Config) []member {
	cfg := chain[len(chain)-1]
	gated := gatedIn(chain)
	var members []member
	for _, sub := range cfg.Subagents {
		m := member{name: sub.Agent.Name(), caption: "inline", kind: "subagent", icon: iconSubagent, sub: &sub}
		via := agent.TaskTool
		if sub.Async {
			m.caption, m.icon, via = "background", iconTask, agent.StartTaskTool
		} else if sub.AsTool {
			via = m.name
		}
		if sub.Agent.Remote() != nil {
			m.caption = "remote"
		}
		m.gated = gated(via)
		members = append(members, m)
	}
	listed := slices.ContainsFunc(members, func(m member) bool { return m.name == agent.GeneralPurpose && !m.sub.Async })
	if cfg.DefaultTools && !listed && (len(chain) == 1 || len(cfg.Subagents) > 0) {
		members = append(members, member{name: agent.GeneralPurpose, caption: "inline", kind: "subagent", icon: iconSubagent, gated: gated(agent.TaskTool)})
	}
	var held, free []member
	for _, t := range cfg.Tools {
		m := toolMember(t.Name, gated(t.Name))
		switch {
		case t.Name == agent.WriteTodosName:
			m.caption, m.kind, m.icon = "planning", "planning", iconPlan
			members = append(members, m)
		case m.gated:
			held = append(held, m)
		default:
			free = append(free, m)
		}
	}
	if cfg.DefaultTools {
		members = append(members, fileTools(chain))
	}
	return slices.Concat(members, gather(held, "gated tool"), gather(free, "tool"))
}

func gatedIn(chain []agent.Config) func(tool string) bool {
	return func(tool string) bool {
		return slices.ContainsFunc(chain, func(link agent.Config) bool {
			_, ok := link.Gates[tool]
			return ok
		})
	}
}

func toolMember(name string, gated bool) member {
	m := member{name: name, caption: "tool", kind: "tool", icon: iconTool, gated: gated}
	if gated {
		m.caption = "needs review"
	}
	return m
}

// toolsAbreast is how many tools of a kind get a box each. One MCP server can bring dozens.
const toolsAbreast = 4

// gather makes one member of too many tools.
func gather(tools []member, noun string) []member {
	if len(tools) <= toolsAbreast {
		return tools
	}
	all := member{name: count(len(tools), noun), kind: "tool", icon: iconTools, gated: tools[0].gated, tools: tools, group: noun}
	all.caption = clip(all.details(), 18)
	return []member{all}
}

func (m member) details() string {
	names := make([]string, len(m.tools))
	for i, t := range m.tools {
		names[i] = t.name
	}
	return cmp.Or(strings.Join(names, ", "), m.caption)
}

// builtIn is one member for a set of the built-in tools of a chain's last agent.
func builtIn(name string, icon glyph, tools []string, chain []agent.Config) member {
	m := member{name: name, caption: "built in", kind: "tool", icon: icon, group: name}
	for _, tool := range tools {
		one := toolMember(tool, gatedIn(chain)(tool))
		m.tools, m.gated = append(m.tools, one), m.gated || one.gated
	}
	return m
}

// backgroundTools has the subagents' hue, as the calls of those tools do.
func backgroundTools(chain []agent.Config) member {
	m := builtIn("task tools", iconTools, taskTools, chain)
	m.kind = "subagent"
	for i := range m.tools {
		m.tools[i].kind, m.tools[i].icon = m.kind, iconTask
	}
	return m
}

func fileTools(chain []agent.Config) member {
	m := builtIn("file tools", iconFile, agent.FileToolNames(), chain)
	m.gated = m.gated || slices.ContainsFunc(chain, func(link agent.Config) bool {
		return slices.ContainsFunc(link.Permissions, func(rule files.Rule) bool { return rule.Mode == files.Ask })
	})
	return m
}
