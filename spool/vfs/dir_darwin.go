package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

func (f file) allocate(_, bytes int64) error {
	store := unix.Fstore_t{Flags: unix.F_ALLOCATEALL, Posmode: unix.F_PEOFPOSMODE, Length: bytes}
	return os.NewSyscallError("fcntl", unix.FcntlFstore(f.Fd(), unix.F_PREALLOCATE, &store))
}
