package agent

import (
	"encoding/json"
	"errors"
	"io/fs"

	"atelier/engine/files"
	"atelier/engine/internal/host"
)

// FileEdit is what a call of write_file or edit_file would do if it ran now.
type FileEdit struct {
	// Before and After are the whole file, with the agent's secrets masked.
	Before, After string
	// New says that there is no such file yet.
	New bool
	// Refusal is why the call would fail instead, if it would.
	Refusal string
}

// EditsFile reports whether a tool's name is one of the two that PreviewEdit knows.
func EditsFile(name string) bool { return name == "write_file" || name == "edit_file" }

// PreviewEdit works a reviewed call out with the tool's own code, and changes nothing.
// The calling agent ends the chain, whose first agents are its thread's supervisors.
// It returns nil if the tool is not the built-in one, or the agent cannot read the file as text.
// It is for an engine.
func PreviewEdit(chain []*Agent, supervisors int, stores host.Stores, review Review) *FileEdit {
	last := len(chain) - 1
	var args struct {
		editArgs
		Content string `json:"content"`
	}
	if !EditsFile(review.Name) || chain[last].fileTool(review.Name) == nil || json.Unmarshal(review.Args, &args) != nil {
		return nil
	}
	c := chain[last].reader(runtime{Delegators: chain[:last], Supervisors: supervisors}, stores)
	path, err := files.Clean(args.Path)
	if err != nil || c.modeAt(path) == files.Deny {
		return nil
	}
	mask := func(data []byte) string {
		text, _ := c.hide(string(data))
		return text
	}
	before, err := c.tree.Read(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && review.Name == "write_file":
		return &FileEdit{New: true, After: mask([]byte(args.Content))}
	case missing:
		return &FileEdit{Refusal: "there is no such file"}
	case err != nil:
		return nil
	}
	old, err := c.parseText(before)
	if err != nil {
		return nil
	}
	var after []byte
	if review.Name == "write_file" {
		after, err = old.rewrite(args.Content)
	} else {
		after, _, err = old.replace(args.Old, args.New, args.All)
	}
	if err != nil {
		return &FileEdit{Refusal: err.Error()}
	}
	return &FileEdit{Before: mask(before), After: mask(after)}
}
