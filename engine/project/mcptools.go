package project

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/engine/tool"
	"atelier/engine/toolkit"
)

// everyTool stands for all of a server's tools, as in shop/*.
const everyTool = "*"

// mcpEntry is a server's tool as a file names it: shop/orders, or shop/*.
type mcpEntry struct {
	server, remote string
	at             *value
}

func (e mcpEntry) String() string { return e.server + "/" + e.remote }

// toolName is what the model would see.
func (e mcpEntry) toolName() string { return toolkit.MCPToolName(e.server, e.remote) }

// mcpTool is a tool that an agent got from a server.
type mcpTool struct {
	toolkit.MCPTool
	server string
}

// parseMCPEntry splits a name after the longest of the servers that starts it,
// since a server's name and a tool's may both hold a slash.
func parseMCPEntry(name string, at *value, servers []string) (mcpEntry, error) {
	entry := mcpEntry{at: at}
	for _, server := range servers {
		if remote, ok := strings.CutPrefix(name, server+"/"); ok && len(server) > len(entry.server) {
			entry.server, entry.remote = server, remote
		}
	}
	if entry.server == "" {
		server, _, _ := strings.Cut(name, "/")
		if err := (vocabulary{noun: "MCP server", known: servers}).check(server); err != nil && len(servers) > 0 {
			return entry, err
		}
		return entry, fmt.Errorf("unknown MCP server %q", server)
	}
	if entry.remote == "" || entry.remote != everyTool && strings.Contains(entry.remote, everyTool) {
		return entry, fmt.Errorf("write %s/* for all of the server's tools, or one tool's whole name after the slash", entry.server)
	}
	return entry, nil
}

// takeMCPEntries reads the entries of tools that name a server's, and returns the others.
func (p *project) takeMCPEntries(tools *value) (entries []mcpEntry, others *value) {
	if !tools.is(kindList) {
		return nil, tools
	}
	others = new(*tools)
	others.items = nil
	for _, item := range tools.items {
		if !item.is(kindText) || !strings.Contains(item.scalar, "/") {
			others.items = append(others.items, item)
			continue
		}
		entry, err := parseMCPEntry(item.scalar, item, p.servers.names())
		switch {
		case err == nil:
			p.useServer(entry)
			entries = append(entries, entry)
		case len(p.servers.entries) > 0:
			item.failf("%v", err)
		case p.servers.file.err() == nil: // or else that is the fault to mend
			if _, absent := os.Stat(filepath.Join(p.dir, serversFile[1:])); absent == nil {
				item.failf("%v; rename %s to %s, with the dot", err, serversFile[1:], serversFile)
			} else {
				item.failf("%v; add it under mcpServers in %s", err, p.servers.file.path)
			}
		}
	}
	return entries, others
}

// mcpTools returns what an agent's entries stand for in the servers' lists.
func (l linker) mcpTools(d *definition) (tools []tool.Tool) {
	var got []mcpTool
	others := d.toolNames()
	for _, entry := range d.mcpTools {
		list := l.lists[entry.server]
		var offered []string
		for _, t := range list.Tools {
			offered = append(offered, entry.server+"/"+t.Remote)
			if entry.remote != everyTool && entry.remote != t.Remote {
				continue
			}
			switch at := slices.IndexFunc(got, func(other mcpTool) bool { return other.Name == t.Name }); {
			case at >= 0 && got[at].server == entry.server: // named twice
			case at >= 0 || slices.Contains(others, t.Name):
				l.mismatch(entry.at, []string{entry.server}, fmt.Errorf("%s/%s would be called %s, as another of this agent's tools is; rename that tool or the server", entry.server, t.Remote, t.Name))
			default:
				got, tools = append(got, mcpTool{t, entry.server}), append(tools, t.Tool)
			}
		}
		if entry.remote != everyTool && !slices.Contains(offered, entry.String()) {
			l.mismatch(entry.at, []string{entry.server}, whyAbsent(entry, list, offered))
		}
	}
	l.reached[d.config.Name] = got
	return tools
}

func whyAbsent(entry mcpEntry, list toolkit.MCPStatus, offered []string) error {
	for _, reason := range list.Skipped {
		if strings.HasPrefix(reason, "tool "+entry.toolName()+":") {
			return fmt.Errorf("%s cannot be used, so remove it: %s", entry, reason)
		}
	}
	return vocabulary{noun: "tool", known: offered}.check(entry.String())
}

// mismatch records a name that the servers' lists lack. It counts only once each
// of them has given its list: a remembered one may be out of date.
func (l linker) mismatch(at *value, servers []string, err error) {
	undecided := slices.DeleteFunc(slices.Clone(servers), func(server string) bool { return l.lists[server].Listed })
	l.result.undecided = append(l.result.undecided, undecided...)
	if len(undecided) == 0 {
		l.result.mismatches = append(l.result.mismatches, at.file.place(at.line)+": "+err.Error())
	}
}
