package router

import (
	"slices"
	"sync/atomic"

	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// arrivals is the state of taking in a member's packets. It needs member.applying.
type arrivals struct {
	// refreshing is the request that the claims now coming answer.
	refreshing uint64
	// parts are those of a large packet so far.
	parts []byte
	// storedClaims says that one has been proposed, and may not be synced.
	storedClaims atomic.Bool

	// latest is the way of the last message, and used those of this packet.
	latest   *way
	used     []*way
	message  core.Message
	record   state.Forwarded
	proposed bool

	// verdicts, which needs member.mu instead, are for the confirmer.
	verdicts []verdict
}

// verdict is what is to be said of a forwarded message, once the spool has decided.
type verdict struct {
	outbox state.EndpointID
	seq    state.Seq
	ticket spool.Ticket
	// waits is set if it was not even proposed.
	waits bool
	// discarded, if set, is why it goes nowhere. That is counted once it is known to be no repeat.
	discarded   core.Reason
	destination core.Destination
	// message, if set, then goes to the direct subscribers of route.
	message *core.Message
	route   *route
	way     *way
}

// wayTo returns nil for a VPN that this member does not have, or not yet.
func (m *member) wayTo(name []byte) *way {
	if w := m.latest; w != nil && w.vpn.name == string(name) && !w.vpn.stopped.Load() {
		return w
	}
	v := m.cluster.router.vpn(string(name))
	if v == nil {
		return nil
	}
	m.latest = m.way(v)
	m.used = append(m.used, m.latest)
	return m.latest
}

func (m *member) flushArrivals() {
	for _, w := range m.used {
		w.clients.publisher.fanout.flush()
	}
	clear(m.used)
	m.used, m.latest = m.used[:0], nil
	m.message, m.record.Publish.Message = core.Message{Destination: m.message.Destination}, core.Message{}
	if m.proposed {
		m.proposed = false
		m.cluster.router.spool.Flush()
		m.confirmer.Wake()
	}
}

func (m *member) receiveDirect(in *items) {
	w, to, group, msg := m.wayTo(in.bytes()), audience(in.number()), in.bytes(), &m.message
	if in.err != nil {
		return
	} else if in.rest, in.err = state.ParseMessage(in.rest, msg); in.err != nil {
		return
	} else if w == nil {
		m.counts.lost.Add(1)
		return
	}
	v, p := w.vpn, w.clients.publisher
	var dest *route
	if len(group) == 0 {
		dest = p.routes.find(&v.routes, msg.Destination, w.clients)
	} else {
		dest = &route{destination: msg.Destination}
		if g := v.findGroup(string(group)); g != nil {
			v.routes.mu.RLock()
			g.addTo(dest, clientsHere)
			v.routes.mu.RUnlock()
		}
		if len(dest.stored) > 0 { // it has got a queue meanwhile
			record := &state.Publish{VPN: v.id, Targets: []state.Target{dest.stored[0].target(msg)}, Message: *msg}
			record.Message.Spooled, record.Message.Retain = v.router.Now(), false
			v.router.spool.WaitForRoom()
			v.router.spool.Propose(record)
			return
		}
	}
	if !dest.hasDirect() && (len(group) > 0 || to == forOne) { // nobody else has a copy
		w.clients.discardFrom(core.ConsumerGone, msg.Destination)
	}
	msg.DeliverToOne, p.fanout.choosesNone = to != forAll, to == forAlways
	p.fanout.gather(v, dest, msg)
}

func (m *member) receiveForward(in *items) {
	w, target, r := m.wayTo(in.bytes()), in.text(), &m.record
	if in.err != nil {
		return
	} else if in.rest, in.err = r.Parse(in.rest); in.err != nil {
		return
	} else if len(r.Publish.Targets) != 1 || target == "" {
		in.err = errBadItem
		return
	}
	store, said := m.cluster.router.spool, verdict{outbox: r.From.Outbox, seq: r.Seq, way: w, waits: true}
	store.WaitForRoom()
	if r.From.Member = m.id; w != nil && !store.DiskFull() {
		w.take(target, r, &said)
	}
	m.proposed = true
	m.mu.Lock()
	defer m.mu.Unlock()
	m.verdicts = append(m.verdicts, said)
}

// take finds a forwarded message's targets here, and proposes it.
func (w *way) take(target string, r *state.Forwarded, said *verdict) {
	v, p := w.vpn, &r.Publish
	msg, carried := &p.Message, p.Targets[0]
	p.VPN, p.Targets = v.id, p.Targets[:0]
	if r.Retains = msg.Retain && (target == forClients || target == forRetained); r.Retains {
		v.retaining.Lock()
		defer v.retaining.Unlock()
		defer func() { v.lastRetained = said.ticket }()
	}
	// The sender may know of a queue or subscription that this member is about to learn of.
	behind := w.member.revision.Load() > w.member.cluster.directory.Load().Revision
	switch {
	case target == forRetained:
	case target == forClients:
		dest := w.clients.publisher.routes.find(&v.routes, msg.Destination, w.clients)
		if leaver := carried.SubscriptionIDs; len(leaver) > 0 {
			spared := *dest.keep() // whose lists the copy shares
			spared.stored, dest = withoutSessionsOf(leaver[0], slices.Clone(dest.stored)), &spared
		}
		if w.clients.publisher.addTargets(msg, dest, p); msg.Retain && dest.hasDirect() {
			said.message, said.route = msg.Clone(), dest.keep()
		}
	case behind && (target == forQueues || v.findTarget(target) == nil):
		return
	case target == forQueues:
		r.Waits = true
		w.queues.publisher.addTargets(msg, w.queues.publisher.routes.find(&v.routes, msg.Destination, w.queues), p)
	default:
		q := v.findTarget(target)
		if r.KeepsSeq = target[0] == forSession; r.KeepsSeq {
			q = v.arrivingQueue(target[1:])
		}
		if q == nil {
			said.discarded, said.destination = core.QueueNotFound, msg.Destination
			break
		}
		if r.Waits, carried.Endpoint = true, q.id; q.kind == state.TopicEndpoint {
			topic := q.topic()
			if lead := topic.Mark().Compare(carried.SubscriptionIDs); lead < 0 { // it matched a subscription that this member has yet to take up
				q.markDue()
				return
			} else if lead > 0 {
				said.discarded, said.destination = core.Deleted, msg.Destination
				break
			}
			carried.Epoch = topic.Epoch
		}
		p.Targets = append(p.Targets, carried)
	}
	said.ticket, said.waits = v.router.spool.Propose(r), false
}

// confirm tells the member what has been synced: its messages, and its claims.
func (m *member) confirm() {
	m.mu.Lock()
	verdicts, run, version := m.verdicts, m.in.run, m.in.version
	m.verdicts = nil
	m.mu.Unlock()
	for i := range verdicts {
		said := &verdicts[i]
		outcome := said.ticket.Wait()
		switch outcome.Reason {
		case core.SpoolUnavailable:
			return
		case core.InvalidRequest: // one before it has had to wait
			continue
		}
		said.waits = said.waits || outcome.Reason != core.OK
		if !said.waits && !outcome.Duplicate {
			m.counts.forwardedIn.Add(1)
			said.deliver()
		}
		if next := i + 1; said.waits || next == len(verdicts) || !verdicts[next].follows(said) {
			m.send(said.append)
		}
	}
	if m.storedClaims.Swap(false) && m.cluster.router.spool.Drain() != nil {
		return
	}
	m.mu.Lock()
	changed := m.in.run == run && m.in.durable != version
	if changed {
		m.in.durable = version
	}
	m.mu.Unlock()
	if changed {
		m.beat()
	}
}

// follows reports whether this verdict will make the one before needless.
func (said *verdict) follows(before *verdict) bool {
	return said.outbox == before.outbox && !said.waits && said.ticket.Done() && said.ticket.Wait().Reason == core.OK
}

func (said *verdict) deliver() {
	if said.way.clients.discardFrom(said.discarded, said.destination); said.message != nil {
		later := &said.way.clients.publisher.later
		later.send(said.way.vpn, said.route, said.message)
		later.flush()
	}
}

func (said *verdict) append(buf []byte) []byte {
	waits := uint64(0)
	if said.waits {
		waits = 1
	}
	return appendNumbers(append(buf, itemVerdict), uint64(said.outbox), uint64(said.seq), waits)
}
