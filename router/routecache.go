package router

import (
	"hash/maphash"
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// routeCache is one publisher's recent routes. It is not shared, and small,
// since topics often contain ids that never come again. A new route takes the
// memory of the one that it replaces, as each collection has to mark every subscription.
type routeCache struct {
	last    *route
	serial  uint64
	slots   [32]*route
	scratch []*subscription
	// retired were replaced while they were tallied, the oldest first.
	retired []*route
	// family, if set, also serves for siblings, which spares topics that end in an id the trie.
	family   *route
	siblings core.Siblings[*subscription]
}

var routeSeed = maphash.MakeSeed()

func (c *routeCache) find(r *routes, to core.Destination, publisher *Client) *route {
	generation := r.generation.Load()
	if c.last != nil && c.last.destination == to && c.last.generation == generation {
		return c.last
	} else if c.passToSibling(r, to, publisher) {
		c.last = c.family
		return c.last
	}
	slot := &c.slots[maphash.String(routeSeed, to.Name)%uint64(len(c.slots))]
	if old := *slot; old == nil || old.destination != to || old.generation != generation {
		*slot = c.replacement(old)
		c.resolve(r, to, publisher, *slot)
	}
	c.last = *slot
	return c.last
}

// passToSibling makes the family's route that to a destination, if it is the same but for the name.
func (c *routeCache) passToSibling(r *routes, to core.Destination, publisher *Client) bool {
	f := c.family
	if f == nil || f.kept || to.Kind != core.ToTopic {
		return false
	}
	r.mu.RLock()
	same := f.generation == r.generation.Load() && c.siblings.Include(to.Name)
	r.mu.RUnlock()
	if same = same && core.CheckTopic(to.Name) == nil && (publisher.scope != everywhere || publisher.MayPublishTo(to) == nil); same {
		f.destination = to
	}
	return same
}

// replacement returns a route that nothing else refers to: old, if that may be.
func (c *routeCache) replacement(old *route) *route {
	switch {
	case old == nil || old.kept:
	case !old.tallied:
		return old
	case len(c.retired) > 0 && !c.retired[0].tallied:
		free := c.retired[0]
		c.retired = append(slices.Delete(c.retired, 0, 1), old)
		return free
	default: // so there are at most as many as one tally has
		c.retired = append(c.retired, old)
	}
	return &route{}
}

// searchedMatches is how many are told apart without a map.
const searchedMatches = 16

func (c *routeCache) resolve(r *routes, to core.Destination, publisher *Client, found *route) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	c.family = nil
	c.serial++
	clear(found.stored)
	clear(found.direct)
	*found = route{destination: to, generation: r.generation.Load(), serial: c.serial, stored: found.stored[:0], direct: found.direct[:0], far: found.far[:0]}
	from := publisher.scope
	if from == everywhere { // or its own member has asked
		if found.err = publisher.MayPublishTo(to); found.err != nil {
			return
		}
	}
	if to.Kind == core.ToQueue {
		var q *queue
		if q, found.err = r.findLocked(config.Queue, to.Name); q != nil {
			found.stored = append(found.stored, match{subscriber: q.subscriber, qos: core.AtLeastOnce})
		} else if far, ok := r.findFarQueue(to.Name); ok {
			found.stored, found.err = append(found.stored, far), nil
		}
		return
	}
	if found.err = core.CheckTopic(to.Name); found.err != nil {
		return
	}

	if c.scratch = r.trie.MatchFamily(to.Name, c.scratch[:0], &c.siblings); len(r.clustered) == 0 {
		c.family = found
	}
	matches := slices.Grow(found.direct, len(c.scratch))
	var (
		owners    = make([]*subscriber, 0, searchedMatches)
		positions map[*subscriber]int
	)
	if len(c.scratch) > searchedMatches {
		positions = make(map[*subscriber]int, len(c.scratch))
	}
	for _, sub := range c.scratch {
		switch {
		case from != everywhere && (sub.owner == nil || sub.owner.uniform != (from == queuesHere) || sub.Filter.NoExport() && !sub.exception):
			continue
		case sub.far != nil:
			found.addFar(sub.far)
			continue
		case sub.group != nil:
			sub.group.addTo(found, from)
			continue
		}
		if sub.NoLocal && sub.owner == publisher.self { // [MQTT-3.8.3-3]
			continue
		}
		if p := sub.owner.principal; p != nil && !sub.trusted && !p.access().acl.Subscribe.Open() {
			if c.family = nil; !p.mayReceive(to.Name) {
				continue
			}
		}
		at, seen := positions[sub.owner]
		if positions == nil {
			at = slices.Index(owners, sub.owner)
			seen = at >= 0
		}
		if !seen {
			if at, matches = len(matches), append(matches, match{subscriber: *sub.owner}); positions != nil {
				positions[sub.owner] = at
			} else {
				owners = append(owners, sub.owner)
			}
		}
		matches[at].include(sub)
	}
	clear(c.scratch)
	found.direct = slices.DeleteFunc(matches, func(m match) bool {
		if m.qos > core.AtMostOnce && !m.excepted {
			found.stored = append(found.stored, m)
		}
		return m.qos > core.AtMostOnce || m.outlet == nil || m.notFrom == publisher
	})
	if cluster := r.vpn.router.cluster; cluster != nil && from == everywhere {
		if cluster.noteLeaver(found); len(r.clustered) > 0 {
			r.addClusteredTopic(found)
		}
	}
}
