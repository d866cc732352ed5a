package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"atelier/engine/internal/host"
	"atelier/engine/internal/jsontext"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

type taskArgs struct {
	TaskID string `json:"task_id" jsonschema:"The full id that start_async_task gave."`
}

func (a *Agent) taskTools() []tool.Tool {
	background := slices.DeleteFunc(slices.Clone(a.config.Subagents), func(s Subagent) bool { return !s.Async })
	if len(background) == 0 {
		return nil
	}
	tools := []tool.Tool{
		jobTool("start_async_task",
			"Start a subagent in the background and get its task id at once. Tell the person the full id, then end your turn: "+
				"a notification will reach you when the task finishes or needs a person, so do not poll.",
			background, a.startTask),
		tool.New("check_async_task", "Get a task's status now, with its result if it has finished. Use it when the person asks.", checkTask),
		a.updateTool(),
		tool.New("cancel_async_task", "Stop a task for good, with its queued work and its requests. What its tools have already done stays done.", cancelTask),
		tool.New("list_async_tasks", "List the tasks of this conversation with their full ids and present statuses.", listTasks),
	}
	for i := range tools {
		tools[i].Idempotent = true // see Tasks
	}
	return tools
}

func (a *Agent) startTask(ctx context.Context, callID string, sub Subagent, description string) (string, error) {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return "", err
	}
	input, err := jobInput(ctx, sub, description)
	if err != nil {
		return "", err
	}
	shelved, err := a.shelvedFiles(runtime, sub)
	if err != nil {
		return "", err
	}
	var chain []string
	for _, link := range append(runtime.chain(a), sub.Agent) {
		chain = append(chain, link.Name())
	}
	id, err := runtime.Tasks.Start(ctx, callID, chain, sub.Agent.remote, description, append(input, shelved...))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Started task %s with %s. You will be notified when it finishes or needs a person.", id, sub.Agent.Name()), nil
}

// findTask matches an id exactly, and lists the real ones when it cannot.
func findTask(ctx context.Context, id string) (host.Tasks, host.TaskSummary, error) {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return nil, host.TaskSummary{}, err
	}
	all, err := runtime.Tasks.List(ctx)
	if err != nil {
		return nil, host.TaskSummary{}, err
	}
	id = strings.TrimSpace(id)
	if at := slices.IndexFunc(all, func(t host.TaskSummary) bool { return t.ID == id }); at >= 0 {
		return runtime.Tasks, all[at], nil
	}
	return nil, host.TaskSummary{}, fmt.Errorf("no task has the id %q. A label, a shortened id or a run id will not do: use a full task id. This conversation has %s", id, describeTasks(all))
}

func describeTasks(tasks []host.TaskSummary) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%d task", len(tasks))
	if len(tasks) != 1 {
		text.WriteByte('s')
	}
	for _, t := range tasks {
		fmt.Fprintf(&text, "\n- %s %s %s: %s", t.ID, t.Agent, t.Status, t.Title)
	}
	return text.String()
}

func checkTask(ctx context.Context, args taskArgs) (string, error) {
	tasks, task, err := findTask(ctx, args.TaskID)
	if err != nil {
		return "", err
	}
	report, err := tasks.Report(ctx, task.ID)
	if err != nil {
		return "", err
	}
	switch report.Status {
	case "pending":
		report.Note = "It is queued until a worker slot is free."
	case "waiting":
		report.Note = host.Advice["waiting"]
	}
	text, err := json.Marshal(report)
	return jsontext.Plain(text), err
}

func (a *Agent) updateTool() tool.Tool {
	return tool.Tool{
		ToolSpec: llm.ToolSpec{
			Name: "update_async_task",
			Description: "Send a task a correction or a follow-up. It keeps its id and its history, and works again even if it had ended. " +
				"This supersedes any request that the task has put to a person, and never approves one.",
			Parameters: json.RawMessage(`{"type":"object","required":["task_id","message"],"additionalProperties":false,"properties":{` +
				`"task_id":{"type":"string","description":"The full id that start_async_task gave."},` +
				`"message":{"type":"string","minLength":1,"description":"The new instructions."}}}`),
		},
		Run: a.updateTask,
	}
}

func (a *Agent) updateTask(ctx context.Context, call tool.Call) (tool.Result, error) {
	var args struct {
		taskArgs
		Message string `json:"message"`
	}
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return tool.Result{}, err
	}
	tasks, task, err := findTask(ctx, args.TaskID)
	if err != nil {
		return tool.Result{}, err
	}
	strategy := UpdateInterrupt
	if slices.ContainsFunc(a.config.Subagents, func(s Subagent) bool {
		return s.Agent.Name() == task.Agent && s.UpdateStrategy == UpdateEnqueue
	}) {
		strategy = UpdateEnqueue
	}
	if err := tasks.Update(ctx, call.ID, task.ID, args.Message, string(strategy)); err != nil {
		return tool.Result{}, err
	}
	outcome := "It starts a new run with your message."
	switch busy := task.Status == "running" || task.Status == "pending"; {
	case task.Status == "waiting":
		outcome = "Its request to a person is superseded, and it starts a new run with your message."
	case busy && strategy == UpdateEnqueue:
		outcome = "Your message is queued behind its current run."
	case busy:
		outcome = "Its current run stops, and a new one starts with your message."
	}
	return tool.Result{Text: fmt.Sprintf("Updated task %s. %s", task.ID, outcome)}, nil
}

func cancelTask(ctx context.Context, args taskArgs) (string, error) {
	tasks, task, err := findTask(ctx, args.TaskID)
	if err != nil {
		return "", err
	}
	if err := tasks.Cancel(ctx, task.ID); err != nil {
		return "", err
	}
	report, err := tasks.Report(ctx, task.ID)
	if err != nil {
		return "", err
	}
	if report.Status != "cancelled" {
		return "", fmt.Errorf("task %s was not cancelled: its status is %s", task.ID, report.Status)
	}
	return strings.TrimSpace(fmt.Sprintf("Cancelled task %s. This undoes nothing that its tools had already done. %s", task.ID, report.Trouble)), nil
}

type listArgs struct {
	Filter string `json:"status_filter,omitempty" jsonschema:"One of running, pending, waiting, success, error, timeout, cancelled or all. The default is all."`
}

func listTasks(ctx context.Context, args listArgs) (string, error) {
	if !slices.Contains([]string{"", "all", "running", "pending", "waiting", "success", "error", "timeout", "cancelled"}, args.Filter) {
		return "", fmt.Errorf("status_filter cannot be %q: use running, pending, waiting, success, error, timeout, cancelled or all", args.Filter)
	}
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return "", err
	}
	tasks, err := runtime.Tasks.List(ctx)
	if args.Filter != "" && args.Filter != "all" {
		tasks = slices.DeleteFunc(tasks, func(t host.TaskSummary) bool { return t.Status != args.Filter })
	}
	return describeTasks(tasks), err
}
