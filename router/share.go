package router

import (
	"slices"

	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// share is a connection's part in a group.
type share struct {
	sub *subscription
	// flow is nil until the group has a queue and Take has bound to it.
	flow     *flow
	standing standing
}

func (s *Session) findShare(sub *subscription) int {
	return slices.IndexFunc(s.shares, func(sh *share) bool { return sh.sub.group == sub.group })
}

func (s *Session) setShare(sub *subscription) {
	if sub.group == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.findShare(sub); i >= 0 {
		s.shares[i].sub = sub
	} else {
		s.shares = append(s.shares, &share{sub: sub, standing: standing{filter: sub.Filter}})
	}
}

// dropShare leaves deliveries that have begun to finish [MQTT-3.10.4-3].
func (s *Session) dropShare(sub *subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.findShare(sub); i >= 0 {
		if f := s.shares[i].flow; f != nil {
			f.retire()
		}
		s.shares = slices.Delete(s.shares, i, i+1)
	}
}

// nextFlow returns the flow whose turn it is, if it exists, with its credit and,
// for a group's, the subscription.
func (s *Session) nextFlow() (f *flow, sub *subscription, credit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := &s.outbound
	credit = out.window - len(out.inFlight)
	if out.turn = (out.turn + 1) % (1 + len(s.shares)); out.turn == 0 {
		if !s.client.access().mayReceiveGuaranteed {
			credit = 0
		}
		return s.own, nil, credit
	}
	sh := s.shares[out.turn-1]
	if !sh.standing.holds(&s.client.principal) || sh.sub.QoS > core.AtMostOnce && !s.client.access().mayReceiveGuaranteed {
		credit = 0
	}
	if q := sh.sub.group.queue.Load(); q != nil && sh.flow == nil {
		if sh.flow, _ = q.bind(s.client, s.outlet.wake); sh.flow != nil { // it fails only once the group has ended
			sh.flow.session = s.state
		}
	}
	if s.own == nil {
		return sh.flow, sh.sub, credit
	}
	out.handovers = slices.DeleteFunc(out.handovers, spool.Ticket.Done)
	switch waiting, resending := s.own.backlog(); {
	case resending:
		credit = 0
	case sh.sub.QoS == core.ExactlyOnce:
		// Handing over takes no place in the window yet, and must not let one
		// member draw in the whole backlog.
		credit -= len(out.handovers) + waiting
	}
	return sh.flow, sh.sub, credit
}

// backlog returns how many of its queue's messages an only flow has yet to take,
// and whether any of those was delivered before.
func (f *flow) backlog() (waiting int, resending bool) {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if f.ended != nil {
		return 0, false
	}
	q.view(func(ep *state.Endpoint) {
		q.admit(ep)
		waiting = len(f.assigned) + q.line.waiting
		next := q.line.lanes[0].first()
		if len(f.assigned) > 0 {
			next = f.assigned[0].seq
		}
		resending = waiting > 0 && next <= q.reach.delivered
	})
	return waiting, resending
}

// fromGroup applies a member's options to a group's messages. Exactly-once ones
// move to the session's queue and are delivered from there, since a begun
// exchange must never pass to another member [MQTT-4.8.2-4].
func (s *Session) fromGroup(f *flow, sub *subscription, claimed []Delivery) []Delivery {
	store, kept, ids := s.client.vpn.router.spool, claimed[:0], sub.IDs()
	for _, d := range claimed {
		d.QoS, d.Retain, d.SubscriptionIDs = min(d.QoS, sub.QoS), d.Retain && sub.RetainAsPublished, ids
		if d.Redelivered = d.repeated; d.QoS < core.ExactlyOnce {
			kept = append(kept, d)
			continue
		}
		s.mu.Lock()
		s.outbound.handovers = append(s.outbound.handovers, store.Propose(&state.Move{
			Position: f.queue.position(d.entry.Seq),
			To:       state.Target{Endpoint: s.own.queue.id, QoS: d.QoS, Retain: d.Retain, SubscriptionIDs: ids},
		}))
		s.mu.Unlock()
		f.forget(d.entry.Seq)
	}
	if len(kept) < len(claimed) {
		store.Flush()
	}
	return kept
}
