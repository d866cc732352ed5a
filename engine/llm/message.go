package llm

import (
	"encoding/json"
	"time"
)

// Role says who a message is from.
type Role string

// The roles of a conversation. The system prompt is no message: see Request.
const (
	Human Role = "human"
	AI    Role = "ai"
	Tool  Role = "tool"
)

// Message is one entry of a conversation. Its JSON form is what a thread
// stores, so a field may be added but never renamed.
type Message struct {
	ID   string `json:"id"`
	Role Role   `json:"type"`
	Text string `json:"content"`
	// Name is the agent that wrote an AI message, or the tool that gave a result.
	Name string `json:"name,omitempty"`

	// Images follow the Text of a Human or Tool message.
	Images []Image `json:"images,omitempty"`

	// Reasoning is what the model showed of its thinking, for a person to read.
	Reasoning string     `json:"reasoning,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// Ending is set on a reply that the model did not finish as it meant to.
	Ending Ending `json:"ending,omitempty"`
	Native Native `json:"native,omitzero"`
	// Model is the Name of the model that wrote an AI message.
	Model string `json:"model,omitempty"`
	Usage Usage  `json:"usage,omitzero"`
	// Cost is in US dollars, at the price when the reply was written. It is nil if unknown.
	Cost *float64 `json:"cost,omitempty"`
	// Stopped marks the text that had arrived when its run was stopped.
	Stopped bool `json:"stopped,omitempty"`

	// ToolCallID is the ToolCall that a Tool message answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
	// Failed marks an error result.
	Failed bool `json:"failed,omitempty"`

	Extra Extra `json:"additional_kwargs,omitzero"`
}

// Image is a picture in a message.
type Image struct {
	// MediaType is image/png, image/jpeg, image/gif or image/webp.
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Ending is why a reply is not a whole answer.
type Ending string

// The endings of such a reply.
const (
	CutOff  Ending = "length"  // it reached the limit on tokens
	Refused Ending = "refusal" // the model or its provider's filter declined
)

// Native is what a provider wants back with its reply, such as signatures and
// reasoning items. It only adds to the message: Text and ToolCalls are the
// truth, and may have been changed since.
type Native struct {
	// Origin names who wrote Data. No one else is sent it.
	Origin string          `json:"origin"`
	Data   json.RawMessage `json:"data"`
}

// Retry is an attempt at a reply that failed, and what followed it.
type Retry struct {
	Error string `json:"error"`
	// Next is the model that was tried after Wait. Fallback says that the failed one was given up on.
	Next     string        `json:"next"`
	Wait     time.Duration `json:"wait,omitempty"`
	Fallback bool          `json:"fallback,omitempty"`
}

// Extra is what Atelier records about a message. No provider receives it.
type Extra struct {
	// Notification is set on a Human message that reports a task's status and
	// that no person wrote.
	Notification *Notification `json:"deepagents_notification,omitempty"`
	// Attached lists the text files that a person sent with the message.
	Attached []Attached `json:"attached,omitempty"`
	// Delegation is set on a result or report that an inline subagent worked on. It is
	// the id of the call under which the subagent's steps are saved.
	Delegation string `json:"delegation,omitempty"`
	// Forked marks the job of a subagent whose earlier messages are a copy of its supervisor's.
	Forked bool `json:"forked,omitempty"`
	// Source is set on a message that the agent's loop wrote for the model.
	Source Source `json:"lc_source,omitempty"`
	// Response is the structured answer that was taken from a reply.
	Response json.RawMessage `json:"structured_response,omitempty"`
	// Estimate is the agent's own count of the request that Usage.Input measures.
	Estimate int `json:"estimated_input_tokens,omitempty"`
	// Rejected marks the error result of a call that did not run because a person said no.
	Rejected bool `json:"rejected,omitempty"`
	// Repeated marks the result of a call that a person had already rejected.
	Repeated bool `json:"repeated,omitempty"`
	// Overtaken marks the error result of a call that new input closed.
	Overtaken bool `json:"overtaken,omitempty"`
	// InDoubt marks the error result of a call that was cut off, and may have taken effect.
	InDoubt bool `json:"in_doubt,omitempty"`
	// Edited is the JSON of the arguments that a person gave the call in place of the model's.
	Edited string `json:"edited_args,omitempty"`
	// SavedAs is the thread's file that has the whole of a result, of which Text is a preview.
	SavedAs string `json:"saved_as,omitempty"`
	// Took is how long a tool ran, without its pauses and any stretch that a crash cut off.
	Took time.Duration `json:"took,omitempty"`
	// Retries lists the attempts that failed before this reply.
	Retries []Retry `json:"retries,omitempty"`
	// Client holds the additional_kwargs that an API's client sent.
	Client map[string]json.RawMessage `json:"client,omitempty"`
}

// Attached is a text file that came with a message.
type Attached struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	// At is the byte of the message's Text at which what it says of the file begins.
	At int `json:"at"`
	// Path is where the file is among the thread's. Without one, the Text quotes it.
	Path string `json:"path,omitempty"`
}

// Source is what wrote a message that is neither a person's nor a model's.
type Source string

// The sources of a message.
const (
	FromSummary        Source = "summarization"   // it stands in for older messages
	FromResponseFormat Source = "response_format" // it says why an answer was not accepted
	FromLimit          Source = "limit"           // it says why the agent was ended before it had finished
	FromSystem         Source = "system"          // an API's client sent it as a system message
)

// Spoken reports whether a person, or a subagent's supervisor, wrote the message.
func (m *Message) Spoken() bool {
	return m.Role == Human && m.Extra.Notification == nil && m.Extra.Source == ""
}

// Notification identifies a task's change of status.
type Notification struct {
	TaskID string `json:"task_id"`
	Agent  string `json:"agent_name"`
	// Status is success, error, timeout, waiting, cancelled or corrected.
	Status string `json:"status"`
	RunID  string `json:"run_id"`
}

// ToolCall is a model's wish to run a tool.
type ToolCall struct {
	// ID is unique within its message. The agent fills in a missing or repeated one.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Args is a JSON object. A model may leave other text here: the agent then
	// moves it to Malformed, and gives the call an error result.
	Args      json.RawMessage `json:"args"`
	Malformed string          `json:"malformed,omitempty"`
}

// Usage counts the tokens of one model call.
type Usage struct {
	// Input counts the whole prompt, CacheRead and CacheWrite included.
	Input int `json:"input_tokens"`
	// Output counts the whole reply, Reasoning included.
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_tokens,omitempty"`
	CacheWrite int `json:"cache_write_tokens,omitempty"`
	Reasoning  int `json:"reasoning_tokens,omitempty"`
}
