package engine

import (
	"encoding/json"
	"time"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/llm"
)

// Thread is one conversation.
type Thread struct {
	ID string
	// Agent is the agent of the latest run, and the default for the next.
	Agent string
	// Title is the start of the first message, until the thread is renamed.
	Title  string
	Status ThreadStatus
	// Error is why the last run failed, while Status is ThreadFailed.
	Error string
	// TimedOut says that the failure was a time-out.
	TimedOut bool
	// Unseen says that a root thread has finished or failed since MarkSeen.
	Unseen bool
	// Schedule is the ID of the agent's schedule that started the thread, if one did.
	Schedule string
	// ParentID is the supervisor's thread, if this thread is a task.
	ParentID string
	// Metadata is the creator's. A task's has parent_thread_id and subagent_name.
	Metadata map[string]json.RawMessage
	// Context is that of the last input, and the default for the next.
	Context   graph.RunContext
	CreatedAt time.Time
	UpdatedAt time.Time
}

// ThreadStatus is what a thread is doing.
type ThreadStatus string

// The statuses of a thread.
const (
	ThreadIdle    ThreadStatus = "idle"
	ThreadBusy    ThreadStatus = "busy"    // a run is active or queued
	ThreadWaiting ThreadStatus = "waiting" // for a person's answer
	ThreadStopped ThreadStatus = "stopped" // the last run was stopped
	ThreadFailed  ThreadStatus = "error"   // the last run failed or timed out
)

// Run is one execution on a thread.
type Run struct {
	ID       string
	ThreadID string
	Agent    string
	Cause    Cause
	Status   RunStatus
	// Stopping is set from a stop until the run has ended.
	Stopping bool
	Error    string
	// Metadata and Options are those of the Order that made it.
	Metadata  map[string]json.RawMessage
	Options   json.RawMessage
	CreatedAt time.Time
	StartedAt time.Time // zero while queued
	EndedAt   time.Time
}

// Cause is why a run was made.
type Cause string

// The causes of a run.
const (
	CauseInput    Cause = "input"
	CauseAnswer   Cause = "answer"
	CauseContinue Cause = "continue"
	CauseFork     Cause = "fork"
	CauseWake     Cause = "wake"     // a notification reached an idle thread
	CauseSchedule Cause = "schedule" // a schedule's time came
)

// RunStatus is how far a run is.
type RunStatus string

// The statuses of a run.
const (
	RunPending RunStatus = "pending"
	RunRunning RunStatus = "running"
	RunSuccess RunStatus = "success"
	RunPaused  RunStatus = "paused" // ended with a request pending
	RunStopped RunStatus = "stopped"
	RunFailed  RunStatus = "error"
	// RunTimedOut was stopped at its agent's Timeout.
	RunTimedOut RunStatus = "timeout"
	// RunRolledBack appears only in an event, since the run is then gone.
	RunRolledBack RunStatus = "rolled_back"
)

// Ended reports whether the run will do nothing more.
func (s RunStatus) Ended() bool { return s != RunPending && s != RunRunning }

// Failed reports whether the run ended with an Error: by a failure or a time-out.
func (s RunStatus) Failed() bool { return s == RunFailed || s == RunTimedOut }

// Conversation is an agent's messages as a person reads them: each tool call
// with its result, and each inline subagent's conversation under its call.
type Conversation struct {
	Agent   string
	Entries []Entry
	// Earlier counts the messages before the first entry, if the limit has left any out.
	Earlier int
	// Calls is the step that has not ended, if there is one.
	Calls []Call
	// Todos is the agent's plan, if it keeps one.
	Todos []agent.Todo
	// Queued holds messages whose runs have not started. A subagent has none.
	Queued []llm.Message
	// Usage is set for a subagent: what it and those inside it have used under its call.
	Usage Usage
	// Cursor is the last event that the conversation reflects.
	Cursor int64
}

// Entry is a person's message, a notification, a message that the agent's loop
// wrote, such as the summary of all before it, or a reply with its tool calls.
type Entry struct {
	Message llm.Message
	// Streaming marks a reply that is still arriving, or being asked for again.
	Streaming bool
	Tools     []ToolUse
	// Subagent is the conversation of an agent that ran as a node of a graph.
	// Until that ends, Call is the node's and Message only stands in for its report.
	Subagent *Conversation
	Call     *Call
}

// ToolUse is a tool call and what came of it.
type ToolUse struct {
	llm.ToolCall
	Status CallStatus
	// Progress is what a running tool last said of itself.
	Progress string
	// Edited is what a person put in place of Args, and so what the tool ran with.
	Edited json.RawMessage
	// Result is nil until the model has been given one.
	Result *llm.Message
	// Subagent is the conversation of the inline subagent that the call ran.
	Subagent *Conversation
}

// Call is one node execution.
type Call struct {
	ID   string
	Node string
	// Label is the tool's name, for a tool call.
	Label  string
	Status CallStatus
	// Progress is what a running call last said of itself. Only a Conversation has it.
	Progress string
}

// CallStatus is how far a call is.
type CallStatus string

// The statuses of a call.
const (
	CallOpen    CallStatus = "open" // unfinished, and no run is working on it
	CallRunning CallStatus = "running"
	CallWaiting CallStatus = "waiting"
	CallDone    CallStatus = "done"
	CallFailed  CallStatus = "failed"
)
