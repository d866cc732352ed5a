package agent

import (
	"encoding/json"

	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
)

// FromRemote makes an agent of a graph that drives a thread on a server. It is for remote.New.
func FromRemote(g *graph.Graph, description string, server host.Remote) *Agent {
	a := FromGraph(g, description)
	a.remote = server
	return a
}

// Remote returns the agent's server, or nil if it runs here.
// It is for an engine.
func (a *Agent) Remote() host.Remote { return a.remote }

// DecisionSchema is the JSON Schema of the Decision that answers the review.
// An edit's arguments must fit parameters.
func (r Review) DecisionSchema(parameters json.RawMessage) (json.RawMessage, error) {
	return decisionSchema(llm.ToolSpec{Name: r.Name, Parameters: parameters}, r.Allowed)
}
