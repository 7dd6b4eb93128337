package bench

import (
	"fmt"
	"sync/atomic"
)

// receiver verifies and times one subscriber's messages. Its goroutine owns it,
// except for progress.
type receiver struct {
	run  *run
	conn Subscriber
	// streams has an entry for each publisher, and progress a copy of its next
	// that is updated after each batch.
	streams   []stream
	progress  []atomic.Uint64
	latencies histogram
}

// receive returns only on a fault, or when the run's context ends.
func (r *receiver) receive() error {
	for {
		payloads, err := r.conn.Receive()
		if err != nil {
			return err
		}
		if err := r.verify(payloads); err != nil {
			return err
		}
		if err := r.conn.Acknowledge(); err != nil {
			return err
		}
		r.reportProgress()
	}
}

func (r *receiver) verify(payloads [][]byte) error {
	now := r.run.elapsed()
	for _, payload := range payloads {
		m, intact := r.run.pattern.read(payload)
		if !intact || uint64(m.publisher) >= uint64(len(r.streams)) || m.sequence >= r.run.senders[m.publisher].total {
			return fmt.Errorf("%w: after %d good messages came %d bytes that this run did not send (does another client use the topic, or did the queue hold messages?)",
				ErrCorrupted, r.latencies.count, len(payload))
		}
		if err := r.streams[m.publisher].accept(m, r.run.workload.Unordered); err != nil {
			return err
		}
		r.latencies.record(now - m.sent)
	}
	return nil
}

func (r *receiver) reportProgress() {
	for i, s := range r.streams {
		if s.next == r.progress[i].Load() {
			continue
		}
		r.progress[i].Store(s.next)
		r.run.senders[i].wakeUp()
	}
}
