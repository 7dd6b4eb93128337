package seglog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"sluice/spool/internal/diskfile"
	"sluice/spool/vfs"
)

// Survey reads a log that may be damaged anywhere, and changes none of it.
// It has one file in memory at a time.
type Survey struct {
	// Damage is what has been found so far.
	Damage []diskfile.Damage

	fs      vfs.FS
	content Content
	log     Log // with no file open
	// unaddressed are the bodies of packs whose tables no longer name them.
	unaddressed []*segment

	loaded string
	data   []byte
}

// Content is what a Survey must be told of the frames' data.
type Content struct {
	// Wanted are the bodies that the checkpoint refers to, in order.
	Wanted []Span
	// Bodies finds the intact bodies in any bytes, which start at an address.
	Bodies func(address uint64, data []byte) []Span
	// OnlyBodiesDiffer reports whether data would have that checksum but for damage within bodies.
	OnlyBodiesDiffer func(data []byte, checksum uint32) bool
}

// Where the frames of a log segment start, and the table of a pack.
var (
	framesOffset = diskfile.SectionOffset() + 2*8
	tableOffset  = diskfile.SectionOffset(2 * 8)
)

// NewSurvey reads the headers of a folder's segments.
func NewSurvey(fs vfs.FS, content Content) (*Survey, error) {
	names, err := fs.List()
	if err != nil {
		return nil, err
	}
	v := &Survey{fs: fs, content: content}
	for _, name := range names {
		if suffix := path.Ext(name); suffix == logSuffix || suffix == packSuffix {
			if err := v.add(name); err != nil {
				return nil, err
			}
		}
	}
	// A crash during compaction can leave a pack beside the files it replaces.
	slices.SortFunc(v.log.segments, func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.base, b.base), cmp.Compare(b.end, a.end))
	})
	var covered uint64
	v.log.segments = slices.DeleteFunc(v.log.segments, func(s *segment) bool {
		replaced := s.base < covered
		if !replaced {
			covered = s.end
		}
		return replaced
	})
	return v, nil
}

func (v *Survey) report(name string, offset, length int64, problem string) {
	v.Damage = append(v.Damage, diskfile.Damage{File: name, Offset: offset, Bytes: length, Problem: problem})
}

func (v *Survey) add(name string) error {
	base, suffix, ours := parseName(name)
	if !ours {
		return nil
	}
	kind, readHeader, mend := logKind, (*segment).readLogHeader, v.mendLog
	if suffix == packSuffix {
		kind, readHeader, mend = packKind, (*segment).readPackHeader, v.mendPack
	}
	s, err := openSegment(v.fs, name, kind, readHeader)
	if errors.Is(err, diskfile.ErrNewerFormat) {
		return err
	} else if err == nil {
		v.log.segments = append(v.log.segments, s)
		return s.file.Close()
	}
	data, loadErr := v.load(name)
	if damage, ok := errors.AsType[*diskfile.Damage](err); ok { // load reports what cannot be read
		v.Damage = append(v.Damage, *damage)
	}
	s = &segment{name: name, base: base}
	mend(s, data)
	v.log.segments = append(v.log.segments, s)
	return loadErr
}

// load returns a file's content, which is valid until the next call.
func (v *Survey) load(name string) (_ []byte, err error) {
	if v.loaded != name {
		var unreadable []diskfile.Damage
		v.loaded = ""
		if v.data, unreadable, err = diskfile.ReadAll(v.fs, name, v.data); err != nil {
			return nil, err
		}
		for _, d := range unreadable {
			if !slices.Contains(v.Damage, d) {
				v.Damage = append(v.Damage, d)
			}
		}
		v.loaded = name
	}
	return v.data, nil
}

// mendLog does without a log segment's header. Its salt follows from the first
// frame that is intact, by running the checksum of that frame's header backwards.
func (v *Survey) mendLog(s *segment, data []byte) {
	s.dataOffset = int64(framesOffset)
	data = data[min(len(data), framesOffset):]
	for i := 0; i+headerBytes <= len(data); i++ {
		if address := s.base + uint64(i); le.Uint64(data[i+4:]) == address && le.Uint64(data[i+28:]) != 0 { // zeros have no index
			s.salt = diskfile.Seed(le.Uint32(data[i:]), data[i+4:i+headerBytes])
			if v.saltIsConfirmed(s, data, i) {
				return
			}
		}
	}
}

// saltIsConfirmed asks for a second frame, since any header fits some salt.
func (v *Survey) saltIsConfirmed(s *segment, data []byte, at int) bool {
	f, ok := parseFrame(data[at:], s.salt, s.base+uint64(at))
	if !ok {
		return false
	}
	next := int(f.End() - s.base)
	_, ok = parseHeader(data[next:], s.salt, f.End())
	return ok
}

// mendPack finds a pack's bodies by their own checksums. If they are all there,
// each has its row of the table, whose address counts if it is wanted and fits
// between those of its neighbours. The other bodies are unaddressed.
func (v *Survey) mendPack(s *segment, data []byte) {
	found := v.content.Bodies(0, data)
	whole, offset := true, uint64(tableOffset+extentBytes*len(found))
	for _, body := range found {
		whole, offset = whole && body.Address == offset, body.End()
	}
	row := func(i int) Span {
		entry := data[tableOffset+extentBytes*i:]
		return Span{le.Uint64(entry), le.Uint32(entry[8:])}
	}
	fits := func(i int) bool {
		r := row(i)
		at, ok := slices.BinarySearchFunc(v.content.Wanted, r.Address, func(s Span, address uint64) int { return cmp.Compare(s.Address, address) })
		return ok && v.content.Wanted[at] == r && r.Size == found[i].Size && r.Address >= s.end &&
			(i == 0 || row(i-1).End() <= r.Address) && (i == len(found)-1 || r.End() <= row(i+1).Address)
	}
	rest := &segment{name: s.name}
	s.extents, s.end = []extent{}, s.base
	for i, body := range found {
		e := extent{size: body.Size, offset: uint32(body.Address)}
		if whole && offset == uint64(len(data)) && fits(i) {
			e.address, s.end = row(i).Address, row(i).End()
			s.extents = append(s.extents, e)
		} else {
			rest.extents = append(rest.extents, e)
		}
	}
	s.end = s.base + 1 // a damaged row must not hide other files
	if len(rest.extents) > 0 {
		v.unaddressed = append(v.unaddressed, rest)
	}
}

// Body returns the bytes at a span, which are valid until the next call, and
// their place. If no file holds them, there are none.
func (v *Survey) Body(span Span) (data []byte, name string, offset int64, err error) {
	at := v.log.find(span.Address)
	if at < 0 {
		return nil, "", 0, nil
	}
	s := v.log.segments[at]
	offset, ok := s.locate(span)
	if data, err = v.load(s.name); err != nil || !ok || offset+int64(span.Size) > int64(len(data)) {
		return nil, "", 0, err
	}
	return data[offset:][:span.Size], s.name, offset, nil
}

// CopyTo starts a log in another folder that holds these bodies, which are in
// order and must pass check, and goes on at end.
func (v *Survey) CopyTo(fs vfs.FS, segmentBytes int64, bodies []Span, end uint64, check func([]byte) error) error {
	for base := uint64(0); len(bodies) > 0; {
		var (
			packed bytes.Buffer
			n      int
		)
		for ; n < len(bodies) && int64(packed.Len()) < segmentBytes; n++ {
			data, name, _, err := v.Body(bodies[n])
			if err = cmp.Or(err, check(data)); err != nil {
				return fmt.Errorf("reading %s a second time: %w", name, err)
			}
			packed.Write(data)
		}
		next := bodies[n-1].End()
		err := diskfile.Replace(fs, segmentName(base, packSuffix), packKind, func(w *diskfile.Writer) {
			writePackHeader(w, base, next, bodies[:n])
			w.Raw(packed.Bytes())
		})
		if err != nil {
			return err
		}
		base, bodies = next, bodies[n:]
	}
	l := &Log{fs: fs, next: end}
	return errors.Join(l.roll(), l.Close())
}
