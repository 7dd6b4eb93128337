package main

import "testing"

func TestGarbageFollowsWhatACollectionScans(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		what          string
		live, scanned uint64
		want          int
	}{
		{"before the first collection", 0, 0, 400},
		{"a small heap", 12 * mib, 4 * mib, 200},
		{"subscriptions", 500 * mib, 600 * mib, 100},
		{"a backlog", 400 * mib, 4 * mib, 10},
	} {
		if got := garbagePercent(c.live, c.scanned); got != c.want {
			t.Errorf("%s: got %d, want %d", c.what, got, c.want)
		}
	}
}
