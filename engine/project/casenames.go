package project

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"atelier/engine/agent"
	"atelier/engine/internal/cases"
	"atelier/engine/toolkit"
)

// caseNames is what a case can name. That is anything in the project, and not only in
// its agent's team, since a case may well say that the team must never gain a tool.
type caseNames struct {
	// tools are all that a model can call, and outside those that need a stand-in.
	tools, outside  []string
	agents, remotes []string
	// schemas has each tool's parameters, or nil where they are not known or two tools share the name.
	schemas map[string]schemaFields
	// servers are the MCP servers that agents name.
	servers []string
	lists   map[string]toolkit.MCPStatus
}

func (p *project) caseNames(agents []*agent.Agent, lists map[string]toolkit.MCPStatus) *caseNames {
	n := &caseNames{schemas: map[string]schemaFields{}, servers: sortedKeys(p.servers.named), lists: lists}
	for _, d := range p.definitions {
		n.tools = append(n.tools, d.toolNames()...)
	}
	for _, a := range cases.Team(agents...) {
		if n.agents = append(n.agents, a.Name()); !a.HasLoop() {
			n.remotes = append(n.remotes, a.Name())
		}
		for _, t := range a.Config().Tools {
			schema := fieldsOf(t.Parameters)
			if other, taken := n.schemas[t.Name]; taken && !reflect.DeepEqual(other, schema) {
				schema = nil
			}
			if n.tools, n.schemas[t.Name] = append(n.tools, t.Name), schema; cases.Outside(t) {
				n.outside = append(n.outside, t.Name)
			}
		}
	}
	n.tools, n.outside, n.agents = sortedSet(n.tools), sortedSet(n.outside), sortedSet(n.agents)
	return n
}

// Each of these returns the name as the engine has it, or "" after a fault.

func (n *caseNames) tool(written string, at *value) string {
	return n.find(written, at, vocabulary{noun: "tool", known: n.tools})
}

func (n *caseNames) subagent(v *value, root string) string {
	return v.oneOf(vocabulary{noun: "subagent", known: sortedSet(append(n.others(root), agent.GeneralPurpose))})
}

// replaceable reads a key of stand_ins, and returns the schema of its calls too.
func (n *caseNames) replaceable(field *value, root string) (string, schemaFields) {
	others := n.others(root)
	if slices.Contains(others, field.name) && !slices.Contains(n.outside, field.name) {
		return field.name, textArgument(cases.JobArgument)
	}
	if n.staysInside(field.name, field, "stand-in") {
		return "", nil
	}
	name := n.find(field.name, field, vocabulary{noun: "tool or subagent", known: slices.Concat(n.outside, others)})
	return name, n.schemas[name]
}

// allowed reads an entry of allow, which may stand for all of a server's tools.
func (n *caseNames) allowed(v *value) (names []string) {
	written := v.text()
	if server, whole := strings.CutSuffix(written, "/"+everyTool); whole && slices.Contains(n.servers, server) {
		for _, t := range n.lists[server].Tools {
			names = append(names, t.Name)
		}
		return names
	}
	known := slices.Concat(n.outside, n.remotes)
	if !slices.Contains(known, written) && n.staysInside(written, v, "entry under allow") {
		return nil
	}
	return []string{n.find(written, v, vocabulary{noun: "tool", known: append(known, workspaceWord)})}
}

// staysInside refuses a name that always runs.
func (n *caseNames) staysInside(name string, at *value, needless string) bool {
	inside := !slices.Contains(n.outside, name) && (slices.Contains(n.tools, name) || slices.Contains(n.agents, name))
	if inside {
		at.failf("%s runs inside the case's own database and folder, so it needs no %s; remove this", name, needless)
	}
	return inside
}

// find takes an MCP tool in either spelling. While its server has given no list, any name that could be one passes.
func (n *caseNames) find(written string, at *value, words vocabulary) string {
	name := written
	if strings.Contains(written, "/") {
		entry, err := parseMCPEntry(written, at, n.servers)
		if err == nil && entry.remote == everyTool {
			err = fmt.Errorf("%s can stand only under allow; name one of the server's tools", written)
		}
		if err != nil {
			at.failf("%v", err)
			return ""
		}
		name = entry.toolName()
	}
	unlisted := slices.ContainsFunc(n.servers, func(server string) bool {
		return !n.lists[server].Listed && strings.HasPrefix(name, toolkit.MCPToolPrefix(server))
	})
	if err := words.check(name); err != nil && name != "" && !unlisted {
		at.failf("%v", err)
		return ""
	}
	return name
}

func (n *caseNames) others(root string) []string {
	return slices.DeleteFunc(slices.Clone(n.agents), func(name string) bool { return name == root })
}

// textArgument is the schema of an object with one text in it.
func textArgument(name string) schemaFields {
	return fieldsOf(fmt.Appendf(nil, `{"properties":{%q:{"type":"string"}}}`, name))
}

func sortedKeys[M ~map[string]V, V any](m M) []string { return slices.Sorted(maps.Keys(m)) }
