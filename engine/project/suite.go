package project

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/internal/cases"
	"atelier/engine/toolkit"
)

// Suite is a project's test cases, ready to run.
type Suite struct {
	Cases   []Case
	clients map[string]*toolkit.MCPClient
}

// Case is one of an agent's test cases.
type Case struct {
	Agent string
	// Name is the file's path within tests without its extension, followed by the case's own if the file has several.
	Name string
	File string
	Line int
	// Model names the agent's model. It is empty for an agent that has none of its own.
	Model string

	spec *cases.Case
	root *agent.Agent
}

// Outcome is what came of running a case once.
type Outcome struct {
	// Misses each give a file and line, and what went otherwise. With none, the case has passed.
	Misses []string
	// Story tells what happened, a step to a line.
	Story []string
	Usage engine.Usage
}

// OverrideError says that Options.Model names no model that could be used.
type OverrideError struct{ error }

func (e OverrideError) Unwrap() error { return e.error }

// OpenSuite loads the project in dir and its cases. It fails as Open does, on a
// faulty case, and if there is none. It starts its own copy of each MCP server
// that a tested agent can reach, to learn its tools, and writes nothing.
func OpenSuite(ctx context.Context, dir string, opts Options) (*Suite, error) {
	p := read(dir, opts)
	if p.link(nil).agents == nil {
		return nil, p.err()
	}
	s := &Suite{clients: map[string]*toolkit.MCPClient{}}
	for name, d := range p.definitions {
		if len(p.findCases(name).files) == 0 {
			continue
		}
		for _, member := range (linker{project: p}).team(d) {
			for _, entry := range member.mcpTools {
				if server := p.servers.named[entry.server]; s.clients[entry.server] == nil && !errors.Is(server.Unavailable, errDisabled) {
					s.clients[entry.server] = toolkit.ConnectMCP(entry.server, server, toolkit.MCPOptions{})
				}
			}
		}
	}
	lists := map[string]toolkit.MCPStatus{}
	for name, client := range s.clients {
		lists[name] = client.Wait(ctx)
	}
	built := p.link(lists)
	var faults []string
	s.Cases, faults = p.readCases(built.agents, lists)
	err := errors.Join(context.Cause(ctx), p.err(), built.mismatchErr())
	switch {
	case err != nil:
	case len(faults) > 0:
		err = errors.New(strings.Join(faults, "\n"))
	case len(s.Cases) == 0:
		err = fmt.Errorf(`found no %s: write a case there, or choose "Save as test" on a thread in the Studio`, filepath.Join(dir, AgentsDir, "<name>", testsDir, "*.yaml"))
	default:
		return s, nil
	}
	s.Close()
	return nil, err
}

// Close stops the MCP servers.
func (s *Suite) Close() { closeAll(s.clients) }

// Run plays the case on a database of its own, with no outside tool but those
// that it allows. It is safe for concurrent use. Its error says that the case
// could not be judged, as when ctx ends.
func (c Case) Run(ctx context.Context) (Outcome, error) {
	outcome, err := c.spec.Play(ctx, c.root)
	return Outcome(outcome), err
}

// readCases returns the cases of the files that have no fault, and the faults of
// the others. None of them stops a load, since no agent depends on its cases.
func (p *project) readCases(agents []*agent.Agent, lists map[string]toolkit.MCPStatus) (all []Case, faults []string) {
	names := p.caseNames(agents, lists)
	for _, a := range agents {
		if p.definitions[a.Name()] == nil {
			continue
		}
		for _, source := range p.findCases(a.Name()).files {
			f := &file{path: source.path}
			found := caseReader{names, a}.readFile(f, source.stem)
			if err := f.err(); err != nil {
				faults = slices.Concat(faults, strings.Split(err.Error(), "\n"))
			} else {
				all = append(all, found...)
			}
		}
	}
	return all, faults
}
