package files

import (
	"encoding/base64"
	"io/fs"
	"path"
	"strings"
	"time"
	"unicode/utf8"
)

// File is a file as a Store or a thread's state keeps it.
type File struct {
	Content string `json:"content"`
	// Encoding is utf-8, or base64 for other bytes.
	Encoding string    `json:"encoding"`
	Created  time.Time `json:"created_at"`
	Modified time.Time `json:"modified_at"`
}

// NewFile returns a file made now.
func NewFile(data []byte) File {
	now := time.Now().UTC()
	if utf8.Valid(data) {
		return File{string(data), "utf-8", now, now}
	}
	return File{base64.StdEncoding.EncodeToString(data), "base64", now, now}
}

// Bytes returns what the file holds.
func (f File) Bytes() ([]byte, error) {
	if f.Encoding == "base64" {
		return base64.StdEncoding.DecodeString(f.Content)
	}
	return []byte(f.Content), nil
}

func (f File) entry(name string) Entry {
	size := len(f.Content)
	if f.Encoding == "base64" {
		size = base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(f.Content, "=")))
	}
	return Entry{Name: name, Size: int64(size), Modified: f.Modified}
}

// Store keeps files by their whole paths. Whoever hands one out for changes
// keeps other writers away until they are made, as a transaction does.
type Store interface {
	Get(path string) (_ File, found bool, _ error)
	// Under returns the files whose paths start with prefix.
	Under(prefix string) (map[string]File, error)
	Put(path string, file File) error
	Delete(path string) error
}

// Stored returns a folder of a store, which is "/" for all of it. Any other
// folder exists only while it holds a file.
func Stored(store Store, folder string) Backend { return stored{store, folder} }

type stored struct {
	store  Store
	folder string
}

func (s stored) key(name string) string { return path.Join(s.folder, name) }

func (s stored) prefix(name string) string { return strings.TrimSuffix(s.key(name), "/") + "/" }

func (stored) Resolve(name string) (string, error) { return name, nil }

func (s stored) Stat(name string) (Entry, error) {
	if s.key(name) == "/" {
		return Entry{Name: name, Dir: true}, nil
	}
	if file, found, err := s.store.Get(s.key(name)); found || err != nil {
		return file.entry(path.Base(name)), err
	}
	below, err := s.store.Under(s.prefix(name))
	if err == nil && len(below) == 0 {
		err = fs.ErrNotExist
	}
	return Entry{Name: path.Base(name), Dir: true}, err
}

func (s stored) List(name string) ([]Entry, error) {
	if entry, err := s.Stat(name); err != nil {
		return nil, err
	} else if !entry.Dir {
		return nil, ErrNotFolder
	}
	prefix := s.prefix(name)
	below, err := s.store.Under(prefix)
	entries := map[string]Entry{}
	for key, file := range below {
		if child, _, deeper := strings.Cut(key[len(prefix):], "/"); deeper {
			entries[child] = Entry{Name: child, Dir: true}
		} else {
			entries[child] = file.entry(child)
		}
	}
	delete(entries, "") // a key from elsewhere that is no clean path
	delete(entries, ".")
	delete(entries, "..")
	return sorted(entries), err
}

func (s stored) Read(name string) ([]byte, error) {
	file, found, err := s.store.Get(s.key(name))
	if err != nil {
		return nil, err
	} else if found {
		return file.Bytes()
	}
	if _, err := s.Stat(name); err != nil {
		return nil, err
	}
	return nil, ErrFolder
}

func (s stored) Write(name string, content func() ([]byte, error)) error {
	old, found, err := s.store.Get(s.key(name))
	if err == nil && !found {
		err = s.vacant(name)
	}
	if err != nil {
		return err
	}
	data, err := content()
	if err != nil {
		return err
	}
	if len(data) > MaxSize {
		return ErrTooLarge
	}
	file := NewFile(data)
	if found {
		file.Created = old.Created
	}
	return s.store.Put(s.key(name), file)
}

// vacant refuses a new file that a disk would refuse.
func (s stored) vacant(name string) error {
	if below, err := s.store.Under(s.prefix(name)); err != nil {
		return err
	} else if name == "/" || len(below) > 0 {
		return ErrFolder
	}
	for above := path.Dir(s.key(name)); above != "/"; above = path.Dir(above) {
		if _, found, err := s.store.Get(above); err != nil {
			return err
		} else if found {
			return ErrNotFolder
		}
	}
	return nil
}

func (s stored) Delete(name string) error {
	if name == "/" {
		return errFixed
	}
	entry, err := s.Stat(name)
	if err != nil {
		return err
	} else if !entry.Dir {
		return s.store.Delete(s.key(name))
	}
	below, err := s.store.Under(s.prefix(name))
	for key := range below {
		if err == nil {
			err = s.store.Delete(key)
		}
	}
	return err
}
