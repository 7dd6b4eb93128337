package state

import (
	"maps"
	"slices"

	"sluice/core"
	"sluice/core/config"
)

// NeverExpires is the ExpirySeconds of a session that lasts until it is cleaned.
const NeverExpires = 1<<32 - 1

// Session is what a client keeps between connections, besides its queue.
type Session struct {
	// Owner is the client username that may use it.
	Owner string
	// ExpirySeconds is how long it outlasts a connection.
	ExpirySeconds uint32
	// Disconnected is zero while it has a connection, and so also after a crash.
	Disconnected  core.Millis
	Will          *Will
	Subscriptions map[string]Subscription // by filter, as written

	// held has the ids of exactly-once publishes that the client has not yet released.
	held map[uint16]struct{}
}

// Will is a message to publish when a session's connection is lost. It never changes.
type Will struct {
	// Message has no Deadline: its lifetime starts when it is published.
	Message      *core.Message
	DelaySeconds uint32
	// LifetimeSeconds is zero for no limit.
	LifetimeSeconds uint32
}

func (w *Will) code(c *coder) {
	if c.reading {
		w.Message = &core.Message{}
	}
	if codeMessage(w.Message, c); c.reading {
		w.Message = w.Message.Clone()
	}
	number(c, &w.DelaySeconds)
	number(c, &w.LifetimeSeconds)
}

// Subscription is a filter with a subscriber's options.
type Subscription struct {
	Filter core.Filter
	// QoS is the highest at which messages are delivered.
	QoS core.QoS
	// NoLocal leaves out what the subscriber published itself.
	NoLocal bool
	// RetainAsPublished keeps the retain flag on live messages.
	RetainAsPublished bool
	// ID, unless zero, is sent with each message that the subscription matched.
	ID uint32
}

// IDs returns the subscription's id as a list, which is empty if it has none.
func (sub *Subscription) IDs() []uint32 {
	if sub.ID == 0 {
		return nil
	}
	return []uint32{sub.ID}
}

func (sub *Subscription) code(c *coder) {
	syntax, text := sub.Filter.Syntax(), sub.Filter.String()
	number(c, &syntax)
	if c.text(&text); c.reading && c.err == nil {
		sub.Filter, c.err = core.ParseFilter(syntax, text)
	}
	number(c, &sub.QoS)
	c.flags(&sub.NoLocal, &sub.RetainAsPublished)
	number(c, &sub.ID)
}

// Holds reports whether a publish with that packet id would be a duplicate.
func (s *Session) Holds(packetID uint16) bool {
	_, held := s.held[packetID]
	return held
}

// Clone returns a copy that later records do not change.
func (s *Session) Clone() Session {
	c := *s
	c.Subscriptions, c.held = maps.Clone(s.Subscriptions), maps.Clone(s.held)
	return c
}

func (s *Session) hold(packetID uint16) {
	if s.held == nil {
		s.held = map[uint16]struct{}{}
	}
	s.held[packetID] = struct{}{}
}

func (s *Session) subscribe(sub Subscription) {
	if s.Subscriptions == nil {
		s.Subscriptions = map[string]Subscription{}
	}
	s.Subscriptions[sub.Filter.String()] = sub
}

func (s *Session) code(c *coder) {
	c.text(&s.Owner)
	number(c, &s.ExpirySeconds)
	number(c, &s.Disconnected)
	optional(c, &s.Will, (*Will).code)
	var subs []Subscription
	for _, filter := range slices.Sorted(maps.Keys(s.Subscriptions)) {
		subs = append(subs, s.Subscriptions[filter])
	}
	held := slices.Sorted(maps.Keys(s.held))
	list(c, &subs, (*Subscription).code)
	numbers(c, &held)
	if c.reading {
		for _, sub := range subs {
			s.subscribe(sub)
		}
		for _, id := range held {
			s.hold(id)
		}
	}
}

func (s *State) session(id EndpointID) *Session {
	if ep := s.endpoints[id]; ep != nil {
		return ep.Session
	}
	return nil
}

// Connect records that a session has a connection. The Outcome has its id.
type Connect struct {
	// Session is zero for a new one, which the next two fields describe.
	Session  EndpointID
	VPN      VPNID
	ClientID string

	Owner         string
	ExpirySeconds uint32
	Will          *Will
}

func (r *Connect) code(c *coder) {
	number(c, &r.Session)
	number(c, &r.VPN)
	c.text(&r.ClientID)
	c.text(&r.Owner)
	number(c, &r.ExpirySeconds)
	optional(c, &r.Will, (*Will).code)
}

func (r *Connect) apply(s *State) Outcome {
	ep := s.endpoints[r.Session]
	if v := s.vpns[r.VPN]; v != nil && r.Session == 0 {
		ep = s.createEndpoint(v, SessionQueue, r.ClientID)
		ep.Session, v.sessions[r.ClientID] = &Session{}, ep
		ep.Settings = sessionSettings(s.Config.Child(config.VPN, v.Name).Child(config.MQTTSession, r.ClientID))
	}
	if ep == nil || ep.Session == nil {
		return Outcome{Reason: core.VPNUnavailable}
	}
	ep.Session.Owner, ep.Session.ExpirySeconds, ep.Session.Will, ep.Session.Disconnected = r.Owner, r.ExpirySeconds, r.Will, 0
	return Outcome{Endpoint: ep.ID}
}

// Disconnect records that a session has lost its connection, which starts its
// expiry and its will's delay.
type Disconnect struct {
	Session       EndpointID
	At            core.Millis
	ExpirySeconds uint32
	DropWill      bool
}

func (r *Disconnect) code(c *coder) {
	number(c, &r.Session)
	number(c, &r.At)
	number(c, &r.ExpirySeconds)
	c.flags(&r.DropWill)
}

func (r *Disconnect) apply(s *State) Outcome {
	if session := s.session(r.Session); session != nil {
		session.Disconnected, session.ExpirySeconds = r.At, r.ExpirySeconds
		if r.DropWill {
			session.Will = nil
		}
	}
	return Outcome{}
}

// Subscribe adds a subscription to a session, or replaces the one with its filter.
type Subscribe struct {
	Session EndpointID
	Subscription
	// RetainedAt, if set, also queues the retained messages that match and are
	// alive at that time, ahead of anything published later.
	RetainedAt core.Millis
}

func (r *Subscribe) code(c *coder) {
	number(c, &r.Session)
	r.Subscription.code(c)
	number(c, &r.RetainedAt)
}

func (r *Subscribe) apply(s *State) Outcome {
	ep := s.endpoints[r.Session]
	if ep == nil || ep.Session == nil {
		return Outcome{Reason: core.VPNUnavailable}
	}
	ep.Session.subscribe(r.Subscription)
	if r.RetainedAt == 0 {
		return Outcome{}
	}
	target := Target{Retain: true, SubscriptionIDs: r.IDs()}
	for _, retained := range ep.VPN.RetainedFor(ep.Name, &r.Subscription, r.RetainedAt) {
		if reason := ep.refusal(0, retained.Body, 0); reason != core.OK {
			ep.countDiscard(Discard{Reason: reason}, retained.Body, r.RetainedAt)
			continue
		}
		target.QoS = min(r.QoS, retained.QoS)
		ep.VPN.share(retained.Body)
		s.add(ep, arrival{body: retained.Body, deadline: retained.Deadline}, &target)
	}
	return Outcome{}
}

// Unsubscribe removes a session's subscription. Messages that it queued stay.
type Unsubscribe struct {
	Session EndpointID
	Filter  string
}

func (r *Unsubscribe) code(c *coder) {
	number(c, &r.Session)
	c.text(&r.Filter)
}

func (r *Unsubscribe) apply(s *State) Outcome {
	if session := s.session(r.Session); session != nil {
		delete(session.Subscriptions, r.Filter)
	}
	return Outcome{}
}

// Forget frees a packet id that a Publish had the session hold. The Outcome is
// a Duplicate if it was free already.
type Forget struct {
	Session  EndpointID
	PacketID uint16
}

func (r *Forget) code(c *coder) {
	number(c, &r.Session)
	number(c, &r.PacketID)
}

func (r *Forget) apply(s *State) Outcome {
	session := s.session(r.Session)
	if session == nil || !session.Holds(r.PacketID) {
		return Outcome{Duplicate: true}
	}
	delete(session.held, r.PacketID)
	return Outcome{}
}
