package project

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"atelier/engine/agent"
	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

// gateScope is what an agent's gates can name: its tools and those below it.
type gateScope struct {
	// tools are there now, and mcp is the servers' share of them.
	tools []string
	mcp   []mcpTool
	// own are the tools that are no server's.
	own []tool.Tool
	// entries say what the servers may give.
	entries []mcpEntry
}

func (l linker) gateScope(d *definition) (s gateScope) {
	for _, member := range l.team(d) {
		s.tools = append(s.tools, member.toolNames()...)
		s.own = append(s.own, member.config.Tools...)
		s.mcp = append(s.mcp, l.reached[member.config.Name]...)
		s.entries = append(s.entries, member.mcpTools...)
	}
	for _, t := range s.mcp {
		s.tools = append(s.tools, t.Name)
	}
	return s
}

// gateTargets sorts the entries of interrupt_on by what they name.
type gateTargets struct {
	byTool, byServer map[string]*value
	// unresolved has, by server, the gates that wait for its list or are not in it.
	unresolved map[string][]*value
}

// gates resolves interrupt_on, and reports whether it is free of faults. What
// does not fit a server's tools errs on the side of review. An unknown name gates
// all of them, and any other tool of which it could be a misspelling. A condition
// on an unknown argument holds for every call.
func (l linker) gates(d *definition, builtIn []tool.Tool) (gates map[string]agent.Gate, ok bool) {
	scope, faults := l.gateScope(d), len(d.file.faults)
	scope.own = append(scope.own, builtIn...)
	targets := l.gateTargets(d, scope)
	written := maps.Clone(d.config.Gates)
	for _, field := range d.gates {
		if !l.conditionFits(field, scope, targets) {
			written[field.name] = agent.Gate{Decisions: written[field.name].Decisions}
		}
	}

	gates = map[string]agent.Gate{}
	apply := func(name string, field *value) {
		if field != nil {
			if gate, gated := written[field.name]; gated {
				gates[name] = gate
			}
		}
	}
	for _, name := range scope.tools {
		apply(name, targets.byTool[name])
	}
	for _, t := range scope.mcp {
		apply(t.Name, targets.of(t))
	}
	for _, server := range slices.Sorted(maps.Keys(targets.unresolved)) {
		for _, field := range targets.unresolved[server] {
			for _, name := range scope.tools {
				if strings.HasPrefix(name, toolkit.MCPToolPrefix(server)) || levenshtein.ComputeDistance(field.name, name) <= 2 {
					gate, gated := gates[name]
					if !gated {
						gate = written[field.name]
					}
					gates[name] = agent.Gate{Decisions: gate.Decisions}
				}
			}
		}
	}
	return gates, len(d.file.faults) == faults
}

// of lets a tool's own entry win over its server's.
func (g gateTargets) of(t mcpTool) *value { return cmp.Or(g.byTool[t.Name], g.byServer[t.server]) }

// gateTargets checks that each entry, false or not, can name a tool.
func (l linker) gateTargets(d *definition, scope gateScope) gateTargets {
	targets := gateTargets{map[string]*value{}, map[string]*value{}, map[string][]*value{}}
	for _, field := range d.gates {
		name, server, err := scope.resolve(field)
		switch {
		case err != nil:
			field.failf("interrupt_on: %v", err)
			continue
		case server != "":
			targets.byServer[server] = field
			continue
		case targets.byTool[name] != nil:
			field.failf("interrupt_on: line %d names the same tool; keep one of the two", targets.byTool[name].line)
			continue
		}
		targets.byTool[name] = field
		switch servers := scope.mayGive(name); {
		case slices.Contains(scope.tools, name):
		case len(servers) > 0:
			l.mismatch(field, servers, fmt.Errorf("interrupt_on: %w", scope.unknown(field.name)))
			for _, server := range servers {
				if _, gated := d.config.Gates[field.name]; gated {
					targets.unresolved[server] = append(targets.unresolved[server], field)
				}
			}
		case !slices.ContainsFunc(scope.entries, func(e mcpEntry) bool { return e.toolName() == name }):
			field.failf("interrupt_on: %v", scope.unknown(field.name))
		}
	}
	for _, field := range d.gates {
		if _, gated := d.config.Gates[field.name]; gated && slices.Contains(scope.tools, field.name) {
			l.gateNamesakes(field, scope, targets)
		}
	}
	return targets
}

// gateNamesakes refuses a gate on a tool such as write_file, if a server's tool of
// that name has no entry, since it may be the one that was meant. Meanwhile it gates both.
func (l linker) gateNamesakes(field *value, scope gateScope, targets gateTargets) {
	ambiguous := func(e mcpEntry) error {
		return fmt.Errorf("interrupt_on: %s is another tool than %s, which would run without review; write %[2]s instead, or give it an entry too, true or false", field.name, e)
	}
	for _, e := range scope.entries {
		if e.remote == field.name && cmp.Or(targets.byTool[e.toolName()], targets.byServer[e.server]) == nil {
			field.failf("%v", ambiguous(e))
			targets.byTool[e.toolName()] = field
		}
	}
	for _, t := range scope.mcp {
		if t.Remote == field.name && targets.of(t) == nil {
			l.mismatch(field, []string{t.server}, ambiguous(mcpEntry{server: t.server, remote: t.Remote}))
			targets.byTool[t.Name] = field
		}
	}
}

// conditionFits checks a gate's condition against the tools that the gate covers.
func (l linker) conditionFits(field *value, scope gateScope, targets gateTargets) bool {
	tools := slices.DeleteFunc(slices.Clone(scope.own), func(t tool.Tool) bool { return targets.byTool[t.Name] != field })
	servers := scope.mayGive(field.name)
	for _, t := range scope.mcp {
		if targets.of(t) == field {
			tools, servers = append(tools, t.Tool), append(servers, t.server)
		}
	}
	when := field.get("when")
	err := checkArguments(when, tools)
	switch {
	case err == nil:
	case len(servers) > 0:
		l.mismatch(when, servers, err)
	default:
		when.failf("%v", err)
	}
	return err == nil
}

// resolve returns the tool that a key of interrupt_on means, or the server all of whose tools it means.
func (s gateScope) resolve(field *value) (name, server string, err error) {
	if !strings.Contains(field.name, "/") {
		return field.name, "", nil
	}
	var servers []string
	for _, entry := range s.entries {
		servers = append(servers, entry.server)
	}
	entry, err := parseMCPEntry(field.name, field, sortedSet(servers))
	switch {
	case err != nil && len(servers) == 0:
		return "", "", fmt.Errorf("%w; list its tools under tools, here or in a subagent", err)
	case entry.remote == everyTool:
		return "", entry.server, err
	}
	return entry.toolName(), "", err
}

// mayGive lists the servers that are named with * and could have a tool of this name.
func (s gateScope) mayGive(name string) (servers []string) {
	for _, entry := range s.entries {
		if entry.remote == everyTool && strings.HasPrefix(name, toolkit.MCPToolPrefix(entry.server)) {
			servers = append(servers, entry.server)
		}
	}
	return servers
}

// unknown suggests a name in the spelling that was written.
func (s gateScope) unknown(written string) error {
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e mcpEntry) bool { return e.remote == everyTool })
	for _, t := range s.mcp {
		entries = append(entries, mcpEntry{server: t.server, remote: t.Remote})
	}
	var known []string
	spell := mcpEntry.String
	if !strings.Contains(written, "/") {
		known, spell = slices.Clone(s.tools), mcpEntry.toolName
	}
	for _, entry := range entries {
		known = append(known, spell(entry))
	}
	known = slices.DeleteFunc(sortedSet(known), func(name string) bool { return name == written })
	return vocabulary{noun: "tool", known: known}.check(written)
}

func sortedSet(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
