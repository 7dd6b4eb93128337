package seglog

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

// A part is a pack that came from another log, and is not yet part of this one.
const partSuffix = ".part"

// Export writes the bodies that lie between two addresses as packs, each to the
// writer that create returns for it. The bodies must be in order, and pass check.
func (l *Log) Export(from, to uint64, bodies []Span, check func([]byte) error, create func(name string, size int64) (io.Writer, error)) error {
	bodies = bodies[sort.Search(len(bodies), func(i int) bool { return bodies[i].Address >= from }):]
	for len(bodies) > 0 {
		n, size, end := 0, int64(0), to
		for ; n < len(bodies) && size < l.segmentBytes; n++ {
			size += int64(bodies[n].Size)
		}
		if n < len(bodies) {
			end = bodies[n].Address
		}
		header := diskfile.NewStream(io.Discard, packKind)
		writePackHeader(header, from, end, bodies[:n])
		out, err := create(segmentName(from, packSuffix), header.Offset+size)
		if err != nil {
			return err
		}
		w := diskfile.NewStream(out, packKind)
		writePackHeader(w, from, end, bodies[:n])
		if err := errors.Join(l.writeBodies(w, bodies[:n], check), w.Flush()); err != nil {
			return err
		}
		from, bodies = end, bodies[n:]
	}
	return nil
}

// baseOf returns the address in the name of a file with that suffix.
func baseOf(name, suffix string) (uint64, bool) {
	base, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 16, 64)
	return base, err == nil && name == segmentName(base, suffix)
}

// Import stores a pack that Export wrote as a part, once its bodies pass check.
func Import(fs vfs.FS, name string, content io.Reader, check func([]byte) error) error {
	base, ok := baseOf(name, packSuffix)
	if !ok {
		return fmt.Errorf("%q is not a file of a spool", name)
	}
	part := segmentName(base, partSuffix)
	if err := diskfile.Receive(fs, part, content); err != nil {
		return err
	}
	s, err := openSegment(fs, part, packKind, (*segment).readPackHeader)
	if err == nil {
		err = errors.Join(s.checkBodies(check), s.file.Close())
	}
	if err != nil {
		return errors.Join(err, fs.Remove(part))
	}
	return nil
}

func (s *segment) checkBodies(check func([]byte) error) error {
	bodies := make([]Span, len(s.extents))
	for i, e := range s.extents {
		bodies[i] = Span{e.address, e.size}
	}
	l := &Log{segments: []*segment{s}}
	if err := l.checkPresent(slices.Values(bodies)); err != nil {
		return err
	}
	return l.writeBodies(diskfile.NewStream(io.Discard, packKind), bodies, check)
}

// Parts lists a folder's parts, in order.
func Parts(fs vfs.FS) ([]string, error) {
	names, err := fs.List()
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return path.Ext(name) != partSuffix }), err
}

// Imported returns the address up to which parts continue a log that ends at
// from, without a gap. It removes all other parts.
func Imported(fs vfs.FS, from uint64) (uint64, error) {
	names, err := Parts(fs)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		if s, err := openSegment(fs, name, packKind, (*segment).readPackHeader); err == nil {
			if _ = s.file.Close(); s.base == from {
				from = s.end
				continue
			}
		}
		if err := fs.Remove(name); err != nil {
			return 0, err
		}
	}
	return from, nil
}

// DropParts removes a folder's parts.
func DropParts(fs vfs.FS) error {
	names, err := Parts(fs)
	for _, name := range names {
		err = errors.Join(err, fs.Remove(name))
	}
	return err
}

// Adopt replaces a closed log from one address on with its parts, and has it end
// at another. After a crash it may be run again.
func Adopt(fs vfs.FS, from, to uint64) error {
	names, err := fs.List()
	if err != nil {
		return err
	}
	for _, name := range names {
		if base, ok := baseOf(name, logSuffix); ok && base >= from {
			err = errors.Join(err, fs.Remove(name))
		} else if base, ok := baseOf(name, partSuffix); ok {
			err = errors.Join(err, fs.Rename(name, segmentName(base, packSuffix)))
		}
	}
	if err != nil {
		return err
	}
	l := &Log{fs: fs, next: to}
	return errors.Join(l.roll(), l.Close())
}
