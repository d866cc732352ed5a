package project

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"atelier/engine/toolkit"
)

// Report is what Check found.
type Report struct {
	// Agents is empty if the files do not load.
	Agents []AgentReport
	// Servers has a line on each MCP server that is no problem, by its name.
	Servers map[string]string
	// Remotes are the subagents on other servers that are no problem.
	Remotes []RemoteReport
	// Problems each give a place, what is wrong there, and the fix.
	Problems []string
	// Warnings take the same form, for what works but is probably not meant.
	Warnings []string
}

// AgentReport describes an agent that loads.
type AgentReport struct {
	Name string
	// Model is empty for a subagent that uses its supervisor's.
	Model string
	// Tools counts those that its file lists.
	Tools int
	// Gated names the tools that it gates, as its model sees them.
	Gated []string
}

// Check finds what is wrong with the project in dir. It starts its own copy of
// each MCP server that an agent names, asks each remote subagent's server for its
// graph, and writes nothing, so it can run beside an open Project.
// Offline, it starts nothing, and passes over what the machine
// lacks. It contacts no model.
func Check(ctx context.Context, dir string, opts Options, offline bool) Report {
	p := read(dir, opts)
	clients := map[string]*toolkit.MCPClient{}
	defer closeAll(clients)
	for name, server := range p.servers.named {
		if !offline && server.Unavailable == nil {
			clients[name] = toolkit.ConnectMCP(name, server, toolkit.MCPOptions{})
		}
	}
	lists := map[string]toolkit.MCPStatus{}
	for name, client := range clients {
		lists[name] = client.Wait(ctx)
	}

	built := p.link(lists)
	report := Report{Servers: map[string]string{}, Warnings: p.warnings()}
	if err := p.err(); err != nil {
		report.Problems = strings.Split(err.Error(), "\n")
	}
	report.Problems = append(report.Problems, built.mismatches...)
	report.Problems = append(report.Problems, p.skillFaults...)
	_, caseFaults := p.readCases(built.agents, lists)
	report.Problems = append(report.Problems, caseFaults...)
	if !offline {
		report.Problems = append(report.Problems, p.lacks()...)
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		if list := lists[name]; list.Err != nil {
			report.Problems = append(report.Problems, p.servers.failure(name, list.Err))
		} else {
			report.Problems = append(report.Problems, p.servers.skipped(name, list)...)
		}
	}

	for _, name := range p.servers.names() {
		switch server, named := p.servers.named[name]; {
		case !named && built.agents != nil:
			report.Servers[name] = "not started, since no agent names it"
		case errors.Is(server.Unavailable, errDisabled):
			report.Servers[name] = "disabled"
		case named && offline && built.agents != nil:
			report.Servers[name] = "not started, so the names of its tools are not checked"
		case lists[name].Listed:
			var names []string
			for _, t := range lists[name].Tools {
				names = append(names, t.Remote)
			}
			report.Servers[name] = "offers " + cmp.Or(strings.Join(names, ", "), "no tools")
		}
	}
	p.checkRemotes(ctx, built.agents, offline, &report)
	for _, a := range built.agents {
		config := a.Config()
		described := AgentReport{Name: config.Name, Tools: len(config.Tools), Gated: slices.Sorted(maps.Keys(config.Gates))}
		if config.Model != nil {
			described.Model = config.Model.Name()
		}
		report.Agents = append(report.Agents, described)
	}
	return report
}
