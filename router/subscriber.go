package router

import (
	"crypto/rand"
	"slices"
	"sync"

	"sluice/core"
)

// Subscriber is the direct subscriptions of a client without a session, and its
// inbox. It gets one copy of a message, however many of them match, and ends
// with the client.
//
// Take is for the connection's writer, and all else for the goroutine that publishes.
type Subscriber struct {
	client *Client
	outlet outlet
	self   subscriber

	inbox             string
	inboxSubscription *subscription
	subscriptions     map[string]*subscription // by the filter's key; changing it needs routes.mu

	mu sync.Mutex
	// taps has one for each shared subscription, and turn is the next to ask.
	taps []*tap
	turn int
}

// NewSubscriber starts passing messages to sink, each series followed by
// Peer.Wake. A client has at most one.
func (c *Client) NewSubscriber(sink Sink) *Subscriber {
	s := &Subscriber{client: c, subscriptions: map[string]*subscription{}}
	s.outlet.open(c, sink)
	s.self = subscriber{outlet: &s.outlet, principal: &c.principal, role: &role{protocol: c.protocol}}
	c.mu.Lock()
	c.subscriber = s
	c.mu.Unlock()
	if s.inbox = inboxOf("client", c.username, c.name); c.name == "" {
		s.inbox = inboxOf(rand.Text())
	}
	c.setInbox(s.inbox)
	s.inboxSubscription = c.vpn.routes.subscribeInbox(s.inbox, &s.self)
	return s
}

// Inbox is a topic that no wildcard matches. The subscriber has it, and all below
// it. It follows from the client's username and name, if it had one by then.
func (s *Subscriber) Inbox() string { return s.inbox }

// SetNoLocal says whether the client's own messages are kept from its
// subscriptions. Shared ones get them regardless.
func (s *Subscriber) SetNoLocal(on bool) {
	s.client.vpn.routes.change(func() {
		if s.self.notFrom = nil; on {
			s.self.notFrom = s.client
		}
	})
}

// Add makes a subscription routable. With deliverAlways it gets a copy of each
// deliver-to-one message, and the client is then never the chosen one.
func (s *Subscriber) Add(filter core.Filter, deliverAlways bool) error {
	c, v, key := s.client, s.client.vpn, filter.Key()
	sub := &subscription{Subscription: Subscription{Filter: filter}, owner: &s.self, always: deliverAlways}
	if s.subscriptions[key] != nil {
		return core.AlreadyExists
	} else if err := c.maySubscribe(&sub.Subscription, false); err != nil {
		return err
	} else if err := v.reserveSubscription(c, len(s.subscriptions)); err != nil {
		return err
	}
	if filter.Share() != "" {
		sub.group, _ = v.holdGroup(&sub.Subscription) // only making a queue can fail
		s.mu.Lock()
		s.taps = append(s.taps, &tap{client: c, group: sub.group, wake: c.peer.Wake, standing: standing{filter: filter}})
		s.mu.Unlock()
	}
	v.routes.change(func() {
		s.subscriptions[key] = sub
		v.routes.add(sub)
	})
	v.router.cluster.settle()
	return nil
}

// Remove ends a subscription.
func (s *Subscriber) Remove(filter core.Filter) error {
	key, routes := filter.Key(), &s.client.vpn.routes
	sub := s.subscriptions[key]
	if sub == nil {
		return core.SubscriptionNotFound
	}
	routes.change(func() {
		delete(s.subscriptions, key)
		routes.remove(sub)
	})
	s.release(sub)
	return nil
}

func (s *Subscriber) release(sub *subscription) {
	s.client.vpn.subscriptions.Add(-1)
	if sub.group == nil {
		return
	}
	s.mu.Lock()
	at := slices.IndexFunc(s.taps, func(t *tap) bool { return t.group == sub.group })
	t := s.taps[at]
	s.taps = slices.Delete(s.taps, at, at+1)
	s.mu.Unlock()
	t.close()
	sub.group.release()
}

// Take returns messages of the shared subscriptions whose group has a queue,
// which do not come through the Sink. They need no settling, and are valid until
// the next call. Call it until it returns nothing, and again after Peer.Wake.
func (s *Subscriber) Take(maxBytes int) []Delivery {
	for asked := 0; ; asked++ {
		s.mu.Lock()
		if asked >= len(s.taps) {
			s.mu.Unlock()
			return nil
		}
		s.turn = (s.turn + 1) % len(s.taps)
		t := s.taps[s.turn]
		s.mu.Unlock()
		credit := maxAssigned
		if !t.standing.holds(&s.client.principal) {
			credit = 0
		}
		// An error is the end of the group or of the spool, and neither is the client's.
		if deliveries, _ := t.take(credit, maxBytes); len(deliveries) > 0 {
			return s.client.countTaken(deliveries)
		}
	}
}

func (s *Subscriber) close() {
	routes := &s.client.vpn.routes
	routes.change(func() {
		routes.remove(s.inboxSubscription)
		for _, sub := range s.subscriptions {
			routes.remove(sub)
		}
	})
	for _, sub := range s.subscriptions {
		s.release(sub)
	}
}
