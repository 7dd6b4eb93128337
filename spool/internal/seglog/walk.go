package seglog

import (
	"fmt"

	"sluice/spool/internal/diskfile"
)

// Visitor is told what a Survey finds, in the order of the log.
type Visitor interface {
	// Frame is given one whose data is intact, except perhaps within bodies.
	// Its Index and Term are zero if its header was damaged.
	Frame(Frame) error
	// Gap says that frames are lost here. Each intact body among them follows as Loose.
	Gap(address uint64)
	// Loose is given a body without the frame that it came in.
	Loose(Span)
}

// Tail is how a log ends.
type Tail struct {
	// End is above every address that the survey knows of.
	End uint64
	// TornFile is set if the last write is incomplete, from TornOffset on.
	TornFile   string
	TornOffset int64
}

type walk struct {
	*Survey
	Visitor
	Tail
	// from is the checkpoint's address, and next the first after it that has not been accounted for.
	from, next uint64
	// reached says that a log segment holds the address from.
	reached bool
}

// Walk visits the whole log. It must be complete from a checkpoint's address on;
// below that, compaction may have been at work.
func (v *Survey) Walk(from uint64, visitor Visitor) (Tail, error) {
	w := &walk{Survey: v, Visitor: visitor, from: from, next: from}
	segments := v.log.segments
	for i, s := range segments {
		if s.base > w.next {
			w.missing(s.base)
		}
		data, err := v.load(s.name)
		if err != nil {
			return w.Tail, err
		}
		if w.End = max(w.End, s.base); s.extents != nil {
			w.pack(s)
			continue
		}
		var following *segment
		if i+1 < len(segments) {
			following = segments[i+1]
		}
		if err := w.frames(s, data[min(int64(len(data)), s.dataOffset):], following); err != nil {
			return w.Tail, err
		}
	}
	if !w.reached && w.next == from && (from > 0 || len(segments) > 0) {
		v.report("", 0, 0, fmt.Sprintf("no file holds the log from address %016x on", from))
		w.Gap(from)
	}
	w.End = max(w.End, w.next)
	for _, s := range v.unaddressed {
		s.base = w.End
		for i := range s.extents {
			s.extents[i].address = w.End
			w.End += uint64(s.extents[i].size)
			w.Loose(Span{s.extents[i].address, s.extents[i].size})
		}
		v.log.segments = append(v.log.segments, s)
	}
	return w.Tail, nil
}

func (w *walk) missing(to uint64) {
	w.report("", 0, 0, fmt.Sprintf("no file holds the log from address %016x to %016x", w.next, to))
	w.Gap(w.next)
	w.next = to
}

func (w *walk) pack(s *segment) {
	if s.end > w.next { // which only a lost checkpoint would account for
		w.missing(s.end)
	}
	for _, e := range s.extents {
		w.Loose(Span{e.address, e.size})
	}
}

func (w *walk) frames(s *segment, data []byte, following *segment) error {
	if following != nil {
		data = data[:min(uint64(len(data)), following.base-s.base)]
	}
	end := s.base + uint64(len(data))
	current := following == nil || following.base > w.from
	w.reached = w.reached || current && s.base <= w.from && w.from <= end
	w.End = max(w.End, end)
	for address := s.base; address < end; {
		rest, offset := data[address-s.base:], s.dataOffset+int64(address-s.base)
		f, intact := parseFrame(rest, s.salt, address)
		next, usable := f.End(), intact
		if !intact {
			// Otherwise this is a torn write, or what an earlier use of the file has left.
			if synced := current && (following != nil || address < w.from) || writtenAfter(rest, s.salt, address); !synced {
				if following == nil && nextHeader(rest, s.salt, address) < len(rest) {
					w.TornFile, w.TornOffset = s.name, offset
				}
				return nil
			} else if address < w.from {
				rest = rest[:min(uint64(len(rest)), w.from-address)]
			}
			var size int
			f, size, usable = w.mend(rest, s, address)
			next = address + uint64(size)
			if !usable {
				w.report(s.name, offset, int64(size), "records are damaged")
				w.Gap(address)
				for _, body := range w.content.Bodies(address, rest[:size]) {
					w.Loose(body)
				}
			}
		}
		if usable {
			if err := w.Frame(f); err != nil {
				return fmt.Errorf("file %s, offset %d: %w", s.name, offset, err)
			}
		}
		address, w.next = next, max(w.next, next)
	}
	return nil
}

// mend returns the size of the damage at the start of rest, and the frame that
// was there if the checksums prove that its records are as they were.
func (w *walk) mend(rest []byte, s *segment, address uint64) (f Frame, size int, ok bool) {
	offset := s.dataOffset + int64(address-s.base)
	if h, ok := parseHeader(rest, s.salt, address); ok && int64(h.length) <= int64(len(rest)-headerBytes) {
		f, _ = parseFrame(rest, s.salt, address)
		if ok = w.content.OnlyBodiesDiffer(f.Data, h.checksum); ok {
			w.report(s.name, offset+headerBytes, int64(h.length), "a message is damaged")
		}
		return f, headerBytes + len(f.Data), ok
	}
	size = 1 + nextHeader(rest[1:], s.salt, address+1)
	if size < headerBytes || le.Uint32(rest[44:]) != 0 || le.Uint32(rest[52:]) != diskfile.Checksum(0, rest[headerBytes:size]) {
		return f, size, false
	}
	w.report(s.name, offset, headerBytes, "the header of intact records is damaged")
	return Frame{Data: rest[headerBytes:size], Address: address + headerBytes}, size, true
}

// nextHeader returns the position of the first intact header, or the length of data.
func nextHeader(data []byte, salt uint32, address uint64) int {
	for i := range data {
		if _, ok := parseHeader(data[i:], salt, address+uint64(i)); ok {
			return i
		}
	}
	return len(data)
}
