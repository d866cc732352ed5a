package agent

import (
	"context"
	"errors"
	"path"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"atelier/engine/files"
	"atelier/engine/internal/hostpath"
	"atelier/engine/llm"
	"atelier/engine/tool"
)

var errDenied = errors.New("a rule denies you this. Do not try another way to it")

// diskMap relates paths to places on disk. A file there may have several
// paths, where workspaces overlap or a rule names a link.
type diskMap struct {
	// workspaces has the place of each workspace in the call's tree, by its path.
	workspaces map[string]string
	views      []diskView
}

// diskView is the path that an agent's rules have for a place on disk.
type diskView struct {
	rules       []files.Rule
	path, place string
}

func (c *fileCall) mapDisks() *diskMap {
	m := &diskMap{workspaces: map[string]string{}}
	for at, worker := range c.workers {
		if folder := worker.config.Workspace; folder != "" {
			m.workspaces[at] = hostpath.Followed(folder)
			m.addViews(m.workspaces[at], worker.config.Permissions)
		}
	}
	var root string
	for _, link := range c.runtime.chain(c.agent) {
		if folder := link.config.Workspace; folder != "" {
			root = hostpath.Followed(folder)
		}
		if root != "" {
			m.addViews(root, link.config.Permissions)
		}
	}
	if c.agent.workspace(c.runtime) != "" { // then it is the last one in the chain
		m.workspaces["/"] = root
	}
	return m
}

// addViews adds a workspace by its followed path, and each link in it that a rule spells out.
func (m *diskMap) addViews(root string, rules []files.Rule) {
	m.views = append(m.views, diskView{rules, "/", root})
	for _, rule := range rules {
		for _, pattern := range rule.Paths {
			spelt, _ := doublestar.SplitPattern(path.Join(pattern, "*"))
			// Resolve follows a link to what is not made yet, and Followed one that leaves the workspace.
			target, _ := files.Disk(root).Resolve(spelt)
			if place := hostpath.Followed(filepath.Join(root, target)); place != filepath.Join(root, spelt) {
				m.views = append(m.views, diskView{rules, spelt, place})
			}
		}
	}
}

// place returns where a path in a workspace is on disk.
func (c *fileCall) place(name string) (_ string, found bool) {
	for at, folder := range c.disks.workspaces {
		if inner, inside := files.Within(at, name); inside && (at != "/" || !under(name, c.mounts...)) {
			return filepath.Join(folder, inner), true
		}
	}
	return "", false
}

func (c *fileCall) ruled() bool {
	for _, worker := range c.workers {
		if len(worker.config.Permissions) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(c.runtime.chain(c.agent), func(a *Agent) bool { return len(a.config.Permissions) > 0 })
}

// modeAt returns the strictest of what each agent's rules say of the call's
// operations on a path, under every name that the path has.
func (c *fileCall) modeAt(name string) files.Mode {
	mode := files.Allow
	// What was moved out of the conversation stays as readable as it was there.
	if !c.ruled() || (!c.tool.writes() && under(name, shelves...)) {
		return mode
	}
	if c.disks == nil {
		c.disks = c.mapDisks()
	}
	judge := func(rules []files.Rule, name string) {
		for _, op := range c.tool.ops {
			mode = files.Stricter(mode, files.Decide(rules, op, name))
		}
	}
	names := []string{name}
	// A link that cannot be followed cannot be used either, only deleted.
	for _, alias := range [][2]string{{name, ""}, {path.Dir(name), path.Base(name)}} {
		if target, err := c.tree.Resolve(alias[0]); err == nil {
			names = append(names, path.Join(target, alias[1]))
		}
	}
	for _, name := range names {
		if place, found := c.place(name); found {
			for _, view := range c.disks.views {
				if inner, inside := files.Within(view.place, place); inside {
					judge(view.rules, path.Join(view.path, inner))
				}
			}
		}
		for at, worker := range c.workers {
			if inner, inside := files.Within(at, name); inside {
				names = append(names, inner)
				judge(worker.config.Permissions, inner)
			}
		}
	}
	for _, link := range c.runtime.chain(c.agent) {
		for _, name := range names {
			judge(link.config.Permissions, name)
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
