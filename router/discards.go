package router

import (
	"cmp"
	"slices"
	"sync"

	"sluice/core"
	"sluice/spool/state"
)

const (
	// recentDiscards is how many of those that never reached the spool a VPN remembers.
	recentDiscards = 256
	// discardsPerSecond is how many of one reason it tells apart. The last takes the rest.
	discardsPerSecond = 16
	// departedPublishers is how many clients' names it keeps after they have left.
	departedPublishers = 4096
)

// RecentDiscard is one or more messages that were lost for the same reason within a
// second. What it says of a message is of the first.
type RecentDiscard struct {
	At core.Millis
	state.Discard
	Count int64
	// Destination has no name, and Publisher is empty, if that is no longer known.
	Destination core.Destination
	Publisher   string
	// Where is the endpoint, or the subscriber, that lost it. It is empty if the
	// message got to none.
	Where string
}

// discardLog is a VPN's recent discards, and the names that they may need.
type discardLog struct {
	mu     sync.Mutex
	recent []RecentDiscard
	// departed has the names of publishers by their number, and order those numbers.
	departed map[uint32]string
	order    []uint32
}

// discardFrom counts a message that its publisher's side gave up, unless the reason is OK.
func (c *Client) discardFrom(reason core.Reason, to core.Destination) {
	if reason != core.OK {
		c.stats.countRefused(reason)
		c.vpn.logDiscard(reason, to, c, nil)
	}
}

// logDiscard counts a message, and remembers it. The subscriber may be nil.
func (v *vpn) logDiscard(reason core.Reason, to core.Destination, publisher, subscriber *Client) {
	v.discard(reason)
	l, now := &v.discardLog, v.router.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	d := RecentDiscard{At: now, Discard: state.Discard{Reason: reason}, Count: 1, Destination: to, Publisher: publisher.Name()}
	if subscriber != nil {
		d.Where = subscriber.Name()
	}
	for i, alike := len(l.recent)-1, 0; i >= 0 && l.recent[i].At/1000 == now/1000; i-- {
		if old := &l.recent[i]; old.Reason == reason {
			if alike++; alike == discardsPerSecond || old.Destination == to && old.Publisher == d.Publisher && old.Where == d.Where {
				old.Count++
				return
			}
		}
	}
	if len(d.Destination.Name) > core.MaxTopicBytes {
		d.Destination.Name = string([]byte(d.Destination.Name[:core.MaxTopicBytes]))
	}
	l.recent = append(l.recent[max(0, len(l.recent)+1-recentDiscards):], d)
}

func (l *discardLog) rememberName(c *Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.departed == nil {
		l.departed = map[uint32]string{}
	} else if len(l.order) == departedPublishers {
		delete(l.departed, l.order[0])
		l.order = l.order[1:]
	}
	l.departed[c.number], l.order = c.Name(), append(l.order, c.number)
}

// publisherNames returns the names of those of the numbers that are still known.
func (v *vpn) publisherNames(numbers []uint32) map[uint32]string {
	names := map[uint32]string{}
	v.discardLog.mu.Lock()
	for _, number := range numbers {
		names[number] = v.discardLog.departed[number]
	}
	v.discardLog.mu.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	for c := range v.clients {
		if _, wanted := names[c.number]; wanted {
			names[c.number] = c.Name()
		}
	}
	return names
}

// RecentDiscards returns a VPN's latest, newest first.
func (r *Router) RecentDiscards(vpn string) ([]RecentDiscard, error) {
	v := r.vpn(vpn)
	if v == nil {
		return nil, core.VPNUnavailable
	}
	var stored []state.RecentDiscard
	v.viewStored(func(s *state.VPN) { stored = s.RecentDiscards() })
	all, publishers := make([]RecentDiscard, len(stored)), make([]uint32, len(stored))
	var buf []byte
	for i, d := range stored {
		var m core.Message
		buf, _ = r.spool.Read(buf, []state.Body{d.Body}, func(int) *core.Message { return &m }) // it may be gone
		all[i], publishers[i] = RecentDiscard{At: d.At, Discard: d.Discard, Count: d.Count, Destination: m.Destination, Where: d.Endpoint}, m.Publisher
	}
	names := v.publisherNames(publishers)
	for i := range all {
		all[i].Publisher = names[publishers[i]]
	}
	v.discardLog.mu.Lock()
	all = append(all, v.discardLog.recent...)
	v.discardLog.mu.Unlock()
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b RecentDiscard) int { return cmp.Compare(b.At, a.At) })
	return all, nil
}
