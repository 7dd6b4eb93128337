package router

import (
	"testing"
	"time"
)

func TestLatencyCountsInTheRangeThatItEnds(t *testing.T) {
	var l latencies
	for _, took := range []time.Duration{-time.Second, LatencyBounds[0], LatencyBounds[0] + time.Microsecond, 2 * time.Hour} {
		l.add(took)
	}
	want := Latencies{Counts: [len(LatencyBounds) + 1]uint64{0: 2, 1: 1, len(LatencyBounds): 1}, Seconds: 7200.000501}
	if got := l.read(); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func BenchmarkLatency(b *testing.B) {
	var l latencies
	for b.Loop() {
		l.add(time.Since(time.Now()))
	}
}
