package state

import "sluice/core"

// The records in this file pass messages between the members of a cluster. A
// message leaves an outbox only once the other member has committed it, and
// that member takes each position of an outbox once.

// Export moves a message from an endpoint to an outbox, or back, with all that is
// known of it and whatever the quota.
type Export struct {
	Position
	To EndpointID
	// Delivered says that a consumer may have seen it.
	Delivered bool
}

func (r *Export) code(c *coder) {
	r.Position.code(c)
	number(c, &r.To)
	c.flags(&r.Delivered)
}

func (r *Export) apply(s *State) Outcome {
	from, to := s.endpoints[r.Endpoint], s.endpoints[r.To]
	if from == nil || to == nil {
		return Outcome{Reason: core.QueueNotFound}
	}
	e, held := from.Entry(r.Seq)
	if !held {
		return Outcome{}
	}
	target := Target{QoS: e.QoS(), Retain: e.Retain()}
	if from.Kind == TopicEndpoint {
		target.SubscriptionIDs = from.Topic.Mark()[:]
	} else if to.Kind == TopicEndpoint && to.Topic.Mark().Compare(from.SubscriptionIDs(e)) != 0 {
		s.drop(from, r.Seq, core.Deleted)
		return Outcome{}
	}
	past, notBefore := from.PastOf(e), from.NotBefore(r.Seq)
	past.Delivered = past.Delivered || r.Delivered
	s.take(from, r.Seq)
	a := arrival{body: e.Body(), deadline: e.Deadline(), notBefore: notBefore, rank: from.Rank(e), dmqEligible: e.dmqEligible()}
	// The endpoint's lifetime and delay have been counted in already.
	settings := to.Settings
	to.Settings.MaxTTLMillis, to.Settings.DelayMillis = 0, 0
	past.giveTo(to, s.add(to, a, &target))
	to.Settings = settings
	return Outcome{}
}

// ExportRetained puts all of a VPN's retained messages in an outbox, for a new member.
type ExportRetained struct{ To EndpointID }

func (r *ExportRetained) code(c *coder) { number(c, &r.To) }

func (r *ExportRetained) apply(s *State) Outcome {
	if to := s.endpoints[r.To]; to != nil {
		var all []*Retained
		for retained := range to.VPN.retained.All() {
			all = append(all, retained)
		}
		for _, retained := range sortRetained(all) {
			to.VPN.share(retained.Body)
			s.add(to, arrival{body: retained.Body, deadline: retained.Deadline}, &Target{})
		}
	}
	return Outcome{}
}

// Trim removes an endpoint's messages up to a position, which another member now has.
type Trim struct{ Position }

func (r *Trim) apply(s *State) Outcome {
	for ep := s.endpoints[r.Endpoint]; ep != nil; {
		e, holds := ep.First()
		if !holds || e.Seq > r.Seq {
			break
		}
		s.take(ep, e.Seq)
		ep.VPN.release(e.Body())
	}
	return Outcome{}
}

// Past is what has happened to a message in the endpoints that it has been in.
type Past struct {
	Delivered, Released bool
	Failures            uint8
	// Death has no Reason unless the message is a dead one.
	Death core.Death
}

// PastOf returns an entry's.
func (ep *Endpoint) PastOf(e Entry) Past {
	p := Past{Delivered: e.Delivered(), Released: e.Released(), Failures: e.Failures()}
	if d := ep.Death(e.Seq); d != nil {
		p.Death = *d
	}
	return p
}

func (p *Past) code(c *coder) {
	c.flags(&p.Delivered, &p.Released)
	number(c, &p.Failures)
	number(c, &p.Death.Reason)
	c.text(&p.Death.Endpoint)
}

func (p *Past) giveTo(ep *Endpoint, seq Seq) {
	if *p == (Past{}) {
		return
	}
	e := ep.entries.edit(seq)
	if e.bits |= uint64(p.Failures); p.Delivered {
		e.bits |= deliveredBit
	}
	if p.Released {
		e.bits |= releasedBit
	}
	if p.Death.Reason != core.OK {
		note(&ep.notes.deaths, seq, &death{Death: p.Death})
	}
}

// Forwarded is a Publish from another member's outbox, with its place there. It
// is also the form in which that travels, with the Target that the entry had.
//
// Its publisher has been acknowledged, so it is never rejected: the Outcome has a
// Reason only if it is to be sent again later, and so are all that follow it.
type Forwarded struct {
	From Origin
	// Previous is the position sent before Seq, or zero if the outbox has none before it.
	Previous, Seq Seq
	// Retains says that Message.Retain is to take effect.
	Retains bool
	// Waits says that a target without room holds the outbox up, instead of missing the message.
	Waits bool
	// KeepsSeq has it take the same position here, from which a session's packet id follows.
	KeepsSeq bool
	Past     Past
	Publish  Publish
}

func (r *Forwarded) code(c *coder) {
	r.From.code(c)
	number(c, &r.Previous)
	number(c, &r.Seq)
	c.flags(&r.Retains, &r.Waits, &r.KeepsSeq)
	r.Past.code(c)
	r.Publish.code(c)
}

// Append encodes it for another member.
func (r *Forwarded) Append(buf []byte) []byte {
	c := coder{buf: buf}
	r.code(&c)
	return c.buf
}

// Parse undoes Append, and returns what follows. The message points into data.
func (r *Forwarded) Parse(data []byte) ([]byte, error) {
	c := coder{buf: data, reading: true}
	r.code(&c)
	return c.buf, c.err
}

func (r *Forwarded) apply(s *State) Outcome {
	p, v := &r.Publish, s.vpns[r.Publish.VPN]
	switch last := s.cluster.forwarded[r.From]; {
	case r.Seq <= last:
		return Outcome{Duplicate: true}
	case r.Previous > last:
		return Outcome{Reason: core.InvalidRequest}
	case v == nil:
		return Outcome{Reason: core.VPNUnavailable}
	}
	body := p.body(s)
	p.Message.Retain = p.Message.Retain && r.Retains && v.supersedes(&p.Message, r.From.Member)
	if reason := r.obstacle(s, v, body); reason != core.OK {
		return Outcome{Reason: reason}
	}
	var only *Endpoint
	if len(p.Targets) == 1 {
		only = s.target(&p.Targets[0])
	}
	if only != nil && r.KeepsSeq {
		only.Last = max(only.Last, r.Seq-1)
	}
	var before Seq
	if only != nil {
		before = only.Last
	}
	p.store(s, v, body)
	if v.stamp(&p.Message, r.From.Member); only != nil && only.Last > before {
		r.Past.giveTo(only, only.Last)
	}
	set(&s.cluster.forwarded, r.From, r.Seq)
	return Outcome{}
}

// obstacle returns why the message has to wait, if it does.
func (r *Forwarded) obstacle(s *State, v *VPN, body Body) core.Reason {
	p := &r.Publish
	wanted := p.retains()
	for i := range p.Targets {
		ep := s.target(&p.Targets[i])
		if ep == nil {
			continue
		}
		reason := p.refusalBy(ep, body)
		temporary := reason == core.QueueDisabled || reason != core.OK && reason != core.MessageTooLarge && ep.Len() > 0
		if wanted = wanted || reason == core.OK; r.Waits && temporary {
			return reason
		}
	}
	if wanted && v.Bytes+int64(body.Size)-p.frees(v) > v.quotaBytes {
		return core.SpoolFull
	}
	return core.OK
}

// AppendMessage encodes a direct message for another member.
func AppendMessage(buf []byte, m *core.Message) []byte {
	c := coder{buf: buf}
	codeMessage(m, &c)
	return c.buf
}

// ParseMessage undoes AppendMessage, and returns what follows. The slices of m point into data.
func ParseMessage(data []byte, m *core.Message) ([]byte, error) {
	*m = core.Message{Destination: m.Destination}
	c := coder{buf: data, reading: true}
	codeMessage(m, &c)
	return c.buf, c.err
}

// ImportSession makes a session that another member hands over. The Outcome has its id.
type ImportSession struct {
	VPN      VPNID
	ClientID string
	Session  Session
}

func (r *ImportSession) code(c *coder) {
	number(c, &r.VPN)
	if c.text(&r.ClientID); c.reading {
		r.Session = Session{}
	}
	r.Session.code(c)
}

// Append encodes it for another member.
func (r *ImportSession) Append(buf []byte) []byte {
	c := coder{buf: buf}
	r.code(&c)
	return c.buf
}

// Parse undoes Append. It keeps nothing of data.
func (r *ImportSession) Parse(data []byte) error {
	c := coder{buf: data, reading: true}
	r.code(&c)
	return c.err
}

func (r *ImportSession) apply(s *State) Outcome {
	outcome := (&Connect{VPN: r.VPN, ClientID: r.ClientID}).apply(s)
	if session := s.session(outcome.Endpoint); session != nil {
		*session, r.Session = r.Session, Session{}
	}
	return outcome
}
