package seglog

import (
	"fmt"
	"slices"

	"sluice/spool/internal/diskfile"
)

// A pack file has a section with the range of addresses that it replaces, a
// section with each body's address and size, and then the bodies end to end.

// extent is one body in a pack, offset bytes after the first.
type extent struct {
	address      uint64
	size, offset uint32
}

const extentBytes = 8 + 4

func (s *segment) addExtent(body Span) {
	s.extents = append(s.extents, extent{body.Address, body.Size, uint32(s.dataBytes)})
	s.dataBytes += int64(body.Size)
}

func (s *segment) readPackHeader(r *diskfile.Reader) error {
	if err := r.Numbers(&s.base, &s.end); err != nil {
		return err
	}
	table, err := r.Section()
	s.extents = make([]extent, 0, len(table)/extentBytes)
	for ; len(table) >= extentBytes; table = table[extentBytes:] {
		s.addExtent(Span{le.Uint64(table), le.Uint32(table[8:])})
	}
	return err
}

// writePack durably writes a pack for the addresses from base to end, with the
// given bodies, which it reads from the log and has check verify.
func (l *Log) writePack(base, end uint64, bodies []Span, check func([]byte) error) (*segment, error) {
	s := &segment{name: segmentName(base, packSuffix), base: base, end: end}
	temp := s.name + diskfile.TempSuffix
	var err error
	if s.file, err = l.fs.Create(temp); err != nil {
		return nil, err
	}
	w := diskfile.NewWriter(s.file, packKind)
	writePackHeader(w, base, end, bodies)
	s.dataOffset = w.Offset
	for _, body := range bodies {
		s.addExtent(body)
	}
	if err := l.writeBodies(w, bodies, check); err != nil {
		_ = s.file.Close()
		return nil, fmt.Errorf("compacting: %w", err)
	}
	if err := w.Install(l.fs, temp, s.name); err != nil {
		_ = s.file.Close()
		return nil, err
	}
	return s, nil
}

func writePackHeader(w *diskfile.Writer, base, end uint64, bodies []Span) {
	table := make([]byte, 0, extentBytes*len(bodies))
	for _, body := range bodies {
		table = le.AppendUint32(le.AppendUint64(table, body.Address), body.Size)
	}
	w.Numbers(base, end)
	w.Section(table)
}

// writeBodies reads first and writes after, so that a slow w holds up no one else.
func (l *Log) writeBodies(w *diskfile.Writer, bodies []Span, check func([]byte) error) (err error) {
	var (
		buf  []byte
		read [][]byte
	)
	for some := range slices.Chunk(bodies, 64) {
		read = read[:0]
		buf, err = l.Read(buf, some, func(_ int, body []byte) error {
			read = append(read, body)
			return check(body)
		})
		if err != nil {
			return err
		}
		for _, body := range read {
			w.Raw(body)
		}
	}
	return nil
}
