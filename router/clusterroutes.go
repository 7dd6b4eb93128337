package router

import (
	"slices"
	"strings"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// scope is which subscriptions a publisher's messages are matched against.
type scope uint8

const (
	// everywhere is a client's.
	everywhere scope = iota
	// clientsHere is for what another member sends for this one's clients.
	clientsHere
	// queuesHere is for what it sends on a clustered topic.
	queuesHere
)

// audience is which of a member's direct subscribers a message is for.
type audience byte

const (
	forAll audience = iota
	// forOne is a deliver-to-one message whose chosen subscriber is there, and
	// forAlways one whose is not.
	forOne
	forAlways
)

// way is a member's place in one VPN.
type way struct {
	member *member
	vpn    *vpn
	// clients and queues publish what it sends, with those scopes.
	clients, queues *Client
	// chosen is as an outlet's.
	chosen atomic.Uint64
	// outboxes are by target. member.mu guards them.
	outboxes map[string]*outbox
}

func (m *member) way(v *vpn) *way {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ways[v] == nil {
		client := func(s scope) *Client {
			c := &Client{vpn: v, peer: nobody{}, name: m.name, scope: s}
			c.label.Store(&m.name) // it has no account to be named after
			c.publishing()
			return c
		}
		m.ways[v] = &way{member: m, vpn: v, clients: client(clientsHere), queues: client(queuesHere), outboxes: map[string]*outbox{}}
	}
	return m.ways[v]
}

// farClaim is what a subscription in the trie has if it is another member's.
type farClaim struct {
	way *way
	// class is a direct one's; see directClaim.
	class  byte
	stored bool
}

// farMatch is a member's share of a route's direct messages.
type farMatch struct {
	way *way
	// priority is the best of its subscribers that may be chosen, or zero.
	priority int
	always   bool
}

var memberRole = &role{protocol: Management}

func filterClaim(f core.Filter) string { return string(rune('0'+f.Syntax())) + f.String() }

func claimedFilter(name string) (core.Filter, error) {
	if name == "" {
		return core.Filter{}, core.InvalidFilter
	}
	return core.ParseFilter(core.Syntax(name[0]-'0'), name[1:])
}

// directClaim starts with the subscriber's deliver-to-one priority, or with zero if it always gets a copy.
func directClaim(sub *subscription) string {
	class := 1
	if sub.always {
		class = 0
	} else if sub.owner.role != sessionRole {
		class = sub.owner.outlet.client.priority
	}
	return string(rune('0'+class)) + filterClaim(sub.Filter)
}

// advertise tells the other members of a client's subscription. It needs routes.mu.
func (r *routes) advertise(sub *subscription, change int) {
	switch {
	case r.vpn.router.cluster == nil || sub.far != nil || sub.exception || sub.owner.uniform || sub.Filter.NoExport():
	case sub.QoS > core.AtMostOnce:
		r.vpn.countClaim(claimStored, filterClaim(sub.Filter), change)
	default:
		r.vpn.countClaim(claimDirect, directClaim(sub), change)
	}
}

// advertise is likewise for a group, after any change of its members.
func (g *group) advertise() {
	v := g.vpn
	if v.router.cluster == nil || g.filter.NoExport() {
		return
	}
	hasQueue, name := g.queue.Load() != nil, filterClaim(g.filter)
	here := func(member *subscription) bool { return member.far == nil }
	connected := func(member *subscription) bool { return here(member) && member.owner.outlet != nil }
	if hasQueue && slices.ContainsFunc(g.members, here) {
		v.claim(claimGroup, name, "")
	} else {
		v.unclaim(claimGroup, name)
	}
	if !hasQueue && slices.ContainsFunc(g.members, connected) {
		v.claim(claimTurns, name, "")
	} else {
		v.unclaim(claimTurns, name)
	}
}

// The next three put a claim in force, and return what ends that.

func (w *way) subscribe(kind byte, name string) (undo func()) {
	far := &farClaim{way: w, stored: kind == claimStored}
	if !far.stored && name != "" {
		far.class, name = name[0]-'0', name[1:]
	}
	filter, err := claimedFilter(name)
	if err != nil {
		return nil
	}
	routes, sub := &w.vpn.routes, &subscription{Subscription: Subscription{Filter: filter}, far: far}
	routes.change(func() { routes.add(sub) })
	return func() { routes.change(func() { routes.remove(sub) }) }
}

// joinGroup makes the other member one member of the group here. If it has a queue
// there, it gets one here too, and those are then like one clustered queue.
func (w *way) joinGroup(kind byte, name string) (undo func()) {
	filter, err := claimedFilter(name)
	if err != nil || filter.Share() == "" {
		return nil
	}
	sub := &subscription{Subscription: Subscription{Filter: filter}, far: &farClaim{way: w}, owner: &subscriber{role: memberRole}}
	if kind == claimGroup {
		sub.QoS = core.AtLeastOnce
	} else {
		sub.owner.outlet = &outlet{sink: groupSink{w, filter.Key()}, wake: w.member.writer.Wake, client: w.clients}
	}
	if sub.group, err = w.vpn.holdGroup(&sub.Subscription); err != nil { // the spool has stopped, or the VPN
		return nil
	}
	routes := &w.vpn.routes
	routes.change(func() { routes.add(sub) })
	return func() {
		routes.change(func() { routes.remove(sub) })
		sub.group.release()
	}
}

func (w *way) routeQueue(name string) (undo func()) {
	routes := &w.vpn.routes
	routes.change(func() { routes.farQueues[name] = w })
	return func() {
		routes.change(func() {
			if routes.farQueues[name] == w {
				delete(routes.farQueues, name)
			}
		})
	}
}

// followClusteredTopics takes them from the VPN's settings.
func (v *vpn) followClusteredTopics(before, after *config.Object) {
	changed := false
	if config.Diff(before, after, config.ClusteredTopic, func(_, _ *config.Object) { changed = true }); changed {
		v.routes.change(func() { v.routes.clustered = clusteredTopics(after) })
	}
}

func clusteredTopics(vpn *config.Object) (filters []core.Filter) {
	for _, o := range vpn.Children(config.ClusteredTopic) {
		filter, _ := core.ParseFilter(core.SMF, o.Name) // checked before it was stored
		filters = append(filters, filter)
	}
	return filters
}

// match returns the one that stands for an outbox.
func (w *way) match(target string) match {
	return match{subscriber: subscriber{role: memberRole}, qos: core.ExactlyOnce, outbox: w.outbox(target)}
}

func (r *route) addFar(claim *farClaim) {
	w := claim.way
	if claim.stored {
		if !w.member.closing.Load() && !r.storesFor(w) {
			r.stored = append(r.stored, w.match(forClients))
		}
		return
	}
	at := slices.IndexFunc(r.far, func(m farMatch) bool { return m.way == w })
	if at < 0 {
		at, r.far = len(r.far), append(r.far, farMatch{way: w})
	}
	if m, priority := &r.far[at], int(claim.class); priority == 0 {
		m.always = true
	} else if m.priority == 0 || priority < m.priority {
		m.priority = priority
	}
}

func (r *route) storesFor(w *way) bool {
	return slices.ContainsFunc(r.stored, func(m match) bool { return m.outbox != nil && m.outbox.way == w && m.outbox.target == forClients })
}

// addClusteredTopic offers a topic that queues subscribe to to those of every
// member. That counts as the others' turn, so this member's copy stays here.
func (r *routes) addClusteredTopic(found *route) {
	if slices.ContainsFunc(r.clustered, func(f core.Filter) bool { return f.Matches(found.destination.Name) }) &&
		slices.ContainsFunc(found.stored, func(m match) bool { return m.uniform }) {
		found.staysHere = true
		for _, m := range r.vpn.router.cluster.others() {
			if !m.leaving.Load() {
				found.stored = append(found.stored, m.way(r.vpn).match(forQueues))
			}
		}
	}
}

// findFarQueue returns the match for another member's temporary queue. It needs mu.
func (r *routes) findFarQueue(name string) (match, bool) {
	if w := r.farQueues[name]; w != nil && strings.HasPrefix(name, core.TemporaryPrefix) && !w.member.closing.Load() {
		return w.match(string(forQueue) + name), true
	}
	return match{}, false
}

// addRetainers sends a retained message to every member, and dates it after the last that is known.
func (p *publisher) addRetainers(dest *route, r *state.Publish) {
	v, c := p.client.vpn, p.client.vpn.router.cluster
	for _, m := range c.others() {
		if w := m.way(v); !m.closing.Load() && !dest.storesFor(w) {
			r.Targets = append(r.Targets, state.Target{Endpoint: w.outbox(forClients).endpoint(), SubscriptionIDs: dest.leaver})
		}
	}
	v.viewStored(func(stored *state.VPN) {
		r.Message.Spooled = max(r.Message.Spooled, stored.RetainedAfter(r.Message.Destination.Name, c.self))
	})
}

// sendFar gives the other members their direct copies. It returns chosen, the best
// subscriber here for a deliver-to-one message, unless one of theirs goes before it.
//
// A retained message reaches their subscribers from the outbox instead, so that a new
// subscriber there gets it either live or from the store.
func (f *fanout) sendFar(to *route, m *core.Message, toOne bool, chosen *match) *match {
	if m.Retain {
		return chosen
	}
	var (
		best           *farMatch
		priority, last = 0, uint64(0)
	)
	if chosen != nil {
		priority, last = chosen.outlet.client.priority, chosen.outlet.chosen.Load()
	}
	for i := 0; i < len(to.far) && toOne; i++ {
		each := &to.far[i]
		if when := each.way.chosen.Load(); each.priority != 0 && (priority == 0 || each.priority < priority || each.priority == priority && when < last) {
			best, priority, last, chosen = each, each.priority, when, nil
		}
	}
	for i := range to.far {
		each, audience := &to.far[i], forAll
		if each == best {
			audience = forOne
			each.way.chosen.Store(each.way.vpn.choices.Add(1))
		} else if toOne && each.always {
			audience = forAlways
		} else if toOne {
			continue
		}
		if reason := each.way.offer(m, audience, ""); reason != core.OK {
			each.way.vpn.logDiscard(reason, m.Destination, f.publisher, each.way.clients)
		}
		f.owe(&each.way.member.waker)
	}
	return chosen
}

func (w *way) offer(m *core.Message, to audience, group string) core.Reason {
	return w.member.offer(func(b []byte) []byte {
		return state.AppendMessage(appendText(append(appendText(append(b, itemDirect), w.vpn.name), byte(to)), group), m)
	})
}

// groupSink takes the turns of another member in a group.
type groupSink struct {
	way *way
	key string
}

func (s groupSink) Deliver(m *core.Message, _ bool, _ []uint32) core.Reason {
	return s.way.offer(m, forAll, s.key)
}
