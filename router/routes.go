package router

import (
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/core/selector"
	"sluice/spool/state"
)

// Subscription is a filter with a subscriber's options.
type Subscription = state.Subscription

// subscriber is something that gets one copy of a message, however many of its
// subscriptions match. routes.mu guards it.
type subscriber struct {
	// outlet takes what only QoS 0 subscriptions match. It is nil while offline.
	outlet *outlet
	// endpoint takes the rest, as of the subscription with that mark, if it is a
	// topic endpoint. Its queue is set unless it is a session's.
	endpoint state.EndpointID
	mark     *state.Mark
	// cameFrom is the leaverTag of the member that handed a session over, or zero.
	cameFrom uint32
	queue    *queue
	// uniform says that every member of a cluster has its like, and spread is its queue's.
	uniform bool
	spread  *spread
	// role is for operators, and never changes.
	*role
	// selector and notFrom, if set, keep some messages from it.
	selector *selector.Selector
	notFrom  *Client
	// notFromName is notFrom for every client that has that name.
	notFromName string
	// principal, if set, must still be allowed each message. A source has none, as
	// it is ended instead.
	principal *principal
}

// role says what a subscriber is.
type role struct {
	// configured is set if it is a queue or topic endpoint. Otherwise protocol is its
	// consumer's, and name may say who that is.
	configured endpointName
	protocol   Protocol
	name       string
}

// sessionRole is that of every session, and of a group's queue.
var sessionRole = &role{protocol: MQTT}

// subscription is an entry of the trie. It never changes: new options make a new one.
type subscription struct {
	Subscription
	// owner is nil in the one entry that stands for a whole group. Its members'
	// own subscriptions have both fields, and are not in the trie.
	owner *subscriber
	group *group
	// far is set if it stands for another member's clients. It then has no owner, but in a group.
	far *farClaim
	// exception keeps what it matches from its owner, whatever else matches.
	exception bool
	// always gets a copy of deliver-to-one messages, and is never the chosen one.
	always bool
	// trusted is one that no ACL applies to, such as an operator's.
	trusted bool
}

// endpointName is that of a configured endpoint.
type endpointName struct {
	kind *config.Kind
	name string
}

// routes is a VPN's map from destinations to subscribers.
type routes struct {
	vpn        *vpn
	mu         sync.RWMutex
	trie       core.Trie[*subscription]
	configured map[endpointName]*queue
	// clustered are the VPN's clustered topics, and farQueues other members' temporary queues.
	clustered []core.Filter
	farQueues map[string]*way
	// generation changes with anything that a cached route depends on.
	generation atomic.Uint64
}

// change runs edit under the lock. Once it returns, every publish sees the result.
func (r *routes) change(edit func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	edit()
	r.generation.Add(1)
}

// add and remove are for use within change.
func (r *routes) add(sub *subscription) {
	if sub.group != nil {
		sub.group.join(sub)
	} else {
		r.trie.Add(sub.Filter, sub)
		r.advertise(sub, +1)
	}
}

func (r *routes) remove(sub *subscription) {
	if sub.group != nil {
		sub.group.leave(sub)
	} else {
		r.trie.Remove(sub.Filter, sub)
		r.advertise(sub, -1)
	}
}

// find returns a queue or topic endpoint.
func (r *routes) find(kind *config.Kind, name string) (*queue, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.findLocked(kind, name)
}

func (r *routes) findLocked(kind *config.Kind, name string) (*queue, error) {
	if q := r.configured[endpointName{kind, name}]; q != nil {
		return q, nil
	}
	return nil, core.QueueNotFound.With("%.250q", name)
}

// match is one subscriber's share of a route: the sum of its matching subscriptions.
type match struct {
	subscriber
	qos               core.QoS
	retainAsPublished bool
	subscriptionIDs   []uint32
	excepted, always  bool
	// outbox is set if it stands for another member.
	outbox *outbox
}

func (m *match) include(sub *subscription) {
	m.qos = max(m.qos, sub.QoS) // [MQTT-3.3.4-2]
	m.retainAsPublished = m.retainAsPublished || sub.RetainAsPublished
	m.excepted, m.always = m.excepted || sub.exception, m.always || sub.always
	if sub.ID != 0 { // [MQTT-3.3.4-3]
		m.subscriptionIDs = append(m.subscriptionIDs, sub.ID)
	}
}

// route is where one publisher's messages to one destination go. It holds until that
// publisher next finds one or, if it is kept, for good. While it is tallied, only its destination may change.
type route struct {
	destination core.Destination
	generation  uint64
	// serial numbers those of a routeCache from 1. It stays when one passes to a sibling topic.
	serial uint64
	// err is set if the destination is invalid, or a queue that does not exist.
	err    error
	stored []match
	direct []match
	// turns are the groups without a queue, whose members take turns.
	turns []turn
	// far are the other members with direct subscribers. staysHere keeps queues from sharing with them.
	far       []farMatch
	staysHere bool
	// leaver has the leaverTag of a draining member, if that gets a copy for its sessions.
	leaver []uint32

	kept, tallied bool
}

// keep is for the publisher's goroutine.
func (r *route) keep() *route {
	r.kept = true
	return r
}

type turn struct {
	next    *atomic.Uint64
	members []match
}

func (r *route) hasDirect() bool { return len(r.direct)+len(r.turns)+len(r.far) > 0 }

func (r *route) unmatched() bool { return len(r.stored) == 0 && !r.hasDirect() }
