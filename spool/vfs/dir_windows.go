package vfs

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// A folder opens only with backup semantics, and flushes only if open for writing.
const syncDirFlags = os.O_RDWR | windows.O_FILE_FLAG_BACKUP_SEMANTICS

// IsFull reports whether err says that the disk, or the user's quota of it, has no room.
func IsFull(err error) bool {
	return errors.Is(err, windows.ERROR_DISK_FULL) || errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) ||
		errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED) || errors.Is(err, syscall.ENOSPC)
}

// inRoot works through an os.Root. Unlike those of os.OpenFile, its files can be
// renamed, replaced and removed while they are open, as File promises.
func (d dir) inRoot(use func(*os.Root) error) error {
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root)
}

func (d dir) openFile(name string, flags int) (f *os.File, err error) {
	err = d.inRoot(func(root *os.Root) error {
		f, err = root.OpenFile(name, flags, 0o600)
		return err
	})
	return f, err
}

func (d dir) Rename(from, to string) error {
	return d.inRoot(func(root *os.Root) error { return root.Rename(from, to) })
}

func (d dir) Remove(name string) error {
	return d.inRoot(func(root *os.Root) error { return root.Remove(name) })
}

func (d dir) Free() (int64, error) {
	path, err := windows.UTF16PtrFromString(string(d) + `\`) // which the root of a share needs
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(path, &free, nil, nil)
	return int64(free), os.NewSyscallError("GetDiskFreeSpaceEx", err)
}

func tryLock(f *os.File, exclusive bool) error {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(f.Fd()), flags, 0, 1, 0, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrLocked
	}
	return os.NewSyscallError("LockFileEx", err)
}

func unlock(f *os.File) error {
	return os.NewSyscallError("UnlockFileEx", windows.UnlockFileEx(windows.Handle(f.Fd()), 0, 1, 0, new(windows.Overlapped)))
}

// allocate sets the file's end, which on Windows takes the room.
func (f file) allocate(offset, bytes int64) error { return f.Truncate(offset + bytes) }
