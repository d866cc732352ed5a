// Package hostpath tells when two paths on disk are one place.
package hostpath

import "path/filepath"

// Followed returns a path as an absolute one without symbolic links, as far as it exists.
func Followed(path string) string {
	path, _ = filepath.Abs(path) // it fails only without a working folder, where a relative path opens nothing
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(Followed(parent), filepath.Base(path))
	}
	return path
}
