//go:build unix

package vfs

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAChildsCopyOfTheDescriptorDoesNotKeepTheLock(t *testing.T) {
	folder, err := Dir(t.TempDir())
	check(t, err)
	lock, err := folder.Lock()
	check(t, err)
	inherited, err := unix.Dup(int(lock.(heldLock).file.Fd()))
	check(t, err)
	check(t, lock.Close())
	lock, err = folder.Lock()
	check(t, err)
	check(t, lock.Close())
	check(t, unix.Close(inherited))
}
