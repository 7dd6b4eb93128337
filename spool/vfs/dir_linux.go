package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// Sync is fdatasync, which skips the timestamps that fsync would also write.
func (f file) Sync() error {
	return uninterrupted("fdatasync", func() error { return unix.Fdatasync(int(f.Fd())) })
}

func (f file) allocate(offset, bytes int64) error {
	return uninterrupted("fallocate", func() error { return unix.Fallocate(int(f.Fd()), 0, offset, bytes) })
}

func uninterrupted(name string, call func() error) error {
	for {
		if err := call(); err != unix.EINTR { //nolint:errorlint // a bare errno
			return os.NewSyscallError(name, err)
		}
	}
}
