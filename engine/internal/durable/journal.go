// Package durable has what a graph saves, and the Journal through which it does.
// Package graph gives its users aliases of the few types that they handle, so a
// method or exported field of those is part of the Go API, and a function here is not.
package durable

import (
	"context"
	"encoding/json"
)

// Journal is where a run saves its work; the engine implements it. It is safe
// for concurrent use. Its methods finish even if ctx has ended, so that work
// which was done is saved.
type Journal interface {
	// Head returns the checkpoint where a namespace stands, with its State and
	// Records, or nil if it has none.
	Head(ctx context.Context, namespace string) (*Checkpoint, error)
	// Commit saves everything in c or nothing, and gives c.Next its ID and Row.
	Commit(ctx context.Context, c Commit) error
	// Replies returns what became of the given requests, leaving out those still
	// pending, and a channel that closes when there may be more.
	Replies(ctx context.Context, requestIDs []string) (map[string]Reply, <-chan struct{}, error)
	// Live returns a checkpoint's state with what the journal itself has changed
	// during its step: the thread's files. Commit adds that to the next effect.
	Live(ctx context.Context, at *Checkpoint) (State, error)
	// Mail returns the notifications that wait for the thread. They count as
	// delivered with the next checkpoint of the empty namespace.
	Mail(ctx context.Context) (Update, error)
	// ShowProgress logs how far a call has come. It does not wait for the disk.
	ShowProgress(callID, namespace, text string)
}

// Commit is one atomic change. Its lists hold indexes into At.Records.
type Commit struct {
	// At is the checkpoint of the step in progress. It is nil before a namespace's first.
	At *Checkpoint
	// Started calls are starting again, and Ended ones have a new Status.
	// Noted ones have only made Progress.
	Started, Ended, Noted []int
	// Deferred calls had been said to start, and now wait for an earlier serial call's outcome.
	Deferred []int
	// Acting is set when a call is about to cause an effect, which a stop forbids.
	Acting   bool
	Requests []Request
	// Held says that At.Flow has a new Request.
	Held bool
	// Withdrawn is a Live request that its call no longer waits for.
	Withdrawn string
	// Next is a new checkpoint, whose calls start at once if StartNext is set.
	Next      *Checkpoint
	StartNext bool
}

// Request is a question that a call puts to a person.
type Request struct {
	ID string
	// CallID is empty for a breakpoint, which lies between calls.
	CallID string
	// Graphs names the graphs from the top one down to the one that asks.
	Graphs []string
	Value  json.RawMessage
	Schema json.RawMessage
	// Replaces is a request that this one supersedes.
	Replaces string
	// Live marks a request whose call is still running, and that ends with it.
	Live bool
	// Shared is that of its graph.Question.
	Shared bool
}

// Reply is what became of a request. Answer is nil if it was closed unanswered.
type Reply struct {
	Answer json.RawMessage
}
