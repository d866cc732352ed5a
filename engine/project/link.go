package project

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"atelier/engine/agent"
)

// linker resolves the names by which agents refer to each other.
type linker struct {
	definitions map[string]*definition
	names       []string
	// built has an entry for each agent visited: nil if it could not be made.
	built map[string]*agent.Agent
}

func link(definitions map[string]*definition) ([]*agent.Agent, error) {
	l := linker{definitions, slices.Sorted(maps.Keys(definitions)), map[string]*agent.Agent{}}
	var agents []*agent.Agent
	for _, name := range l.names {
		agents = append(agents, l.build(name, nil))
	}
	// A misspelt subagent also leaves the one that was meant without a model.
	if l.err() == nil {
		l.checkModels()
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	return agents, nil
}

func (l linker) err() error {
	var errs []error
	for _, name := range l.names {
		errs = append(errs, l.definitions[name].file.err())
	}
	return errors.Join(errs...)
}

// build makes an agent after its subagents. Above lists those that wait for it.
func (l linker) build(name string, above []string) *agent.Agent {
	if built, visited := l.built[name]; visited {
		return built
	}
	d := l.definitions[name]
	chain := append(slices.Clone(above), name)
	complete := true
	for _, sub := range d.subagents {
		sub.Agent = l.subagent(sub, chain)
		complete = complete && sub.Agent != nil
		d.config.Subagents = append(d.config.Subagents, sub.Subagent)
	}
	l.built[name] = nil
	if !complete || !l.checkGates(d) {
		return nil
	}
	built, err := agent.New(d.config)
	if err != nil {
		d.file.failf(0, "%v", err)
		return nil
	}
	l.built[name] = built
	return built
}

func (l linker) subagent(sub delegation, chain []string) *agent.Agent {
	if start := slices.Index(chain, sub.name); start >= 0 {
		sub.at.failf("subagents form a cycle (%s > %s); remove one of its links", strings.Join(chain[start:], " > "), sub.name)
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(l.names), func(name string) bool { return slices.Contains(chain, name) })
	if err := (vocabulary{noun: "agent", known: others}).check(sub.name); err != nil {
		sub.at.failf("%v", err)
		return nil
	}
	if d := l.definitions[sub.name]; d.config.Description == "" {
		sub.at.failf("the subagent %s has no description for its supervisor to read; add one to %s", sub.name, d.file.path)
		return nil
	}
	return l.build(sub.name, chain)
}

// toolNames lists the tools that an agent's gates can hold back: its own, and
// those of every agent below it.
func (l linker) toolNames(d *definition) []string {
	var names []string
	for _, t := range d.config.Tools {
		names = append(names, t.Name)
	}
	for _, sub := range d.subagents {
		names = slices.Concat(names, sub.toolNames(), l.toolNames(l.definitions[sub.name]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkGates reports whether each entry of interrupt_on, false or not, names a tool.
func (l linker) checkGates(d *definition) bool {
	tools := vocabulary{noun: "tool", known: l.toolNames(d)}
	ok := true
	for _, gate := range d.gates {
		if err := tools.check(gate.name); err != nil {
			gate.failf("interrupt_on: %v", err)
			ok = false
		}
		checkArguments(gate, d.config)
	}
	return ok
}

func (l linker) checkModels() {
	delegatedTo := map[string]bool{}
	for _, d := range l.definitions {
		for _, sub := range d.subagents {
			delegatedTo[sub.name] = true
		}
	}
	for name, d := range l.definitions {
		if d.config.Model == nil && !delegatedTo[name] {
			d.file.failf(1, "%s has no model, and is no agent's subagent; add one to its front matter, as in model: compatible:qwen3, or list it under another agent's subagents", name)
		}
	}
}
