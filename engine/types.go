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
	// Title is the start of the first message.
	Title  string
	Status ThreadStatus
	// Error is why the last run failed, while Status is ThreadFailed.
	Error string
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
	ThreadFailed  ThreadStatus = "error"   // the last run failed
)

// Run is one execution on a thread.
type Run struct {
	ID       string
	ThreadID string
	Agent    string
	Cause    Cause
	Status   RunStatus
	// Stopping is set from a stop until the run has ended.
	Stopping  bool
	Error     string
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
	CauseWake     Cause = "wake" // a notification reached an idle thread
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
	// RunRolledBack appears only in an event, since the run is then gone.
	RunRolledBack RunStatus = "rolled_back"
)

// Ended reports whether the run will do nothing more.
func (s RunStatus) Ended() bool { return s != RunPending && s != RunRunning }

// Request is a pause that waits for a person.
type Request struct {
	ID       string
	ThreadID string
	// RootID is the top thread: ThreadID itself, unless a task asks.
	RootID string
	// CallID is the call that asks. A breakpoint has none.
	CallID string
	// Agents is the chain of delegation, from the root thread's agent to the one that asks.
	Agents []string
	// Value is any JSON. The built-in requests are objects with a "type": see
	// agent.Review, agent.ApprovalRequest, graph.Breakpoint and graph.UnknownOutcome.
	Value json.RawMessage
	// Schema is the JSON Schema that an answer must fit.
	Schema    json.RawMessage
	Status    RequestStatus
	Answer    json.RawMessage
	CreatedAt time.Time
	ClosedAt  time.Time
}

// RequestStatus is what became of a request.
type RequestStatus string

// The statuses of a request.
const (
	RequestPending    RequestStatus = "pending"
	RequestAnswered   RequestStatus = "answered"
	RequestSuperseded RequestStatus = "superseded" // by new input, a fork or a changed tool
	RequestCancelled  RequestStatus = "cancelled"  // with its task or its run
)

// Checkpoint is a saved point in a thread's history.
type Checkpoint struct {
	ID       string
	ParentID string
	RunID    string
	// Namespace is empty for the thread's own agent, and set inside an inline subagent.
	Namespace string
	Agent     string
	Step      int
	Source    graph.Source
	// Next lists the calls of the step that starts here. It is empty at an end.
	Next []graph.Target
	// Head marks where the thread stands now.
	Head      bool
	CreatedAt time.Time
}

// Snapshot is the state at a checkpoint.
type Snapshot struct {
	Checkpoint
	// State is as the checkpoint saved it. When the snapshot is of the thread's
	// present, it also has the results of the calls that have finished since.
	State graph.State
}

// Conversation is an agent's messages as a person reads them: each tool call
// with its result, and each inline subagent's conversation under its call.
type Conversation struct {
	Agent   string
	Entries []Entry
	// Earlier counts the entries left out before the first.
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
	// Result is nil until Status is CallDone or CallFailed.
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

// Event is an entry in a thread's log.
type Event struct {
	// ID counts from 1 within the thread, without gaps.
	ID   int64     `json:"-"`
	Type EventType `json:"-"`
	At   time.Time `json:"-"`

	// Subject is the id of the run, checkpoint, call, request or task that the event is about.
	Subject string `json:"subject"`
	// Namespace is set for what happens inside an inline subagent.
	Namespace string `json:"ns,omitempty"`
	// Status is the subject's new status.
	Status string `json:"status,omitempty"`
	Node   string `json:"node,omitempty"`
	Label  string `json:"label,omitempty"`
	Error  string `json:"error,omitempty"`
	// MessageID is the reply that Chunks add to, or that a retry withdraws.
	MessageID string      `json:"message,omitempty"`
	Model     string      `json:"model,omitempty"`
	Chunks    []llm.Chunk `json:"chunks,omitempty"`
	Retry     *llm.Retry  `json:"retry,omitempty"`
	Progress  string      `json:"progress,omitempty"`
}

// EventType says what an event's Subject is, and what happened to it.
type EventType string

// The types of event.
const (
	EventRun        EventType = "run"        // a run has a new RunStatus
	EventCheckpoint EventType = "checkpoint" // a checkpoint was saved
	EventCall       EventType = "call"       // a call has a new CallStatus
	EventTokens     EventType = "tokens"     // a call's reply grew
	EventRetry      EventType = "retry"      // a call's reply failed, and is asked for again
	EventProgress   EventType = "progress"   // a call says how far it has come
	EventRequest    EventType = "request"    // a request has a new RequestStatus
	EventTask       EventType = "task"       // a task of this thread has a new TaskStatus
)

// Task is a subagent in the background. Its ID is its thread's.
type Task struct {
	ID       string
	ParentID string
	Agent    string
	// Title is the start of the task's description.
	Title  string
	Status TaskStatus
	Error  string
	// Runs counts the task's runs, and RunID is the latest.
	Runs  int
	RunID string
	// Decision is what a person last decided on the task's present instructions.
	Decision  Decision
	CreatedAt time.Time
	UpdatedAt time.Time
}

// TaskStatus is how far a task is.
type TaskStatus string

// The statuses of a task.
const (
	TaskPending   TaskStatus = "pending" // queued for lack of a worker slot
	TaskRunning   TaskStatus = "running"
	TaskWaiting   TaskStatus = "waiting"
	TaskSuccess   TaskStatus = "success"
	TaskFailed    TaskStatus = "error"
	TaskCancelled TaskStatus = "cancelled"
)

// Ended reports whether the task will do nothing more, unless it gets new input.
func (s TaskStatus) Ended() bool { return s == TaskSuccess || s == TaskFailed || s == TaskCancelled }

// Decision sums up a person's say in a task.
type Decision string

// The decisions that a task can show.
const (
	NeverAsked Decision = "never asked"
	Undecided  Decision = "undecided" // asked, and not answered
	Approved   Decision = "approved"
	Rejected   Decision = "rejected"
	Answered   Decision = "answered" // with something other than yes or no
)
