package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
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

// inline returns the running agent and those above it on its own thread, outermost first.
func (r runtime) inline(a *Agent) []*Agent { return r.chain(a)[r.Supervisors:] }

// owner names the agent whose memories a team shares.
func (r runtime) owner(a *Agent) string { return r.chain(a)[0].Name() }

// stores returns the stores of the running agent a.
func (r runtime) stores(a *Agent) host.Stores { return r.Files.Stores(r.owner(a)) }

// workspace returns the folder that has the running agent's files: its own, or
// else its nearest inline caller's. It is "" if they are in the thread's state.
func (a *Agent) workspace(runtime runtime) string {
	for _, link := range slices.Backward(runtime.inline(a)) {
		if link.config.Workspace != "" {
			return link.config.Workspace
		}
	}
	return ""
}

// layout returns the parts of the running agent's tree, for files.Route.
func (a *Agent) layout(runtime runtime, stores host.Stores) (base files.Backend, mounts map[string]files.Backend) {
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

// ViewFiles returns the files of a thread whose agent ends the chain, after its supervisors.
// It is for an engine.
func ViewFiles(chain []*Agent, stores host.Stores) host.FileView {
	last := len(chain) - 1
	c := chain[last].reader(runtime{Delegators: chain[:last], Supervisors: last}, stores)
	return host.FileView{Tree: c.tree, Hides: func(path string) bool { return c.onDisk(path) && c.modeAt(path) == files.Deny }}
}

// saveFile puts a text in the thread's state, once however often the call starts.
// The path is under resultsFolder or historyFolder, where every agent can see it.
func saveFile(ctx context.Context, callID, path, text string) error {
	runtime, err := runtimeOf(ctx)
	if err != nil {
		return err
	}
	_, err = runtime.Files.ChangeFiles(host.FileChange{CallID: callID, Name: path + " " + fingerprint([]byte(text)), Make: func(s host.Stores) (string, error) {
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
