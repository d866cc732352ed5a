package graph

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"atelier/engine/internal/durable"
)

// Call is one execution of a node.
type Call struct {
	Target
	// ID stays the same across pauses and restarts. A fork's calls get new ones.
	ID        string
	Namespace string
	// State is the state at the start of the step.
	State State
	// Overtaker is the new input, in Node.Close of a call that has asked nothing: input is no answer.
	Overtaker Update

	run   *runner
	at    *durable.Checkpoint
	index int
	// serial is what the node's Serial said.
	serial bool
	// deferred says that the journal knows the call to be held back by an earlier one.
	deferred bool
	// protected says that a shutdown waits for the call.
	protected atomic.Bool

	mu        sync.Mutex // guards the call's record, and what follows
	pauses    int        // Pause calls so far
	subgraphs int        // Invoke calls so far
	raised    []durable.Request
	// halt is ErrPaused or a journal's error. It outranks whatever the node
	// returns, so that code which drops an error cannot hide a pause.
	halt error
}

// CallID returns the id of a checkpoint's call.
func CallID(checkpointID string, index int) string {
	return checkpointID + "_" + strconv.Itoa(index)
}

// SplitCallID is the inverse of CallID.
func SplitCallID(id string) (checkpointID string, index int) {
	checkpointID, number, _ := strings.Cut(id, "_")
	index, _ = strconv.Atoi(number)
	return checkpointID, index
}

type callKey struct{}

// errNoCall is returned when a function that needs a call is used outside one.
var errNoCall = errors.New("not inside a node or tool: pass on the context that it was given")

func current(ctx context.Context) (*Call, error) {
	if c, ok := ctx.Value(callKey{}).(*Call); ok {
		return c, nil
	}
	return nil, errNoCall
}

func (c *Call) record() *durable.Record { return &c.at.Records[c.index] }

// Note attaches a short text to the call. It is saved when the call ends, pauses or is stopped.
func (c *Call) Note(name, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	put(&c.record().Progress.Notes, name, text)
}

// Noted returns the text of a Note, which may be from before a pause.
func (c *Call) Noted(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record().Progress.Notes[name]
}

// Halted returns the error that the node must return because the call has
// paused or its journal has failed, or nil.
func (c *Call) Halted() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.halt
}

// stop halts the call and returns err. A failure outranks a pause. The caller holds c.mu.
func (c *Call) stop(err error) error {
	if c.halt == nil || errors.Is(c.halt, ErrPaused) {
		c.halt = err
	}
	return err
}

// wait pauses the call until one of the requests is settled. The caller holds c.mu.
func (c *Call) wait(requestIDs ...string) error {
	progress := &c.record().Progress
	progress.Waits = append(progress.Waits, requestIDs...)
	return c.stop(ErrPaused)
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}
