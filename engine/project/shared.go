package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"atelier/engine/tool"
)

// toolsDir holds a file for each tool that any agent may name.
const toolsDir = "tools"

// readSharedTools fills p.shared, and returns the files for their faults and lacks.
func (p *project) readSharedTools() []*file {
	folder := filepath.Join(p.dir, toolsDir)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return []*file{{path: folder, unreadable: err}}
	}
	p.shared = map[string]tool.Tool{}
	var files []*file
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), extension)
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(extension)) {
			continue
		}
		f := &file{path: filepath.Join(folder, entry.Name())}
		files = append(files, f)
		if _, taken := p.shared[name]; taken {
			f.failf(0, "another file in %s/ also defines %s; remove one", toolsDir, name)
			continue
		}
		p.shared[name] = tool.Tool{}
		if t, ok := p.readSharedTool(f, name); ok {
			p.shared[name] = t
		}
	}
	return files
}

func (p *project) readSharedTool(f *file, name string) (tool.Tool, bool) {
	isWebTool := webTools.check(name) == nil
	if !isWebTool && slices.Contains(builtInTools.known, name) {
		f.failf(0, "%s is the name of a built-in tool; rename the file", name)
		return tool.Tool{}, false
	}
	text, err := readText(f.path)
	if err != nil {
		f.unreadable = err
		return tool.Tool{}, false
	}
	root := f.parse(text + "\n")
	if root == nil {
		if len(f.faults) == 0 {
			f.failf(0, "the file is empty; describe the tool in it, or remove it")
		}
		return tool.Tool{}, false
	}
	root.name = "the file"
	if !root.expect(kindMap, "a map of the tool's keys, such as description") {
		return tool.Tool{}, false
	}
	key := "name"
	if isWebTool {
		key = "tool"
	}
	if given := root.get(key); given != nil && given.scalar != name {
		given.failf("the tool takes its name from the file, which is %s; remove %s, or rename the file", name, key)
		return tool.Tool{}, false
	}
	if isWebTool {
		return p.readWebTool(name, root)
	}
	if !root.checkKeys(toolKeys) {
		return tool.Tool{}, false
	}
	return p.readOwnTool(root, name, filepath.Dir(f.path))
}
