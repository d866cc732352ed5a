package web

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"unicode/utf8"

	"atelier/engine"
	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
)

const iconFile glyph = "M4 1.8h5l3.5 3.5v8.9H4zM9 1.8v3.5h3.5"

// shownChars is how much of a text file its view has. The download has it all.
const shownChars = 200_000

// Files is what FilesTab shows: a list, or the file that View.File names.
type Files struct {
	List []engine.File
	More bool
	Data []byte
	// Picture says that Data is an image which a browser cannot take for a page.
	Picture bool
	// Problem is why the list or the file could not be read.
	Problem string
}

func (f Files) isText() bool { return utf8.Valid(f.Data) && bytes.IndexByte(f.Data, 0) < 0 }

// text returns the start of a text file, and whether that is all of it.
func (f Files) text() (_ string, whole bool) {
	end := 0
	for n := 0; n < shownChars && end < len(f.Data); n++ {
		_, size := utf8.DecodeRune(f.Data[end:])
		end += size
	}
	return string(f.Data[:end]), end == len(f.Data)
}

// file is the view of one file.
func (v View) file(path string) View {
	v = v.on(FilesTab)
	v.File = path
	return v
}

func (p Thread) downloadPath() string {
	return withQuery(p.path()+"/file", url.Values{"path": {p.View.File}})
}

// withoutContents returns the files of a state with only the start of each.
func withoutContents(state graph.State, whole json.RawMessage) json.RawMessage {
	all, err := agent.Files.Get(state)
	if err != nil {
		return whole
	}
	for path, file := range all {
		if file.Encoding == "" {
			return whole // a graph of one's own keeps something else under the key
		}
		file.Content = clip(file.Content, 140)
		all[path] = file
	}
	brief, _ := json.Marshal(all) // it was just decoded
	return brief
}

// fileTools is one member for all the file tools of a chain's last agent.
func fileTools(chain []agent.Config, gated func(tool string) bool) member {
	m := member{name: "file tools", kind: "tool", icon: iconFile, tools: agent.FileToolNames()}
	m.caption = "built in"
	m.gated = slices.ContainsFunc(m.tools, gated) || slices.ContainsFunc(chain, func(link agent.Config) bool {
		return slices.ContainsFunc(link.Permissions, func(rule files.Rule) bool { return rule.Mode == files.Ask })
	})
	return m
}

func fileSize(bytes int64) string {
	switch {
	case bytes < 1000:
		return fmt.Sprintf("%d B", bytes)
	case bytes < 1_000_000:
		return fmt.Sprintf("%.1f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
