// Package static holds the Studio's styles, its scripts, and htmx 4.0.1.
// It is no part of the Go API, and may change in any release.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"sync"
)

// Prefix is the path under which Handler expects to be mounted.
const Prefix = "/studio/ui/assets/"

//go:embed assets
var assets embed.FS

// versions maps each asset's name to a digest of its content.
var versions = sync.OnceValue(func() map[string]string {
	digests := map[string]string{}
	err := fs.WalkDir(assets, "assets", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := assets.ReadFile(path)
		sum := sha256.Sum256(content)
		digests[path[len("assets/"):]] = hex.EncodeToString(sum[:6])
		return err
	})
	if err != nil {
		panic(err) // Embedded files are always readable.
	}
	return digests
})

// URL is the address of an asset. It changes whenever the content does, so
// browsers may keep what they fetch for good.
func URL(name string) string {
	return Prefix + name + "?v=" + versions()[name]
}

// Styles lists the stylesheets in the order in which a page loads them: the shared ones first.
func Styles() []string { return ordered(".css", "base.css", "shell.css") }

// Scripts lists the scripts in the order in which a page loads them: htmx first.
func Scripts() []string { return ordered(".js", "htmx/htmx.min.js", "htmx/hx-sse.min.js") }

func ordered(extension string, first ...string) []string {
	for _, name := range slices.Sorted(maps.Keys(versions())) {
		if path.Ext(name) == extension && !slices.Contains(first, name) {
			first = append(first, name)
		}
	}
	return first
}

// Handler serves the assets.
func Handler() http.Handler {
	return http.StripPrefix(Prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version, ok := versions()[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		if r.URL.Query().Get("v") == version {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		http.ServeFileFS(w, r, assets, "assets/"+r.URL.Path)
	}))
}
