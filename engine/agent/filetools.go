package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/tool"
)

// fileTool is one of the file tools, before it belongs to an agent.
type fileTool struct {
	spec tool.Tool
	ops  []files.Operation
	run  func(context.Context, *fileCall) (tool.Result, error)
}

// What a file tool may need of the rules. An edit's outcome tells what the file holds.
var (
	reads  = []files.Operation{files.Read}
	writes = []files.Operation{files.Write}
	edits  = []files.Operation{files.Read, files.Write}
)

func (t *fileTool) writes() bool { return slices.Contains(t.ops, files.Write) }

func newFileTool[Args any](name string, ops []files.Operation, run func(context.Context, *fileCall, Args) (tool.Result, error), description string) *fileTool {
	t := &fileTool{spec: tool.New[Args](name, description, nil), ops: ops}
	t.spec.Idempotent = !t.writes()
	t.run = func(ctx context.Context, c *fileCall) (tool.Result, error) {
		var args Args
		if err := json.Unmarshal(c.Args, &args); err != nil {
			return tool.Result{}, fmt.Errorf("invalid arguments: %w", err)
		}
		return run(ctx, c, args)
	}
	return t
}

var fileTools = []*fileTool{
	newFileTool("ls", reads, listFolder,
		"List a folder of your files. Paths start at /, the root of your workspace. Files under /memories/ last across conversations."),
	newFileTool("read_file", reads, readFile,
		"Read a text file or look at an image. Each line comes after its number and two spaces, which are not part of the file."),
	newFileTool("write_file", writes, writeFile,
		"Create a text file, with its folders, or replace all of one. To change part of a file, use edit_file."),
	newFileTool("edit_file", edits, editFile,
		"Replace an exact piece of a text file, which must occur once unless replace_all is set. "+
			"The file calls of one turn apply in order, but one that needs a person's approval does not hold up the rest: "+
			"put a call that depends on another's success in a later turn."),
	newFileTool("delete", writes, deletePath,
		"Delete a file, or a folder with all that is in it. If you copy it first, delete in a later turn: "+
			"this call does not wait for one that needs a person's approval."),
	newFileTool("glob", reads, globFiles, "Find files by name."),
	newFileTool("grep", reads, grepFiles, "Find a text in files. The match is literal and case-sensitive."),
}

// FileToolNames lists the file tools, which Config.DefaultTools adds.
func FileToolNames() (names []string) {
	for _, t := range fileTools {
		names = append(names, t.spec.Name)
	}
	return names
}

// fileTool returns the file tool of a name, or nil if the agent has no such one.
func (a *Agent) fileTool(name string) *fileTool {
	at := slices.IndexFunc(fileTools, func(t *fileTool) bool { return t.spec.Name == name })
	if at < 0 || !a.config.DefaultTools {
		return nil
	}
	return fileTools[at]
}

func (a *Agent) fileTools() (tools []tool.Tool) {
	for _, t := range fileTools {
		bound := t.spec
		bound.Run = func(ctx context.Context, call tool.Call) (tool.Result, error) { return a.runFileTool(ctx, t, call) }
		if a.config.DefaultTools {
			tools = append(tools, bound)
		}
	}
	return tools
}

// usesFiles is the tools node's Serial, so that each file tool and each shell
// command sees what those before it did.
func (a *Agent) usesFiles(call *graph.Call) bool {
	return a.fileTool(call.Label) != nil || call.Label == "execute"
}

func (a *Agent) runFileTool(ctx context.Context, t *fileTool, call tool.Call) (tool.Result, error) {
	c, err := a.newFileCall(ctx, t, call)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := t.run(ctx, c)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, fs.ErrNotExist):
		return result, fmt.Errorf("%s does not exist: look for it with ls or glob", c.path)
	default:
		return result, fmt.Errorf("%s: %w", c.path, err)
	}
}

type writeArgs struct {
	Path    string `json:"file_path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, c *fileCall, args writeArgs) (tool.Result, error) {
	return c.change(ctx, func(tree files.Backend) (string, error) {
		verb := "Created"
		err := tree.Write(c.path, func() ([]byte, error) {
			data, err := tree.Read(c.path)
			if !errors.Is(err, fs.ErrNotExist) {
				verb = "Replaced"
			}
			if old, textErr := c.parseText(data); err == nil && textErr == nil {
				return old.rewrite(args.Content)
			}
			return []byte(args.Content), nil
		})
		return fmt.Sprintf("%s %s.", verb, c.path), err
	})
}

type editArgs struct {
	Path string `json:"file_path"`
	Old  string `json:"old_string"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty"`
}

func editFile(ctx context.Context, c *fileCall, args editArgs) (tool.Result, error) {
	return c.change(ctx, func(tree files.Backend) (string, error) {
		var count int
		err := tree.Write(c.path, func() ([]byte, error) {
			data, err := tree.Read(c.path)
			if err != nil {
				return nil, err
			}
			old, err := c.parseText(data)
			if err == nil {
				data, count, err = old.replace(args.Old, args.New, args.All)
			}
			return data, err
		})
		return fmt.Sprintf("Replaced %s in %s.", counted(count, "occurrence"), c.path), err
	})
}

type deleteArgs struct {
	Path string `json:"file_path"`
}

func deletePath(ctx context.Context, c *fileCall, _ deleteArgs) (tool.Result, error) {
	return c.change(ctx, func(tree files.Backend) (string, error) {
		return fmt.Sprintf("Deleted %s.", c.path), tree.Delete(c.path)
	})
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
