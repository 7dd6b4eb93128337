package seglog

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

// Recovery says where and how to read the log back.
type Recovery struct {
	// From is the address up to which the checkpoint covers the log.
	From uint64
	// Bodies are the spans that the checkpoint refers to.
	Bodies iter.Seq[Span]
	// Owns tells the files of the log, and the unfinished ones beside it, from other people's.
	Owns func(name string) bool
	// Replay is given each frame after From. It may keep the frame's Data.
	Replay func(Frame) error
}

// Open reads a folder's log back and readies it for appending. It changes no
// file unless all is well, and leaves out only a torn last write.
func Open(fs vfs.FS, segmentBytes int64, r Recovery) (*Log, error) {
	l := &Log{fs: fs, segmentBytes: segmentBytes}
	garbage, err := l.openSegments(r.Owns)
	if err == nil {
		err = l.checkPresent(r.Bodies)
	}
	if err == nil {
		err = l.replay(r)
	}
	if err == nil {
		err = l.resume(garbage)
	}
	if err != nil {
		_ = l.Close()
		return nil, err
	}
	return l, nil
}

// openSegments returns the names of the files that are of no more use.
func (l *Log) openSegments(owns func(string) bool) (garbage []string, err error) {
	names, err := l.fs.List()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !owns(name) }) {
		var s *segment
		switch path.Ext(name) {
		case diskfile.TempSuffix, spareSuffix:
			garbage = append(garbage, name)
			continue
		case logSuffix:
			s, err = openSegment(l.fs, name, logKind, (*segment).readLogHeader)
		case packSuffix:
			s, err = openSegment(l.fs, name, packKind, (*segment).readPackHeader)
		default:
			continue
		}
		if err != nil {
			return nil, err
		}
		l.segments = append(l.segments, s)
	}

	// A crash during compaction can leave a pack beside the files it replaces.
	slices.SortFunc(l.segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.base, b.base), cmp.Compare(b.end, a.end))
	})
	var covered uint64
	l.segments = slices.DeleteFunc(l.segments, func(s *segment) bool {
		if s.base < covered {
			_ = s.file.Close()
			garbage = append(garbage, s.name)
			return true
		}
		covered = s.end
		return false
	})
	return garbage, nil
}

func openSegment(fs vfs.FS, name, kind string, readHeader func(*segment, *diskfile.Reader) error) (*segment, error) {
	r, err := diskfile.Open(fs, name, kind)
	if err != nil {
		return nil, err
	}
	s := &segment{name: name, file: r.File}
	if err = readHeader(s, r); err == nil && name != segmentName(s.base, path.Ext(name)) {
		err = diskfile.Corrupt(name, 0, "the file's name does not match its content")
	}
	if err != nil {
		_ = r.File.Close()
		return nil, err
	}
	s.dataOffset, s.dataBytes = r.Offset, r.Size-r.Offset
	return s, nil
}

func (s *segment) readLogHeader(r *diskfile.Reader) error {
	var salt uint64
	err := r.Numbers(&s.base, &salt)
	s.salt = uint32(salt)
	return err
}

func missing(address uint64) error {
	return fmt.Errorf("%w: the segment that holds log address %016x is missing or cut short", diskfile.ErrCorrupt, address)
}

func (l *Log) checkPresent(bodies iter.Seq[Span]) error {
	for body := range bodies {
		at := l.find(body.Address)
		if at < 0 {
			return missing(body.Address)
		}
		s := l.segments[at]
		if offset, ok := s.locate(body); !ok || offset+int64(body.Size) > s.dataOffset+s.dataBytes {
			return missing(body.Address)
		}
	}
	return nil
}

func (l *Log) replay(r Recovery) error {
	l.next = r.From
	if len(l.segments) == 0 && r.From == 0 {
		return nil
	}
	first := l.find(r.From)
	if first < 0 {
		return missing(r.From)
	}
	for i, s := range l.segments[first:] {
		offset, _ := s.locate(Span{Address: l.next})
		size := s.dataOffset + s.dataBytes - offset
		if s.extents != nil || size < 0 {
			return missing(l.next)
		}
		last := first+i == len(l.segments)-1
		if !last {
			size = min(size, int64(l.segments[first+i+1].base-l.next))
		}
		data := make([]byte, size)
		if _, err := s.file.ReadAt(data, offset); err != nil && size > 0 {
			return fmt.Errorf("reading %s: %w", s.name, err)
		}
		for {
			frame, ok := parseFrame(data, s.salt, l.next)
			if !ok {
				break
			}
			if err := r.Replay(frame); err != nil {
				return diskfile.Corrupt(s.name, offset, err.Error())
			}
			n := frame.End() - l.next
			data, offset, l.next = data[n:], offset+int64(n), frame.End()
		}
		if last && writtenAfter(data, s.salt, l.next) || !last && l.next != l.segments[first+i+1].base {
			return diskfile.Corrupt(s.name, offset, "synced data is damaged or missing here, and the log goes on after it")
		}
		l.active = s
	}
	return nil
}

// writtenAfter reports whether rest, which follows the last intact frame, holds
// a frame of a later write. That would prove that the damage at address had
// been synced, whereas the frames of one torn write can survive in any order.
func writtenAfter(rest []byte, salt uint32, address uint64) bool {
	for i := range rest {
		if h, ok := parseHeader(rest[i:], salt, address+uint64(i)); ok && h.write > address {
			return true
		}
	}
	return false
}

// resume starts a new segment rather than append to the last, where frames that
// survived a torn write could otherwise line up behind new ones.
func (l *Log) resume(garbage []string) error {
	// If only the process died, what was just read may not be on disk yet.
	if l.active != nil {
		if err := l.active.file.Sync(); err != nil {
			return fmt.Errorf("syncing %s: %w", l.active.name, err)
		}
	}
	if err := l.fs.SyncDir(); err != nil {
		return err
	}
	for _, name := range garbage {
		if err := l.fs.Remove(name); err != nil {
			return err
		}
	}
	return l.roll()
}
