package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"atelier/cmd/atelier/templates"
)

// fileSet holds files to write, by their slash-separated paths within a project.
type fileSet map[string][]byte

func templateFiles(name string) (fileSet, error) {
	folder, err := templates.Open(name)
	if err != nil {
		return nil, err
	}
	files := fileSet{}
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path], err = fs.ReadFile(folder, path)
		}
		return err
	})
	return files, err
}

func (f fileSet) names() []string { return slices.Sorted(maps.Keys(f)) }

// create writes all the files under dir or none, and replaces nothing.
func (f fileSet) create(dir string) error {
	var blocked []string
	for _, name := range f.names() {
		if path, ok := obstacle(filepath.Join(dir, name)); ok && !slices.Contains(blocked, path) {
			blocked = append(blocked, path)
		}
	}
	if len(blocked) > 0 {
		return fmt.Errorf("wrote nothing, because init never overwrites; choose another folder or name, or move these away:\n  %s",
			strings.Join(blocked, "\n  "))
	}
	var written []string
	for _, name := range f.names() {
		path := filepath.Join(dir, name)
		if err := writeFile(path, f[name], os.O_EXCL); err != nil {
			for _, path := range written {
				err = errors.Join(err, os.Remove(path))
			}
			return fmt.Errorf("%w; choose a folder that you can write to", err)
		}
		written = append(written, path)
	}
	return nil
}

// obstacle finds what keeps a new file from being made at path: something that
// is already there, or a file where a folder has to be.
func obstacle(path string) (string, bool) {
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(at); err == nil {
			info, err := os.Stat(at)
			return at, at == path || err != nil || !info.IsDir()
		}
	}
	return "", false
}

// refresh brings the files under dir up to date. It leaves alone those that
// are, which another server may be running, and whatever tools wrote there.
func (f fileSet) refresh(dir string) error {
	for name, content := range f {
		path := filepath.Join(dir, name)
		if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
			continue
		}
		if err := writeFile(path, content, os.O_TRUNC); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, content []byte, mode int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
