//go:build unix

package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const syncDirFlags = os.O_RDONLY

// IsFull reports whether err says that the disk, or the user's quota of it, has no room.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func (d dir) openFile(name string, flags int) (*os.File, error) {
	return os.OpenFile(d.path(name), flags, 0o600)
}

func (d dir) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }
func (d dir) Remove(name string) error     { return os.Remove(d.path(name)) }

func (d dir) Free() (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(string(d), &st)
	return int64(st.Bavail) * int64(st.Bsize), err //nolint:unconvert // the fields' types vary by platform
}

func tryLock(f *os.File, exclusive bool) error {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		return ErrLocked
	}
	return os.NewSyscallError("flock", err)
}

func unlock(f *os.File) error {
	return os.NewSyscallError("flock", unix.Flock(int(f.Fd()), unix.LOCK_UN))
}
