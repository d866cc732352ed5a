package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"atelier/engine/files"
	"atelier/engine/internal/hostpath"
)

// sources match what defines the agents. Each may be a link to somewhere else.
var sources = []string{
	AgentsDir, AgentsDir + "/*", AgentsDir + "/*/*", AgentsDir + "/*/" + skillsDir + "/*", AgentsDir + "/*/" + skillsDir + "/*/*",
	toolsDir, toolsDir + "/*",
}

// denyPrivate returns a rule for the keys and the database, if any lie in a workspace.
func (p *project) denyPrivate(workspace string) []files.Rule {
	places := p.places(".env", serversFile, StateDir)
	if p.database != "" {
		for _, db := range bothEnds(p.database) {
			places = append(places, db, db+"-wal", db+"-shm", db+"-journal", db+".lock", db+".address", db+".guests", db+".log")
		}
	}
	return ruleFor(workspace, files.Rule{Mode: files.Deny}, places)
}

// askForSources returns a rule for writing what defines the agents, if a workspace overlaps that.
func (p *project) askForSources(workspace string) []files.Rule {
	names := []string{AgentsDir, toolsDir} // even before they exist
	for _, pattern := range sources {
		matches, _ := fs.Glob(os.DirFS(p.root), pattern) // fails only on a malformed pattern
		names = append(names, matches...)
	}
	rule, places := files.Rule{Mode: files.Ask, Operations: []files.Operation{files.Write}}, p.places(names...)
	if holds(places, hostpath.Followed(workspace)) {
		rule.Paths = []string{"/"}
		return []files.Rule{rule}
	}
	return ruleFor(workspace, rule, places)
}

// places returns where some of the project's files are on disk.
func (p *project) places(names ...string) (places []string) {
	for _, name := range names {
		places = append(places, bothEnds(filepath.Join(p.root, name))...)
	}
	return places
}

// bothEnds returns where a file is, and where it leads if it is a link.
func bothEnds(path string) []string {
	return slices.Compact([]string{filepath.Join(hostpath.Followed(filepath.Dir(path)), filepath.Base(path)), hostpath.Followed(path)})
}

var wildcard = regexp.MustCompile(`[*?[\]{}\\]`)

// ruleFor returns a rule for those of the places that lie in a workspace, if any do.
func ruleFor(workspace string, rule files.Rule, places []string) []files.Rule {
	workspace = hostpath.Followed(workspace)
	var covered []string
	for _, place := range places {
		inner, err := filepath.Rel(workspace, place)
		if err != nil || inner == "." || !filepath.IsLocal(inner) || holds(covered, place) {
			continue
		}
		covered = append(covered, place)
		path := "/" + filepath.ToSlash(inner)
		if wildcard.MatchString(path) {
			path = wildcard.ReplaceAllString(path, `\$0`) + "/**"
		}
		rule.Paths = append(rule.Paths, path)
	}
	if len(rule.Paths) == 0 {
		return nil
	}
	return []files.Rule{rule}
}

// holds reports whether a path is one of the places, or below one.
func holds(places []string, path string) bool {
	return slices.ContainsFunc(places, func(place string) bool {
		inner, err := filepath.Rel(place, path)
		return err == nil && filepath.IsLocal(inner)
	})
}
