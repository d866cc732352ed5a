package engine

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"atelier/engine/agent"
	"atelier/engine/files"
	"atelier/engine/graph"
	"atelier/engine/internal/host"
	"atelier/models"
)

// File describes one of a thread's files.
type File struct {
	Path       string
	Size       int64
	ModifiedAt time.Time
}

// FileQuery chooses files. Its zero value chooses all.
type FileQuery struct {
	// Folder is where to look, at any depth.
	Folder string
	// Checkpoint goes back in time. Only the files in the thread's state have a past, so no others are listed.
	Checkpoint string
	Limit      int
}

// Files lists the files of a thread or a task in order of path, as its agent
// would find them now: in its state or workspace, and under /memories. Without
// the agent, those in the state are still listed. Folders named .git are passed
// over, and so are files in a workspace that a rule keeps the agent from reading.
func (e *Engine) Files(ctx context.Context, threadID string, query FileQuery) (list []File, _ error) {
	view, folder, err := e.browse(ctx, threadID, query.Checkpoint, query.Folder)
	if err != nil {
		return nil, err
	}
	err = files.Walk(view.Tree, folder, func(path string, entry files.Entry) error {
		switch {
		case entry.Dir && entry.Name == ".git":
			return fs.SkipDir
		case entry.Dir || view.Hides(path):
		case query.Limit > 0 && len(list) == query.Limit:
			return fs.SkipAll
		default:
			list = append(list, File{path, entry.Size, entry.Modified})
		}
		return ctx.Err()
	})
	if err != nil && !errors.Is(err, fs.SkipAll) {
		return nil, fileRefusal(folder, err)
	}
	return list, nil
}

// ReadFile returns what one of those files holds.
func (e *Engine) ReadFile(ctx context.Context, threadID, path string) ([]byte, error) {
	return e.ReadFileAt(ctx, threadID, "", path)
}

// ReadFileAt returns what a file held at a checkpoint, or holds now if checkpointID is empty.
func (e *Engine) ReadFileAt(ctx context.Context, threadID, checkpointID, path string) ([]byte, error) {
	view, path, err := e.browse(ctx, threadID, checkpointID, path)
	if err != nil {
		return nil, err
	}
	if view.Hides(path) {
		return nil, fileRefusal(path, fs.ErrNotExist)
	}
	data, err := view.Tree.Read(path)
	return data, fileRefusal(path, err)
}

// browse returns a thread's files, and a path among them in its clean form.
func (e *Engine) browse(ctx context.Context, threadID, checkpointID, path string) (_ host.FileView, clean string, _ error) {
	r := e.db.Read(ctx)
	t, err := findThread(r, threadID)
	if err != nil {
		return host.FileView{}, "", err
	}
	if clean, err = files.Clean(path); err != nil {
		return host.FileView{}, "", invalid("%v", err)
	}
	state := e.threadFiles(ctx, t.UUID)
	if checkpointID != "" {
		past, err := e.filesAt(r, t, checkpointID)
		if err != nil {
			return host.FileView{}, "", err
		}
		state = newStateStore(func() (graph.State, error) { return past, nil })
	}
	chain, err := convert(append(t.Delegators, t.Agent), e.Agent)
	if gone := err != nil; gone || checkpointID != "" {
		return host.FileView{Tree: files.Stored(state, "/"), Hides: func(string) bool { return false }}, clean, nil
	}
	return agent.ViewFiles(chain, host.Stores{Thread: state, Memories: itemStore{Reader: r, owner: chain[0].Name()}}), clean, nil
}

// filesAt returns a state with a checkpoint's files. Inside a subagent, they are those that a fork would start with.
func (e *Engine) filesAt(r models.Reader, t models.Thread, checkpointID string) (graph.State, error) {
	row, err := findCheckpoint(r, t.ID, checkpointID)
	if err != nil {
		return graph.State{}, err
	}
	line, err := callers(r, t, row)
	if err != nil {
		return graph.State{}, err
	}
	top, err := e.checkpointAt(r, t, line[0].ID)
	if err != nil {
		return graph.State{}, err
	}
	changes, err := r.FileChanges(t.ID, top.Row)
	if err != nil {
		return graph.State{}, err
	}
	var lists []string
	for _, change := range changes {
		if keeps(line, strings.Fields(change.Calls)) {
			lists = append(lists, change.Writes)
		}
	}
	writes, err := decodeWrites(r, t, lists...)
	return top.State.With(writes), err
}

func fileRefusal(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return notFound("this thread has nothing at %s: choose from its list of files", path)
	}
	for _, cause := range []error{files.ErrFolder, files.ErrNotFolder, files.ErrNotFile, files.ErrTooLarge, files.ErrOutside, fs.ErrPermission} {
		if errors.Is(err, cause) {
			return invalid("cannot read %s: %v", path, err)
		}
	}
	return err
}
