package project

import (
	"errors"
	"slices"
	"strings"

	"atelier/engine/agent"
)

// modelOptions returns the settings of a model that llm.Settings lacks. Its address is left out, since that may hold a key.
func (p *project) modelOptions(model *value) map[string]string {
	if p.override != nil || !model.is(kindMap) {
		return nil
	}
	options := map[string]string{}
	for _, key := range []string{"temperature", "reasoning"} {
		if v := model.get(key); v != nil {
			options[key] = v.scalar
		}
	}
	return options
}

// health describes the MCP servers that an agent names. A project that has started none has nothing to tell.
func (l linker) health(d *definition) (servers []agent.Server) {
	for _, entry := range d.mcpTools {
		if l.lists == nil || slices.ContainsFunc(servers, func(s agent.Server) bool { return s.Name == entry.server }) {
			continue
		}
		server := agent.Server{Name: entry.server, Status: agent.ServerStarting}
		switch list, lack := l.lists[entry.server], l.servers.named[entry.server].Unavailable; {
		case errors.Is(lack, errDisabled):
			server.Status = agent.ServerDisabled
		case lack != nil:
			server.Status, server.Detail = agent.ServerDown, l.servers.failure(entry.server, lack)
		case list.Err != nil:
			server.Status, server.Detail = agent.ServerDown, l.servers.failure(entry.server, list.Err)
		case list.Listed:
			server.Status, server.Detail = agent.ServerConnected, strings.Join(l.servers.skipped(entry.server, list), "\n")
		}
		for _, t := range l.reached[d.config.Name] {
			if t.server == entry.server {
				server.Tools = append(server.Tools, t.Name)
			}
		}
		servers = append(servers, server)
	}
	return servers
}
