// Package files holds an agent's files: on disk, in a Store, or in several such
// places under one tree. It also has the rules on paths.
package files

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// MaxSize is the size in bytes of the largest file that is read or written.
const MaxSize = 10 << 20

const maxPath = 1024

// Backend is a tree of files. Its paths are those that Clean returns. A
// missing path gives an error that is fs.ErrNotExist. No error names the path,
// since a Backend may be mounted anywhere.
type Backend interface {
	Stat(path string) (Entry, error)
	// List returns what is directly in a folder, sorted by name.
	List(path string) ([]Entry, error)
	Read(path string) ([]byte, error)
	// Write creates or replaces a file, whole or not at all, and makes its
	// folders. No other Write to the file comes between content and the change,
	// so content may Read it.
	Write(path string, content func() ([]byte, error)) error
	// Delete removes a file, or a folder with all that is in it.
	Delete(path string) error
	// Resolve follows the symbolic links in a path, which need not exist.
	Resolve(path string) (string, error)
}

// Entry describes a file or a folder.
type Entry struct {
	Name string
	Dir  bool
	// Link marks a symbolic link in a List. The other fields describe its target.
	Link     bool
	Size     int64
	Modified time.Time
}

// Why a Backend refuses.
var (
	ErrFolder    = errors.New("it is a folder, not a file")
	ErrNotFolder = errors.New("the path uses a file as a folder")
	ErrNotFile   = errors.New("it is a pipe, socket or device, not a file")
	ErrTooLarge  = fmt.Errorf("it is over %d MiB, the limit for a file", MaxSize>>20)
	ErrReadOnly  = errors.New("it is read-only")
	ErrOutside   = errors.New("it leads outside the workspace, through a symbolic link that is absolute or climbs out")

	errFixed = errors.New("this folder cannot be deleted: delete what is in it instead")
)

var drive = regexp.MustCompile(`^[A-Za-z]:([/\\]|$)`)

// Clean returns a path in its one form: absolute, with single slashes. A
// relative path starts at the root. One that tries to leave the tree is refused.
func Clean(name string) (string, error) {
	slashed := strings.ReplaceAll(name, `\`, "/")
	switch {
	case len(name) > maxPath:
		return "", fmt.Errorf("the path has %d bytes: use at most %d", len(name), maxPath)
	case strings.ContainsFunc(name, unicode.IsControl):
		return "", fmt.Errorf("the path %q has a control character: remove it", name)
	case slashed == "~" || strings.HasPrefix(slashed, "~/") || drive.MatchString(name) || slices.Contains(strings.Split(slashed, "/"), ".."):
		return "", fmt.Errorf("the path %q may lead outside the workspace: write it from the root, as in /notes/plan.md, with no .., ~ or drive letter", name)
	}
	return path.Clean("/" + slashed), nil
}

// Within returns a path as seen from a folder, if it is the folder or lies in it.
func Within(folder, name string) (string, bool) {
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	if !found || (rest != "" && rest[0] != '/') {
		return "", false
	}
	return path.Join("/", rest), true
}

// Walk calls visit for all that lies below a folder, in order of name, and
// follows no link to a folder. If visit returns fs.SkipDir for a folder, that is
// passed over, and so is one that cannot be listed.
func Walk(b Backend, folder string, visit func(path string, entry Entry) error) error {
	entries, err := b.List(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name)
		err := visit(name, entry)
		if err == nil && entry.Dir && !entry.Link {
			err = Walk(b, name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func sorted(entries map[string]Entry) []Entry {
	list := make([]Entry, 0, len(entries))
	for _, entry := range entries {
		list = append(list, entry)
	}
	slices.SortFunc(list, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return list
}
