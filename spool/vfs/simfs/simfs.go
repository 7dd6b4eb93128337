// Package simfs is a vfs.FS in memory, for tests. It tracks what has been
// synced, and can show what a disk might hold had the power failed.
package simfs

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"

	"sluice/spool/vfs"
)

// sectorBytes is the unit that a disk writes whole or not at all.
const sectorBytes = 512

// FS is a simulated folder. Set its fields before use.
type FS struct {
	// Capacity is the size of the disk.
	Capacity int64
	// Before, if set, is called ahead of every change and sync, with its name
	// ("write", "resize", "sync", "create", "rename", "remove", "syncdir") and the file's.
	// It may call the FS. If it returns an error, the operation fails with it.
	Before func(op, name string) error

	mu     sync.Mutex
	locked bool
	names  map[string]*inode
	synced map[string]*inode
	// unsynced are the changes that lead from synced to names.
	unsynced []nameChange
}

type inode struct{ data, synced []byte }

// nameChange is a create (no from), a remove (no to) or a rename.
type nameChange struct {
	from, to string
	node     *inode
}

func (c nameChange) apply(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

// New returns an empty folder on a large disk.
func New() *FS {
	return &FS{Capacity: 1 << 40, names: map[string]*inode{}, synced: map[string]*inode{}}
}

// PowerLoss returns a new folder with all that was synced, and of the rest each
// name change and each sector with probability survival, independently.
func (f *FS) PowerLoss(rng *rand.Rand, survival float64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	survives := func() bool { return rng.Float64() < survival }
	names := maps.Clone(f.synced)
	for _, change := range f.unsynced {
		if survives() {
			change.apply(names)
		}
	}
	after := New()
	after.Capacity = f.Capacity
	for _, name := range slices.Sorted(maps.Keys(names)) {
		data := names[name].afterPowerLoss(survives)
		after.names[name] = &inode{data: data, synced: slices.Clone(data)}
	}
	after.synced = maps.Clone(after.names)
	return after
}

func (n *inode) afterPowerLoss(survives func() bool) []byte {
	size := len(n.synced)
	if survives() {
		size = len(n.data)
	}
	data := make([]byte, size)
	copy(data, n.synced)
	for at := 0; at < min(size, len(n.data)); at += sectorBytes {
		if survives() {
			copy(data[at:], n.data[at:min(at+sectorBytes, len(n.data))])
		}
	}
	return data
}

// Used returns the size of all files.
func (f *FS) Used() int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.used()
}

func (f *FS) used() (bytes int64) {
	for _, n := range f.names {
		bytes += int64(len(n.data))
	}
	return bytes
}

// do runs an operation under the lock, unless Before refuses it.
func (f *FS) do(op, name string, run func() error) error {
	if f.Before != nil {
		if err := f.Before(op, name); err != nil {
			return err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return run()
}

func (f *FS) change(c nameChange) error {
	if c.node == nil {
		return &fs.PathError{Op: "change", Path: c.from, Err: fs.ErrNotExist}
	}
	c.apply(f.names)
	f.unsynced = append(f.unsynced, c)
	return nil
}

type unlocker struct{ *FS }

func (u unlocker) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.locked = false
	return nil
}

// Lock implements vfs.FS.
func (f *FS) Lock() (io.Closer, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.locked {
		return nil, vfs.ErrLocked
	}
	f.locked = true
	return unlocker{f}, nil
}

// Create implements vfs.FS.
func (f *FS) Create(name string) (vfs.File, error) {
	created := &file{f, name, &inode{}}
	return created, f.do("create", name, func() error {
		if existing := f.names[name]; existing != nil {
			created.node, existing.data = existing, nil
			return nil
		}
		return f.change(nameChange{to: name, node: created.node})
	})
}

// Open implements vfs.FS.
func (f *FS) Open(name string) (vfs.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.names[name] == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &file{f, name, f.names[name]}, nil
}

// Rename implements vfs.FS.
func (f *FS) Rename(from, to string) error {
	return f.do("rename", from, func() error { return f.change(nameChange{from, to, f.names[from]}) })
}

// Remove implements vfs.FS.
func (f *FS) Remove(name string) error {
	return f.do("remove", name, func() error { return f.change(nameChange{from: name, node: f.names[name]}) })
}

// List implements vfs.FS.
func (f *FS) List() ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Sorted(maps.Keys(f.names)), nil
}

// SyncDir implements vfs.FS.
func (f *FS) SyncDir() error {
	return f.do("syncdir", "", func() error {
		f.synced, f.unsynced = maps.Clone(f.names), nil
		return nil
	})
}

// Free implements vfs.FS.
func (f *FS) Free() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.Capacity - f.used(), nil
}

// Leave changes the capacity so that this much is free, as if another program
// had filled or cleared the disk.
func (f *FS) Leave(free int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Capacity = f.used() + free
}

type file struct {
	fs   *FS
	name string // when it was opened
	node *inode
}

func (f *file) ReadAt(p []byte, at int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := copy(p, f.node.data[min(int(at), len(f.node.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, at int64) (n int, err error) {
	err = f.fs.do("write", f.name, func() error {
		if err := f.grow(int(at) + len(p)); err != nil {
			return err
		}
		n = copy(f.node.data[at:], p)
		return nil
	})
	return n, err
}

func (f *file) grow(size int) error {
	if growth := size - len(f.node.data); growth > 0 {
		if f.fs.used()+int64(growth) > f.fs.Capacity {
			return syscall.ENOSPC
		}
		f.node.data = append(f.node.data, make([]byte, growth)...)
	}
	return nil
}

func (f *file) Resize(size int64) error {
	return f.fs.do("resize", f.name, func() error {
		f.node.data = f.node.data[:min(int(size), len(f.node.data))]
		return f.grow(int(size))
	})
}

func (f *file) Sync() error {
	return f.fs.do("sync", f.name, func() error {
		f.node.synced = append(f.node.synced[:0], f.node.data...)
		return nil
	})
}

func (f *file) Size() (int64, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return int64(len(f.node.data)), nil
}

func (f *file) Close() error { return nil }
