package project

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// watcher tells which events concern the files that a load reads. It watches
// folders, because an editor may save by renaming a new file over the old.
type watcher struct {
	*fsnotify.Watcher
	// root is the project's folder. Nothing above it is watched for its sake.
	root string
	// wanted holds the names that matter in each folder, by its real path.
	wanted map[string][]wantedName
}

type wantedName struct {
	pattern string // a name, perhaps with * at its start
	folder  bool
}

// cover watches the absolute paths, whose elements may start with *, and the
// folders that lead to them. It reports whether it now watches anything new.
func (w *watcher) cover(paths []string) (grew bool, err error) {
	before := w.wanted
	w.wanted = map[string][]wantedName{}
	for _, path := range paths {
		from := w.root
		rest, relErr := filepath.Rel(from, path)
		if relErr != nil || !filepath.IsLocal(rest) {
			from, rest = filepath.Split(path)
		}
		w.descend(from, strings.Split(rest, string(filepath.Separator)))
	}
	for dir := range before {
		if w.wanted[dir] == nil {
			_ = w.Remove(dir) // it may have gone with its folder
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(w.wanted)) {
		// A folder that was deleted and made again has lost its watch, so each is added anew.
		if failure := w.Add(dir); failure != nil && !errors.Is(failure, fs.ErrNotExist) && !errors.Is(failure, fs.ErrPermission) {
			err = failure
		}
		grew = grew || slices.ContainsFunc(w.wanted[dir], func(name wantedName) bool { return !slices.Contains(before[dir], name) })
	}
	return grew, err
}

func (w *watcher) descend(dir string, elements []string) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil || !isFolder(dir) {
		return
	}
	name := wantedName{elements[0], len(elements) > 1}
	w.want(dir, name)
	found := []string{name.pattern}
	if strings.HasPrefix(name.pattern, "*") {
		found = nil
		entries, _ := os.ReadDir(dir) // the load reports a folder that it cannot read
		for _, entry := range entries {
			if name.matches(entry.Name()) {
				found = append(found, entry.Name())
			}
		}
	}
	for _, entry := range found {
		path := filepath.Join(dir, entry)
		if name.folder {
			w.descend(path, elements[1:])
		} else if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			w.want(filepath.Dir(target), wantedName{pattern: filepath.Base(target)})
		}
	}
}

func (w *watcher) want(dir string, name wantedName) {
	if !slices.Contains(w.wanted[dir], name) {
		w.wanted[dir] = append(w.wanted[dir], name)
	}
}

// matches keeps * from hidden files, such as an editor's locks.
func (n wantedName) matches(name string) bool {
	if suffix, wild := strings.CutPrefix(n.pattern, "*"); wild {
		return strings.HasSuffix(strings.ToLower(name), suffix) && !strings.HasPrefix(name, ".")
	}
	return name == n.pattern
}

func (w *watcher) concerns(event fsnotify.Event) bool {
	if w.wanted[event.Name] != nil {
		return true
	}
	return slices.ContainsFunc(w.wanted[filepath.Dir(event.Name)], func(name wantedName) bool {
		if !name.matches(filepath.Base(event.Name)) {
			return false
		}
		// A file that has gone may have been a link to a folder.
		_, err := os.Lstat(event.Name)
		return !name.folder || err != nil || isFolder(event.Name)
	})
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
