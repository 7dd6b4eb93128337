package router

import (
	"errors"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool"
	"sluice/spool/state"
)

// Result is the outcome of a request that needed the spool.
type Result struct {
	// Err wraps a core.Reason, or is nil for success. With SpoolUnavailable the
	// outcome is unknown, so the adapter closes the connection without an answer.
	Err error
	// Unmatched says that a message was accepted and nothing subscribed to it.
	Unmatched bool
	// Duplicate says that the request repeated an earlier one, and did nothing.
	Duplicate bool
}

// Confirmer is told results, in the order of a client's requests and on a
// goroutine of the router's. Peer.Wake follows each series of calls.
type Confirmer interface {
	Confirm(tag uint64, result Result)
}

// Publish routes a message and tells nobody whether it was stored. An error is
// a refusal that needed no disk, such as an invalid topic. It borrows m.
//
// Publishing blocks only while the disk catches up, never for a quota or a
// consumer. Call Flush before waiting for more input.
func (c *Client) Publish(m *core.Message) error {
	return c.publish(m, sender{}, nil, 0)
}

// PublishConfirmed is Publish with an answer: to gets tag once the message is
// synced on all its endpoints, or has been refused.
func (c *Client) PublishConfirmed(m *core.Message, to Confirmer, tag uint64) {
	_ = c.publish(m, sender{}, to, tag)
}

// PublishAndWait is PublishConfirmed and Flush, and returns the result.
func (c *Client) PublishAndWait(m *core.Message) Result {
	return c.publishAndWait(m, sender{})
}

func (c *Client) publishAndWait(m *core.Message, from sender) Result {
	result := make(resultChannel, 1)
	_ = c.publish(m, from, result, 0)
	c.Flush()
	return <-result
}

type resultChannel chan Result

func (c resultChannel) Confirm(_ uint64, result Result) { c <- result }

// Flush sends what was published since the last call on its way: it starts the
// sync and wakes the subscribers.
func (c *Client) Flush() {
	if c.publisher != nil {
		c.publisher.handOn(true)
	}
}

// Drain is Flush, and waits until every Confirmer has been told its result.
func (c *Client) Drain() {
	if c.publisher != nil {
		c.publisher.drain()
	}
}

// sender is what a publish changes in its publisher's session or series, in the same record.
type sender struct {
	session  state.EndpointID
	packetID uint16
	will     bool
	series   *Series
	number   uint64
}

func (c *Client) publishing() *publisher {
	if c.publisher == nil {
		c.publisher = newPublisher(c)
	}
	return c.publisher
}

func (c *Client) publish(m *core.Message, from sender, to Confirmer, tag uint64) error {
	p, v := c.publishing(), c.vpn
	next := pending{to: to, tag: tag}
	var dest *route
	if m.Retain {
		p.waitForRoom()
		v.retaining.Lock()
		dest = p.routes.find(&v.routes, m.Destination, c)
		if p.route(m, dest, from, &next); next.ticket != (spool.Ticket{}) {
			v.lastRetained = next.ticket
		}
		v.retaining.Unlock()
	} else {
		if dest = p.routes.find(&v.routes, m.Destination, c); len(dest.stored) > 0 || to != nil || p.holding() {
			p.waitForRoom()
		}
		p.route(m, dest, from, &next)
	}

	p.tally.add(dest)

	// Direct subscribers get a message only once the spool has accepted it, so
	// that a refused or duplicate one reaches nobody. Those behind it wait too,
	// to keep the publisher's order. Only promotion alone holds nothing up.
	if next.result.Err == nil && !next.result.Duplicate && dest.hasDirect() {
		if next.ticket != (spool.Ticket{}) && (m.Mode != core.Direct || m.Retain) || p.holding() {
			next.route, next.message = dest.keep(), m.Clone()
		} else {
			p.fanout.gather(v, dest, m)
		}
	}
	if to != nil || next.message != nil {
		p.await(next)
	}
	return next.result.Err
}

// route decides what becomes of a message, and proposes whatever must be stored.
func (p *publisher) route(m *core.Message, dest *route, from sender, next *pending) {
	v, r := p.client.vpn, &p.record.Publish
	stores, err := p.prepare(m, dest, r)
	next.result.Unmatched = dest.unmatched()
	switch {
	case from.series != nil: // even a refusal uses up its number
		if from.number > from.series.last {
			p.client.discardFrom(core.ReasonOf(err), m.Destination)
		}
		p.record.Step, next.result.Err = from.series.step(from.number, err), err
		r.Session, r.PacketID, r.Will = 0, 0, false
		next.ticket, p.proposed = v.router.spool.Propose(&p.record), true
		r.Message = core.Message{}
	case err != nil && v.holds(from):
		// A refusal would tell the client that the id is free, when it is not.
		next.result = Result{Duplicate: true}
	case err != nil:
		p.client.discardFrom(core.ReasonOf(err), m.Destination)
		next.result.Err = err
	case stores || m.Retain || from.session != 0:
		// Without the message, it has the sender's part and clears a retained topic.
		if !stores && m.Retain {
			r.Message = core.Message{Destination: m.Destination, Retain: true}
		}
		r.Session, r.PacketID, r.Will = from.session, from.packetID, from.will
		next.ticket, p.proposed = v.router.spool.Propose(r), true
		r.Message = core.Message{}
	}
}

// prepare checks a message, and makes r its record, which points into it. It
// reports whether there is anything to store; if not, r has no message.
func (p *publisher) prepare(m *core.Message, dest *route, r *state.Publish) (stores bool, err error) {
	c, v := p.client, p.client.vpn
	r.VPN, r.Targets, r.Publisher = v.id, r.Targets[:0], ""
	if err := c.check(m, dest); err != nil {
		dest.countDenied(err)
		return false, err
	}
	if len(dest.stored) == 0 && !m.Retain {
		if dest.unmatched() && m.Mode != core.Direct && c.access().rejectsUnmatched {
			return false, core.NoSubscriptionMatch
		} else if dest.unmatched() {
			c.discardFrom(core.NoSubscriptionMatch, m.Destination)
		}
		return false, nil
	}
	if err := v.storageRefusal(m); err != nil && m.Mode == core.Direct {
		c.discardFrom(core.ReasonOf(err), m.Destination) // its direct subscribers still get it
		return false, nil
	} else if err != nil {
		return false, err
	}
	if p.addTargets(m, dest, r); len(r.Targets) == 0 && !m.Retain {
		return false, nil
	}
	r.Message = *m
	if r.Message.Spooled, r.Message.Publisher = v.router.Now(), c.number; m.Retain {
		if r.Publisher = c.id; v.router.cluster != nil {
			p.addRetainers(dest, r)
		}
	}
	return true, nil
}

func (p *publisher) addTargets(m *core.Message, dest *route, r *state.Publish) {
	c, inspect, keyed := p.client, &p.fanout.inspect, false
	for i := range dest.stored {
		switch to := &dest.stored[i]; {
		case to.notFrom == c || to.notFromName != "" && to.notFromName == c.name:
			to.queue.local.Add(1)
			c.discardFrom(core.NoLocal, m.Destination)
		case inspect.selects(c.vpn.router, to, m):
			target, away := to.target(m), to.outbox
			if to.spread != nil && !dest.staysHere {
				away = to.spread.next(m)
			}
			if away != nil {
				if target.Endpoint, target.Epoch = away.endpoint(), 0; to.mark != nil {
					target.SubscriptionIDs = to.mark[:]
				}
			}
			r.Targets = append(r.Targets, target)
			keyed = keyed || to.queue != nil || to.outbox != nil && to.outbox.target[0] == forQueue
		}
	}
	// Even without partitions: it may get some, or die into a queue that has them.
	if r.KeyHash = 0; keyed {
		r.KeyHash = inspect.keyHash(c.vpn.router, m)
	}
	inspect.end()
}

// countDenied counts, at the endpoints that it was for, a message that its publisher's profile refused.
func (r *route) countDenied(err error) {
	for i := range r.stored {
		if q := r.stored[i].queue; q != nil && errors.Is(err, core.NotAuthorized) {
			q.denied.Add(1)
		}
	}
}

func (c *Client) check(m *core.Message, dest *route) error {
	limit := m.SizeLimit()
	switch {
	case dest.err != nil:
		return dest.err
	case m.Size() > limit:
		return core.MessageTooLarge.With("%d bytes, and the limit is %d", m.Size(), limit)
	case len(m.Header) > core.MaxPropertyBytes:
		return core.PropertiesTooLarge(len(m.Header))
	case m.Retain && m.Destination.Kind != core.ToTopic:
		return core.InvalidTopic.With("a message to a queue cannot be retained")
	}
	return c.mayPublish(m)
}

func (v *vpn) storageRefusal(m *core.Message) error {
	switch {
	case m.Size() > core.MaxGuaranteedMessageBytes:
		return core.MessageTooLarge
	case v.router.spool.DiskFull() && (!m.Retain || len(m.Payload) > 0):
		return core.DiskFull
	case m.Retain && len(m.Payload) > 0:
		return v.roomToRetain(m.Destination.Name)
	}
	return nil
}

// roomToRetain does not count the messages that are still on their way to the disk.
func (v *vpn) roomToRetain(topic string) (err error) {
	limit := config.VPNMaxRetained.Of(v.settings.Load())
	v.viewStored(func(stored *state.VPN) {
		if int64(stored.RetainedCount()) >= limit && stored.Retained(topic) == nil {
			err = core.TooManyRetained.With("the message VPN allows %d", limit)
		}
	})
	return err
}

func (v *vpn) holds(from sender) (held bool) {
	if from.packetID != 0 {
		v.router.spool.View(func(s *state.State) {
			ep := s.Endpoint(from.session)
			held = ep != nil && ep.Session.Holds(from.packetID)
		})
	}
	return held
}

func (to *match) target(m *core.Message) state.Target {
	return state.Target{
		Endpoint: to.endpoint, QoS: min(to.qos, m.QoS()), // [MQTT-3.8.4-8]
		Retain: m.Retain && to.retainAsPublished, SubscriptionIDs: to.subscriptionIDs, Epoch: to.mark.Epoch(),
	}
}
