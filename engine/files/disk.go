package files

import (
	"crypto/rand"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const maxLinks = 40

// Disk returns the files in a folder, which no path or link can leave. The
// folder is made by the first Write. It is safe for concurrent use.
func Disk(folder string) Backend { return disk(folder) }

type disk string

// diskLocks keep two changes to a file apart, from whichever threads they come.
var diskLocks [64]sync.Mutex

func (d disk) lock(name string) (unlock func()) {
	folder, _ := filepath.EvalSymlinks(string(d)) // it has just been opened
	folder, _ = filepath.Abs(folder)
	key := strings.ToLower(filepath.Join(folder, name))
	mu := &diskLocks[crc32.ChecksumIEEE([]byte(key))%uint32(len(diskLocks))]
	mu.Lock()
	return mu.Unlock
}

// at calls fn with a path's place in the folder, its links followed. The os.Root
// confines fn even if a link has changed since.
func (d disk) at(name string, fn func(root *os.Root, place string) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return plain(err)
	}
	defer func() { _ = root.Close() }()
	place, err := follow(root, name)
	if err != nil {
		return plain(err)
	}
	return plain(fn(root, place))
}

// plain takes the host's paths out of an error.
func plain(err error) error {
	if errors.Is(err, syscall.ENOTDIR) {
		return ErrNotFolder
	} else if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	} else if failed, ok := errors.AsType[*os.LinkError](err); ok {
		return failed.Err
	}
	return err
}

func follow(root *os.Root, name string) (string, error) {
	place, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		place, rest = path.Join(place, rest[0]), rest[1:]
		if place == ".." {
			return "", ErrOutside
		}
		info, err := root.Lstat(place)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			continue // whatever uses the place meets the error again
		}
		target, err := root.Readlink(place)
		switch links++; {
		case err != nil:
			return "", err
		case filepath.IsAbs(target):
			return "", ErrOutside
		case links > maxLinks:
			return "", syscall.ELOOP
		}
		place, rest = path.Dir(place), append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	return place, nil
}

func (d disk) Resolve(name string) (string, error) {
	err := d.at(name, func(_ *os.Root, place string) error {
		name = path.Join("/", place)
		return nil
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return name, err
}

func entryOf(name string, info fs.FileInfo) Entry {
	entry := Entry{Name: path.Base(name), Dir: info.IsDir(), Modified: info.ModTime()}
	if !entry.Dir {
		entry.Size = info.Size()
	}
	return entry
}

func (d disk) Stat(name string) (entry Entry, _ error) {
	err := d.at(name, func(root *os.Root, place string) error {
		info, err := root.Stat(place)
		if err == nil {
			entry = entryOf(name, info)
		}
		return err
	})
	if name == "/" && errors.Is(err, fs.ErrNotExist) {
		return Entry{Name: name, Dir: true}, nil
	}
	return entry, err
}

func (d disk) List(name string) (entries []Entry, _ error) {
	err := d.at(name, func(root *os.Root, place string) error {
		if info, err := root.Stat(place); err == nil && !info.IsDir() {
			return ErrNotFolder
		}
		found, err := fs.ReadDir(root.FS(), place)
		for _, f := range found {
			entry := Entry{Name: f.Name()}
			if info, err := root.Stat(path.Join(place, f.Name())); err == nil {
				entry = entryOf(f.Name(), info)
			}
			entry.Link = f.Type()&fs.ModeSymlink != 0
			entries = append(entries, entry)
		}
		return err
	})
	if name == "/" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// regular describes a file. It refuses a pipe or a device, whose opening might never end.
func regular(root *os.Root, place string) (fs.FileInfo, error) {
	info, err := root.Stat(place)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, ErrFolder
	case !info.Mode().IsRegular():
		return nil, ErrNotFile
	}
	return info, nil
}

func (d disk) Read(name string) (data []byte, _ error) {
	err := d.at(name, func(root *os.Root, place string) error {
		if info, err := regular(root, place); err != nil {
			return err
		} else if info.Size() > MaxSize {
			return ErrTooLarge
		}
		file, err := root.Open(place)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		if data, err = io.ReadAll(io.LimitReader(file, MaxSize+1)); len(data) > MaxSize {
			return ErrTooLarge // it has grown since
		}
		return err
	})
	return data, err
}

func (d disk) Write(name string, content func() ([]byte, error)) error {
	if err := os.MkdirAll(string(d), 0o777); err != nil {
		return plain(err)
	}
	return d.at(name, func(root *os.Root, place string) error {
		defer d.lock(place)()
		old, err := regular(root, place)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if old != nil && old.Mode()&0o200 == 0 {
			return ErrReadOnly // which a rename would not respect
		}
		data, err := content()
		if err != nil {
			return err
		}
		if len(data) > MaxSize {
			return ErrTooLarge
		}
		return replace(root, place, data, old)
	})
}

// replace writes a file beside the old one, with its mode, and renames it into place.
func replace(root *os.Root, place string, data []byte, old fs.FileInfo) error {
	folder := path.Dir(place)
	if err := root.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	draft := path.Join(folder, ".atelier-"+rand.Text())
	file, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = file.Write(data)
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(draft, place)
	}
	if err != nil {
		return errors.Join(err, root.Remove(draft))
	}
	if dir, err := root.Open(folder); err == nil {
		_, _ = dir.Sync(), dir.Close() // not every system can sync a folder
	}
	return nil
}

// Delete removes a link itself, and not its target.
func (d disk) Delete(name string) error {
	if name == "/" {
		return errFixed
	}
	return d.at(path.Dir(name), func(root *os.Root, folder string) error {
		place := path.Join(folder, path.Base(name))
		defer d.lock(place)()
		if _, err := root.Lstat(place); err != nil {
			return err
		}
		return root.RemoveAll(place)
	})
}
