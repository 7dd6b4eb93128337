package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// LockFile is the one that Lock makes, and leaves.
const LockFile = "lock"

// dir is a real folder. What differs between systems is in the other dir_ files.
type dir string

// Dir returns the folder at path. If it is missing, Dir creates it durably and
// private to its owner. An empty one is made private too.
func Dir(path string) (FS, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	makePrivateIfEmpty(path)
	return dir(path), makeDir(path)
}

// makePrivateIfEmpty leaves a folder that is meant for all, as /tmp is. It cannot
// change another user's, such as a mounted volume, where the files are private all the same.
func makePrivateIfEmpty(path string) {
	entries, unreadable := os.ReadDir(path)
	if info, err := os.Stat(path); err == nil && unreadable == nil && len(entries) == 0 && info.Mode()&fs.ModeSticky == 0 {
		_ = os.Chmod(path, info.Mode()&^0o077)
	}
}

func makeDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return dir(parent).SyncDir()
}

func (d dir) path(name string) string { return filepath.Join(string(d), name) }

func (d dir) Lock() (io.Closer, error) { return d.lock(os.O_RDWR|os.O_CREATE, true) }

func (d dir) lock(flags int, exclusive bool) (io.Closer, error) {
	f, err := d.openFile(LockFile, flags)
	if err != nil {
		return nil, err
	}
	if err := tryLock(f, exclusive); err != nil {
		_ = f.Close()
		return nil, err
	}
	return heldLock{f}, nil
}

// heldLock is given up before it is closed, since a child process that is just being
// started has a copy of the descriptor, and would hold it for a moment longer.
type heldLock struct{ file *os.File }

func (l heldLock) Close() error { return errors.Join(unlock(l.file), l.file.Close()) }

func (d dir) Create(name string) (File, error) { return d.open(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }
func (d dir) Open(name string) (File, error)   { return d.open(name, os.O_RDWR) }

func (d dir) open(name string, flags int) (File, error) {
	f, err := d.openFile(name, flags)
	if err != nil {
		return nil, err
	}
	return file{f}, nil
}

func (d dir) List() ([]string, error) {
	entries, err := os.ReadDir(string(d))
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

func (d dir) SyncDir() error {
	f, err := os.OpenFile(string(d), syncDirFlags, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// file has os.File's Sync, except on Linux. On macOS that is F_FULLFSYNC, which
// unlike fsync also empties the drive's cache.
type file struct{ *os.File }

func (f file) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f file) Resize(size int64) error {
	old, err := f.Size()
	if err != nil {
		return err
	}
	if size > old {
		if err := f.allocate(old, size-old); err != nil {
			return errors.Join(err, f.Truncate(old)) // a part may have been allocated
		}
	}
	return f.Truncate(size)
}
