package state

import "sluice/core"

// Redrive gives a message a fresh start in another endpoint of its VPN, unless
// that refuses it. It has no lifetime or failures there, as in a dead message queue.
type Redrive struct {
	Position
	To EndpointID
	At core.Millis
	// Copy leaves it in the first endpoint too.
	Copy bool
}

func (r *Redrive) code(c *coder) {
	r.Position.code(c)
	number(c, &r.To)
	number(c, &r.At)
	c.flags(&r.Copy)
}

func (r *Redrive) apply(s *State) Outcome {
	from, to := s.endpoints[r.Endpoint], s.endpoints[r.To]
	if from == nil || to == nil || from.VPN != to.VPN {
		return Outcome{Reason: core.QueueNotFound}
	}
	e, held := from.Entry(r.Seq)
	if !held {
		return Outcome{Reason: core.Deleted}
	} else if reason := to.refusal(int(e.size), e.Body(), 1); reason != core.OK {
		return Outcome{Reason: reason}
	}
	if r.Copy {
		from.VPN.share(e.Body())
	} else {
		s.take(from, r.Seq)
	}
	s.add(to, arrival{body: e.Body(), at: r.At, rank: from.Rank(e), dmqEligible: e.dmqEligible()}, &Target{QoS: core.AtLeastOnce})
	return Outcome{}
}

// DiedIn returns the endpoint from which a message came to this dead message queue, or zero.
func (ep *Endpoint) DiedIn(seq Seq) EndpointID {
	if d := ep.notes.deaths[seq]; d != nil {
		return d.trail[0]
	}
	return 0
}

// Verdict says whether the endpoint would now refuse m and, if so, whether its
// publisher would be told, so that it went nowhere.
func (ep *Endpoint) Verdict(m *core.Message, bytes int) (refusal core.Reason, rejects bool) {
	refusal = ep.refusal(bytes, Body{Size: uint32(bytes)}, m.ClassOfService)
	return refusal, refusal != core.OK && (&Publish{Message: *m}).rejectedBy(ep, refusal)
}

// Full reports whether the VPN's quota leaves no room for that many bytes.
func (v *VPN) Full(bytes int) bool { return v.Bytes+int64(bytes) > v.quotaBytes }
