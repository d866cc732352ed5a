package project

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/toolkit"
)

const (
	// startupWait is how long Open waits for a server whose tools it does not know.
	startupWait = 5 * time.Second
	// settleTime lets an editor finish saving.
	settleTime = 100 * time.Millisecond
)

// Project is a folder of agents with its MCP servers running. Its methods must
// not be called concurrently.
type Project struct {
	dir  string
	opts Options
	// good is the last reading that loaded, and built its agents.
	good  *project
	built linked
	// rejected is why a later reading did not load.
	rejected error

	// clients outlive their entries, since an active run keeps the tools that it started with.
	clients map[string]*toolkit.MCPClient
	lists   map[string]toolkit.MCPStatus
	// listChanged gets a signal from any client.
	listChanged chan struct{}

	watcher  *watcher // nil if the system has none to give
	watched  []string
	watchErr error
}

// State is what a project has to serve at one time.
type State struct {
	// Agents are as Load gives them, with their MCP tools.
	Agents []*agent.Agent
	Alerts []engine.Alert
	// Reloaded says that the agents come from a new reading of the files.
	Reloaded bool
}

// Open loads the project in dir, and starts the MCP servers that its agents name.
// It fails as Load does, and on a name that a server says it lacks. A dead
// server is an alert, and a slow one is waited for a few seconds at most.
func Open(ctx context.Context, dir string, opts Options) (*Project, error) {
	p := &Project{dir: dir, opts: opts, clients: map[string]*toolkit.MCPClient{}, listChanged: make(chan struct{}, 1)}
	if events, err := fsnotify.NewWatcher(); err != nil {
		p.watchErr = err
	} else {
		p.watcher = &watcher{Watcher: events}
	}
	if !p.reload() {
		p.Close()
		return nil, p.rejected
	}

	waiting, cancel := context.WithTimeout(ctx, startupWait)
	defer cancel()
	for name, client := range p.clients {
		if len(p.lists[name].Tools) == 0 || slices.Contains(p.built.undecided, name) {
			client.Wait(waiting)
		}
	}
	p.relink()
	if err := p.built.mismatchErr(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// State returns the present agents and alerts.
func (p *Project) State() State { return State{Agents: p.built.agents, Alerts: p.alerts()} }

// Watch calls changed after a file is saved, and when a server comes, goes or
// changes its tools, until ctx ends. An edit that does not load leaves the agents
// as they were, and is an alert.
func (p *Project) Watch(ctx context.Context, changed func(State)) {
	var events <-chan fsnotify.Event
	var failures <-chan error
	if p.watcher != nil {
		events, failures = p.watcher.Events, p.watcher.Errors
	}
	var settled <-chan time.Time
	for {
		var reloaded bool
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			if p.watcher.concerns(event) {
				settled = time.After(settleTime)
			}
			continue
		case <-failures: // events were lost
			settled = time.After(settleTime)
			continue
		case <-settled:
			settled, reloaded = nil, p.reload()
		case <-p.listChanged:
			// The edit may have been refused for a tool that the server now has.
			if reloaded = p.rejected != nil && settled == nil && p.reload(); !reloaded {
				p.relink()
			}
		}
		state := p.State()
		state.Reloaded = reloaded
		changed(state)
	}
}

// Close stops the servers, which cuts off any call that is running.
func (p *Project) Close() {
	if p.watcher != nil {
		_ = p.watcher.Close() // nothing more is wanted of it
	}
	closeAll(p.clients)
}

func closeAll(clients map[string]*toolkit.MCPClient) {
	var closing sync.WaitGroup
	for _, client := range clients {
		closing.Go(client.Close)
	}
	closing.Wait()
}

// reload reports whether the files load. Only then does it touch a server.
func (p *Project) reload() bool {
	next := p.readWatched()
	lists := map[string]toolkit.MCPStatus{}
	for name, server := range next.servers.named {
		if client := p.clients[name]; client != nil && reflect.DeepEqual(server, p.good.servers.named[name]) {
			lists[name] = client.Status()
		}
	}
	trial := next.link(lists)
	if p.rejected = errors.Join(next.err(), trial.mismatchErr()); p.rejected != nil {
		return false
	}

	for name, client := range p.clients {
		if _, named := next.servers.named[name]; !named {
			client.Update(toolkit.MCPServer{Unavailable: errors.New("no agent names it any more")})
		}
	}
	for name, server := range next.servers.named {
		if client := p.clients[name]; client != nil {
			client.Update(server)
			continue
		}
		p.clients[name] = toolkit.ConnectMCP(name, server, toolkit.MCPOptions{
			Cache: filepath.Join(next.root, StateDir, "mcp", url.QueryEscape(name)+".json"),
			Changed: func() {
				select {
				case p.listChanged <- struct{}{}:
				default:
				}
			},
		})
	}
	p.good = next
	p.relink()
	return true
}

// readWatched reads until every file that it read was being watched beforehand,
// so that no save falls between the two.
func (p *Project) readWatched() *project {
	if p.watcher == nil {
		return read(p.dir, p.opts)
	}
	_, _ = p.watcher.cover(p.watched) // the next one reports any failure
	for {
		next := read(p.dir, p.opts)
		p.watcher.root, p.watched = next.root, next.watched
		var grew bool
		if grew, p.watchErr = p.watcher.cover(p.watched); !grew {
			return next
		}
	}
}

func (p *Project) relink() {
	p.lists = map[string]toolkit.MCPStatus{}
	for name, server := range p.good.servers.named {
		if !errors.Is(server.Unavailable, errDisabled) {
			p.lists[name] = p.clients[name].Status()
		}
	}
	p.built = p.good.link(p.lists)
}

func (b linked) mismatchErr() error {
	if len(b.mismatches) == 0 {
		return nil
	}
	return errors.New(strings.Join(b.mismatches, "\n"))
}

func (p *Project) alerts() (alerts []engine.Alert) {
	add := func(title string, lines ...string) {
		if len(lines) > 0 {
			alerts = append(alerts, engine.Alert{Title: title, Detail: strings.Join(lines, "\n")})
		}
	}
	if p.rejected != nil {
		add("The last edit did not load, so the agents are as they were before it", p.rejected.Error())
	}
	add("An agent's file does not fit its MCP server's tools", p.built.mismatches...)
	add("A skill needs mending", p.good.skillFaults...)
	_, caseFaults := p.good.readCases(p.built.agents, p.lists)
	add("A test case needs mending", caseFaults...)
	add("Something that the project needs is missing", p.good.lacks()...)
	add("Something in the project is probably a mistake", p.good.warnings()...)
	for _, name := range slices.Sorted(maps.Keys(p.lists)) {
		switch list := p.lists[name]; {
		case p.good.servers.named[name].Unavailable != nil: // one of the lacks
		case list.Err != nil:
			add("The MCP server "+name+" is down", p.good.servers.failure(name, list.Err))
		case list.Listed:
			add("Some tools of the MCP server "+name+" cannot be used", p.good.servers.skipped(name, list)...)
		case len(list.Tools) == 0:
			add("The MCP server "+name+" is starting", "Agents get its tools when it has listed them.")
		}
	}
	if p.watchErr != nil {
		add("Saved files may not be reloaded", fmt.Sprintf("The project's folder cannot be watched (%v). Restart after an edit, or on Linux raise the limits in fs.inotify.", p.watchErr))
	}
	return alerts
}
