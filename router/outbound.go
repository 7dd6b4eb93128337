package router

import (
	"slices"

	"sluice/core"
	"sluice/spool"
	"sluice/spool/state"
)

// A message in a session's queue gets its packet id from its position, so the
// id is committed with the message and is the same after any restart. The upper
// half of the ids is for at-least-once messages from groups. Theirs follow from
// the position too, unless that id is in use, so a late acknowledgement on the
// next connection means the message that the client thinks it does.
const (
	queuePacketIDs = 1<<15 - 1
	groupPacketIDs = 1 << 15
)

func packetID(seq state.Seq) uint16 { return uint16((seq-1)%queuePacketIDs) + 1 }

// outbound is a connection's deliveries in progress. Session.mu guards it.
type outbound struct {
	window   int
	inFlight map[uint16]inFlight
	// handovers are moves from a group to the session's queue that may not have
	// been applied yet.
	handovers []spool.Ticket
	// releasesResent says that no release of an earlier connection is left.
	releasesResent bool
	// turn picks the flow that Take asks first.
	turn int
}

type inFlight struct {
	flow     *flow
	seq      state.Seq
	qos      core.QoS
	released bool
}

func (s *Session) closeFlows() {
	s.mu.Lock()
	defer s.mu.Unlock()
	flows := map[*flow]bool{s.own: true}
	for _, sh := range s.shares {
		flows[sh.flow] = true
	}
	for _, d := range s.outbound.inFlight {
		flows[d.flow] = true
	}
	delete(flows, nil)
	for f := range flows {
		f.Close(Released)
	}
	s.shares, s.outbound = nil, outbound{}
}

// Take returns the next deliveries that the window allows, as Source.Take does;
// Peer.Wake says when there may be more. After a resume, those that had begun
// come first, in order and with their packet ids [MQTT-4.4.0-1].
//
// Those at QoS 0 are settled already. Retained messages for a QoS 0
// subscription go to the Sink instead, some with each call.
func (s *Session) Take(maxBytes int) ([]Delivery, error) {
	if err := s.retained.send(maxBytes); err != nil {
		return nil, err
	}
	s.mu.Lock()
	flows := 1 + len(s.shares)
	s.mu.Unlock()
	for asked := 0; asked < flows; {
		f, sub, credit := s.nextFlow()
		if f == nil {
			asked++
			continue
		}
		claimed, err := f.claim(credit, maxBytes)
		if err != nil && sub == nil {
			return nil, err
		}
		if len(claimed) == 0 { // or the group has ended, which is no fault of the session's
			asked++
			continue
		}
		if sub != nil {
			claimed = s.fromGroup(f, sub, claimed)
		}
		loaded, err := f.load(claimed)
		if sub == nil {
			loaded = s.withoutForbidden(f, loaded)
		}
		if len(loaded) > 0 || err != nil {
			s.begin(f, sub == nil, loaded)
			return s.client.countTaken(loaded), err
		}
		asked = 0
	}
	return s.takeReleases(), nil
}

// withoutForbidden discards the messages that the client was allowed when they
// were queued, and is not now. A release holds nothing of its message.
func (s *Session) withoutForbidden(f *flow, loaded []Delivery) []Delivery {
	if s.client.access().acl.Subscribe.Open() {
		return loaded
	}
	return slices.DeleteFunc(loaded, func(d Delivery) bool {
		forbidden := !d.Released && !s.client.mayReceive(d.Message.Destination.Name)
		if forbidden {
			f.Settle(d.Tag, denied)
		}
		return forbidden
	})
}

// takeReleases returns, once, the releases to resend that the window has kept
// waiting, as it may hold back nothing but messages [MQTT-3.3.4-10].
func (s *Session) takeReleases() []Delivery {
	s.mu.Lock()
	own, resent := s.own, s.outbound.releasesResent
	s.outbound.releasesResent = true
	s.mu.Unlock()
	if own == nil || resent {
		return nil
	}
	releases := own.claimReleased()
	s.begin(own, true, releases)
	return releases
}

// claimReleased is claim for the released messages alone, out of turn and without credit.
func (f *flow) claimReleased() []Delivery {
	q := f.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if f.ended != nil {
		return nil
	}
	b := f.reader.start()
	q.view(func(ep *state.Endpoint) {
		q.admit(ep)
		for e := range ep.From(0) {
			if e.Seq > q.reach.delivered {
				break
			} else if !e.Released() {
				continue
			}
			if c, waiting := q.withdraw(ep, e); waiting {
				f.deliver(ep, c, 0)
			}
		}
	})
	if len(b.deliveries) == 0 {
		f.reader.rest()
		return nil
	}
	return b.deliveries
}

// begin gives deliveries their packet ids.
func (s *Session) begin(f *flow, own bool, deliveries []Delivery) {
	s.mu.Lock()
	defer s.mu.Unlock()
	out := &s.outbound
	for i := range deliveries {
		d := &deliveries[i]
		if d.QoS == core.AtMostOnce {
			f.Settle(d.Tag, Accepted)
			d.Tag = 0
			continue
		}
		id := packetID(d.entry.Seq)
		if !own {
			id = out.groupPacketID(f.queue.position(d.entry.Seq))
		}
		if out.inFlight == nil {
			out.inFlight = map[uint16]inFlight{}
		}
		out.inFlight[id], d.Tag = inFlight{f, d.entry.Seq, d.QoS, d.Released}, uint64(id)
	}
}

func (out *outbound) groupPacketID(at state.Position) uint16 {
	const spread = 12_517 // odd, and far enough from any small fraction of the range to keep groups apart
	for id := uint16(at.Endpoint)*spread + uint16(at.Seq); ; id += spread {
		if _, taken := out.inFlight[id|groupPacketIDs]; !taken {
			return id | groupPacketIDs
		}
	}
}

// finish ends a delivery if ready agrees, and reports whether it did.
func (s *Session) finish(packetID uint16, outcome Outcome, ready func(inFlight) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	d, ok := s.outbound.inFlight[packetID]
	if ok = ok && ready(d); ok {
		delete(s.outbound.inFlight, packetID)
		d.flow.Settle(uint64(d.seq), outcome)
	}
	return ok
}

// The next methods take the consumer's answers. They ignore a packet id that is
// not at that step, so a repeated answer never widens the window [MQTT-4.9.0-1].
// The window may have room afterwards: wake the writer after a series of them.

// Acknowledge ends an at-least-once delivery, as Accepted or Rejected.
func (s *Session) Acknowledge(packetID uint16, outcome Outcome) {
	s.finish(packetID, outcome, func(d inFlight) bool { return d.qos == core.AtLeastOnce })
}

// Refuse ends an exactly-once delivery that the consumer would not receive.
func (s *Session) Refuse(packetID uint16) {
	s.finish(packetID, Rejected, func(d inFlight) bool { return d.qos == core.ExactlyOnce && !d.released })
}

// Complete ends an exactly-once delivery whose release the consumer has seen.
func (s *Session) Complete(packetID uint16) {
	s.finish(packetID, Accepted, func(d inFlight) bool { return d.released })
}

// Drop discards and counts a delivery that cannot be sent.
func (s *Session) Drop(d *Delivery) {
	if d.QoS == core.AtMostOnce {
		s.client.vpn.discard(core.Undeliverable)
	} else {
		s.finish(uint16(d.Tag), Undeliverable, func(inFlight) bool { return true })
	}
}

// Received records that the consumer has an exactly-once message. The result
// comes once that is synced, and is the cue to send the release; it is a
// Duplicate if there is no such delivery. There is no result for a delivery that
// is about to be sent again, whose release must wait for the next answer.
func (s *Session) Received(packetID uint16, to Confirmer, tag uint64) {
	s.mu.Lock()
	d, ok := s.outbound.inFlight[packetID]
	if ok = ok && d.qos == core.ExactlyOnce; ok {
		d.released = true
		s.outbound.inFlight[packetID] = d
	}
	s.mu.Unlock()
	p := s.client.publishing()
	if ok {
		p.confirm(&state.Release{Position: d.flow.queue.position(d.seq)}, pending{to: to, tag: tag})
	} else if !s.queued(packetID) {
		p.waitForRoom()
		p.await(pending{result: Result{Duplicate: true}, to: to, tag: tag})
	}
}

// queued reports whether the session's queue has an exactly-once message with that id.
func (s *Session) queued(id uint16) (found bool) {
	if s.own == nil || id > queuePacketIDs {
		return false
	}
	s.own.queue.view(func(ep *state.Endpoint) {
		if first, holds := ep.First(); holds {
			ahead := (state.Seq(id) + queuePacketIDs - state.Seq(packetID(first.Seq))) % queuePacketIDs
			e, held := ep.Entry(first.Seq + ahead)
			found = held && e.QoS() == core.ExactlyOnce
		}
	})
	return found
}
