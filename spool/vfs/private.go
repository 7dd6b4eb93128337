package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// MakePrivate takes all access from other users to the files that ours names,
// and to their folder. A folder that also serves something else keeps its mode,
// which is an error if that lets others change what is in it.
//
// On Windows it does nothing: the folder has the access list of its parent.
func MakePrivate(path string, ours func(name string) bool) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	folder, err := os.Stat(path)
	if err != nil {
		return err
	}
	sticky := folder.Mode()&fs.ModeSticky != 0 // such as /tmp
	shared := sticky
	for _, e := range entries {
		switch name := e.Name(); {
		case name == "lost+found": // the folder is the root of a volume
		case name != LockFile && name != ReserveFile && !ours(name):
			shared = true
		case e.Type().IsRegular(): // a link's target is somebody else's
			err = errors.Join(err, restrict(filepath.Join(path, name)))
		}
	}
	if !shared {
		return errors.Join(err, restrict(path))
	} else if folder.Mode()&0o022 != 0 && !sticky {
		return errors.Join(err, fmt.Errorf("%s also holds other files, so it keeps its mode, %#o", path, folder.Mode().Perm()))
	}
	return err
}

func restrict(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.Mode()&0o077 != 0 {
		err = os.Chmod(path, info.Mode()&^0o077)
	}
	if errors.Is(err, fs.ErrNotExist) { // compaction has removed it
		return nil
	}
	return err
}
