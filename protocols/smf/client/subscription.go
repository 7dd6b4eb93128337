package client

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"sluice/core"
	"sluice/protocols/smf/frame"
)

// SubscribeOptions configure a [Subscription].
type SubscribeOptions struct {
	// DeliverAlways takes a copy of every deliver-to-one message, rather than a turn.
	DeliverAlways bool
	// BufferBytes is how much may wait for Receive, by default 32 MiB. What arrives
	// while that much does is discarded.
	BufferBytes int
}

const (
	defaultBufferBytes = 32 << 20
	// arrivalBytes is about what a waiting message takes besides its frame.
	arrivalBytes = 64
)

// Subscription receives the messages of some topics, at most once each.
type Subscription struct {
	client    *Client
	interests []*interest
	err       error

	waiting     fifo[arrival]
	arrived     signal
	bytes, room int
	discarded   uint64
	gap         bool
	// latest is the number of the last arrival, which a second filter may match too.
	latest uint64
}

// An interest is one filter at the broker, for all the subscriptions that have it.
type interest struct {
	client        *Client
	filter        core.Filter
	flags         frame.SMPFlags
	subscriptions []*Subscription
	confirmed     bool
}

// Subscribe returns once the broker routes to the client whatever matches one of
// the filters. In a filter "*" is one level, "abc*" one that starts so, and a last
// ">" one or more. Clients that use "#share/<group>/<filter>" take turns.
//
// The broker does not say which filter a message came by, so each of the client's
// subscriptions gets all that arrives and matches it.
func (c *Client) Subscribe(ctx context.Context, opts SubscribeOptions, filters ...string) (*Subscription, error) {
	if len(filters) == 0 || opts.BufferBytes < 0 {
		return nil, invalid("a subscription needs a filter, and a buffer that is not negative")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &Subscription{client: c, room: cmp.Or(opts.BufferBytes, defaultBufferBytes)}
	err := c.ready(ctx, nil)
	for i := 0; err == nil && i < len(filters); i++ {
		err = s.add(filters[i], opts.DeliverAlways)
	}
	if err == nil {
		unconfirmed := func(in *interest) bool { return !in.confirmed }
		err = c.until(ctx, &c.changed, func() bool { return !slices.ContainsFunc(s.interests, unconfirmed) })
	}
	if err = cmp.Or(err, s.err); err != nil {
		s.end(err)
		return nil, err
	}
	return s, nil
}

func (s *Subscription) add(text string, deliverAlways bool) error {
	filter, err := core.ParseFilter(core.SMF, text)
	if err != nil {
		return because(ErrInvalid, err)
	}
	var flags frame.SMPFlags
	if deliverAlways {
		flags = frame.SMPDeliverAlways
	}
	c := s.client
	in := c.filters[filter.Key()]
	switch {
	case in == nil:
		in = &interest{client: c, filter: filter, flags: flags}
		c.filters[filter.Key()] = in
		c.routes.Add(filter, in)
		in.attach()
	case in.flags != flags:
		return invalid("the client has the filter %q already, with the opposite DeliverAlways", text)
	case slices.Contains(s.interests, in):
		return nil
	}
	in.subscriptions, s.interests = append(in.subscriptions, s), append(s.interests, in)
	return nil
}

func (in *interest) attach() {
	if in.client.filters[in.filter.Key()] != in {
		return // it ended while waiting to try again
	}
	request := frame.SMP{Type: frame.Subscribe, Flags: in.flags, Subscription: in.filter.String()}
	in.client.conn.askSMP(request, func(_ *frame.AssuredCtrl, err error) {
		switch {
		case err == nil:
			in.confirmed = true
		case in.confirmed && passing(err):
			in.client.retry(in.attach)
		default:
			for _, s := range slices.Clone(in.subscriptions) {
				s.end(fmt.Errorf("subscribe to %q: %w", in.filter, err))
			}
		}
	})
}

// route gives a direct message to the request it answers, or to the subscriptions it matches.
func (c *Client) route(topic string, raw []byte) {
	if len(c.requests) > 0 && c.answerRequest(topic, raw) {
		return
	}
	c.arrivals++
	c.matches = c.routes.Match(topic, c.matches[:0])
	if len(c.matches) == 0 {
		c.discarded++
	}
	own := keep
	for _, in := range c.matches {
		for _, s := range in.subscriptions {
			if s.latest == c.arrivals {
				continue
			}
			if s.latest = c.arrivals; s.bytes >= s.room {
				s.discarded, s.gap = s.discarded+1, true
				continue
			}
			s.waiting.push(arrival{topic, own(raw), s.gap})
			s.bytes, s.gap, own = s.bytes+len(raw)+arrivalBytes, false, bytes.Clone
			s.arrived.broadcast()
		}
	}
}

// Receive waits for the next message. When the subscription has ended, it returns
// the messages that had arrived, and then the reason.
func (s *Subscription) Receive(ctx context.Context) (*Delivery, error) {
	a, err := s.take(ctx)
	if err != nil {
		return nil, err
	}
	return a.open(nil), nil
}

func (s *Subscription) take(ctx context.Context) (arrival, error) {
	if err := ctx.Err(); err != nil {
		return arrival{}, err
	}
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.until(ctx, &s.arrived, func() bool { return s.waiting.len() > 0 || s.err != nil }); s.waiting.len() == 0 {
		return arrival{}, cmp.Or(err, s.err)
	}
	a := s.waiting.pop()
	s.bytes -= len(a.raw) + arrivalBytes
	return a, nil
}

// Discarded counts the messages that found the buffer full.
func (s *Subscription) Discarded() uint64 {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return s.discarded
}

// Close ends the subscription, and waits until the broker has heard.
func (s *Subscription) Close(ctx context.Context) error {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	last := s.end(ErrClosed)
	return c.until(ctx, &c.changed, func() bool { return !last.pending() }) // a broken connection does as well
}

// end returns the last request that it made.
func (s *Subscription) end(cause error) (last *call) {
	c := s.client
	for _, in := range s.interests {
		if in.subscriptions = without(in.subscriptions, s); len(in.subscriptions) > 0 {
			continue
		}
		delete(c.filters, in.filter.Key())
		c.routes.Remove(in.filter, in)
		if c.conn != nil {
			last = c.conn.askSMP(frame.SMP{Type: frame.Unsubscribe, Subscription: in.filter.String()}, nil)
		}
	}
	s.interests, s.err = nil, cmp.Or(s.err, cause)
	s.arrived.broadcast()
	return last
}

func without[T comparable](all []T, one T) []T {
	return slices.DeleteFunc(all, func(other T) bool { return other == one })
}
