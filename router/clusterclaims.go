package router

import (
	"fmt"
	"maps"
	"strings"

	"sluice/spool/state"
)

// A claim is something that a member tells all others, for as long as it holds. They
// store the durable kinds, so that outboxes fill while it is out of reach and after
// their own restart. That is why NATS's own interest does not serve: it ends with the link.
const (
	claimDirect      = 'd' // class, filter: clients want direct messages; see directClaim
	claimStored      = 'S' // filter: clients' endpoints want messages
	claimTurns       = 'g' // filter: a group without a queue has connected members
	claimGroup       = 'G' // filter: a group with a queue has members
	claimDemand      = 'q' // target: a queue has consumers; the value is a demand
	claimTemporary   = 'T' // name: it has a temporary queue
	claimTopic       = 'e' // name: a topic endpoint's subscription is the value
	claimConnection  = 'm' // client id: it has a session that ends with its connection
	claimLongSession = 'M' // client id: it has one that lasts; the value of both is a holder
)

type claimKey struct {
	kind      byte
	vpn, name string
}

func (k claimKey) durable() bool { return k.kind < 'a' }

// append adds the item that sets the claim or, with nil, ends it.
func (k claimKey) append(buf []byte, value *string) []byte {
	if value == nil {
		return appendText(appendText(append(buf, itemUnclaim, k.kind), k.vpn), k.name)
	}
	return appendText(appendText(appendText(append(buf, itemClaim, k.kind), k.vpn), k.name), *value)
}

type ownClaim struct {
	value string
	// holders counts the subscriptions behind it.
	holders int
}

// heldClaim is another member's. Changing it needs both its member's locks.
type heldClaim struct {
	value string
	// refreshed is the request for all claims after which it was last sent.
	refreshed uint64
	// vpn is where it is in force, if anywhere, and undo ends that.
	vpn  *vpn
	undo func()
}

// The next three do nothing without a cluster, or for a VPN that has ended.

// claim sets one, and returns the version from which the others have it so.
func (v *vpn) claim(kind byte, name, value string) uint64 {
	return v.changeClaim(kind, name, func(own *ownClaim) { *own = ownClaim{value, 1} })
}

func (v *vpn) unclaim(kind byte, name string) {
	v.changeClaim(kind, name, func(own *ownClaim) { own.holders = 0 })
}

// countClaim adds or takes away a holder of one.
func (v *vpn) countClaim(kind byte, name string, change int) {
	v.changeClaim(kind, name, func(own *ownClaim) { own.holders += change })
}

func (v *vpn) changeClaim(kind byte, name string, change func(*ownClaim)) uint64 {
	c := v.router.cluster
	if c == nil {
		return 0
	}
	key := claimKey{kind, v.name, name}
	c.mu.Lock()
	defer c.mu.Unlock()
	own, before := c.claims[key], ownClaim{}
	if own == nil {
		own = &ownClaim{}
	}
	if before = *own; !v.stopped.Load() {
		change(own)
	}
	switch {
	case own.holders > 0 && (before.holders == 0 || own.value != before.value):
		c.claims[key] = own
		c.tell(key, &own.value)
	case own.holders <= 0 && before.holders > 0:
		delete(c.claims, key)
		c.tell(key, nil)
	}
	return c.version
}

// tell needs mu.
func (c *cluster) tell(key claimKey, value *string) {
	c.version++
	for _, m := range c.others() {
		m.mu.Lock()
		if p := m.add(func(b []byte) []byte { return key.append(b, value) }); p != nil {
			p.version = c.version
		}
		// What waits is bounded by starting over, which takes no more than the claims do.
		if m.out.bytes > 4*maxDirectBacklog+len(c.claims)<<10 {
			m.dropWaiting()
		}
		m.mu.Unlock()
		m.writer.Wake()
	}
}

// forgetVPN ends the claims of one that has been deleted.
func (c *cluster) forgetVPN(v *vpn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.claims {
		if key.vpn == v.name {
			delete(c.claims, key)
			c.tell(key, nil)
		}
	}
}

// claimOf returns the value of one of the member's.
func (m *member) claimOf(kind byte, v *vpn, name string) (string, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if held := m.claims[claimKey{kind, v.name, name}]; held != nil {
		return held.value, true
	}
	return "", false
}

// The methods below need member.applying.

func (m *member) notePrefix() string { return fmt.Sprintf("%s%d/", claimNotes, m.id) }

// store records a durable claim. A note's value cannot be empty, so it has a prefix.
func (m *member) store(key claimKey, value *string) {
	if key.durable() {
		note := &state.SetNote{Key: m.notePrefix() + string(key.kind) + key.vpn + "\x00" + key.name}
		if value != nil {
			note.Value = "=" + *value
		}
		m.cluster.router.spool.Propose(note)
		m.storedClaims.Store(true)
	}
}

func (m *member) restoreClaims() {
	var notes map[string]string
	m.cluster.router.spool.View(func(s *state.State) { notes = maps.Collect(s.Notes(m.notePrefix())) })
	m.applying.Lock()
	defer m.applying.Unlock()
	for key, value := range notes {
		vpn, name, _ := strings.Cut(key[1:], "\x00")
		m.hold(claimKey{key[0], vpn, name}, value[1:])
	}
}

func (m *member) receiveClaim(in *items, holds bool) {
	key, value := claimKey{byte(in.number()), in.text(), in.text()}, ""
	if holds {
		value = in.text()
	}
	switch held := m.claims[key]; {
	case in.err != nil:
	case !holds && held != nil:
		m.drop(key, held)
	case !holds:
	case held != nil && held.value == value:
		held.refreshed = m.refreshing
	default:
		m.store(key, &value)
		m.hold(key, value)
	}
}

// hold puts a claim in force, and then ends what it replaces.
func (m *member) hold(key claimKey, value string) {
	old, held := m.claims[key], &heldClaim{value: value, refreshed: m.refreshing}
	m.mu.Lock()
	m.claims[key] = held
	m.mu.Unlock()
	if m.enforce(key, held); old != nil && old.undo != nil {
		old.undo()
	}
}

func (m *member) drop(key claimKey, held *heldClaim) {
	m.mu.Lock()
	delete(m.claims, key)
	m.mu.Unlock()
	if m.store(key, nil); held.undo != nil {
		held.undo()
	}
}

func (m *member) dropClaims(unwanted func(claimKey, *heldClaim) bool) {
	for key, held := range m.claims {
		if unwanted(key, held) {
			m.drop(key, held)
		}
	}
}

// completeClaims ends those that were not sent again, if this answers the latest request.
func (m *member) completeClaims(wants uint64) {
	m.mu.Lock()
	current := wants == m.in.wants && wants == m.refreshing
	m.mu.Unlock()
	if current {
		m.dropClaims(func(_ claimKey, held *heldClaim) bool { return held.refreshed != wants })
		m.mu.Lock()
		m.in.complete = true
		m.mu.Unlock()
	}
}

// enforceAll follows a change of the configuration, which claims may have come before.
func (m *member) enforceAll() {
	m.applying.Lock()
	defer m.applying.Unlock()
	for key, held := range m.claims {
		if held.vpn == nil || held.vpn.stopped.Load() {
			m.enforce(key, held)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.ways, func(v *vpn, _ *way) bool { return v.stopped.Load() })
}

func (m *member) enforce(key claimKey, held *heldClaim) {
	v := m.cluster.router.vpn(key.vpn)
	if held.vpn, held.undo = v, nil; v == nil {
		return
	}
	switch w := m.way(v); key.kind {
	case claimDirect, claimStored:
		held.undo = w.subscribe(key.kind, key.name)
	case claimTurns, claimGroup:
		held.undo = w.joinGroup(key.kind, key.name)
	case claimTemporary:
		held.undo = w.routeQueue(key.name)
	case claimDemand:
		held.undo = func() { v.findTarget(key.name).markDue() }
		held.undo()
	case claimTopic:
		if q := v.findTarget(key.name); q != nil && q.spread != nil && q.kind == state.TopicEndpoint {
			q.agreeOnTopic() // before the claim is confirmed
		}
	case claimConnection, claimLongSession:
		v.fence(key.name, parseHolder(held.value, m))
	}
}
