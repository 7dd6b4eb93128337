package router

import (
	"cmp"
	"strings"

	"sluice/core"
	"sluice/core/config"
	"sluice/core/selector"
	"sluice/spool/state"
)

// BindOptions say how a consumer wants its messages.
type BindOptions struct {
	// Wake says that the source may have more to Take, or has become active. It
	// must not block or call the router.
	Wake func()
	// Selector is a JMS condition that messages must meet. A queue keeps the
	// others for other consumers; a subscription never takes them in.
	Selector string
	// NoLocal keeps the client's own messages from a subscription, a topic endpoint
	// or a temporary queue.
	NoLocal bool
	// DeliverAlways gives a direct subscription a copy of each deliver-to-one
	// message, besides the one that is chosen.
	DeliverAlways bool
	// Alongside lets a client bind more than one consumer to its temporary queue.
	Alongside bool
	// CreateIfMissing has BindQueue start with EnsureQueue.
	CreateIfMissing bool
}

// CheckQueue returns an error unless the client's VPN has the named queue.
func (c *Client) CheckQueue(name string) error {
	r := &c.vpn.routes
	r.mu.RLock()
	defer r.mu.RUnlock()
	if _, far := r.findFarQueue(name); far {
		return nil
	}
	_, err := r.findLocked(config.Queue, name)
	return err
}

// BindQueue starts consuming from a queue.
func (c *Client) BindQueue(name string, opts BindOptions) (Source, error) {
	if opts.CreateIfMissing {
		if err := c.EnsureQueue(name); err != nil {
			return nil, err
		}
	}
	q, err := c.endpointToBind(config.Queue, name)
	if err != nil {
		return nil, err
	} else if opts.NoLocal && !strings.HasPrefix(name, core.TemporaryPrefix) {
		return nil, core.InvalidRequest.With("no-local would keep messages from a durable queue's other consumers")
	}
	f := &flow{wake: opts.Wake, client: c, loan: loan{account: &c.outbound}, stats: flowStats{bound: c.newBound(&opts)}}
	q.mu.Lock()
	wanted, err := q.admitConsumer(c, config.Consume, &opts)
	if err == nil {
		if wanted != nil {
			f.sieve = newSieve(q, wanted)
		}
		q.attach(f)
	}
	q.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return c.bound(f, nil, opts.NoLocal), nil
}

// bound makes a source of a flow that is attached to a configured endpoint.
func (c *Client) bound(f *flow, filter *core.Filter, noLocal bool) Source {
	q, routes := f.queue, &c.vpn.routes
	c.hold(q)
	s := &boundSource{Source: f, client: c, flow: f, grant: grant{filter: filter, queue: q, right: config.Consume}}
	if noLocal {
		routes.change(func() { q.subscriber.notFrom = c })
		s.undo = func() {
			routes.change(func() {
				if q.subscriber.notFrom == c {
					q.subscriber.notFrom = nil
				}
			})
		}
	}
	return c.track(s)
}

// admitConsumer decides on, and counts, a bind to a configured endpoint. The caller holds mu.
func (q *queue) admitConsumer(c *Client, right config.Permission, opts *BindOptions) (*selector.Selector, error) {
	wanted, err := selector.Parse(opts.Selector)
	if refusal := q.bindRefusal(c, right, opts.Alongside); refusal != nil {
		err = refusal
	} else if wanted != nil && right != config.ReadOnly && q.rules.order.partitions > 0 {
		err = core.InvalidSelector.With("nobody else could take what a selector leaves in a partition")
	}
	return wanted, q.stats.countBind(err)
}

func (q *queue) bindRefusal(c *Client, right config.Permission, alongside bool) error {
	if q.closed != nil {
		return q.closed
	}
	o := q.settings
	if err := c.allows(config.ProfileReceive); err != nil {
		return err
	} else if err := c.needs(right, o); err != nil {
		return err
	} else if err := checkEgress(o); err != nil {
		return err
	}
	single := o.Origin == config.Temporary && (!alongside || q.temporary.holder != c) || q.kind == state.TopicEndpoint && q.rules.exclusive
	if single && len(q.flows) > 0 && right != config.ReadOnly {
		return core.AlreadyBound.With("%s %q allows one consumer", o.Kind.Noun, o.Name)
	}
	if limit := config.QueueMaxBinds.Of(o); int64(len(q.flows)+len(q.browsers)) >= limit {
		return core.TooManyFlows.With("%s %q allows %d consumers", o.Kind.Noun, o.Name, limit)
	}
	return nil
}

// BindTopic starts a guaranteed subscription, whose messages wait on disk until
// the source is closed. It waits for one sync. With a shared filter, the source
// is a member of that group.
func (c *Client) BindTopic(filter core.Filter, opts BindOptions) (Source, error) {
	s, err := c.newSubscriber(Subscription{Filter: filter, QoS: core.AtLeastOnce}, &opts)
	if err != nil {
		return nil, err
	}
	q := s.groupQueue()
	if q == nil {
		if q, err = c.vpn.createQueue(state.Temporary, filter.String(), ""); err == nil {
			s.temporary, s.sub.owner.endpoint, s.sub.owner.queue = q, q.id, q
		}
	}
	if err == nil {
		s.flow, err = q.bind(c, opts.Wake)
	}
	if err != nil {
		s.release()
		return nil, err
	}
	s.Source, s.grant.queue = s.flow, q
	return s.subscribe(), nil
}

// BindDirect starts a direct subscription. Its messages wait in memory for
// credit, up to DirectBufferBytes, and need no settling. With a shared filter,
// the source is a member of that group.
func (c *Client) BindDirect(filter core.Filter, opts BindOptions) (Source, error) {
	s, err := c.newSubscriber(Subscription{Filter: filter}, &opts)
	if err != nil {
		return nil, err
	}
	buffer := &directBuffer{client: c, wake: opts.Wake, limit: int64(c.DirectBufferBytes())}
	s.sub.owner.outlet, s.sub.always = &outlet{sink: buffer, wake: opts.Wake, client: c}, opts.DeliverAlways
	if s.Source = buffer; s.sub.group != nil {
		s.Source = &directMember{directBuffer: buffer, tap: tap{client: c, group: s.sub.group, wake: opts.Wake}}
	}
	return s.subscribe(), nil
}

// boundSource is a client's source, with whatever was set up to feed it.
type boundSource struct {
	Source
	client *Client
	grant  grant
	// flow is set if the deliveries are settled by the consumer.
	flow *flow
	// sub and temporary are its own, and end with it.
	sub       *subscription
	temporary *queue
	unrouted  bool // routes.mu guards it
	// undo, if set, is called when it ends.
	undo func()
}

// newSubscriber authorizes a subscription, and holds its place until release.
func (c *Client) newSubscriber(options Subscription, opts *BindOptions) (*boundSource, error) {
	wanted, err := selector.Parse(opts.Selector)
	shared := options.Filter.Share() != ""
	if err == nil && shared && (wanted != nil || opts.NoLocal) {
		err = core.InvalidRequest.With("a shared subscription can have neither a selector nor no-local")
	}
	if err == nil {
		err = cmp.Or(c.maySubscribe(&options, false), c.roomForSource())
	}
	if err == nil {
		err = c.vpn.reserveSubscription(c, c.sourceCount())
	}
	if err != nil {
		return nil, err
	}
	owner := &subscriber{selector: wanted, role: &role{protocol: c.protocol, name: c.Name()}}
	s := &boundSource{client: c, sub: &subscription{Subscription: options, owner: owner}}
	if s.grant.filter = &s.sub.Filter; opts.NoLocal {
		s.sub.owner.notFrom = c
	}
	if shared {
		if s.sub.group, err = c.vpn.holdGroup(&options); err != nil {
			s.release()
			return nil, err
		}
	}
	return s, nil
}

func (s *boundSource) groupQueue() *queue {
	if s.sub.group == nil {
		return nil
	}
	return s.sub.group.queue.Load()
}

func (s *boundSource) subscribe() Source {
	routes := &s.client.vpn.routes
	routes.change(func() { routes.add(s.sub) })
	s.client.vpn.router.cluster.settle()
	return s.client.track(s)
}

func (s *boundSource) release() {
	s.client.vpn.subscriptions.Add(-1)
	if s.temporary != nil {
		s.temporary.delete()
	}
	if s.sub.group != nil {
		s.sub.group.release()
	}
}

func (s *boundSource) Take(credit, maxBytes int) ([]Delivery, error) {
	deliveries, err := s.Source.Take(credit, maxBytes)
	if s.flow != nil { // direct ones were counted as they came
		s.client.countTaken(deliveries)
	}
	return deliveries, err
}

func (s *boundSource) granted() *grant { return &s.grant }

func (s *boundSource) revoke(why error) {
	if routes := &s.client.vpn.routes; s.sub != nil {
		routes.change(s.unroute)
	}
	s.Source.(interface{ revoke(error) }).revoke(why)
}

// unroute is for use within routes.change.
func (s *boundSource) unroute() {
	if !s.unrouted {
		s.unrouted = true
		s.client.vpn.routes.remove(s.sub)
	}
}

func (s *boundSource) Close(unsettled Outcome) {
	if !s.client.untrack(s) {
		return
	}
	if routes := &s.client.vpn.routes; s.sub != nil {
		routes.change(s.unroute)
		defer s.release()
	}
	if s.Source.Close(unsettled); s.undo != nil {
		s.undo()
	}
}
