package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"atelier/engine/agent"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/llm"
	"atelier/models"
)

// statusCorrected is the status in the notification of a person's correction.
const statusCorrected = "corrected"

// parentKey names the supervisor's thread in a task's metadata.
const parentKey = "parent_thread_id"

// settleTask saves a task's thread with the task status that follows from it. A
// change is logged on the supervisor's thread, and mailed if it is news.
func (c *change) settleTask(t models.Thread) error {
	status, err := c.taskStatus(t)
	if err != nil {
		return err
	}
	changed := status != TaskStatus(t.TaskStatus)
	t.TaskStatus = string(status)
	if err := c.SaveThread(t); err != nil || !changed {
		return err
	}
	if err := c.settleRemote(t); err != nil {
		return err
	}
	parent, err := c.Thread(t.ParentID)
	if err != nil {
		return err
	}
	if err := c.emit(parent, 0, Event{Type: EventTask, Subject: t.UUID, Status: t.TaskStatus, Label: t.Agent}); err != nil {
		return err
	}
	if (status == TaskWaiting || status.Ended()) && t.CancelledBy != bySupervisor {
		run, err := c.LastRun(t.ID)
		if err != nil && !errors.Is(err, models.ErrNotFound) { // its only run may have been rolled back
			return err
		}
		report, err := c.engine.report(c.Reader, t)
		if err != nil {
			return err
		}
		if err := c.notify(t, run, t.TaskStatus, report); err != nil {
			return err
		}
	}
	if parent.ParentID == 0 {
		return nil
	}
	return c.settle(parent.ID) // a task's status depends on its own tasks'
}

func (c *change) taskStatus(t models.Thread) (TaskStatus, error) {
	switch status := ThreadStatus(t.Status); {
	case t.ActiveRunID != 0:
		return TaskRunning, nil
	case status == ThreadBusy:
		return TaskPending, nil
	case status == ThreadWaiting:
		return TaskWaiting, nil
	case status == ThreadFailed && RunStatus(t.Outcome) == RunTimedOut:
		return TaskTimedOut, nil
	case status == ThreadFailed:
		return TaskFailed, nil
	case t.CancelledBy != "" && TaskStatus(t.TaskStatus) == TaskCancelled: // even if a person revives a task below it
		return TaskCancelled, nil
	}
	live, err := c.HasTaskIn(t.ID, string(TaskPending), string(TaskRunning), string(TaskWaiting))
	switch {
	case live:
		return TaskRunning, err
	case ThreadStatus(t.Status) == ThreadStopped:
		return TaskCancelled, err
	default:
		return TaskSuccess, err
	}
}

// report reads what a supervisor may know of a task.
func (e *Engine) report(r models.Reader, t models.Thread) (host.TaskReport, error) {
	report := host.TaskReport{Status: t.TaskStatus, ThreadID: t.UUID, Decision: t.Decision, Trouble: t.Trouble}
	switch TaskStatus(t.TaskStatus) {
	case TaskFailed, TaskTimedOut:
		report.Error = t.Error
	case TaskWaiting:
		pending, err := r.PendingRequests(t.ID)
		for _, request := range pending {
			report.Requests = append(report.Requests, host.TaskRequest{ID: cmp.Or(request.MemberOf, request.UUID), Value: json.RawMessage(request.Value)})
		}
		return report, err
	case TaskSuccess:
		at, err := e.checkpointAt(r, t, "")
		if err != nil {
			return report, err
		}
		report.Files = agent.TaskFilePaths(t.UUID, at.State)
		report.Result, err = agent.FinalAnswer(at.State)
		return report, err
	case TaskPending, TaskRunning, TaskCancelled:
	}
	return report, nil
}

// notify puts news of a task's run in its supervisor's mailbox, and wakes the
// supervisor if it is at rest. A busy one reads its mail before its next model
// call, and a waiting one after the answer.
func (c *change) notify(task models.Thread, run models.Run, status string, report host.TaskReport) error {
	parent, err := c.Thread(task.ParentID)
	if err != nil {
		return err
	}
	message, err := host.NotificationMessage(llm.Notification{TaskID: task.UUID, Agent: task.Agent, Status: status, RunID: run.UUID}, report)
	if err != nil {
		return err
	}
	writes, err := c.codec(parent).encode(graph.Update{agent.Messages.Add(message)})
	if err != nil {
		return err
	}
	if err := c.CreateNotification(&models.Notification{ThreadID: parent.ID, TaskID: task.ID, Message: writes, Created: models.Now()}); err != nil {
		return err
	}
	if s := ThreadStatus(parent.Status); s == ThreadBusy || s == ThreadWaiting || parent.CancelledBy != "" {
		return c.RebudgetWakeUp(parent.ID, run.BudgetID)
	}
	return c.enqueue(parent, &models.Run{Agent: parent.Agent, Cause: string(CauseWake), Context: run.Context, BudgetID: run.BudgetID})
}

// noteDecision keeps a thread's Decision in step with a request that was raised
// or answered. It stays undecided while another waits.
func (c *change) noteDecision(t models.Thread, request models.Request) error {
	decision := decisionOf(request)
	if decision == "" {
		return nil
	}
	if decision != Undecided {
		pending, err := c.PendingRequests(t.ID)
		if err != nil || slices.ContainsFunc(pending, func(r models.Request) bool { return decisionOf(r) == Undecided }) {
			return err
		}
	}
	return c.SetDecision(t.ID, string(decision))
}

// decisionOf is empty for a request that asks for facts rather than a decision.
func decisionOf(request models.Request) TaskDecision {
	var answer struct {
		Type     agent.DecisionType
		Approved bool
	}
	_ = json.Unmarshal([]byte(request.Answer), &answer) // what has another shape decides nothing
	review, approval := request.Kind == agent.ReviewType, request.Kind == agent.ApprovalType
	switch {
	case request.MemberOf != "", request.Kind == graph.UnknownOutcomeType || request.Kind == agent.ElicitationType || request.Kind == graph.BreakpointType:
		return ""
	case request.Answer == "":
		return Undecided
	case approval && answer.Approved, review && (answer.Type == agent.Approve || answer.Type == agent.Edit):
		return Approved
	case approval, review && answer.Type == agent.Reject:
		return Rejected
	}
	return Answered
}

// Start implements host.Tasks.
func (w *worker) Start(_ context.Context, callID string, names []string, remote host.Remote, description string, input graph.Update) (id string, _ error) {
	last := len(names) - 1
	err := w.write(func(c *change) error {
		if run, err := c.RunByOrigin(callID); !errors.Is(err, models.ErrNotFound) {
			task, threadErr := c.Thread(run.ThreadID)
			id = task.UUID
			return errors.Join(err, threadErr)
		}
		if err := w.permit(c); err != nil {
			return err
		}
		task := models.Thread{Agent: names[last], Delegators: names[:last], ParentID: w.thread.ID, RootID: w.thread.Root(), ParentRunID: w.run.ID, Remote: addressOf(remote)}
		err := c.createThread(&task, map[string]json.RawMessage{
			parentKey:       json.RawMessage(strconv.Quote(w.thread.UUID)),
			"subagent_name": json.RawMessage(strconv.Quote(task.Agent)),
		})
		if err != nil {
			return err
		}
		id, task.Title = task.UUID, oneLine(description, titleLength)
		_, err = c.send(task, Input{Update: input, Context: w.context}, models.Run{Origin: callID, BudgetID: w.run.BudgetID})
		return err
	})
	return id, err
}

// Update implements host.Tasks.
func (w *worker) Update(_ context.Context, callID, taskID, message, strategy string) error {
	return w.write(func(c *change) error {
		if _, err := c.RunByOrigin(callID); !errors.Is(err, models.ErrNotFound) {
			return err
		}
		if err := w.permit(c); err != nil {
			return err
		}
		task, err := findThread(c.Reader, taskID)
		if err != nil {
			return err
		}
		_, err = c.send(task, Input{Text: message, Strategy: Strategy(strategy), Context: w.context}, models.Run{Origin: callID, BudgetID: w.run.BudgetID})
		return err
	})
}

// Cancel implements host.Tasks.
func (w *worker) Cancel(ctx context.Context, taskID string) error {
	return w.engine.stop(ctx, taskID, bySupervisor, w.write)
}

// List implements host.Tasks.
func (w *worker) List(context.Context) ([]host.TaskSummary, error) {
	rows, err := w.read().Tasks(w.thread.ID)
	if err != nil {
		return nil, err
	}
	return convert(rows, func(row models.Task) (host.TaskSummary, error) {
		return host.TaskSummary{ID: row.UUID, Agent: row.Agent, Status: row.TaskStatus, Title: row.Title}, nil
	})
}

// Report implements host.Tasks.
func (w *worker) Report(_ context.Context, taskID string) (report host.TaskReport, _ error) {
	err := w.view(taskID, func(r models.Reader, task models.Thread) (err error) {
		report, err = w.engine.report(r, task)
		return err
	})
	return report, err
}
