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
	// tools names those that the member stands for, if it is several.
	tools []string
}

// team lists the subagents and tools of the last agent in a chain of delegation,
// all of whose gates apply.
func team(chain ...agent.Config) []member {
	cfg := chain[len(chain)-1]
	gated := func(tool string) bool {
		return slices.ContainsFunc(chain, func(link agent.Config) bool {
			_, ok := link.Gates[tool]
			return ok
		})
	}
	var members []member
	for _, sub := range cfg.Subagents {
		m := member{name: sub.Agent.Name(), caption: "inline", kind: "subagent", icon: iconSubagent, sub: &sub}
		via := "task"
		if sub.Async {
			m.caption, m.icon, via = "background", iconTask, "start_async_task"
		} else if sub.AsTool {
			via = m.name
		}
		m.gated = gated(via)
		members = append(members, m)
	}
	listed := slices.ContainsFunc(members, func(m member) bool { return m.name == agent.GeneralPurpose && !m.sub.Async })
	if cfg.DefaultTools && !listed && (len(chain) == 1 || len(cfg.Subagents) > 0) {
		members = append(members, member{name: agent.GeneralPurpose, caption: "inline", kind: "subagent", icon: iconSubagent, gated: gated("task")})
	}
	var held, free []member
	for _, t := range cfg.Tools {
		m := member{name: t.Name, caption: "tool", kind: "tool", icon: iconTool}
		if m.gated = gated(t.Name); t.Name == agent.WriteTodosName {
			m.caption, m.kind, m.icon = "planning", "planning", iconPlan
			members = append(members, m)
		} else if m.gated {
			m.caption = "needs review"
			held = append(held, m)
		} else {
			free = append(free, m)
		}
	}
	if cfg.DefaultTools {
		members = append(members, fileTools(chain, gated))
	}
	return slices.Concat(members, gather(held, "gated tool"), gather(free, "tool"))
}

// toolsAbreast is how many tools of a kind get a box each. One MCP server can bring dozens.
const toolsAbreast = 3

// gather makes one member of too many tools.
func gather(tools []member, noun string) []member {
	if len(tools) <= toolsAbreast {
		return tools
	}
	all := member{name: count(len(tools), noun), kind: "tool", icon: iconTools, gated: tools[0].gated}
	for _, t := range tools {
		all.tools = append(all.tools, t.name)
	}
	all.caption = clip(strings.Join(all.tools, ", "), 20)
	return []member{all}
}

func (m member) details() string { return cmp.Or(strings.Join(m.tools, ", "), m.caption) }

// membersAbreast is how many boxes fit a row of the graph's panel.
const membersAbreast = 3

// stagger moves members with nothing below them down from a full row, so that a team grows taller before it grows wider.
func (d *Diagram) stagger() {
	rows, filled := map[*node]int{}, map[int]int{}
	var leaves []*edge
	for _, e := range d.edges { // An owner's edge comes before its members'.
		if e.kind != "inline" && e.kind != "background" {
			continue
		}
		if slices.ContainsFunc(d.edges, func(next *edge) bool { return next.from == e.to }) {
			rows[e.to] = rows[e.from] + 1
			filled[rows[e.to]]++
		} else {
			leaves = append(leaves, e)
		}
	}
	// A subagent's own tools stay nearest to it.
	slices.SortStableFunc(leaves, func(a, b *edge) int { return rows[b.from] - rows[a.from] })
	for _, e := range leaves {
		for filled[rows[e.from]+1+e.drop] >= membersAbreast {
			e.drop++
		}
		filled[rows[e.from]+1+e.drop]++
	}
}

// fileTools is one member for all the file tools of a chain's last agent.
func fileTools(chain []agent.Config, gated func(tool string) bool) member {
	m := member{name: "file tools", kind: "tool", icon: iconFile, tools: agent.FileToolNames()}
	m.caption = "built in"
	m.gated = slices.ContainsFunc(m.tools, gated) || slices.ContainsFunc(chain, func(link agent.Config) bool {
		return slices.ContainsFunc(link.Permissions, func(rule files.Rule) bool { return rule.Mode == files.Ask })
	})
	return m
}
