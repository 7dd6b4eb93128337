package state

import (
	"cmp"

	"sluice/core"
	"sluice/core/config"
)

// Target is an endpoint that wants a message, and how it is to be delivered from there.
type Target struct {
	Endpoint        EndpointID
	QoS             core.QoS
	Retain          bool
	SubscriptionIDs []uint32
	// Epoch is that of the Topic that matched. If there is another by now, this
	// is no longer a target.
	Epoch uint32
}

func (s *State) target(t *Target) *Endpoint {
	if ep := s.endpoints[t.Endpoint]; ep != nil && ep.Topic.Epoch == t.Epoch {
		return ep
	}
	return nil
}

func (t *Target) code(c *coder) {
	number(c, &t.Endpoint)
	number(c, &t.QoS)
	c.flags(&t.Retain)
	numbers(c, &t.SubscriptionIDs)
	number(c, &t.Epoch)
}

// Publish stores a message on all its targets or, if one rejects it to the
// sender, on none. The proposer has matched the subscriptions and read the
// clock; quotas and duplicates are decided here.
type Publish struct {
	VPN     VPNID
	Targets []Target
	// Session is the publisher's, when PacketID or Will is set.
	Session EndpointID
	// PacketID makes this a Duplicate if the session already holds that id, and
	// otherwise has it held until a Forget.
	PacketID uint16
	// Will says that this is the session's will, which it thereby loses.
	Will bool
	// Publisher is the client id, for a retained message.
	Publisher string
	// KeyHash is that of the partition key. Sessions' queues have no use for it.
	KeyHash uint32
	// Message has Spooled set.
	Message core.Message

	// As read: the body's size, and how much of the batch follows it.
	bodyBytes, followingBytes int
}

func (r *Publish) code(c *coder) {
	number(c, &r.VPN)
	list(c, &r.Targets, (*Target).code)
	number(c, &r.Session)
	number(c, &r.PacketID)
	delayed := r.Message.NotBefore != 0
	if c.flags(&r.Will, &delayed); delayed {
		number(c, &r.Message.NotBefore)
	} else {
		r.Message.NotBefore = 0
	}
	c.text(&r.Publisher)
	number(c, &r.KeyHash)
	r.bodyBytes = codeBody(&r.Message, c)
	r.followingBytes = len(c.buf)
}

func (r *Publish) body(s *State) Body {
	return Body{Address: s.end - uint64(r.followingBytes+r.bodyBytes), Size: uint32(r.bodyBytes)}
}

// refusalBy says why one endpoint cannot take the message, if it cannot.
func (r *Publish) refusalBy(ep *Endpoint, body Body) core.Reason {
	return ep.refusal(r.Message.Size(), body, r.Message.ClassOfService)
}

func (r *Publish) apply(s *State) Outcome {
	v := s.vpns[r.VPN]
	if v == nil {
		return Outcome{Reason: core.VPNUnavailable}
	}
	sender := s.session(r.Session)
	if sender != nil && r.Will {
		sender.Will = nil
	}
	if sender != nil && sender.Holds(r.PacketID) {
		return Outcome{Duplicate: true}
	}
	body := r.body(s)
	r.Message.Retain = r.Message.Retain && v.supersedes(&r.Message, s.cluster.self)
	if reason := r.refusal(s, v, body); reason != core.OK {
		// Nobody is told of this refusal, so the old value must not pass for
		// the latest (MQTT 3.1.1 [MQTT-3.3.1-7]).
		if r.Message.Retain && r.Message.Mode == core.Direct {
			v.clearRetained(r.Message.Destination.Name)
		}
		return Outcome{Reason: reason}
	}
	r.store(s, v, body)
	v.stamp(&r.Message, s.cluster.self)
	if sender != nil && r.PacketID != 0 {
		sender.hold(r.PacketID)
	}
	return Outcome{}
}

func (r *Publish) retains() bool { return r.Message.Retain && len(r.Message.Payload) > 0 }

// refusal returns, and counts, the reason for which the message goes nowhere.
func (r *Publish) refusal(s *State, v *VPN, body Body) (verdict core.Reason) {
	m, wanted := &r.Message, r.retains()
	for i := range r.Targets {
		ep := s.target(&r.Targets[i])
		if ep == nil {
			if m.Destination.Kind == core.ToQueue {
				verdict = core.QueueNotFound
				v.Discards.add(Discard{Reason: verdict}, 1)
			}
			continue
		}
		reason := r.refusalBy(ep, body)
		wanted = wanted || reason == core.OK
		if verdict == core.OK && reason != core.OK && r.rejectedBy(ep, reason) {
			verdict = reason
		}
	}
	bystanders := core.RefusedElsewhere
	if verdict == core.OK && wanted && v.Bytes+v.reservedBytes+int64(body.Size)-r.frees(v) > v.quotaBytes {
		verdict, bystanders = core.SpoolFull, core.SpoolFull
		if r.retains() {
			v.Discards.add(Discard{Reason: verdict}, 1)
		}
	}
	if verdict != core.OK {
		r.countRefusal(s, body, bystanders)
	}
	return verdict
}

// countRefusal counts the message at each target, as bystanders where that
// would have taken it.
func (r *Publish) countRefusal(s *State, body Body, bystanders core.Reason) {
	for i := range r.Targets {
		if ep := s.target(&r.Targets[i]); ep != nil {
			ep.countDiscard(Discard{Reason: cmp.Or(r.refusalBy(ep, body), bystanders)}, body, r.Message.Spooled)
		}
	}
}

// frees returns the room that the message makes by replacing a retained one, so
// that a full VPN can still keep its topics up to date.
func (r *Publish) frees(v *VPN) int64 {
	if r.Message.Retain {
		if old := v.Retained(r.Message.Destination.Name); old != nil && v.extraHolders[old.Body.Address] == 0 {
			return int64(old.Body.Size)
		}
	}
	return 0
}

// rejectedBy reports whether an endpoint's refusal goes back to the sender.
func (r *Publish) rejectedBy(ep *Endpoint, reason core.Reason) bool {
	switch {
	case r.Message.Mode == core.Direct || r.Will: // nobody is waiting for an answer
		return false
	case ep.Settings.RejectToSender == config.RejectNever:
		return false
	case ep.Settings.RejectToSender == config.RejectAlways:
		return true
	}
	// A disabled endpoint steps out of a topic's fan-out quietly, but a message
	// sent to it by name has nowhere else to be.
	return reason != core.QueueDisabled || r.Message.Destination.Kind == core.ToQueue
}

func (r *Publish) store(s *State, v *VPN, body Body) {
	m, stored := &r.Message, false
	hold := func() {
		if stored {
			v.share(body)
		} else {
			v.store(body)
		}
		stored = true
	}
	for i := range r.Targets {
		ep := s.target(&r.Targets[i])
		if ep == nil {
			continue
		}
		if reason := r.refusalBy(ep, body); reason != core.OK {
			ep.countDiscard(Discard{Reason: reason}, body, m.Spooled)
			continue
		}
		hold()
		s.add(ep, arrival{body, m.Spooled, m.Deadline, m.NotBefore, NewRank(m.EffectivePriority(), r.KeyHash), m.DMQEligible}, &r.Targets[i])
	}
	if m.Retain {
		v.clearRetained(m.Destination.Name)
	}
	if r.retains() {
		hold()
		v.retain(&Retained{m.Destination.Name, body, m.QoS(), v.retainedUntil(m), r.Publisher})
	}
}
