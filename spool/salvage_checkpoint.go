package spool

import (
	"errors"
	"io/fs"
	"slices"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

// headFile repeats a checkpoint's first two sections: its mark, and the part of the
// state with the configuration and the sessions, which no other file could give
// back. Only a repair reads it. It may be missing, or of an earlier checkpoint.
const headFile = "checkpoint.head"

func writeHead(folder vfs.FS, c capture) error {
	return diskfile.Replace(folder, headFile, checkpointKind, func(w *diskfile.Writer) {
		w.Numbers(c.at.index, c.at.term, c.at.address)
		w.Section(c.state.Head())
	})
}

// head is the start of a checkpoint, or what could be read of it.
type head struct {
	// in is nil if the file is missing, and otherwise past the two sections if they are intact.
	in      *diskfile.Reader
	at      mark
	section []byte // nil unless both are
}

func (r *repair) readHead(name string) (h head, _ error) {
	in, err := diskfile.Open(r.folder, name, checkpointKind)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		if err := r.noteFault(name, 0, err); err != nil {
			return h, err
		} else if in, err = diskfile.PastHeader(r.folder, name); err != nil {
			return h, err
		}
	}
	h.in = in
	var section []byte
	if err = in.Numbers(&h.at.index, &h.at.term, &h.at.address); err == nil {
		section, err = in.Section()
	}
	if err == nil {
		h.section = slices.Clone(section)
	}
	return h, r.noteFault(name, in.Offset, err)
}

func (h head) close() {
	if h.in != nil {
		_ = h.in.File.Close()
	}
}

var errNoLists = errors.New("the checkpoint's lists of messages are lost")

func (r *repair) readCheckpoint() error {
	main, err := r.readHead(checkpointFile)
	defer main.close()
	if err != nil {
		return err
	}
	spare, err := r.readHead(headFile)
	defer spare.close()
	if err != nil {
		return err
	}
	from, lists := main, main.in
	if main.section == nil {
		if from = spare; spare.section == nil {
			r.report.CheckpointLost = true
			return nil
		} else if main.in == nil {
			r.damage(Damage{Problem: "the file " + checkpointFile + " is missing"})
		} else if main.at == spare.at { // the lists that follow belong to this head
			lists.Offset = spare.in.Offset
		} else {
			lists = nil
		}
	}
	usable, err := r.salvage.Restore(from.at.address, func() (section []byte, _ error) {
		if section, from.section = from.section, nil; section != nil {
			return section, nil
		} else if lists == nil {
			return nil, errNoLists
		}
		return lists.Section()
	})
	if !usable { // though its checksum is right
		return err
	}
	if r.at = from.at; lists == nil {
		return nil
	}
	for err == nil && lists.Offset < lists.Size {
		_, err = lists.Section()
	}
	return r.noteFault(checkpointFile, lists.Offset, err)
}
