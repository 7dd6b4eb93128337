package router

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
)

// spread is a queue's part in a cluster, where each member has its own share of it.
//
// A shared queue's messages go in turns to the members with consumers. Those of an
// exclusive or partitioned one are stored where they are published, and move on from
// there in order, so that a change of consumer cannot reorder one member's share.
type spread struct {
	// target names it to the other members. It never changes.
	target string
	// turns is nil if all stay here. A nil outbox is this member's turn.
	turns atomic.Pointer[turns]
	turn  atomic.Uint64

	// queue.mu guards the rest.
	shared, ordered bool
	// since ranks this member among those with consumers, and is zero without any.
	// The others have seen it once they have settled version.
	since, version uint64
	// open says that the consumers here may have messages.
	open bool
	// owners has, for each partition, the member that has it, or nil for this one.
	owners []*member
	// tended says that it is among the cluster's busy ones, and follows that it is to
	// be tended as soon as anything arrives.
	tended, follows bool
	// moving is the last move, and overdue the last message to have waited for a whole tick.
	moving            spool.Ticket
	overdue, admitted state.Seq
	admittedAt        core.Millis
	sifted            map[*member]*siftCursor
}

type turns struct {
	outboxes []*outbox
	// maxBytes leaves a message that is too large to this member's queue, which refuses it.
	maxBytes int
}

// demand is what a member says of its consumers of one queue.
type demand struct {
	Since     uint64 `json:"since"`
	Consumers int    `json:"consumers"`
	// Hungry says that one has room, and nothing to take.
	Hungry bool `json:"hungry,omitempty"`
	// Selectors is set if every consumer has one.
	Selectors []string `json:"selectors,omitempty"`

	// member is nil for this one.
	member *member
	id     state.MemberID
}

// followSettings needs mu, as do the next two.
func (s *spread) followSettings(q *queue) {
	if s == nil {
		return
	}
	shared := config.QueueClustered.Of(q.settings)
	ordered := shared && (q.rules.exclusive || q.rules.order.partitions > 0 || config.QuotaMB(q.settings) == 0)
	if ordered != s.ordered || len(s.owners) != q.rules.order.partitions {
		s.open, s.owners = !ordered, nil
	}
	s.shared, s.ordered = shared, ordered
	if c := q.vpn.router.cluster; c.started.Load() && q.closed == nil { // now, for a message that follows the change at once
		c.planTurns(q, c.demands(q))
	}
	q.markDue()
}

// standsBy reports whether the consumers here must wait.
func (s *spread) standsBy() bool { return s != nil && !s.open }

func (s *spread) elsewhere(partition int) bool {
	return s != nil && partition < len(s.owners) && s.owners[partition] != nil
}

// next returns the outbox whose turn it is, or nil for the queue here.
func (s *spread) next(m *core.Message) *outbox {
	t := s.turns.Load()
	if t == nil || m.Size() > t.maxBytes {
		return nil
	}
	for range t.outboxes {
		o := t.outboxes[(s.turn.Add(1)-1)%uint64(len(t.outboxes))]
		if o == nil || !o.blocked.Load() && !o.congested.Load() {
			return o
		}
	}
	return nil
}

// markDue has the queue tended soon. It may be called for a nil one, and under its lock.
func (q *queue) markDue() {
	if q != nil && q.spread != nil {
		c := q.vpn.router.cluster
		c.mu.Lock()
		c.due[q] = struct{}{}
		c.mu.Unlock()
		c.tender.Wake()
	}
}

// tendAll follows a change of the members, or of who is in reach.
func (c *cluster) tendAll() {
	c.router.mu.RLock()
	queues := slices.Collect(maps.Values(c.router.queues))
	c.router.mu.RUnlock()
	for _, q := range queues {
		q.markDue()
	}
}

// markUnsettled has a queue tended once another member has caught up with a claim or the configuration.
func (c *cluster) markUnsettled(q *queue) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsettled[q] = struct{}{}
}

func (c *cluster) tendUnsettled() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unsettled) > 0 {
		maps.Copy(c.due, c.unsettled)
		clear(c.unsettled)
		c.tender.Wake()
	}
}

func (c *cluster) tendDue() {
	if !c.started.Load() {
		return
	}
	c.mu.Lock()
	due := c.due
	c.due = map[*queue]struct{}{}
	c.mu.Unlock()
	for q := range due {
		if q.kind == state.TopicEndpoint {
			q.agreeOnTopic()
		}
		for _, m := range c.tend(q) {
			m.run(q)
		}
	}
}

// tend tells the others of the queue's consumers, decides who gets its messages, and
// returns the moves of its backlog that this calls for.
func (c *cluster) tend(q *queue) []move {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.spread
	if q.closed != nil {
		c.setBusy(q, false)
		return nil
	}
	demands := c.demands(q)
	if s.ordered {
		c.elect(q, demands)
	} else {
		s.open = true
	}
	c.planTurns(q, demands)
	q.refreshLocked()
	moves := c.planMoves(q, demands)
	empty := true
	q.view(func(ep *state.Endpoint) { empty = ep.Len() == 0 })
	c.setBusy(q, len(q.flows) > 0 || !empty && (len(demands) > 0 || c.draining()))
	return moves
}

func (c *cluster) setBusy(q *queue, busy bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q.spread.tended = busy; busy {
		c.busy[q] = struct{}{}
	} else {
		delete(c.busy, q)
	}
}

// demands returns those of all members, the longest-standing first, and claims this one's.
func (c *cluster) demands(q *queue) (all []demand) {
	s, latest := q.spread, uint64(0)
	for _, m := range c.others() {
		d := demand{member: m, id: m.id}
		if value, ok := m.claimOf(claimDemand, q.vpn, s.target); ok && s.shared && json.Unmarshal([]byte(value), &d) == nil && d.Consumers > 0 {
			all, latest = append(all, d), max(latest, d.Since)
		}
	}
	if len(q.flows) == 0 || !s.shared {
		s.since = 0
		q.vpn.unclaim(claimDemand, s.target)
	} else {
		fresh := s.since == 0
		s.since = cmp.Or(s.since, latest+1)
		own := q.demand()
		value, _ := json.Marshal(own) // plain fields cannot fail
		if version := q.vpn.claim(claimDemand, s.target, string(value)); fresh {
			s.version = version
		}
		all = append(all, own)
	}
	slices.SortFunc(all, func(a, b demand) int { return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.id, b.id)) })
	return all
}

func (q *queue) demand() demand {
	d := demand{Since: q.spread.since, Consumers: len(q.flows), id: q.vpn.router.cluster.self}
	if q.spread.ordered {
		return d
	}
	for _, f := range q.flows {
		if d.Hungry = d.Hungry || f.room() > 0 && len(f.assigned) == 0; f.sieve != nil && f.sieve.selector != nil {
			d.Selectors = append(d.Selectors, f.sieve.selector.String())
		}
	}
	if slices.Sort(d.Selectors); len(d.Selectors) < len(q.flows) {
		d.Selectors = nil
	}
	d.Selectors = slices.Compact(d.Selectors)
	return d
}

// elect settles whether an ordered queue's consumers here are active, and in which partitions.
func (c *cluster) elect(q *queue, demands []demand) {
	s := q.spread
	seen := s.since != 0 && (s.open || c.allInReach(hasSettled(s.version)))
	if seen && !s.open { // the answers came after any rival claim, which may be newer than demands
		demands = c.demands(q)
	} else if s.since != 0 && !seen {
		c.markUnsettled(q)
	}
	open := seen && (q.rules.order.partitions > 0 || demands[0].member == nil)
	if q.rules.order.partitions > 0 {
		q.dividePartitions(demands, open && !s.open)
	}
	if open != s.open {
		s.open = open
		for _, f := range q.flows {
			f.giveBack(0)
			f.wake()
		}
	}
}

// dividePartitions deals them to the consumers of all members, as each member does alike.
// One that comes from another member's consumer waits the handoff time for it.
func (q *queue) dividePartitions(demands []demand, opening bool) {
	s, owners := q.spread, make([]*member, q.rules.order.partitions)
	var seats []*member
	for round := 0; len(seats) < len(owners) && slices.ContainsFunc(demands, func(d demand) bool { return d.Consumers > round }); round++ {
		for _, d := range demands {
			if d.Consumers > round {
				seats = append(seats, d.member)
			}
		}
	}
	for i := 0; i < len(owners) && len(seats) > 0; i++ {
		owners[i] = seats[i%len(seats)]
	}
	if slices.Equal(owners, s.owners) && !opening {
		return
	}
	for lane, owner := range owners {
		contested := opening && len(demands) > 1 || s.elsewhere(lane) && slices.ContainsFunc(demands, func(d demand) bool { return d.member == s.owners[lane] })
		if p := &q.partitions.all[lane]; owner == nil && contested && q.rules.handoffTime > 0 {
			p.leaving, p.until = map[*flow]int{nil: 1}, q.vpn.router.Now()+q.rules.handoffTime
			q.wakeAt(p.until)
		}
	}
	if s.owners = owners; len(q.flows) > 0 {
		q.rebalance()
	}
}

// planTurns has new messages go to the members with consumers or, if none has any, to
// all. This member's turn is the first.
func (c *cluster) planTurns(q *queue, demands []demand) {
	s, t := q.spread, &turns{maxBytes: core.MaxGuaranteedMessageBytes}
	refuses := q.settings != nil && (!config.QueueIngress.Of(q.settings) || config.QueueRejectLowPriority.Of(q.settings))
	if !s.shared || s.ordered || refuses || len(demands) == 0 && q.settings == nil {
		s.turns.Store(nil)
		return
	}
	if q.settings != nil {
		t.maxBytes = int(config.QueueMaxMessageSize.Of(q.settings))
	}
	wants := func(m *member) bool {
		return len(demands) == 0 || slices.ContainsFunc(demands, func(d demand) bool { return d.member == m })
	}
	if wants(nil) && !c.draining() {
		t.outboxes = append(t.outboxes, nil)
	}
	for _, m := range c.others() {
		if wants(m) && m.up.Load() && !m.leaving.Load() {
			t.outboxes = append(t.outboxes, m.way(q.vpn).outbox(s.target))
		}
	}
	if before := s.turns.Load(); before == nil || before.maxBytes != t.maxBytes || !slices.Equal(before.outboxes, t.outboxes) {
		s.turn.Store(0)
		s.turns.Store(t)
	}
}

// agreeOnTopic gives a topic endpoint the newest subscription that any member has for it.
func (q *queue) agreeOnTopic() {
	q.retopic.Lock()
	defer q.retopic.Unlock()
	c, target, own := q.vpn.router.cluster, q.spread.target, q.topic()
	newest := own
	for _, m := range c.others() {
		var theirs state.Topic
		value, ok := m.claimOf(claimTopic, q.vpn, target)
		switch {
		case !ok || json.Unmarshal([]byte(value), &theirs) != nil:
		case cmp.Or(theirs.Mark().Compare(newest.Mark()[:]), cmp.Compare(theirs.Filter, newest.Filter), cmp.Compare(theirs.Selector, newest.Selector)) <= 0:
		case m.revision.Load() < c.directory.Load().Revision: // it may mean an earlier endpoint of that name
			c.markUnsettled(q)
		default:
			newest = theirs
		}
	}
	if newest != own {
		q.mu.Lock()
		q.endFlows(core.QueueChanged)
		q.mu.Unlock()
		_ = q.setTopic(newest) // a stopped spool stops the broker
	}
}

// claimTopic tells the others of a topic endpoint's subscription, or that it has none any more.
func (q *queue) claimTopic(topic state.Topic) {
	if q.spread != nil {
		value, _ := json.Marshal(topic) // plain fields cannot fail
		q.vpn.claim(claimTopic, q.spread.target, string(value))
	}
}

// leave ends the claims and outboxes of a queue that is being deleted.
func (q *queue) leave() {
	if v := q.vpn; q.spread != nil {
		v.unclaim(claimDemand, q.spread.target)
		v.unclaim(claimTopic, q.spread.target)
		v.router.cluster.dropOutboxes(v, q.spread.target)
	}
}
