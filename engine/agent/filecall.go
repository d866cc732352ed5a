package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

// tasksFolder has a read-only folder for each of the thread's tasks.
const tasksFolder = "/tasks"

// maxListed bounds the files that a task's report names.
const maxListed = 20

// toolChange names the change of a file tool, as FileChange.Name.
const toolChange = "tool"

var errDenied = errors.New("a rule denies you this. Do not try another way to it")

// fileCall is one use of a file tool, on the path that its arguments name.
type fileCall struct {
	tool.Call
	tool    *fileTool
	agent   *Agent
	runtime Runtime
	path    string
	// tree is for reading.
	tree files.Backend
	// tasks has the tasks' files by where they are mounted, and taskRules their agents' rules.
	tasks     map[string]files.Backend
	taskRules map[string][]files.Rule
}

func (a *Agent) newFileCall(ctx context.Context, t *fileTool, call tool.Call) (_ *fileCall, err error) {
	c := &fileCall{Call: call, tool: t, agent: a}
	var args struct {
		File   string `json:"file_path"`
		Folder string `json:"path"`
	}
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return nil, fmt.Errorf("invalid arguments: %w", err)
	}
	if c.path, err = files.Clean(cmp.Or(args.File, args.Folder)); err != nil {
		return nil, err
	}
	if c.runtime, err = runtimeOf(ctx); err != nil {
		return nil, err
	}
	err = c.mountTasks(ctx)
	c.tree = c.treeOn(c.runtime.Files.Stores(c.runtime.owner(a)))
	return c, err
}

func (c *fileCall) treeOn(stores Stores) files.Backend {
	base, mounts := c.agent.layout(c.runtime, stores)
	maps.Copy(mounts, c.tasks)
	return files.Route(base, mounts)
}

// mountTasks shows each task's files, if the agent or an inline caller can start one.
func (c *fileCall) mountTasks(ctx context.Context) error {
	inline := c.runtime.inline(c.agent)
	if !slices.ContainsFunc(inline, func(a *Agent) bool { return a.reaches("start_async_task") }) {
		return nil
	}
	tasks, err := c.runtime.Tasks.List(ctx)
	c.tasks, c.taskRules = map[string]files.Backend{}, map[string][]files.Rule{}
	for _, task := range tasks {
		at, own := path.Join(tasksFolder, task.ID), files.Stored(c.runtime.Files.TaskFiles(task.ID), "/")
		if worker := inline[0].member(task.Agent); worker != nil {
			if c.taskRules[at] = worker.config.Permissions; worker.config.Workspace != "" {
				own = files.Disk(worker.config.Workspace)
			}
		}
		c.tasks[at] = files.ReadOnly(own)
	}
	return err
}

// member returns the agent of a name, among this one and all below it.
func (a *Agent) member(name string) *Agent {
	if a.Name() == name {
		return a
	}
	for _, sub := range a.config.Subagents {
		if found := sub.Agent.member(name); found != nil {
			return found
		}
	}
	return nil
}

// TaskFilePaths lists the files that a task made in its state, at the paths where its supervisor finds them.
func TaskFilePaths(taskID string, s graph.State) (paths []string) {
	all, _ := Files.Get(s) // a graph of one's own may keep something else under the key
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !under(name, resultsFolder, historyFolder) {
			paths = append(paths, path.Join(tasksFolder, taskID, name))
		}
	}
	if more := len(paths) - maxListed; more > 0 {
		return append(paths[:maxListed], fmt.Sprintf("and %d more", more))
	}
	return paths
}

func under(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		_, inside := files.Within(folder, name)
		return inside
	})
}

func (c *fileCall) ruled() bool {
	for _, rules := range c.taskRules {
		if len(rules) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(c.runtime.chain(c.agent), func(a *Agent) bool { return len(a.config.Permissions) > 0 })
}

// modeAt returns the strictest of what each agent's rules say of the call's
// operation on a path, under every name that the path has.
func (c *fileCall) modeAt(name string) files.Mode {
	mode, op := files.Allow, c.tool.op
	// What was moved out of the conversation stays as readable as it was there.
	if !c.ruled() || (op == files.Read && under(name, resultsFolder, historyFolder)) {
		return mode
	}
	names := []string{name}
	// A link that cannot be followed cannot be used either, only deleted.
	for _, alias := range [][2]string{{name, ""}, {path.Dir(name), path.Base(name)}} {
		if target, err := c.tree.Resolve(alias[0]); err == nil {
			names = append(names, path.Join(target, alias[1]))
		}
	}
	for _, name := range names {
		for at, rules := range c.taskRules {
			if inner, inside := files.Within(at, name); inside {
				names, mode = append(names, inner), files.Stricter(mode, files.Decide(rules, op, inner))
			}
		}
	}
	for _, link := range c.runtime.chain(c.agent) {
		for _, name := range names {
			mode = files.Stricter(mode, files.Decide(link.config.Permissions, op, name))
		}
	}
	return mode
}

// mode returns what the rules say of the call. To delete a folder is to delete all that is in it.
func (c *fileCall) mode() (files.Mode, error) {
	mode := c.modeAt(c.path)
	if c.tool.spec.Name != "delete" || !c.ruled() {
		return mode, nil
	}
	if entry, _ := c.tree.Stat(c.path); !entry.Dir { // an error is the deletion's to report
		return mode, nil
	}
	err := files.Walk(c.tree, c.path, func(name string, _ files.Entry) error {
		mode = files.Stricter(mode, c.modeAt(name))
		return nil
	})
	return mode, err
}

// permitted refuses what is denied. A call that asks has been reviewed by now.
func (c *fileCall) permitted() error {
	mode, err := c.mode()
	if mode == files.Deny {
		return errDenied
	}
	return err
}

// ruleAsks reports whether a rule on paths gates a call, and why that is in doubt.
func (a *Agent) ruleAsks(ctx context.Context, call llm.ToolCall) (_ bool, doubt error) {
	t := a.fileTool(call.Name)
	if t == nil {
		return false, nil
	}
	c, err := a.newFileCall(ctx, t, tool.Call{Args: call.Args})
	if c == nil { // its path is refused
		return false, nil
	}
	mode, modeErr := c.mode()
	doubt = errors.Join(err, modeErr)
	return mode == files.Ask || doubt != nil, doubt
}

func (c *fileCall) onDisk(name string) bool {
	return c.agent.workspace(c.runtime) != "" && !under(name, memoriesFolder, resultsFolder, historyFolder)
}

// change makes the call's one change. On disk it is an effect that can be cut
// off. In the database it commits together with its result.
func (c *fileCall) change(ctx context.Context, apply func(files.Backend) (string, error)) (tool.Result, error) {
	if err := c.permitted(); err != nil {
		return tool.Result{}, err
	}
	var text string
	var err error
	if c.onDisk(c.path) {
		text, err = graph.Attempt(ctx, c.tool.spec.Name, c.Args, json.RawMessage(`{"type":"string"}`), func() (string, error) { return apply(c.tree) })
	} else {
		text, err = c.runtime.Files.ChangeFiles(FileChange{
			CallID: c.ID, Name: toolChange, Owner: c.runtime.owner(c.agent), Acting: true,
			Make: func(stores Stores) (string, error) { return apply(c.treeOn(stores)) },
		})
	}
	return tool.Result{Text: text}, err
}

// madeChange returns the result of a file tool whose change was saved, but whose call was cut off.
func (a *Agent) madeChange(ctx context.Context, call *graph.Call) (result string, found bool, _ error) {
	runtime, err := runtimeOf(ctx)
	if err != nil || !a.usesFiles(call) {
		return "", false, err
	}
	return runtime.Files.FileReceipt(call.ID, toolChange)
}
