package state

import (
	"slices"

	"sluice/core"
)

// The records in this file follow a message out of an endpoint. Each does
// nothing if the endpoint or the message is gone.

// Position names one message in one endpoint.
type Position struct {
	Endpoint EndpointID
	Seq      Seq
}

func (p *Position) code(c *coder) {
	number(c, &p.Endpoint)
	number(c, &p.Seq)
}

func (s *State) edit(p Position) *Entry {
	if ep := s.endpoints[p.Endpoint]; ep != nil {
		return ep.entries.edit(p.Seq)
	}
	return nil
}

// Remove takes a message out of an endpoint. A dead one (Expired,
// RedeliveryLimit, RejectedByConsumer) moves to the dead message queue if it may.
type Remove struct {
	Position
	// Reason is OK for a message that was consumed.
	Reason core.Reason
	// At is the time, if it is not.
	At core.Millis
}

func (r *Remove) code(c *coder) {
	r.Position.code(c)
	number(c, &r.Reason)
	number(c, &r.At)
}

func (r *Remove) apply(s *State) Outcome {
	ep := s.endpoints[r.Endpoint]
	if ep == nil {
		return Outcome{}
	}
	earlier := ep.notes.deaths[r.Seq]
	e, ok := s.take(ep, r.Seq)
	if !ok {
		return Outcome{}
	}
	fate := Dropped
	if r.Reason == core.Expired || r.Reason == core.RedeliveryLimit || r.Reason == core.RejectedByConsumer {
		fate = s.bury(ep, e, r, earlier)
	}
	if fate != Moved {
		ep.VPN.release(e.Body())
	}
	if r.Reason != core.OK {
		ep.countDiscard(Discard{r.Reason, fate}, e.Body(), r.At)
	}
	return Outcome{}
}

// bury offers a dead message to its endpoint's dead message queue, where its
// lifetime and failures start afresh. It never goes where it has died before.
func (s *State) bury(from *Endpoint, e Entry, r *Remove, earlier *death) Fate {
	if (from.Settings.RespectEligible || from.VPN.onlyEligible) && !e.dmqEligible() {
		return Dropped
	}
	d := &death{core.Death{Reason: r.Reason, Endpoint: from.Name}, []EndpointID{from.ID}}
	if earlier != nil {
		d.trail = append(d.trail, earlier.trail...)
	}
	dmq := from.VPN.Configured(Queue, from.Settings.DeadMessages)
	if dmq == nil || slices.Contains(d.trail, dmq.ID) || len(d.trail) > maxDeaths || dmq.refusal(int(e.size), e.Body(), 0) != core.OK {
		return MoveFailed
	}
	seq := s.add(dmq, arrival{body: e.Body(), at: r.At, rank: from.Rank(e), dmqEligible: e.dmqEligible()}, &Target{QoS: core.AtLeastOnce})
	note(&dmq.notes.deaths, seq, d)
	return Moved
}

// maxDeaths is how many dead message queues one message may pass through.
const maxDeaths = 16

// Fail records how often a message's delivery has failed, and how long it now waits.
type Fail struct {
	Position
	Failures  uint8
	NotBefore core.Millis
}

func (r *Fail) code(c *coder) {
	r.Position.code(c)
	number(c, &r.Failures)
	number(c, &r.NotBefore)
}

func (r *Fail) apply(s *State) Outcome {
	if e := s.edit(r.Position); e != nil {
		if e.bits = e.bits&^failuresMask | uint64(r.Failures); r.NotBefore != 0 {
			note(&s.endpoints[r.Endpoint].notes.notBefore, r.Seq, r.NotBefore)
		}
	}
	return Outcome{}
}

// Release records that the consumer has an exactly-once message; see Entry.Released.
type Release struct{ Position }

func (r *Release) apply(s *State) Outcome {
	if e := s.edit(r.Position); e != nil {
		e.bits |= releasedBit
	}
	return Outcome{}
}

// SetReach records that no message after Seq has been delivered or will be
// until a further SetReach is applied. Moving the bound ahead in large steps
// tells recovery which messages to mark as redelivered, without a sync for
// every delivery.
type SetReach struct{ Position }

func (r *SetReach) apply(s *State) Outcome {
	if ep := s.endpoints[r.Endpoint]; ep != nil {
		ep.Reach = r.Seq
		s.touch(ep)
	}
	return Outcome{}
}

// Move hands a message to another endpoint of the same VPN, whatever its quota.
type Move struct {
	Position
	To Target
}

func (r *Move) code(c *coder) {
	r.Position.code(c)
	r.To.code(c)
}

func (r *Move) apply(s *State) Outcome {
	from, to := s.endpoints[r.Endpoint], s.endpoints[r.To.Endpoint]
	if from == nil || to == nil {
		return Outcome{Reason: core.QueueNotFound}
	}
	if e, ok := s.take(from, r.Seq); ok {
		s.add(to, arrival{body: e.Body(), deadline: e.Deadline(), rank: from.Rank(e), dmqEligible: e.dmqEligible()}, &r.To)
	}
	return Outcome{}
}
