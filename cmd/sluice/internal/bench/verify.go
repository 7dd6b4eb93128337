package bench

import (
	"errors"
	"fmt"
)

// The faults that fail a run. Run's error wraps the first one found.
var (
	ErrLost       = errors.New("message lost")
	ErrDuplicated = errors.New("message duplicated")
	ErrReordered  = errors.New("messages out of order")
	ErrCorrupted  = errors.New("message corrupted")
	// ErrStalled is a broker that stopped with messages in flight. Whether it
	// lost them cannot be told, since no later one arrived.
	ErrStalled = errors.New("broker stalled or lost the last messages")
	// ErrTooSlow is a fixed rate that was not kept up.
	ErrTooSlow = errors.New("the rate is more than the broker or this machine can take")
)

// stream checks the messages of one publisher at one subscriber.
type stream struct {
	// next is the sequence number that is due; all before it have arrived.
	next uint64
	// early holds those that arrived while next was missing. Such a gap is a
	// reordering if it is ever filled, and otherwise a loss. It is taken for
	// one at maxUndelivered, which only a run without publishers can reach.
	early map[uint64]bool
}

func (s *stream) accept(m stamp, unordered bool) error {
	switch {
	case m.sequence == s.next && len(s.early) == 0:
		s.next++
	case m.sequence < s.next || s.early[m.sequence]:
		return fmt.Errorf("%w: message %d of publisher %d arrived twice", ErrDuplicated, m.sequence, m.publisher)
	case m.sequence == s.next && unordered:
		for s.next++; s.early[s.next]; s.next++ {
			delete(s.early, s.next)
		}
	case m.sequence == s.next:
		return fmt.Errorf("%w: message %d of publisher %d arrived after a later one", ErrReordered, m.sequence, m.publisher)
	case len(s.early) == maxUndelivered:
		return s.loss(int(m.publisher))
	case s.early == nil:
		s.early = map[uint64]bool{m.sequence: true}
	default:
		s.early[m.sequence] = true
	}
	return nil
}

// loss returns an error if a gap is still open, for when no more will arrive.
func (s *stream) loss(publisher int) error {
	if len(s.early) == 0 {
		return nil
	}
	return fmt.Errorf("%w: message %d of publisher %d never arrived, though %d later ones did", ErrLost, s.next, publisher, len(s.early))
}
