package host

import (
	"context"
	"errors"

	"atelier/engine/graph"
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

// RemoteTask is what a remote agent's graph needs of its run.
type RemoteTask interface {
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

type remoteKey struct{}

// WithRemoteTask returns the context in which a remote agent's graph can run.
func WithRemoteTask(ctx context.Context, task RemoteTask) context.Context {
	return context.WithValue(ctx, remoteKey{}, task)
}

// RemoteTaskOf returns the RemoteTask of the run that ctx belongs to.
func RemoteTaskOf(ctx context.Context) (RemoteTask, error) {
	if task, ok := ctx.Value(remoteKey{}).(RemoteTask); ok {
		return task, nil
	}
	return nil, errors.New("a remote agent runs only on an engine")
}
