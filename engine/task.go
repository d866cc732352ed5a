package engine

import "time"

// Task is a subagent in the background. Its ID is its thread's.
type Task struct {
	ID       string
	ParentID string
	Agent    string
	// Title is the start of the task's description.
	Title  string
	Status TaskStatus
	Error  string
	// Remote names the graph and the server of a task that runs elsewhere. Trouble
	// says what holds it up, such as an outage, whatever its status.
	Remote, Trouble string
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
	TaskTimedOut  TaskStatus = "timeout"
	TaskCancelled TaskStatus = "cancelled"
)

// Ended reports whether the task will do nothing more, unless it gets new input.
func (s TaskStatus) Ended() bool { return s == TaskSuccess || s.Failed() || s == TaskCancelled }

// Failed reports whether the task ended with an Error: by a failure or a time-out.
func (s TaskStatus) Failed() bool { return s == TaskFailed || s == TaskTimedOut }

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
