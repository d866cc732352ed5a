package host

import (
	"errors"

	"atelier/engine/llm"
)

// Sent is what is logged of a request to a model. With the state at the start
// of its step, it is enough to rebuild the request's messages. Its JSON form is stored.
type Sent struct {
	// Prompt is the hash of the system prompt and the tools.
	Prompt string `json:"prompt"`
	// Size is the estimate of the agent's own messages, against which a rebuild is checked.
	Size int `json:"size"`
	// Room is what the messages had to fit, or 0 if there was no bound.
	Room int `json:"room,omitempty"`
	// Shelved lists the long messages that named a file, counting from the pinned one.
	Shelved []int `json:"shelved,omitempty"`
	// Summary is set on a request for a summary.
	Summary *Excerption `json:"summary,omitempty"`
	// ChangedBy names the middleware that changed the request, outermost first.
	ChangedBy []string `json:"changed_by,omitempty"`
	// Edited says that Parts gives the messages, in place of the agent's own.
	Edited bool   `json:"edited,omitempty"`
	Parts  []Part `json:"parts,omitempty"`
}

// Part is a stretch of a request whose messages middleware has changed.
type Part struct {
	// From and Count choose some of the agent's own messages.
	From  int `json:"from,omitempty"`
	Count int `json:"count,omitempty"`
	// Message is one that middleware wrote or changed, and Lost counts such messages that were not kept.
	Message *llm.Message `json:"message,omitempty"`
	Lost    int          `json:"lost,omitempty"`
}

// Excerption chooses what a summary is written from: up to Count of the tail's
// first messages, after the summary so far. Notes bounds that one, and Room both, in tokens.
type Excerption struct {
	Count int `json:"count"`
	Notes int `json:"notes"`
	Room  int `json:"room"`
}

// ErrNotRebuilt says that a request's messages no longer follow from its checkpoint.
var ErrNotRebuilt = errors.New("the messages cannot be rebuilt, because the version of Atelier that sent them chose them in another way")
