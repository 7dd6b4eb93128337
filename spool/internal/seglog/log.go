// Package seglog is the spool's log on disk: checksummed frames in segment
// files, addressed by position.
//
// An address counts every byte ever appended, so it is the same on each replica
// and never reused. A segment holds the addresses from its base up to the next
// one's. A "log" segment holds all of them, as frames; compaction turns sparse
// ones into a "pack", which holds only the bodies still wanted, at their old
// addresses. The package knows nothing of what a frame or a body contains.
package seglog

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

const (
	logSuffix   = ".log"
	packSuffix  = ".pack"
	spareSuffix = ".spare"
	logKind     = "LG"
	packKind    = "PK"
)

// ErrGone is returned for an address that compaction has dropped.
var ErrGone = errors.New("no longer in the log")

// Span is a run of bytes in the log.
type Span struct {
	Address uint64
	Size    uint32
}

// End is the address after the span.
func (s Span) End() uint64 { return s.Address + uint64(s.Size) }

type segment struct {
	name string
	file vfs.File
	base uint64
	// dataOffset is where frames or bodies start in the file, and dataBytes how
	// much room they take. For the segment being appended to, it is not kept up.
	dataOffset, dataBytes int64

	// salt seeds a log segment's frame checksums, so that neither a recycled
	// file's old frames nor bytes within a payload can pass for a frame.
	salt uint32

	// extents are a pack's bodies in order, and end is the end of the range of
	// addresses that it replaces. A log segment has neither.
	extents []extent
	end     uint64
}

func segmentName(base uint64, suffix string) string { return fmt.Sprintf("%016x%s", base, suffix) }

// locate returns the file offset of a span that the segment should hold.
func (s *segment) locate(span Span) (offset int64, ok bool) {
	if s.extents == nil {
		return s.dataOffset + int64(span.Address-s.base), true
	}
	i := sort.Search(len(s.extents), func(i int) bool { return s.extents[i].address > span.Address }) - 1
	if i < 0 || span.End() > s.extents[i].address+uint64(s.extents[i].size) {
		return 0, false
	}
	return s.dataOffset + int64(s.extents[i].offset) + int64(span.Address-s.extents[i].address), true
}

// Log is an open log. One goroutine appends, one compacts, and any number read.
type Log struct {
	fs           vfs.FS
	segmentBytes int64

	// mu guards the lists. Readers hold it while they read, so that no file is
	// closed or recycled under them.
	mu       sync.RWMutex
	segments []*segment // by base
	// spares are dead segments kept for reuse: overwriting a file syncs more
	// than twice as fast as growing one.
	spares []*segment

	// Of the appending goroutine:
	active *segment
	next   uint64
	buf    []byte
	// filled is the size of the active segment's file.
	filled int64
}

// End returns the address at which the next frame will start. Only the
// appending goroutine may call it.
func (l *Log) End() uint64 { return l.next }

// Append writes frames in one piece, syncs them, and sets their Address.
func (l *Log) Append(frames []Frame) error {
	if int64(l.next-l.active.base) >= l.segmentBytes {
		if err := l.roll(); err != nil {
			return err
		}
	}
	start := l.next
	l.buf = l.buf[:0]
	for i := range frames {
		l.buf = appendFrame(l.buf, &frames[i], l.active.salt, start+uint64(len(l.buf)), start)
	}
	offset, _ := l.active.locate(Span{Address: start})
	written := len(l.buf)
	if ahead := min(aheadBytes, l.segmentBytes/16); offset+int64(written) > l.filled && int64(written) < ahead/4 {
		l.buf = append(l.buf, make([]byte, ahead)...)
	}
	l.filled = max(l.filled, offset+int64(len(l.buf)))
	_, err := l.active.file.WriteAt(l.buf, offset)
	if err == nil {
		err = l.active.file.Sync()
	}
	if err != nil {
		return fmt.Errorf("appending to %s at offset %d: %w", l.active.name, offset, err)
	}
	l.next += uint64(written)
	if cap(l.buf) > keptBufferBytes {
		l.buf = nil
	}
	return nil
}

const (
	keptBufferBytes = 8 << 20
	// aheadBytes of zeros follow a small write that grows the file. The next ones then
	// overwrite, and their syncs need not record a new size.
	aheadBytes = 256 << 10
)

// roll starts a new segment at the end of the log.
func (l *Log) roll() error {
	var salt [4]byte
	_, _ = rand.Read(salt[:]) // never fails
	s := &segment{name: segmentName(l.next, logSuffix), base: l.next, salt: binary.LittleEndian.Uint32(salt[:])}

	temp := s.name + diskfile.TempSuffix
	l.mu.Lock()
	if n := len(l.spares); n > 0 {
		s.file, temp = l.spares[n-1].file, l.spares[n-1].name
		l.spares = l.spares[:n-1]
	}
	l.mu.Unlock()
	if s.file == nil {
		var err error
		if s.file, err = l.fs.Create(temp); err != nil {
			return err
		}
	}
	w := diskfile.NewWriter(s.file, logKind)
	w.Numbers(s.base, uint64(s.salt))
	err := w.Install(l.fs, temp, s.name)
	if err == nil {
		l.filled, err = s.file.Size()
	}
	if err != nil {
		_ = s.file.Close()
		return err
	}
	s.dataOffset = w.Offset

	l.mu.Lock()
	defer l.mu.Unlock()
	if old := l.active; old != nil {
		old.dataBytes = max(old.dataBytes, int64(l.next-old.base))
		if old.base == s.base { // it was empty, and the rename has replaced it
			_ = old.file.Close()
			l.segments = l.segments[:len(l.segments)-1]
		}
	}
	l.segments, l.active = append(l.segments, s), s
	return nil
}

// find returns the position of the segment whose range has address, or -1.
// The caller holds mu.
func (l *Log) find(address uint64) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > address }) - 1
}

// maxGapBytes is how much unwanted data a read passes over to save a system call.
const maxGapBytes = 4096

// Read calls found with the content of each span, in order, reading neighbours
// together. The contents are placed in buf, which Read returns for reuse.
//
// A span that compaction has dropped gives ErrGone or, if its file went
// altogether, unrelated bytes: the caller must checksum what it gets.
func (l *Log) Read(buf []byte, spans []Span, found func(i int, data []byte) error) ([]byte, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	buf = buf[:0]
	for i := 0; i < len(spans); {
		at := l.find(spans[i].Address)
		if at < 0 {
			return buf, ErrGone
		}
		s := l.segments[at]
		start, ok := s.locate(spans[i])
		if !ok {
			return buf, ErrGone
		}
		first, end := i, start+int64(spans[i].Size)
		for i++; i < len(spans) && l.find(spans[i].Address) == at; i++ {
			offset, ok := s.locate(spans[i])
			if gap := offset - end; !ok || gap < 0 || gap > maxGapBytes {
				break
			}
			end = offset + int64(spans[i].Size)
		}
		n := int(end - start)
		if cap(buf)-len(buf) < n { // what found was given stays in the old array
			buf = make([]byte, 0, max(n, 2*cap(buf)))
		}
		data := buf[len(buf) : len(buf)+n]
		buf = buf[:len(buf)+n]
		if _, err := s.file.ReadAt(data, start); err != nil {
			return buf, fmt.Errorf("reading %s at offset %d: %w", s.name, start, err)
		}
		for j := first; j < i; j++ {
			offset, _ := s.locate(spans[j])
			if err := found(j, data[offset-start:][:spans[j].Size:spans[j].Size]); err != nil {
				return buf, diskfile.Corrupt(s.name, offset, err.Error())
			}
		}
	}
	return buf, nil
}

// Close closes the files. No other call may be in progress, except Read.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	for _, s := range slices.Concat(l.segments, l.spares) {
		err = errors.Join(err, s.file.Close())
	}
	l.segments, l.spares = nil, nil
	return err
}
