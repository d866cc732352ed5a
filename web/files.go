package web

import (
	"bytes"
	"fmt"
	"net/url"
	"path"
	"strings"
	"unicode/utf8"

	"atelier/engine"
)

const iconFile glyph = "M4 1.8h5l3.5 3.5v8.9H4zM9 1.8v3.5h3.5"

// shownChars is how much of a text file its view has. The download has it all.
const shownChars = 200_000

// FileView is the files' part of an address.
type FileView struct {
	// Path is the file that is open, and Task the task that has it, if one does.
	Path, Task string
	// Source shows Markdown as it is written.
	Source bool
}

func parseFileView(query url.Values) FileView {
	return FileView{Path: query.Get("file"), Task: query.Get("of"), Source: query.Has("source")}
}

func (f FileView) addTo(query url.Values) {
	query.Set("file", f.Path)
	query.Set("of", f.Task)
	if f.Source {
		query.Set("source", "1")
	}
}

func (f FileView) isMarkdown() bool {
	extension := strings.ToLower(path.Ext(f.Path))
	return extension == ".md" || extension == ".markdown"
}

// FileGroup is the files of the thread itself, or of a Task.
type FileGroup struct {
	Task engine.Task
	List []engine.File
	More bool
}

// Files is what FilesTab shows: a list, or the file that View.File names.
type Files struct {
	Groups []FileGroup
	// EarlierTasks counts those that were not looked into.
	EarlierTasks int
	Data         []byte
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
	return strings.TrimPrefix(string(f.Data[:end]), "\uFEFF"), end == len(f.Data)
}

// file is the view of one of the thread's files, or of a task's.
func (v View) file(task, path string) View {
	v = v.on(FilesTab)
	v.File = FileView{Path: path, Task: task}
	return v
}

func (v View) source(shown bool) View {
	v.File.Source = shown
	return v
}

// FileSource is the thread that has the open file, and the checkpoint at which to read it.
func (p Thread) FileSource() (threadID, checkpointID string) {
	if task := p.View.File.Task; task != "" {
		return task, ""
	}
	return p.Thread.ID, p.View.Checkpoint
}

func (p Thread) downloadPath() string {
	thread, checkpoint := p.FileSource()
	return withQuery(ThreadPath(thread)+"/file", url.Values{"path": {p.View.File.Path}, "checkpoint": {checkpoint}})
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
