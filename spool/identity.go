package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

const (
	identityFile = "member"
	identityKind = "MB"
	// soleID is the Raft id of a broker that is in no group.
	soleID = 1
	// lostGroup stands for the group of a node that was Reset, until its leader calls.
	lostGroup = 1
)

// ErrInGroup is returned for the folder of a group's member that is opened on its own.
var ErrInGroup = errors.New("it belongs to a high-availability group")

// identity is what a data folder is to its group. A single broker has none.
type identity struct {
	// id is zero once the folder is known to be damaged.
	id, group uint64
	// applied is an index that the log has reached, noted every second. A log
	// that ends before it has been cut short, which nothing in the log would show.
	applied uint64
}

// newID stays within 53 bits, which any reader of JSON keeps whole.
func newID() uint64 { return 2 + rand.Uint64N(1<<53-2) }

// readNumbers reads a file that has one section of them, and reports whether it exists.
func readNumbers(folder vfs.FS, name, kind string, numbers ...*uint64) (bool, error) {
	r, err := diskfile.Open(folder, name, kind)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return true, err
	}
	return true, errors.Join(r.Numbers(numbers...), r.File.Close())
}

func writeNumbers(folder vfs.FS, name, kind string, numbers ...uint64) error {
	return diskfile.Replace(folder, name, kind, func(w *diskfile.Writer) { w.Numbers(numbers...) })
}

func (i *identity) read(folder vfs.FS) (bool, error) {
	return readNumbers(folder, identityFile, identityKind, &i.id, &i.group, &i.applied)
}

func (i identity) write(folder vfs.FS) error {
	return writeNumbers(folder, identityFile, identityKind, i.id, i.group, i.applied)
}

// identify settles the recovered spool's id, given its identity file if it has one.
func (s *Spool) identify(stored bool) error {
	self, inGroup := &s.self, s.roster.Group != 0
	switch {
	case stored && self.id == 0:
		return fmt.Errorf("%w: it was found to be so before", ErrCorrupt)
	case inGroup && !stored:
		return fmt.Errorf("%w: the file %s is missing", ErrCorrupt, identityFile)
	case s.entries.last().index < self.applied:
		return fmt.Errorf("%w: the log ends at entry %d, and had reached %d", ErrCorrupt, s.entries.last().index, self.applied)
	case self.applied > emptyLog.index && !inGroup:
		return fmt.Errorf("%w: the checkpoint lacks the group's members", ErrCorrupt)
	case s.opts.Peers != nil && !stored:
		self.id = newID()
		return self.write(s.opts.FS)
	case s.opts.Peers != nil:
		return nil
	case !inGroup && self.group == 0:
		*self = identity{id: soleID}
		return nil
	case len(s.roster.Members) == 1 && s.roster.Members[0].ID == self.id: // the last of its group
		return nil
	}
	return ErrInGroup
}

// WasMember reports whether a folder that Open found damaged is that of a
// group's member, which its group can rebuild.
func WasMember(folder vfs.FS) bool {
	var self identity
	stored, err := self.read(folder)
	if !stored {
		c, _ := readCheckpoint(folder)
		return c.roster.Group != 0
	}
	return err != nil || self.id == 0 || self.group != 0
}

// Reset makes a member's damaged folder that of an empty node, which waits for
// its leader and founds no group. setAside must take a file out of the folder.
func Reset(folder vfs.FS, setAside func(name string) error) error {
	lock, err := folder.Lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := (identity{}).write(folder); err != nil { // in case this is interrupted
		return err
	}
	names, err := folder.List()
	for _, name := range names {
		if isData(name) {
			err = errors.Join(err, setAside(name))
		}
	}
	if err = errors.Join(err, folder.SyncDir()); err != nil {
		return err
	}
	return identity{id: newID(), group: lostGroup}.write(folder)
}
