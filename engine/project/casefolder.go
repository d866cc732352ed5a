package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/engine/internal/hostpath"
)

const testsDir = "tests"

// caseSource is a file of cases. Its stem is its path within tests, without the extension.
type caseSource struct{ path, stem string }

// caseFolder is what an agent's tests folder holds, at any depth.
type caseFolder struct {
	files []caseSource
	// folders are those that were looked into, and followed the same with their links followed.
	folders, followed []string
}

// findCases lists an agent's files of cases, by name.
func (p *project) findCases(agentName string) (found caseFolder) {
	if folder := filepath.Join(p.dir, AgentsDir, agentName, testsDir); isFolder(folder) {
		found.add(folder, "")
	}
	return found
}

func (c *caseFolder) add(folder, prefix string) {
	followed := hostpath.Followed(folder)
	if slices.Contains(c.followed, followed) { // a link has led back
		return
	}
	c.folders, c.followed = append(c.folders, folder), append(c.followed, followed)
	entries, err := os.ReadDir(folder)
	if err != nil {
		c.files = append(c.files, caseSource{path: folder}) // reading it says what is wrong
	}
	for _, entry := range entries {
		name, extension := entry.Name(), filepath.Ext(entry.Name())
		switch path := filepath.Join(folder, name); {
		case strings.HasPrefix(name, "."):
		case isFolder(path):
			c.add(path, prefix+name+"/")
		case strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml"):
			c.files = append(c.files, caseSource{path, prefix + strings.TrimSuffix(name, extension)})
		}
	}
}

// watchCases notes each folder's cases, and the subfolders that it may gain.
func (p *project) watchCases(agentName string) {
	for _, folder := range p.findCases(agentName).folders {
		for _, pattern := range []string{"*.yaml", "*.yml", "*/*.yaml"} {
			p.watch(filepath.Join(folder, pattern))
		}
	}
}
