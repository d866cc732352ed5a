package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"atelier/engine/files"
	"atelier/engine/tool"
)

const (
	searchTime     = 10 * time.Second
	defaultMatches = 1000
	// maxMatchLine is how many characters grep shows of a line.
	maxMatchLine = 1000
)

// Why a search ends early. Each is told to the model after what was found.
var (
	errNoRoom     = errors.New("there is more than fits")
	errSlowSearch = fmt.Errorf("the search was given up after %s", searchTime)
	errMaxCount   = errors.New("there are more matches than max_count")
)

// findings collects the lines of a search's result, as far as room lasts.
type findings struct {
	lines, notes []string
	room         int
}

func (c *fileCall) findings() *findings {
	return &findings{room: c.agent.maxResult(c.runtime) - 400} // less the notes
}

func (f *findings) add(line string) error {
	if f.room -= utf8.RuneCountInString(line) + 1; f.room < 0 {
		return errNoRoom
	}
	f.lines = append(f.lines, line)
	return nil
}

// result words what a search found before it ended with err. A search in a denied
// place finds only what another rule allows, and never says what exists there.
func (c *fileCall) result(f *findings, nothing string, err error) (tool.Result, error) {
	switch {
	case len(f.lines) == 0 && c.modeAt(c.path) == files.Deny:
		return tool.Result{}, errDenied
	case errors.Is(err, errNoRoom), errors.Is(err, errSlowSearch), errors.Is(err, errMaxCount):
		f.notes = append(f.notes, fmt.Sprintf("This is not all: %v. Narrow the path or the pattern.", err))
	case err != nil:
		return tool.Result{}, err
	}
	text := cmp.Or(strings.Join(f.lines, "\n"), nothing)
	for _, note := range f.notes {
		text += "\n\n[" + note + "]"
	}
	return tool.Result{Text: text}, nil
}

type lsArgs struct {
	Path string `json:"path,omitempty"`
}

func listFolder(_ context.Context, c *fileCall, _ lsArgs) (tool.Result, error) {
	found := c.findings()
	entries, err := c.tree.List(c.path)
	for _, entry := range entries {
		name := path.Join(c.path, entry.Name)
		switch {
		case err != nil || c.modeAt(name) == files.Deny:
		case entry.Dir:
			err = found.add(name + "/")
		default:
			err = found.add(name)
		}
	}
	return c.result(found, "The folder is empty.", err)
}

// search visits the files at or below the call's path that fit a glob and are
// not denied. A glob without a slash is for names at any depth.
func (c *fileCall) search(ctx context.Context, glob string, visit func(name string, mode files.Mode) error) error {
	if !doublestar.ValidatePattern(glob) || slices.Contains(strings.Split(glob, "/"), "..") {
		return fmt.Errorf("%q is not a valid glob: close each [ and {, and use no .. in it", glob)
	}
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	anchored := path.Join("/", glob)
	ctx, cancel := context.WithTimeoutCause(ctx, searchTime, errSlowSearch)
	defer cancel()
	each := func(name string, entry files.Entry) error {
		if entry.Dir && entry.Name == ".git" {
			return fs.SkipDir
		}
		inner, _ := files.Within(c.path, name)
		// A model may also give the whole path, with the folder that it searches.
		fits := doublestar.MatchUnvalidated(anchored, inner) || (glob[0] == '/' || inner == "/") && doublestar.MatchUnvalidated(anchored, name)
		if ctx.Err() != nil || entry.Dir || !fits {
			return context.Cause(ctx)
		}
		if mode := c.modeAt(name); mode != files.Deny {
			return visit(name, mode)
		}
		return nil
	}
	if entry, err := c.tree.Stat(c.path); err != nil {
		return err
	} else if !entry.Dir {
		return each(c.path, entry)
	}
	return files.Walk(c.tree, c.path, each)
}

type globArgs struct {
	Pattern string `json:"pattern" jsonschema:"Such as *.md, which matches at any depth, or src/**/*.go."`
	Path    string `json:"path,omitempty" jsonschema:"The folder to search."`
}

func globFiles(ctx context.Context, c *fileCall, args globArgs) (tool.Result, error) {
	found := c.findings()
	err := c.search(ctx, args.Pattern, func(name string, _ files.Mode) error { return found.add(name) })
	return c.result(found, "No file matches.", err)
}

type grepArgs struct {
	Pattern  string `json:"pattern"`
	Path     string `json:"path,omitempty" jsonschema:"The folder or file to search."`
	Glob     string `json:"glob,omitempty" jsonschema:"Which files, such as *.md."`
	Output   string `json:"output_mode,omitempty" jsonschema:"files_with_matches (the default), content or count."`
	MaxCount int    `json:"max_count,omitempty"`
}

func grepFiles(ctx context.Context, c *fileCall, args grepArgs) (tool.Result, error) {
	switch {
	case !slices.Contains([]string{"", "files_with_matches", "content", "count"}, args.Output):
		return tool.Result{}, fmt.Errorf("output_mode cannot be %q: use files_with_matches, content or count", args.Output)
	case args.Pattern == "" || strings.Contains(args.Pattern, "\n"):
		return tool.Result{}, errors.New("the pattern must be some text within one line")
	case args.MaxCount < 0:
		return tool.Result{}, errors.New("max_count must be above 0")
	}
	found, left := c.findings(), cmp.Or(args.MaxCount, defaultMatches)
	reviewed := c.modeAt(c.path) == files.Ask
	var unread, unasked int
	err := c.search(ctx, cmp.Or(args.Glob, "*"), func(name string, mode files.Mode) error {
		if mode == files.Ask && !reviewed {
			unasked++
			return nil
		}
		data, readErr := c.tree.Read(name)
		file, textErr := c.parseText(data)
		if readErr != nil || textErr != nil {
			unread++
			return nil
		}
		return found.addMatches(name, file, args, &left)
	})
	if unread > 0 {
		found.notes = append(found.notes, fmt.Sprintf("Skipped %s: binary, not UTF-8, too large or unreadable.", counted(unread, "file")))
	}
	if unasked > 0 {
		found.notes = append(found.notes, fmt.Sprintf("Skipped %s that a person must let you read. To ask, give one as the path.", counted(unasked, "file")))
	}
	return c.result(found, "No file has that text.", err)
}

// addMatches adds what grep shows of a file. Each file, or each line of content, uses up one of left.
func (f *findings) addMatches(name string, file textFile, args grepArgs, left *int) error {
	if !strings.Contains(file.text, args.Pattern) {
		return nil
	}
	add := func(line string) error {
		if *left--; *left < 0 {
			return errMaxCount
		}
		return f.add(line)
	}
	count := 0
	for i, line := range file.lines() {
		at := strings.Index(line, args.Pattern)
		if at < 0 {
			continue
		}
		if count++; args.Output != "content" {
			continue
		}
		// A match far into a long line is shown with the column from which to read it.
		if before := utf8.RuneCountInString(line[:at]); before > maxMatchLine/2 {
			line = fmt.Sprintf("[from column %d] %s", before, line[at:])
		}
		if line = fmt.Sprintf("  %d: %s", i+1, shorten(line, maxMatchLine)); count == 1 {
			line = name + ":\n" + line
		}
		if err := add(line); err != nil {
			return err
		}
	}
	switch args.Output {
	case "content":
		return nil
	case "count":
		return add(fmt.Sprintf("%s: %d", name, count))
	default:
		return add(name)
	}
}
