package engine

import (
	"context"
	"errors"
	"time"

	"atelier/models"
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
	// Remote names the graph and the server of a task that runs elsewhere. Trouble
	// says what holds it up, such as an outage, whatever its status.
	Remote, Trouble string
	// Runs counts the task's runs, and RunID is the latest.
	Runs  int
	RunID string
	// Decision is what a person last decided on the task's present instructions.
	Decision  TaskDecision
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

// TaskDecision sums up a person's say in a task.
type TaskDecision string

// The decisions that a task can show.
const (
	NeverAsked TaskDecision = "never asked"
	Undecided  TaskDecision = "undecided" // asked, and not answered
	Approved   TaskDecision = "approved"
	Rejected   TaskDecision = "rejected"
	Answered   TaskDecision = "answered" // with something other than yes or no
)

// Tasks returns a thread's own tasks, oldest first.
func (e *Engine) Tasks(ctx context.Context, threadID string) ([]Task, error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return nil, err
	}
	rows, err := r.Tasks(t.ID)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.Task) (Task, error) { return taskOf(row), nil })
}

// Task returns a task by its id. Send corrects it, and Stop cancels it.
func (e *Engine) Task(ctx context.Context, id string) (Task, error) {
	row, err := findTask(e.db.Read(ctx), id)
	return taskOf(row), err
}

func findTask(r models.Reader, id string) (models.Task, error) {
	row, err := r.Task(id)
	if errors.Is(err, models.ErrNotFound) {
		return row, notFound("there is no task %q: use the full id from its supervisor's list", id)
	}
	return row, err
}

func taskOf(row models.Task) Task {
	task := Task{
		ID: row.UUID, ParentID: row.ParentUUID, Agent: row.Agent, Title: row.Title, Status: TaskStatus(row.TaskStatus),
		Runs: row.Runs, RunID: row.LastRun, Decision: TaskDecision(row.Decision), CreatedAt: row.Created.Time(), UpdatedAt: row.Updated.Time(),
		Remote: row.Remote, Trouble: row.Trouble,
	}
	if task.Status.Failed() {
		task.Error = row.Error
	}
	return task
}
