package agent

import (
	"context"
	"encoding/json"
	"errors"

	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Remote is the server on which an agent's tasks run: see package remote. It is safe for concurrent use.
type Remote interface {
	// Address names the server and the graph there. It holds no secret.
	Address() string
	// Check reports why the agent cannot be given work now.
	Check(ctx context.Context) error
	// Outdated says, for each of a task's paused calls, whether the server has stopped waiting for its answer.
	Outdated(ctx context.Context, taskID string, paused []graph.Target) ([]bool, error)
	// Stop ends the task's runs and requests on the server. It calls wanted after
	// it has read what they are, and leaves them alone if that returns false.
	Stop(ctx context.Context, taskID string, wanted func() bool) error
}

// FromRemote makes an agent of a graph that drives a thread on a server.
func FromRemote(g *graph.Graph, description string, server Remote) *Agent {
	a := FromGraph(g, description)
	a.remote = server
	return a
}

// Remote returns the agent's server, or nil if it runs here.
func (a *Agent) Remote() Remote { return a.remote }

// RemoteHost is what a remote agent's graph needs of its run. An engine's Tasks implements it.
type RemoteHost interface {
	RemoteRun() (RemoteRun, error)
	// RemoteTrouble shows on the task what holds it up. The empty text clears it.
	RemoteTrouble(text string) error
	// RemoteOvertaken records that no answer given here reached the server's request.
	RemoteOvertaken() error
	// RemoteCancelled cancels the task, and so ends the run's context.
	RemoteCancelled() error
}

// RemoteRun is the local run that drives a remote thread.
type RemoteRun struct {
	ID, TaskID, ParentID string
	// Continued says that a person asked to go on after a stop or a failure.
	Continued bool
}

// RemoteHostOf returns the host of the node that ctx belongs to.
func RemoteHostOf(ctx context.Context) (RemoteHost, error) {
	runtime, _ := runtimeOf(ctx)
	if host, ok := runtime.Tasks.(RemoteHost); ok {
		return host, nil
	}
	return nil, errors.New("a remote agent runs only on an engine")
}

// DecisionSchema is the JSON Schema of the Decision that answers the review.
// An edit's arguments must fit parameters.
func (r Review) DecisionSchema(parameters json.RawMessage) (json.RawMessage, error) {
	return decisionSchema(llm.ToolSpec{Name: r.Name, Parameters: parameters}, r.Allowed)
}
