package router

import (
	"slices"
	"sync/atomic"
	"time"
)

// LatencyBounds are the upper ends of the ranges in which times are counted.
var LatencyBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour,
}

// Latencies are times measured since the start of the process, on the first message of each batch.
type Latencies struct {
	// Counts has those in each range, and last those above them all.
	Counts  [len(LatencyBounds) + 1]uint64
	Seconds float64
}

// latencies takes no lock, so a reading's sum may be a moment off its counts.
type latencies struct {
	counts [len(LatencyBounds) + 1]atomic.Uint64
	// micros is not in nanoseconds, which a backlog of old messages would overflow.
	micros atomic.Uint64
}

func (l *latencies) add(took time.Duration) {
	at, _ := slices.BinarySearch(LatencyBounds[:], took)
	l.counts[at].Add(1)
	l.micros.Add(uint64(max(0, took.Microseconds())))
}

func (l *latencies) read() (all Latencies) {
	for i := range l.counts {
		all.Counts[i] = l.counts[i].Load()
	}
	all.Seconds = float64(l.micros.Load()) / 1e6
	return all
}
