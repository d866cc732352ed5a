package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"atelier/engine/files"
	"atelier/engine/graph"
)

// The folders that are never in a workspace on disk.
const (
	memoriesFolder = "/memories"             // in the store that threads share
	resultsFolder  = "/large_tool_results"   // in the thread's state
	attachedFolder = "/attached_files"       // in the thread's state
	historyFolder  = "/conversation_history" // in the thread's state
)

// shelves are the folders in the thread's state that hold what a conversation refers to.
var shelves = []string{resultsFolder, historyFolder, attachedFolder}

// Files is the state key that holds a thread's files, by path. Only the top
// graph's state has it, and its subagents share that one.
var Files = graph.NewMap[files.File]("files")

// FileKeeper keeps the files that are not on disk. It is safe for concurrent use.
type FileKeeper interface {
	// Stores returns the files for reading, by one goroutine. It queries nothing
	// until they are read. Owner is the agent whose memories they are.
	Stores(owner string) Stores
	// TaskFiles does the same for the files in a task's state.
	TaskFiles(taskID string) files.Store
	// ChangeFiles commits what change does together with its result, or nothing
	// if it fails. For a call and name that it has seen, it returns that result
	// and runs nothing.
	ChangeFiles(change FileChange) (string, error)
	// FileReceipt returns the result of such a change, if it was made.
	FileReceipt(callID, name string) (result string, found bool, _ error)
}

// Stores are a thread's own files, and those that last across threads.
type Stores struct{ Thread, Memories files.Store }

// FileChange is a change that a call makes once.
type FileChange struct {
	// Name tells the change from the call's others.
	CallID, Name string
	Owner        string
	// Acting marks a change that the model asked for, which a stop forbids.
	Acting bool
	// Make holds up every other commit while it runs.
	Make func(Stores) (result string, _ error)
}

// inline returns the running agent and those above it on its own thread, outermost first.
func (r Runtime) inline(a *Agent) []*Agent { return r.chain(a)[r.Supervisors:] }

// owner names the agent whose memories a team shares.
func (r Runtime) owner(a *Agent) string { return r.chain(a)[0].Name() }

// stores returns the stores of the running agent a.
func (r Runtime) stores(a *Agent) Stores { return r.Files.Stores(r.owner(a)) }

// workspace returns the folder that has the running agent's files: its own, or
// else its nearest inline caller's. It is "" if they are in the thread's state.
func (a *Agent) workspace(runtime Runtime) string {
	for _, link := range slices.Backward(runtime.inline(a)) {
		if link.config.Workspace != "" {
			return link.config.Workspace
		}
	}
	return ""
}

// layout returns the parts of the running agent's tree, for files.Route.
func (a *Agent) layout(runtime Runtime, stores Stores) (base files.Backend, mounts map[string]files.Backend) {
	mounts = map[string]files.Backend{memoriesFolder: files.Stored(stores.Memories, "/")}
	for _, folder := range shelves {
		mounts[folder] = files.Stored(stores.Thread, folder)
	}
	for _, link := range runtime.inline(a) {
		mountSkills(mounts, link.config.Skills)
		for at, folder := range link.config.Mounts {
			mounts[at] = files.ReadOnly(files.Disk(folder))
		}
	}
	if folder := a.workspace(runtime); folder != "" {
		return files.Disk(folder), mounts
	}
	return files.Stored(stores.Thread, "/"), mounts
}

// FileView is a thread's files, for a person to read.
type FileView struct {
	Tree files.Backend
	// Hides reports a file in a workspace that the agent may not read, such as one with keys.
	Hides func(path string) bool
}

// ViewFiles returns the files of a thread whose agent ends the chain, after its supervisors.
func ViewFiles(chain []*Agent, stores Stores) FileView {
	last := len(chain) - 1
	c := chain[last].reader(Runtime{Delegators: chain[:last], Supervisors: last}, stores)
	return FileView{c.tree, func(path string) bool { return c.onDisk(path) && c.modeAt(path) == files.Deny }}
}

// saveFile puts a text in the thread's state, once however often the call starts.
// The path is under resultsFolder or historyFolder, where every agent can see it.
func saveFile(ctx context.Context, callID, path, text string) error {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return err
	}
	_, err = runtime.Files.ChangeFiles(FileChange{CallID: callID, Name: path + " " + fingerprint([]byte(text)), Make: func(s Stores) (string, error) {
		return "", files.Stored(s.Thread, "/").Write(path, func() ([]byte, error) { return []byte(text), nil })
	}})
	return err
}

// withFiles lets input seed the files, unless the agent has a key of their name.
func withFiles(keys []graph.Key) []graph.Key {
	if slices.ContainsFunc(keys, func(k graph.Key) bool { return k.Name() == Files.Name() }) {
		return keys
	}
	return append(keys, Files)
}

func (a *Agent) checkFiles() error {
	for _, key := range a.config.Keys {
		if a.config.DefaultTools && key.Name() == Files.Name() && key != graph.Key(Files) {
			return fmt.Errorf("the state key %q is the file tools': rename yours", key.Name())
		}
	}
	for _, at := range slices.Sorted(maps.Keys(a.config.Mounts)) {
		if clean, err := files.Clean(at); err != nil || clean != at || at == "/" {
			return fmt.Errorf("a folder cannot be mounted at %q: use a path such as /skills, with no slash at its end", at)
		}
	}
	for i, rule := range a.config.Permissions {
		if err := rule.Validate(); err != nil {
			return fmt.Errorf("permission %d: %w", i+1, err)
		}
	}
	return nil
}
