package project

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"atelier/engine/toolkit"
)

const serversFile = ".mcp.json"

// Why a server is not started.
var (
	errDisabled = errors.New("it is disabled in " + serversFile)
	errFaulty   = errors.New("its entry has a fault")
)

// serverList is the project's MCP servers. An entry is read only when an agent
// names it, since the file may also serve other clients.
type serverList struct {
	file    *file
	entries []*value
	named   map[string]toolkit.MCPServer
	// whole marks the servers that are named with *.
	whole map[string]bool
}

func (p *project) readServerList() *serverList {
	list := &serverList{file: p.newFile(filepath.Join(p.dir, serversFile)), named: map[string]toolkit.MCPServer{}, whole: map[string]bool{}}
	text, err := readText(list.file.path)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			list.file.unreadable = err
		}
		return list
	}
	const example = `{"mcpServers": {"shop": {"command": "shop-server"}}}`
	root := list.file.parseJSON(text)
	servers := cmp.Or(root.get("mcpServers"), root.get("servers")) // VS Code has the second
	if servers == nil && len(root.fields(example)) > 0 {
		root.failf("the file lacks mcpServers; put the servers under that key, as in %s", example)
	}
	list.entries = servers.fields(example)
	return list
}

func (l *serverList) names() (names []string) {
	for _, entry := range l.entries {
		names = append(names, entry.name)
	}
	return names
}

func (l *serverList) entry(name string) *value { return l.entries[slices.Index(l.names(), name)] }

// failure puts what is wrong with a server under its entry's line.
func (l *serverList) failure(name string, err error) string {
	return fmt.Sprintf("%s: %s: %v", l.file.place(l.entry(name).line), name, err)
}

// skipped explains the tools that a server's * leaves out. Naming one alone is a mismatch.
func (l *serverList) skipped(name string, list toolkit.MCPStatus) (lines []string) {
	for _, reason := range list.Skipped {
		if l.whole[name] {
			lines = append(lines, l.failure(name, fmt.Errorf("%s; it is left out, so update the server, or name its other tools one by one", reason)))
		}
	}
	return lines
}

// useServer reads the entry of a server that an agent names.
func (p *project) useServer(entry mcpEntry) {
	name := entry.server
	p.servers.whole[name] = p.servers.whole[name] || entry.remote == everyTool
	if _, done := p.servers.named[name]; !done {
		r := serverReader{project: p, secrets: map[string]string{}}
		p.servers.named[name] = r.read(p.servers.entry(name))
	}
}
