package files

import (
	"bytes"
	"io"
	"io/fs"
	"path"
	"time"
)

// FS returns a backend for reading through io/fs, whose names have no leading slash.
func FS(b Backend) fs.FS { return tree{b} }

type tree struct{ backend Backend }

func (t tree) Stat(name string) (fs.FileInfo, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	entry, err := t.backend.Stat(path.Join("/", name))
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	entry.Name = path.Base(name)
	return info{entry}, nil
}

func (t tree) Open(name string) (fs.File, error) {
	found, err := t.Stat(name)
	if err != nil {
		return nil, err
	}
	file := &opened{info: found}
	var data []byte
	var entries []Entry
	if found.IsDir() {
		entries, err = t.backend.List(path.Join("/", name))
	} else {
		data, err = t.backend.Read(path.Join("/", name))
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	file.data.Reset(data)
	for _, entry := range entries {
		file.entries = append(file.entries, fs.FileInfoToDirEntry(info{entry}))
	}
	return file, nil
}

type opened struct {
	info    fs.FileInfo
	data    bytes.Reader
	entries []fs.DirEntry
}

func (o *opened) Stat() (fs.FileInfo, error) { return o.info, nil }
func (*opened) Close() error                 { return nil }

func (o *opened) Read(p []byte) (int, error) {
	if o.info.IsDir() {
		return 0, ErrFolder
	}
	return o.data.Read(p)
}

func (o *opened) ReadDir(n int) (entries []fs.DirEntry, _ error) {
	switch {
	case !o.info.IsDir():
		return nil, ErrNotFolder
	case n > 0 && len(o.entries) == 0:
		return nil, io.EOF
	case n <= 0 || n > len(o.entries):
		n = len(o.entries)
	}
	entries, o.entries = o.entries[:n], o.entries[n:]
	return entries, nil
}

type info struct{ entry Entry }

func (i info) Name() string       { return i.entry.Name }
func (i info) Size() int64        { return i.entry.Size }
func (i info) ModTime() time.Time { return i.entry.Modified }
func (i info) IsDir() bool        { return i.entry.Dir }
func (info) Sys() any             { return nil }

func (i info) Mode() fs.FileMode {
	if i.entry.Dir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}
