package engine

import (
	"maps"
	"slices"
	"strings"

	"atelier/engine/agent"
)

// roster is a set of agents by name, with their subagents. It never changes once made.
type roster map[string]*agent.Agent

func (r roster) add(a *agent.Agent) error {
	switch known := r[a.Name()]; {
	case known == a, a.Remote() != nil:
		return nil
	case known != nil:
		return invalid("two different agents are named %s: rename one", a.Name())
	}
	r[a.Name()] = a
	for _, sub := range a.Config().Subagents {
		if err := r.add(sub.Agent); err != nil {
			return err
		}
	}
	return nil
}

func (r roster) find(name string) (*agent.Agent, error) {
	if a := r[name]; a != nil {
		return a, nil
	}
	return nil, notFound("there is no agent named %q: add it, or use one of: %s", name, strings.Join(slices.Sorted(maps.Keys(r)), ", "))
}

// SetAgents replaces Config.Agents. An active run keeps the agents that it
// started with, and every later one takes these.
func (e *Engine) SetAgents(agents []*agent.Agent) error {
	r := roster{}
	for _, a := range agents {
		if a.Remote() != nil {
			return invalid("%s runs on another server: list it only among a supervisor's subagents", a.Name())
		}
		if err := r.add(a); err != nil {
			return err
		}
	}
	e.agents.Store(&r)
	e.signals.notifyAll()
	return nil
}

// Agents returns every agent that runs here, subagents too, by name.
func (e *Engine) Agents() []*agent.Agent {
	return slices.SortedFunc(maps.Values(*e.agents.Load()), func(a, b *agent.Agent) int { return strings.Compare(a.Name(), b.Name()) })
}

// Agent returns the agent with the name.
func (e *Engine) Agent(name string) (*agent.Agent, error) { return e.agents.Load().find(name) }

// Alert is something wrong with the agents' setup, such as a broken file or a
// dead server. Alerts are not stored.
type Alert struct {
	Title string
	// Detail gives the cause and the fix, as plain text.
	Detail string
}

// SetAlerts replaces the alerts, which the Studio shows on every page.
func (e *Engine) SetAlerts(alerts []Alert) {
	e.alerts.Store(new(slices.Clone(alerts)))
	e.signals.notifyAll()
}

// Alerts returns what SetAlerts was last given, after any fault of the database.
func (e *Engine) Alerts() []Alert {
	if alerts := e.alerts.Load(); alerts != nil {
		return append(e.storageAlerts(), *alerts...)
	}
	return e.storageAlerts()
}
