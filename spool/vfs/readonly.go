package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// ReadOnly returns the folder at path, to be read and in no way changed. Its
// Lock keeps brokers out, and admits other readers.
func ReadOnly(path string) FS { return readOnly{dir(path)} }

type readOnly struct{ dir }

var errReadOnly = errors.New("the folder is open for reading only")

func (r readOnly) Lock() (io.Closer, error) {
	lock, err := r.lock(os.O_RDONLY, false)
	if errors.Is(err, fs.ErrNotExist) { // a copy, which no broker has had
		return io.NopCloser(nil), nil
	}
	return lock, err
}

func (r readOnly) Open(name string) (File, error) { return r.open(name, os.O_RDONLY) }
func (readOnly) Create(string) (File, error)      { return nil, errReadOnly }
func (readOnly) Rename(_, _ string) error         { return errReadOnly }
func (readOnly) Remove(string) error              { return errReadOnly }
