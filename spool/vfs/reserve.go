package vfs

import (
	"errors"
	"io/fs"
	"sync"
)

// ReserveFile has no content. It only takes up room.
const ReserveFile = "reserve"

// releaseBytes is how much the reserve gives up beyond what a write needs. It is
// little, because whatever has filled the disk may take the rest.
const releaseBytes = 64 << 10

// Reserved is a folder that holds room on its disk, out of other programs' reach.
// When the disk has none left for a change, it gives up some and tries again.
// A failed sync is never tried again.
type Reserved struct {
	FS

	mu   sync.Mutex
	held int64
	// refused says that the disk would not give room that it reports as free, as under a quota.
	refused bool
}

// WithReserve returns folder with whatever reserve an earlier run left in it.
func WithReserve(folder FS) *Reserved { return &Reserved{FS: folder} }

// Keep grows or shrinks the reserve toward that size. The caller has the folder's
// lock. An error means that this disk cannot hold a reserve.
func (r *Reserved) Keep(bytes int64) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held >= bytes && r.held < 2*bytes {
		return nil
	}
	free, err := r.FS.Free()
	if err != nil {
		return err
	}
	// It leaves some, as certain file systems find out only when syncing that they are full.
	err = r.resize(func(held int64) int64 { return min(bytes+bytes/64, held+max(0, free-bytes/4)) })
	if r.refused = IsFull(err); r.refused {
		return nil
	}
	return err
}

// Free counts the reserve.
func (r *Reserved) Free() (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refused {
		return r.held, nil
	}
	free, err := r.FS.Free()
	return free + r.held, err
}

// resize runs under mu.
func (r *Reserved) resize(to func(held int64) int64) error {
	f, err := r.FS.Open(ReserveFile)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = r.FS.Create(ReserveFile)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	if r.held, err = f.Size(); err != nil {
		return err
	}
	size := to(r.held)
	if size == r.held {
		return nil
	} else if err := f.Resize(size); err != nil {
		return err
	}
	shrunk := size < r.held
	if r.held = size; shrunk { // a journal hands out freed blocks only once it has recorded that
		return f.Sync()
	}
	return nil
}

// withRoom runs a change that takes about that many bytes, for as long as it
// lacks only room and the reserve has some.
func (r *Reserved) withRoom(bytes int, change func() error) error {
	for {
		err := change()
		if !IsFull(err) || !r.release(int64(bytes)+releaseBytes) {
			return err
		}
	}
}

func (r *Reserved) release(bytes int64) (released bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.resize(func(held int64) int64 {
		released = held > 0
		return max(0, held-bytes)
	})
	return released && err == nil
}

// Create implements FS.
func (r *Reserved) Create(name string) (File, error) {
	var f File
	err := r.withRoom(0, func() (err error) {
		f, err = r.FS.Create(name)
		return err
	})
	if err != nil {
		return nil, err
	}
	return reservedFile{f, r}, nil
}

// Open implements FS.
func (r *Reserved) Open(name string) (File, error) {
	f, err := r.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return reservedFile{f, r}, nil
}

// Rename implements FS.
func (r *Reserved) Rename(from, to string) error {
	return r.withRoom(0, func() error { return r.FS.Rename(from, to) })
}

type reservedFile struct {
	File
	folder *Reserved
}

func (f reservedFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.folder.withRoom(len(p), func() error {
		n, err = f.File.WriteAt(p, offset)
		return err
	})
	return n, err
}
