package main

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/project"
)

// follow keeps an engine's agents and alerts those of the projects, and logs
// their changes, until stop returns.
func follow(ctx context.Context, projects []*project.Project, eng *engine.Engine, logger *slog.Logger) (stop func()) {
	states := statesOf(projects)
	publishAlerts(eng, states, logger)

	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	var mu sync.Mutex
	for i, p := range projects {
		watching.Go(func() {
			p.Watch(ctx, func(state project.State) {
				mu.Lock()
				defer mu.Unlock()
				states[i] = state
				if err := eng.SetAgents(agentsOf(states)); err != nil {
					states[i].Alerts = append(states[i].Alerts, engine.Alert{Title: "The agents could not be replaced", Detail: err.Error()})
				} else if state.Reloaded {
					logger.Info("reloaded", "agents", agentNames(state.Agents))
				}
				publishAlerts(eng, states, logger)
			})
		})
	}
	return func() {
		cancel()
		watching.Wait()
	}
}

func publishAlerts(eng *engine.Engine, states []project.State, logger *slog.Logger) {
	var alerts []engine.Alert
	for _, state := range states {
		alerts = append(alerts, state.Alerts...)
	}
	before := eng.Alerts()
	eng.SetAlerts(alerts)
	for _, alert := range before {
		if !slices.ContainsFunc(alerts, func(other engine.Alert) bool { return other.Title == alert.Title }) {
			logger.Info("alert cleared", "title", alert.Title)
		}
	}
	for _, alert := range alerts {
		if !slices.Contains(before, alert) {
			logger.Warn("alert", "title", alert.Title, "detail", alert.Detail)
		}
	}
}

func statesOf(projects []*project.Project) (states []project.State) {
	for _, p := range projects {
		states = append(states, p.State())
	}
	return states
}

func agentsOf(states []project.State) (agents []*agent.Agent) {
	for _, state := range states {
		agents = append(agents, state.Agents...)
	}
	return agents
}

func agentNames(agents []*agent.Agent) string {
	names := make([]string, len(agents))
	for i, a := range agents {
		names[i] = a.Name()
	}
	return strings.Join(names, ", ")
}

func closeAll(projects []*project.Project) {
	for _, p := range projects {
		p.Close()
	}
}
