package cases

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"atelier/engine/agent"
	"atelier/engine/internal/hostpath"
)

// maxWorkspace bounds the bytes that are copied for one playing of a case.
const maxWorkspace = 256 << 20

// uncopied are keys, Atelier's own files and a repository's history.
var uncopied = []string{".env", ".atelier", ".git"}

// copyWorkspaces copies the agents' workspaces into a folder, and returns where each
// is now. One that lies inside another does so there too.
func copyWorkspaces(team []*agent.Agent, into string) (map[string]string, error) {
	places := map[string]string{}
	for _, a := range team {
		if folder := a.Config().Workspace; folder != "" {
			places[folder] = hostpath.Followed(folder)
		}
	}
	sources := slices.Sorted(maps.Values(places)) // so that a folder precedes those inside it
	copies, copied := map[string]string{}, map[string]bool{}
	for folder, place := range places {
		for i, source := range sources {
			inner, err := filepath.Rel(source, place)
			if err != nil || !filepath.IsLocal(inner) {
				continue
			}
			target := filepath.Join(into, "workspace"+strconv.Itoa(i))
			if !copied[source] {
				if err := copyFolder(source, target); err != nil {
					return nil, fmt.Errorf("the workspace %s cannot be copied for the case (%w); to use the folder itself, list workspace under allow", source, err)
				}
			}
			copies[folder], copied[source] = filepath.Join(target, inner), true
			break
		}
	}
	return copies, nil
}

func copyFolder(source, target string) error {
	scratch, room := hostpath.Followed(filepath.Dir(target)), int64(maxWorkspace)
	return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) { // the first write makes a workspace
			return nil
		} else if err != nil {
			return err
		}
		inner, err := filepath.Rel(source, path)
		if err != nil {
			return err
		}
		skipped, to := path == scratch || (path != source && slices.Contains(uncopied, entry.Name())), filepath.Join(target, inner)
		switch {
		case skipped && entry.IsDir():
			return filepath.SkipDir
		case skipped:
		case entry.IsDir():
			return os.Mkdir(to, 0o700)
		case entry.Type() == fs.ModeSymlink: // the file tools follow none that leaves the copy
			destination, err := os.Readlink(path)
			if err != nil {
				return err
			}
			return os.Symlink(destination, to)
		case entry.Type().IsRegular():
			size, err := copyFile(path, to, room+1)
			if room -= size; room < 0 {
				return fmt.Errorf("it holds more than %d MiB", maxWorkspace>>20)
			}
			return err
		}
		return nil
	})
}

func copyFile(from, to string, limit int64) (int64, error) {
	in, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer func() { _ = in.Close() }() // it was only read
	out, err := os.Create(to)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(out, io.LimitReader(in, limit))
	return size, errors.Join(err, out.Close())
}
