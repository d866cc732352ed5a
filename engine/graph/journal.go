package graph

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"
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
	ShowProgress(call *Call, text string)
}

// Source is what made a checkpoint.
type Source string

// The sources of a checkpoint.
const (
	SourceInput Source = "input"
	SourceStep  Source = "step"
	SourceFork  Source = "fork"
)

// Checkpoint is the state between two steps.
type Checkpoint struct {
	ID string
	// Row and ParentRow are the journal's own keys. ParentRow is 0 for a first checkpoint.
	Row, ParentRow int64
	// Namespace is empty at the top. A subgraph's is its caller's, then "|" if
	// that is not empty, then "<node>:<call id>".
	Namespace string
	Graph     string
	Step      int
	Source    Source
	// Effect is what changed since the parent, with the reducers already run.
	Effect Update
	State  State
	// Next is the step that starts here, and Records has an entry for each of its calls.
	Next    []Target
	Records []Record
	Flow    Flow
}

// Present returns the state with what the calls of the unfinished step have
// written so far, except through reducers.
func (c *Checkpoint) Present() State {
	var written Update
	for i := range c.Records {
		written = append(append(written, c.Records[i].Kept...), c.Records[i].Result...)
	}
	if len(written) == 0 {
		return c.State
	}
	return c.State.With(written)
}

// Record is what is saved of a call.
type Record struct {
	Status Status
	Result Update
	// Kept is what a stopped attempt left behind. It joins the state before Result.
	Kept      Update
	Error     string
	StartedAt time.Time
	EndedAt   time.Time
	Progress  Progress
}

// Status is how far a call is. Its values are stored, and so never change.
type Status string

// The statuses of a call.
const (
	Open   Status = ""
	Paused Status = "waiting"
	Done   Status = "done"
	Failed Status = "failed"
)

// Progress is what a call needs in order to start again. It is stored as JSON.
type Progress struct {
	// Asked holds the call's own requests, by the key of their question.
	Asked map[string]asked `json:"asked,omitempty"`
	// Waits lists the requests, its subgraphs' too, that a paused call waits for.
	Waits   []string          `json:"waits,omitempty"`
	Effects map[string]effect `json:"effects,omitempty"`
	Notes   map[string]string `json:"notes,omitempty"`
	// Entries holds, by a subgraph's index, the Progress with which it was started.
	Entries map[string]Progress `json:"entries,omitempty"`
	Marks   []Mark              `json:"marks,omitempty"`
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
	// Shared is that of its Question.
	Shared bool
}

// Reply is what became of a request. Answer is nil if it was closed unanswered.
type Reply struct {
	Answer json.RawMessage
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
