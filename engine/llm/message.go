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

	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// Model is the Name of the model that wrote an AI message.
	Model string `json:"model,omitempty"`
	Usage Usage  `json:"usage,omitzero"`
	// Stopped marks the text that had arrived when its run was stopped.
	Stopped bool `json:"stopped,omitempty"`

	// ToolCallID is the ToolCall that a Tool message answers.
	ToolCallID string `json:"tool_call_id,omitempty"`
	// Failed marks an error result.
	Failed bool `json:"failed,omitempty"`

	Extra Extra `json:"additional_kwargs,omitzero"`
}

// Extra is what Atelier records about a message. No provider receives it.
type Extra struct {
	// Notification is set on a Human message that reports a task's status and
	// that no person wrote.
	Notification *Notification `json:"deepagents_notification,omitempty"`
	// Delegation is set on a result that an inline subagent worked on. It is
	// the id of the call under which the subagent's steps are saved.
	Delegation string `json:"delegation,omitempty"`
	// Took is how long a tool's last attempt ran.
	Took time.Duration `json:"took,omitempty"`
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
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}
