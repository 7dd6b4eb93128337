// Package vfs is the spool's whole view of the disk: one flat folder. Tests
// swap in a simulated one that loses power, fails or fills up.
package vfs

import (
	"errors"
	"io"
)

// ErrLocked is returned by Lock while another process holds the folder.
var ErrLocked = errors.New("in use by another broker")

// FS is one folder. A file's content is durable after File.Sync; that it was
// created, renamed or removed is durable after SyncDir.
type FS interface {
	// Lock claims the folder until the result is closed or the process ends.
	Lock() (io.Closer, error)
	// Create makes an empty file, or empties the one that has the name.
	Create(name string) (File, error)
	// Open opens an existing file, or returns an error that is fs.ErrNotExist.
	Open(name string) (File, error)
	// Rename replaces to, if that exists, atomically.
	Rename(from, to string) error
	Remove(name string) error
	List() ([]string, error)
	SyncDir() error
	// Free returns how many more bytes the disk can take.
	Free() (int64, error)
}

// File is an open file, which stays usable when it is renamed or removed.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Size() (int64, error)
	// Resize cuts the file short, or takes room on the disk for it to be longer.
	Resize(size int64) error
	Sync() error
}
