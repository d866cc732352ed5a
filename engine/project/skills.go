package project

import (
	"path/filepath"
	"slices"

	"atelier/engine/agent"
	"atelier/engine/files"
)

const skillsDir = "skills"

// readSkills returns an agent's folder of skills, or "" if it has none. A wrong
// skill is no fault of the project, since the agent runs without it.
func (p *project) readSkills(d *definition, root *value) string {
	name := d.config.Name
	folder := filepath.Join(p.root, AgentsDir, name, skillsDir)
	p.watch(filepath.Join(folder, "*.md"))
	p.watch(filepath.Join(folder, "*", "SKILL.md"))
	for _, found := range agent.CheckSkills(folder) {
		f := file{path: filepath.Join(p.dir, AgentsDir, name, skillsDir, found.Path)}
		p.skillFaults = append(p.skillFaults, f.place(found.Line)+": "+found.Message)
	}
	if !isFolder(folder) {
		return ""
	}
	if !d.config.DefaultTools {
		p.skillFaults = append(p.skillFaults, d.file.place(root.get("default_tools").line)+
			": every skill is left out, because a model opens one with read_file; remove default_tools: false, or the skills")
		return ""
	}
	return folder
}

func readMemory(v *value) (paths []string) {
	for _, entry := range v.list("[/memories/notes.md]") {
		name := entry.text()
		switch clean, err := files.Clean(name); {
		case name == "":
		case err != nil:
			entry.failf("memory: %v", err)
		case clean != name || name == "/":
			entry.mismatch("a file's whole path as the file tools see it, as in /memories/notes.md")
		case slices.Contains(paths, name):
			entry.failf("memory already lists %s; remove one", name)
		default:
			paths = append(paths, name)
		}
	}
	return paths
}
