package state

import (
	"iter"
	"slices"

	"sluice/core"
)

// EndpointID identifies an endpoint, and the session that it may back. Ids are never reused.
type EndpointID uint64

// EndpointKind says who made an endpoint, and so how long it lives.
type EndpointKind uint8

// Endpoint kinds. The values are stored.
const (
	// Queue is a named queue, which lives as long as its configuration object.
	Queue EndpointKind = iota
	// SessionQueue backs the session whose client id is its name.
	SessionQueue
	// GroupQueue is the backlog of the shared subscription that is its name.
	GroupQueue
	// Temporary belongs to one consumer, and does not outlive it.
	Temporary
	// TopicEndpoint lives as a Queue does, and has one subscription: see SetTopic.
	TopicEndpoint
	// Outbox has messages for another member of a cluster. Its name says whom and what for.
	Outbox
)

// Configured reports whether endpoints of this kind have a configuration object.
func (k EndpointKind) Configured() bool { return k == Queue || k == TopicEndpoint }

// Endpoint is a store of messages.
type Endpoint struct {
	ID   EndpointID
	VPN  *VPN
	Kind EndpointKind
	Name string
	// Session is set for a SessionQueue.
	Session  *Session
	Settings Settings
	// Topic is set for a TopicEndpoint.
	Topic Topic

	// Last is the Seq most recently given out.
	Last Seq
	// Reach bounds the messages that may have been delivered; see SetReach.
	Reach Seq
	// Bytes is the size of the bodies held. PeakBytes is its highest value so
	// far, and SpooledBytes the size of all that were ever added.
	Bytes, PeakBytes, SpooledBytes int64
	Discards                       Discards

	entries index
	notes   notes
	// reserved is what a transaction is about to add, while it is being checked.
	reserved struct{ bytes, messages int64 }
	// touched says that the endpoint is listed in the current Effects.
	touched bool
}

// Len is the number of messages held, delivered or not.
func (ep *Endpoint) Len() int { return ep.entries.count }

// Entry returns the message at seq, if it is still held.
func (ep *Endpoint) Entry(seq Seq) (Entry, bool) { return ep.entries.get(seq) }

// From yields the messages held at or after seq, in order.
func (ep *Endpoint) From(seq Seq) iter.Seq[Entry] { return ep.entries.from(seq) }

// First returns the oldest message held.
func (ep *Endpoint) First() (Entry, bool) {
	if ep.entries.count == 0 {
		return Entry{}, false
	}
	return ep.entries.chunks[0].entries[0], true
}

// Newest returns the position of the last message held, or zero.
func (ep *Endpoint) Newest() (newest Seq) {
	if chunks := ep.entries.chunks; len(chunks) > 0 {
		for e := range ep.From(chunks[len(chunks)-1].entries[0].Seq) {
			newest = e.Seq
		}
	}
	return newest
}

// SubscriptionIDs returns those of the entry's Target. The caller must not change them.
func (ep *Endpoint) SubscriptionIDs(e Entry) []uint32 {
	if ep.Kind == SessionQueue && e.tag != 0 {
		return []uint32{e.tag}
	}
	return ep.notes.subscriptionIDs[e.Seq]
}

// Rank returns the entry's. A session's queue keeps none.
func (ep *Endpoint) Rank(e Entry) Rank {
	if ep.Kind == SessionQueue {
		return NewRank(core.DefaultPriority, 0)
	}
	return Rank(e.tag)
}

// NotBefore returns the time until which a message is held back, or zero.
func (ep *Endpoint) NotBefore(seq Seq) core.Millis { return ep.notes.notBefore[seq] }

// Death returns how a message came to this dead message queue, or nil. It never changes.
func (ep *Endpoint) Death(seq Seq) *core.Death {
	if d := ep.notes.deaths[seq]; d != nil {
		return &d.Death
	}
	return nil
}

// refusal says why the endpoint cannot take a message, if it cannot.
func (ep *Endpoint) refusal(messageBytes int, body Body, classOfService uint8) core.Reason {
	switch s := &ep.Settings; {
	case !s.Ingress:
		return core.QueueDisabled
	case messageBytes > s.MaxMessageBytes:
		return core.MessageTooLarge
	case s.QuotaBytes != 0 && ep.Bytes+ep.reserved.bytes+int64(body.Size) > s.QuotaBytes:
		return core.QueueFull
	case s.RejectLowPriority && classOfService == 0 && int64(ep.Len())+ep.reserved.messages > s.LowPriorityLimit:
		return core.LowPriority
	}
	return core.OK
}

// arrival is a message on its way into an endpoint.
type arrival struct {
	body Body
	// at starts the endpoint's maxTtl and deliveryDelay.
	at, deadline core.Millis
	// notBefore is the publisher's delivery time, or zero.
	notBefore   core.Millis
	rank        Rank
	dmqEligible bool
}

// add appends an entry. The caller accounts for its reference to the body.
func (s *State) add(ep *Endpoint, a arrival, t *Target) Seq {
	for ep.Settings.QuotaBytes == 0 && ep.Len() > 0 {
		oldest, _ := ep.First()
		s.drop(ep, oldest.Seq, core.Replaced)
	}
	if ep.Settings.RespectTTL && ep.Settings.MaxTTLMillis != 0 {
		if limit := a.at.Plus(ep.Settings.MaxTTLMillis); a.deadline == 0 || limit < a.deadline {
			a.deadline = limit
		}
	}
	ep.Last++
	e := newEntry(a.body, a.deadline, a.dmqEligible)
	e.Seq = ep.Last
	e.bits |= uint64(t.QoS) << qosShift
	if t.Retain {
		e.bits |= retainBit
	}
	switch {
	case ep.Kind != SessionQueue:
		if e.tag = uint32(a.rank); ep.Kind == Outbox && len(t.SubscriptionIDs) > 0 {
			note(&ep.notes.subscriptionIDs, e.Seq, slices.Clone(t.SubscriptionIDs))
		}
	case len(t.SubscriptionIDs) == 1:
		e.tag = t.SubscriptionIDs[0]
	case len(t.SubscriptionIDs) > 1:
		note(&ep.notes.subscriptionIDs, e.Seq, slices.Clone(t.SubscriptionIDs))
	}
	if ep.Settings.DelayMillis != 0 {
		a.notBefore = max(a.notBefore, a.at.Plus(ep.Settings.DelayMillis))
	}
	if a.notBefore > a.at {
		note(&ep.notes.notBefore, e.Seq, min(a.notBefore, core.MaxMillis))
	}
	ep.entries.push(e)
	ep.Bytes += int64(e.size)
	ep.SpooledBytes += int64(e.size)
	ep.PeakBytes = max(ep.PeakBytes, ep.Bytes)
	s.entryCount++
	s.touch(ep)
	return e.Seq
}

// drop discards and counts a message that the endpoint holds.
func (s *State) drop(ep *Endpoint, seq Seq, reason core.Reason) {
	e, _ := s.take(ep, seq)
	ep.VPN.release(e.Body())
	ep.countDiscard(Discard{Reason: reason}, e.Body(), 0)
}

// take removes an entry. The caller releases its body or passes it on.
func (s *State) take(ep *Endpoint, seq Seq) (Entry, bool) {
	e, ok := ep.entries.remove(seq)
	if ok {
		ep.Bytes -= int64(e.size)
		ep.notes.forget(seq)
		s.entryCount--
		s.touch(ep)
	}
	return e, ok
}

func (s *State) createEndpoint(vpn *VPN, kind EndpointKind, name string) *Endpoint {
	s.lastID++
	ep := &Endpoint{ID: EndpointID(s.lastID), VPN: vpn, Kind: kind, Name: name, Settings: clientSettings(kind)}
	s.endpoints[ep.ID] = ep
	return ep
}

func (s *State) deleteEndpoint(ep *Endpoint) {
	for e := range ep.From(0) {
		ep.VPN.release(e.Body())
	}
	ep.VPN.Discards.add(Discard{Reason: core.ConsumerGone}, uint64(ep.Len()))
	s.entryCount -= ep.Len()
	delete(s.endpoints, ep.ID)
	if ep.VPN.sessions[ep.Name] == ep {
		delete(ep.VPN.sessions, ep.Name)
	}
}
