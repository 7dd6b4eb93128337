package seglog

import (
	"fmt"

	"sluice/spool/internal/diskfile"
)

// ReadFrame returns the frame that lies between two addresses.
func (l *Log) ReadFrame(start, end uint64) (Frame, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	at := l.find(start)
	if at < 0 || l.segments[at].extents != nil {
		return Frame{}, missing(start)
	}
	s, data := l.segments[at], make([]byte, end-start)
	offset, _ := s.locate(Span{Address: start})
	if _, err := s.file.ReadAt(data, offset); err != nil {
		return Frame{}, diskfile.Corrupt(s.name, offset, err.Error())
	}
	frame, ok := parseFrame(data, s.salt, start)
	if !ok {
		return Frame{}, diskfile.Corrupt(s.name, offset, "a frame's checksum does not match")
	}
	return frame, nil
}

// Truncate durably drops the frames from an address on, which a new leader has
// replaced. Only the appending goroutine may call it.
//
// Later segments go, newest first, and a new one starts at the address: what an
// earlier segment holds past the next one's base is never read.
func (l *Log) Truncate(address uint64) error {
	for l.active.base > address {
		last := l.active
		l.mu.Lock()
		l.segments = l.segments[:len(l.segments)-1]
		l.active = l.segments[len(l.segments)-1]
		l.mu.Unlock()
		_ = last.file.Close()
		if err := l.fs.Remove(last.name); err != nil {
			return fmt.Errorf("truncating the log: %w", err)
		} else if err := l.fs.SyncDir(); err != nil {
			return fmt.Errorf("truncating the log: %w", err)
		}
	}
	l.next = address
	return l.roll()
}
