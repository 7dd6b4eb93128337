package router

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/spool/state"
)

// group is a shared subscription, whose every message goes to one member.
//
// While all members have QoS 0 they take turns at direct messages. The first
// with more gives the group a queue, which holds its backlog from then on and
// which all connected members consume from. The group ends with its last member.
type group struct {
	vpn *vpn
	// filter is as the first member wrote it.
	filter core.Filter
	key    string
	queue  atomic.Pointer[queue]
	next   atomic.Uint64

	// members and entry, its place in the trie, are guarded by routes.mu.
	members []*subscription
	entry   *subscription

	// mu orders the making of the queue and the end of the group.
	mu sync.Mutex
	// holders counts the subscriptions that are members or about to be.
	holders int
	ended   bool
}

// group returns the group of a filter, which members share whatever their dialect.
func (v *vpn) group(filter core.Filter) *group {
	key := filter.Key()
	if v.router.cluster != nil && filter.NoExport() { // another group than the one that spans the members
		key = "\x00" + key
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.groups[key] == nil {
		v.groups[key] = &group{vpn: v, filter: filter, key: key}
	}
	return v.groups[key]
}

// storedGroupFilter reads the name of a group's queue, whose prefix tells its dialect.
func storedGroupFilter(name string) (core.Filter, error) {
	if strings.HasPrefix(name, "$") {
		return core.ParseFilter(core.MQTT, name)
	}
	return core.ParseFilter(core.SMF, name)
}

// holdGroup returns the group of a subscription, ready for it to join. The group
// lasts until a matching release.
func (v *vpn) holdGroup(sub *Subscription) (*group, error) {
	g := v.group(sub.Filter)
	g.mu.Lock()
	if g.ended {
		g.mu.Unlock()
		return v.holdGroup(sub)
	}
	g.holders++
	var err error
	if sub.QoS > core.AtMostOnce && g.queue.Load() == nil {
		err = g.addQueue()
	}
	g.mu.Unlock()
	if err != nil {
		g.release()
		return nil, err
	}
	return g, nil
}

// target is that of its queue.
func (g *group) target() string {
	if g.filter.NoExport() {
		return ""
	}
	return string(forGroup) + g.key
}

func (g *group) addQueue() error {
	q, err := g.vpn.createQueue(state.GroupQueue, g.filter.String(), g.target())
	if err != nil {
		return err
	}
	g.vpn.routes.change(func() {
		g.queue.Store(q)
		g.advertise()
		for _, member := range g.members { // to bind to it
			if member.owner.outlet != nil {
				member.owner.outlet.wake()
			}
		}
	})
	return nil
}

func (g *group) release() {
	g.mu.Lock()
	g.holders--
	g.mu.Unlock()
	g.endIfEmpty()
}

func (g *group) endIfEmpty() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holders > 0 || g.ended {
		return
	}
	g.ended = true
	if q := g.queue.Load(); q != nil {
		q.delete()
	}
	g.vpn.mu.Lock()
	defer g.vpn.mu.Unlock()
	delete(g.vpn.groups, g.key)
}

// join and leave are for use within routes.change.
func (g *group) join(member *subscription) {
	if g.members = append(g.members, member); g.entry == nil {
		g.entry = &subscription{group: g}
		g.vpn.routes.trie.Add(g.filter, g.entry)
	}
	g.advertise()
}

func (g *group) leave(member *subscription) {
	if g.members = slices.DeleteFunc(g.members, func(m *subscription) bool { return m == member }); len(g.members) == 0 {
		g.vpn.routes.trie.Remove(g.filter, g.entry)
		g.entry = nil
	}
	g.advertise()
}

// allowed reports whether a member may still be one. The caller holds routes.mu.
func (member *subscription) allowed() bool {
	return member.owner.principal == nil || member.owner.principal.mayKeep(member.Filter) == nil
}

// addTo adds the group to a route. The caller holds routes.mu.
func (g *group) addTo(r *route, from scope) {
	if q := g.queue.Load(); q != nil {
		// The entry keeps the message's own QoS and flag; a member's options
		// apply when it takes it.
		r.stored = append(r.stored, match{subscriber: subscriber{endpoint: q.id, role: sessionRole, spread: q.spread}, qos: core.ExactlyOnce, retainAsPublished: true})
		return
	}
	connected := turn{next: &g.next}
	for _, member := range g.members {
		if member.owner.outlet != nil && member.allowed() && (member.far == nil || from == everywhere) {
			m := match{subscriber: *member.owner}
			m.include(member)
			connected.members = append(connected.members, m)
		}
	}
	if len(connected.members) > 0 {
		r.turns = append(r.turns, connected)
	}
}
