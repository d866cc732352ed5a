// Package static holds the Studio's styles, its scripts, and htmx 4.0.1.
// It is no part of the Go API, and may change in any release.
package static

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Prefix is the path under which Handler expects to be mounted.
const Prefix = "/studio/ui/assets/"

// The assets that join every style sheet and every script, so that a page needs one request for each kind.
const (
	Styles  = "all.css"
	Scripts = "all.js"
)

//go:embed assets
var embedded embed.FS

type asset struct {
	content []byte
	// version is a digest of the content.
	version string
}

func newAsset(content []byte) asset {
	sum := sha256.Sum256(content)
	return asset{content, hex.EncodeToString(sum[:6])}
}

var assets = sync.OnceValue(func() map[string]asset {
	byName := map[string]asset{}
	err := fs.WalkDir(embedded, "assets", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := embedded.ReadFile(path)
		byName[strings.TrimPrefix(path, "assets/")] = newAsset(content)
		return err
	})
	if err != nil {
		panic(err) // Embedded files are always readable.
	}
	byName[Styles] = join(byName, "base.css", "shell.css")
	byName[Scripts] = join(byName, "htmx/htmx.min.js", "htmx/hx-sse.min.js")
	return byName
})

// join makes one asset of those named first, and then the others of their kind in order of name.
func join(byName map[string]asset, first ...string) asset {
	var parts [][]byte
	for _, name := range first {
		parts = append(parts, byName[name].content)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if path.Ext(name) == path.Ext(first[0]) && !slices.Contains(first, name) {
			parts = append(parts, byName[name].content)
		}
	}
	return newAsset(bytes.Join(parts, []byte("\n")))
}

// URL is the address of an asset. It changes whenever the content does, so
// browsers may keep what they fetch for good.
func URL(name string) string {
	return Prefix + name + "?v=" + assets()[name].version
}

// Handler serves the assets.
func Handler() http.Handler {
	return http.StripPrefix(Prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, ok := assets()[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		if r.URL.Query().Get("v") == found.version {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		http.ServeContent(w, r, r.URL.Path, time.Time{}, bytes.NewReader(found.content))
	}))
}
