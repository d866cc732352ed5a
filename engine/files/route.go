package files

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"
)

// Route returns one tree, in which each mount hides what base has at its path.
// The longest path wins. A mount whose own root is missing is not listed.
func Route(base Backend, mounts map[string]Backend) Backend { return route{base, mounts} }

type route struct {
	base   Backend
	mounts map[string]Backend
}

// find returns the backend that has a path, where it is mounted, and the path within it.
func (r route) find(name string) (_ Backend, at, inner string) {
	for at := name; at != "/"; at = path.Dir(at) {
		if mount := r.mounts[at]; mount != nil {
			inner, _ := Within(at, name)
			return mount, at, inner
		}
	}
	return r.base, "/", name
}

// below returns the entries of a folder that are mounts, or lead to one.
func (r route) below(folder string) (map[string]Entry, error) {
	entries := map[string]Entry{}
	for at, mount := range r.mounts {
		rest, inside := Within(folder, at)
		if !inside || rest == "/" {
			continue
		}
		if _, err := mount.Stat("/"); errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		child, _, _ := strings.Cut(rest[1:], "/")
		entries[child] = Entry{Name: child, Dir: true}
	}
	return entries, nil
}

// holdsMount reports whether a path is a mount's, or above one.
func (r route) holdsMount(name string) bool {
	for at := range r.mounts {
		if _, inside := Within(name, at); inside {
			return true
		}
	}
	return false
}

func (r route) Stat(name string) (Entry, error) {
	if name == "/" {
		return r.base.Stat(name)
	}
	if mounted, err := r.below(name); err != nil || len(mounted) > 0 {
		return Entry{Name: path.Base(name), Dir: true}, err
	}
	b, _, inner := r.find(name)
	entry, err := b.Stat(inner)
	if inner == "/" {
		entry.Modified = time.Time{} // as List has it
	}
	entry.Name = path.Base(name)
	return entry, err
}

func (r route) List(name string) ([]Entry, error) {
	entries, err := r.below(name)
	if err != nil {
		return nil, err
	}
	b, _, inner := r.find(name)
	own, err := b.List(inner)
	if absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotFolder); err != nil && (!absent || len(entries) == 0) {
		return nil, err
	}
	for _, entry := range own {
		if _, taken := entries[entry.Name]; !taken && r.mounts[path.Join(name, entry.Name)] == nil {
			entries[entry.Name] = entry
		}
	}
	return sorted(entries), nil
}

func (r route) Read(name string) ([]byte, error) {
	if r.holdsMount(name) {
		return nil, ErrFolder
	}
	b, _, inner := r.find(name)
	return b.Read(inner)
}

func (r route) Write(name string, content func() ([]byte, error)) error {
	if r.holdsMount(name) {
		return ErrFolder
	}
	b, _, inner := r.find(name)
	return b.Write(inner, content)
}

func (r route) Delete(name string) error {
	if r.holdsMount(name) {
		return errFixed
	}
	b, _, inner := r.find(name)
	return b.Delete(inner)
}

func (r route) Resolve(name string) (string, error) {
	b, at, inner := r.find(name)
	resolved, err := b.Resolve(inner)
	return path.Join(at, resolved), err
}

// ReadOnly returns a backend that refuses every change.
func ReadOnly(b Backend) Backend { return readOnly{b} }

type readOnly struct{ Backend }

func (readOnly) Write(string, func() ([]byte, error)) error { return ErrReadOnly }
func (readOnly) Delete(string) error                        { return ErrReadOnly }
