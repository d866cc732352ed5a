// Package templates holds the built-in projects, which demo serves and init
// writes. Agent names are unique across them, since demo serves them together.
package templates

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// The all: prefix takes in .env.example and .gitignore.
//
//go:embed all:briefs all:helpdesk all:research all:trip
var projects embed.FS

// Names lists the projects in alphabetical order.
func Names() []string {
	entries, _ := projects.ReadDir(".") // an embedded root always exists
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// Scripted reports whether a project runs as it is, with no real model.
func Scripted(name string) bool {
	rules, _ := fs.Glob(projects, name+"/agents/*/rules.yaml") // fails only on a malformed pattern
	return len(rules) > 0
}

// Open returns a project's folder.
func Open(name string) (fs.FS, error) {
	if names := Names(); !slices.Contains(names, name) {
		for _, owner := range names { // The demo shows the agents' names, and not their projects'.
			if _, err := fs.Stat(projects, owner+"/agents/"+name); err == nil {
				return nil, fmt.Errorf("%s is an agent of the template %s: write --template %[2]s", name, owner)
			}
		}
		return nil, fmt.Errorf("there is no template %q: choose one of %s", name, strings.Join(names, ", "))
	}
	return fs.Sub(projects, name)
}
