package web

import (
	"bytes"
	"fmt"
	"net/url"
	"unicode/utf8"

	"atelier/engine"
)

const iconFile glyph = "M4 1.8h5l3.5 3.5v8.9H4zM9 1.8v3.5h3.5"

// shownChars is how much of a text file its view has. The download has it all.
const shownChars = 200_000

// FileView is the files' part of an address.
type FileView struct {
	// Path is the file that is open.
	Path string
}

func parseFileView(query url.Values) FileView { return FileView{Path: query.Get("file")} }

func (f FileView) addTo(query url.Values) { query.Set("file", f.Path) }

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
	v.File.Path = path
	return v
}

func (p Thread) downloadPath() string {
	return withQuery(p.path()+"/file", url.Values{"path": {p.View.File.Path}})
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
