package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/engine/tool"
)

// tasksFolder has a read-only folder for each of the thread's tasks.
const tasksFolder = "/tasks"

// maxListed bounds the files that a task's report names.
const maxListed = 20

// toolChange names the change of a file tool, as FileChange.Name.
const toolChange = "tool"

// fileCall is one use of a file tool, on the path that its arguments name.
type fileCall struct {
	tool.Call
	tool    *fileTool
	agent   *Agent
	runtime runtime
	path    string
	// tree is for reading.
	tree files.Backend
	// mounts are the folders of the tree that are not in its root's backend.
	mounts []string
	// tasks has the tasks' files by where they are mounted, and workers their agents.
	tasks   map[string]files.Backend
	workers map[string]*Agent
	// disks is nil until a rule needs it.
	disks *diskMap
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
	c.tree = c.treeOn(c.runtime.stores(a))
	return c, err
}

// reader reads the agent's files outside any tool call, without its tasks' files.
func (a *Agent) reader(runtime runtime, stores host.Stores) *fileCall {
	c := &fileCall{tool: &fileTool{ops: reads}, agent: a, runtime: runtime}
	c.tree = c.treeOn(stores)
	return c
}

func (c *fileCall) treeOn(stores host.Stores) files.Backend {
	base, mounts := c.agent.layout(c.runtime, stores)
	maps.Copy(mounts, c.tasks)
	c.mounts = slices.Collect(maps.Keys(mounts))
	return files.Route(base, mounts)
}

// mountTasks shows each task's files, if the agent or an inline caller can start one.
func (c *fileCall) mountTasks(ctx context.Context) error {
	inline := c.runtime.inline(c.agent)
	if !slices.ContainsFunc(inline, func(a *Agent) bool { return a.reaches("start_async_task") }) {
		return nil
	}
	tasks, err := c.runtime.Tasks.List(ctx)
	c.tasks, c.workers = map[string]files.Backend{}, map[string]*Agent{}
	for _, task := range tasks {
		at, own := path.Join(tasksFolder, task.ID), files.Stored(c.runtime.Files.TaskFiles(task.ID), "/")
		if worker := inline[0].member(task.Agent); worker != nil {
			if c.workers[at] = worker; worker.config.Workspace != "" {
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
		if !under(name, shelves...) {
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

func (c *fileCall) onDisk(name string) bool {
	return c.agent.workspace(c.runtime) != "" && !under(name, memoriesFolder) && !under(name, shelves...)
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
		text, err = c.runtime.Files.ChangeFiles(host.FileChange{
			CallID: c.ID, Name: toolChange, Owner: c.runtime.owner(c.agent), Acting: true,
			Make: func(stores host.Stores) (string, error) { return apply(c.treeOn(stores)) },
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
