// Package release says which Atelier is running.
package release

import (
	"cmp"
	"runtime/debug"
	"slices"
)

// Name is the tag, or the commit's time and hash, that Go has stamped into the program, with
// "+dirty" after it if files had been changed. It is "(devel)" if the build did not know.
func Name() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	return nameIn(build)
}

const unknown = "(devel)"

// nameIn gives Atelier's own version, and not that of a program which embeds it.
func nameIn(build *debug.BuildInfo) string {
	for _, module := range slices.Concat([]*debug.Module{&build.Main}, build.Deps) {
		if module.Path == "atelier" {
			return cmp.Or(cmp.Or(module.Replace, module).Version, unknown)
		}
	}
	return unknown
}
