package state

import (
	"cmp"
	"maps"
	"slices"

	"sluice/core"
)

// Fate is what became of a message that an endpoint refused or gave up.
type Fate uint8

// Fates. The values are stored.
const (
	Dropped Fate = iota
	// Moved and MoveFailed refer to the dead message queue.
	Moved
	MoveFailed
)

// Discard is one kind of unhappy ending.
type Discard struct {
	Reason core.Reason
	Fate   Fate
}

// Discards counts them.
type Discards map[Discard]uint64

func (d *Discards) add(kind Discard, n uint64) {
	if n == 0 {
		return
	}
	if *d == nil {
		*d = Discards{}
	}
	(*d)[kind] += n
}

func (ep *Endpoint) countDiscard(kind Discard, body Body, at core.Millis) {
	if ep.VPN.recent == nil {
		ep.VPN.recent = &recent{}
	}
	if kind.Reason != core.Deleted && kind.Reason != core.Replaced { // which are meant to happen
		ep.VPN.recent.add(RecentDiscard{at, ep.Name, kind, 1, body})
	}
	ep.Discards.add(kind, 1)
	ep.VPN.Discards.add(kind, 1)
}

func (d *Discards) code(c *coder) {
	kinds := slices.SortedFunc(maps.Keys(*d), func(a, b Discard) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Fate, b.Fate))
	})
	list(c, &kinds, func(kind *Discard, c *coder) {
		number(c, &kind.Reason)
		number(c, &kind.Fate)
		n := (*d)[*kind]
		if number(c, &n); c.reading {
			d.add(*kind, n)
		}
	})
}
