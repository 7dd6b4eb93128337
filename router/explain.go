package router

import (
	"cmp"
	"slices"

	"sluice/core"
	"sluice/core/acl"
	"sluice/core/config"
	"sluice/spool/state"
)

// Question describes a message that someone might publish.
type Question struct {
	To   core.Destination
	Mode core.DeliveryMode
	// Bytes is its size.
	Bytes int
	// Username is as a client would give it, and ClientID is for an MQTT one.
	Username, ClientID string
}

// Explanation says what would become of it now.
type Explanation struct {
	// Username is the client username that would apply, with its profiles.
	Username, Profile, ACLProfile string
	// ACL is the ACL profile's refusal, if it refuses.
	ACL error
	// Refusal is why the message would go nowhere, for any cause.
	Refusal error
	// Takers are all that subscribe to it, even if it would be refused. Their number
	// may be larger than is listed.
	Takers     []Taker
	TakerCount int
}

// Taker is an endpoint, session, group or client with a matching subscription.
type Taker struct {
	// Kind is a noun, such as "queue".
	Kind, Name string
	Filters    []string
	// Selector says that it takes only the messages that meet one.
	Selector bool
	// Refusal is why it would not get the message, and Rejects says that then nobody would.
	Refusal error
	Rejects bool
	// Note says what other members of a cluster have to do with it.
	Note string

	match match
}

// maxTakers is how many are listed, those that would refuse first.
const maxTakers = 1000

// Explain answers a question without publishing anything.
func (r *Router) Explain(vpn string, q Question) (e Explanation, err error) {
	v := r.vpn(vpn)
	if v == nil {
		return e, core.VPNUnavailable
	}
	settings := v.settings.Load()
	user := usernameFor(settings, q.Username)
	c := &Client{principal: principal{v.account(user), acl.Names{Username: cmp.Or(q.Username, user.Name), ClientID: q.ClientID}}, vpn: v}
	e = Explanation{Username: user.Name, Profile: config.UsernameProfile.Of(user), ACLProfile: config.UsernameACL.Of(user)}
	if !c.access().acl.Publish.Allows(q.To.Topic(), &c.names) {
		e.ACL = core.PublishDenied.With("ACL profile %q does not allow it", e.ACLProfile)
	}

	m := &core.Message{Destination: q.To, Mode: q.Mode}
	takers, unroutable := v.routes.takers(q.To)
	noteClustered(settings, takers)
	e.Refusal = cmp.Or(e.ACL, unroutable, c.mayPublish(m))
	switch {
	case !config.VPNEnabled.Of(settings):
		e.Refusal = core.VPNUnavailable.With("it is disabled")
	case !c.access().enabled:
		e.Refusal = core.NotAuthorized.With("client username %q is disabled", user.Name)
	case q.Bytes > m.SizeLimit():
		e.Refusal = core.MessageTooLarge.With("the limit is %d bytes", m.SizeLimit())
	}
	e.Refusal = cmp.Or(e.Refusal, v.judge(takers, m, q.Bytes))
	if e.Refusal == nil && q.Mode != core.Direct && c.access().rejectsUnmatched && len(takers) == 0 {
		e.Refusal = core.NoSubscriptionMatch
	}
	slices.SortFunc(takers, func(a, b *Taker) int {
		return cmp.Or(cmp.Compare(core.ReasonOf(b.Refusal), core.ReasonOf(a.Refusal)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	for _, t := range takers[:min(len(takers), maxTakers)] {
		e.Takers = append(e.Takers, *t)
	}
	e.TakerCount = len(takers)
	return e, nil
}

// takers is resolve for people: it keeps those that an exception or an ACL rules out.
func (r *routes) takers(to core.Destination) (all []*Taker, _ error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if to.Kind == core.ToQueue {
		q, err := r.findLocked(config.Queue, to.Name)
		if far, ok := r.findFarQueue(to.Name); q == nil && ok {
			return []*Taker{far.outbox.way.member.taker("the queue is there", nil, true)}, nil
		} else if err != nil {
			return nil, err
		}
		return []*Taker{{Kind: config.Queue.Noun, Name: to.Name, match: match{subscriber: q.subscriber, qos: core.AtLeastOnce}}}, nil
	} else if err := core.CheckTopic(to.Name); err != nil {
		return nil, err
	}
	byOwner, allowed := map[*subscriber]*Taker{}, map[*Taker]bool{}
	far := map[*member][]*subscription{}
	for _, sub := range r.trie.Match(to.Name, nil) {
		if sub.group != nil {
			all = append(all, sub.group.taker())
			continue
		}
		if sub.far != nil {
			far[sub.far.way.member] = append(far[sub.far.way.member], sub)
			continue
		}
		t := byOwner[sub.owner]
		if t == nil {
			t = sub.owner.taker()
			byOwner[sub.owner], all = t, append(all, t)
		}
		if t.Filters = append(t.Filters, sub.Filter.String()); sub.exception {
			t.Filters[len(t.Filters)-1] = "!" + sub.Filter.String()
		}
		if p := sub.owner.principal; p == nil || sub.trusted || p.mayReceive(to.Name) {
			t.match.include(sub)
			allowed[t] = true
		}
	}
	for _, t := range byOwner {
		slices.Sort(t.Filters)
		switch {
		case t.match.excepted:
			t.Refusal = core.NoSubscriptionMatch.With("an exception keeps it out")
		case !allowed[t]:
			t.Refusal = core.SubscribeDenied.With("its owner's ACL profile does not allow the topic")
		case t.match.qos == core.AtMostOnce && t.match.outlet == nil:
			t.Refusal = core.ConsumerGone.With("it is offline, and keeps nothing at QoS 0")
		}
	}
	return slices.Concat(all, farClients(far), r.farQueueTakers(to.Name, all)), nil
}

func (s *subscriber) taker() *Taker {
	t := &Taker{Kind: "subscription", Name: s.name, Selector: s.selector != nil, match: match{subscriber: *s}}
	switch {
	case s.configured.kind != nil:
		t.Kind, t.Name = s.configured.kind.Noun, s.configured.name
	case s.principal != nil && s.principal.names.ClientID != "":
		t.Kind, t.Name = "MQTT session", s.principal.names.ClientID
	case s.outlet != nil:
		t.Kind, t.Name = "client", s.outlet.client.Name()
	}
	return t
}

func (g *group) taker() *Taker {
	t := &Taker{Kind: "shared subscription", Name: g.filter.Share(), Filters: []string{g.filter.String()}}
	var reached route
	if g.addTo(&reached, everywhere); len(reached.stored) > 0 {
		t.match = reached.stored[0]
	} else if len(reached.turns) == 0 {
		t.Refusal = core.ConsumerGone.With("no member is connected")
	}
	return t
}

// judge asks the endpoints, and returns the refusal that the publisher would get.
func (v *vpn) judge(takers []*Taker, m *core.Message, bytes int) (verdict error) {
	bytes = max(1, bytes)
	v.router.spool.View(func(s *state.State) {
		for _, t := range takers {
			ep := s.Endpoint(t.match.endpoint)
			if ep == nil || t.Refusal != nil || t.match.qos == core.AtMostOnce {
				continue
			}
			reason, rejects := ep.Verdict(m, bytes)
			if reason == core.OK && ep.VPN.Full(bytes) {
				reason, rejects = core.SpoolFull, m.Mode != core.Direct
			} else if reason == core.OK && v.router.spool.DiskFull() {
				reason, rejects = core.DiskFull, m.Mode != core.Direct
			}
			if t.Refusal, t.Rejects = reason.Err(), rejects; rejects {
				verdict = cmp.Or(verdict, reason.With("%s %q rejects it to the sender", t.Kind, t.Name))
			}
		}
	})
	return verdict
}
