package state

import "sluice/core"

// recentDiscards is how many a VPN remembers.
const recentDiscards = 256

// RecentDiscard is an endpoint's discards of one kind within one second.
type RecentDiscard struct {
	At       core.Millis
	Endpoint string
	Discard
	Count int64
	// Body is the first one's, which is readable only until it is compacted away.
	Body Body
}

// recent is for operators to look at. It is no part of a snapshot, and nothing is
// decided by it.
type recent struct {
	ring [recentDiscards]RecentDiscard
	next int
}

func (r *recent) add(d RecentDiscard) {
	for back := 1; back <= min(r.next, 8); back++ {
		if old := &r.ring[(r.next-back)%recentDiscards]; old.At/1000 == d.At/1000 && old.Discard == d.Discard && old.Endpoint == d.Endpoint {
			old.Count++
			return
		}
	}
	r.ring[r.next%recentDiscards] = d
	r.next++
}

// RecentDiscards returns those since the last checkpoint before the start, in no order.
func (v *VPN) RecentDiscards() []RecentDiscard {
	if v.recent == nil {
		return nil
	}
	return append([]RecentDiscard(nil), v.recent.ring[:min(v.recent.next, recentDiscards)]...)
}
