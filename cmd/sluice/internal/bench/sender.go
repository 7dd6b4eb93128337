package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"
)

// batchBytes is how much payload goes into one write, when there is room for it.
const batchBytes = 64 << 10

// longestSleep is how long a sender at a fixed rate may take to notice that the run has ended.
const longestSleep = 50 * time.Millisecond

// sender paces one publisher. Its goroutine owns it, except for wake and for what
// readAcks changes. In a run that only consumes it has no conn, and has sent everything.
type sender struct {
	run   *run
	index int
	conn  Publisher
	// wake says that there may be room for more.
	wake chan struct{}
	// total is the most messages to send.
	total uint64

	sent  uint64
	acked atomic.Uint64
	// sentAt is a ring of the times of unacknowledged messages, unless the rate is fixed.
	sentAt    []time.Duration
	latencies histogram
	payload   []byte
}

func newSender(r *run, index int) *sender {
	w := r.workload
	s := &sender{run: r, index: index, wake: make(chan struct{}, 1), total: cmp.Or(w.Count, math.MaxUint64)}
	if w.Only == OnlyConsume {
		s.sent = s.total
		s.acked.Store(s.total)
		return s
	}
	s.payload = make([]byte, w.PayloadBytes)
	if w.Rate > 0 {
		s.total = min(s.total, s.dueBy(w.Duration-1))
	} else {
		s.sentAt = make([]time.Duration, w.Window)
	}
	return s
}

// takesTurns reports whether send also reads the acks, which saves a goroutine's
// wake-up on each round trip. Otherwise listen must run beside it.
func (s *sender) takesTurns() bool { return s.run.workload.QoS > 0 && s.run.workload.Rate == 0 }

// dueAt is the time of a message at a fixed rate, at which the publishers alternate.
func (s *sender) dueAt(sequence uint64) time.Duration {
	w := &s.run.workload
	return time.Duration((float64(sequence)*float64(w.Publishers) + float64(s.index)) * float64(time.Second) / float64(w.Rate))
}

// dueBy returns how many messages are due at or before a time.
func (s *sender) dueBy(now time.Duration) uint64 {
	w := &s.run.workload
	return uint64(math.Floor((now.Seconds()*float64(w.Rate)-float64(s.index))/float64(w.Publishers)) + 1)
}

// send publishes until the workload ends, and returns when all that it sent is
// acknowledged and delivered. At a fixed rate it skips no message that is late.
func (s *sender) send(ctx context.Context) error {
	w := &s.run.workload
	var clock alarm
	defer clock.close()
	share := uint64(w.Undelivered / w.Publishers)
	for ctx.Err() == nil {
		now := s.run.elapsed()
		finished := s.sent == s.total || w.Rate == 0 && s.sent > 0 && now >= w.Duration
		undelivered, unacked := s.sent-s.delivered(), uint64(0)
		if w.QoS > 0 {
			unacked = s.sent - s.acked.Load()
		}
		var room uint64
		var blocked bool
		if !finished {
			room = uint64(s.conn.Room())
			blocked = room == 0
			room = min(room, share-undelivered, s.total-s.sent, uint64(batchBytes/w.PayloadBytes+1))
			if w.QoS > 0 {
				room = min(room, uint64(w.Window)-unacked)
			}
		}

		var err error
		switch {
		case room > 0 && w.Rate == 0:
			err = s.sendBatch(room, now)
		case room > 0 && now > w.Duration+w.Timeout:
			err = fmt.Errorf("%w: %d messages were still unsent %v after the last was due", ErrTooSlow, s.total-s.sent, w.Timeout)
		case room > 0 && s.dueBy(now) > s.sent:
			err = s.sendBatch(min(room, s.dueBy(now)-s.sent), now)
		case room > 0:
			err = clock.sleep(min(s.dueAt(s.sent)-now, longestSleep))
		case s.takesTurns() && (unacked > 0 || blocked):
			err = s.readAcks()
		case finished && undelivered == 0 && unacked == 0:
			return nil
		default:
			select {
			case <-s.wake:
			case <-ctx.Done():
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (s *sender) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// delivered returns how many of s's messages have reached every subscriber.
func (s *sender) delivered() uint64 {
	least := s.sent
	for _, r := range s.run.receivers {
		least = min(least, r.progress[s.index].Load())
	}
	return least
}

func (s *sender) sendBatch(count uint64, now time.Duration) error {
	for range count {
		if s.run.workload.Rate > 0 {
			now = s.dueAt(s.sent)
		} else if len(s.sentAt) > 0 {
			s.sentAt[s.sent%uint64(len(s.sentAt))] = now
		}
		s.run.pattern.write(s.payload, stamp{uint32(s.index), s.sent, now})
		s.conn.Queue(s.payload)
		s.sent++
	}
	return s.conn.Flush()
}

// listen returns only on a fault, or when the run's context ends.
func (s *sender) listen() error {
	for {
		if err := s.readAcks(); err != nil {
			return err
		}
		s.wakeUp()
	}
}

// readAcks takes each ack to be for the oldest message.
func (s *sender) readAcks() error {
	count, err := s.conn.ReadAcks()
	now, acked := s.run.elapsed(), s.acked.Load()
	for range count {
		if s.run.workload.Rate > 0 {
			s.latencies.record(now - s.dueAt(acked))
		} else {
			s.latencies.record(now - s.sentAt[acked%uint64(len(s.sentAt))])
		}
		acked++
	}
	s.acked.Store(acked)
	return err
}
