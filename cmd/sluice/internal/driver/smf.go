package driver

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/protocols/smf/client"
)

// reconnectFor is shorter than the commands' default timeout, so that a broker
// which stays away is reported as that.
const reconnectFor = 8 * time.Second

// smf is the only driver that reconnects, since its client resumes without
// losing or repeating a guaranteed publish.
type smf struct{}

type smfConn struct {
	client       *client.Client
	reconnecting atomic.Bool

	receiver interface {
		Receive(context.Context) (*client.Delivery, error)
	}
	// consumer is the receiver, if that takes messages from an endpoint.
	consumer *client.Consumer
	// held was received and is not yet acknowledged.
	held *client.Delivery
}

func (smf) dial(ctx context.Context, b *Broker) (_ Conn, err error) {
	c := new(smfConn)
	options := client.Options{
		Username: b.username, Password: b.password, VPN: b.vpn, TLS: b.tls, ReconnectFor: reconnectFor,
		OnState: func(state client.State, cause error) {
			c.reconnecting.Store(state == client.Reconnecting)
			switch state {
			case client.Reconnecting:
				b.notice("reconnecting: %v", cause)
			case client.Connected:
				b.notice("reconnected")
			}
		},
	}
	if b.token != "" {
		options.Token = func(context.Context) (string, error) { return b.token, nil }
	}
	if deadline, ok := ctx.Deadline(); ok && len(b.urls) > 1 { // A silent host leaves time for the next.
		options.ConnectTimeout = max(time.Millisecond, time.Until(deadline)/time.Duration(len(b.urls)))
	}
	if c.client, err = client.Dial(ctx, options, b.urlTexts()...); err == nil {
		return c, nil
	}
	if each, several := err.(interface{ Unwrap() []error }); several {
		for _, cause := range each.Unwrap() { // The leader's refusal is the one that matters.
			if failure := smfFailure(ctx, cause); isRefusal(failure) {
				return nil, failure
			}
		}
	}
	return nil, smfFailure(ctx, err)
}

func smfFailure(ctx context.Context, err error) error {
	_, refused := errors.AsType[*client.Error](err)
	switch {
	case errors.Is(err, client.ErrClosed): // The client has given up reconnecting, and says why.
		return Unreachable.Errorf("%w", err)
	case refused, errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrTooLarge):
		return Refused.Errorf("%w", err)
	}
	return lost(ctx, err)
}

func (c *smfConn) Publish(ctx context.Context, m *Message) (Confirm, error) {
	receipt, err := c.client.PublishAsync(ctx, toSMF(m))
	return func(ctx context.Context) error { return smfFailure(ctx, receipt.Wait(ctx)) }, smfFailure(ctx, err)
}

func (c *smfConn) Subscribe(ctx context.Context, source Source) (_ Subscription, err error) {
	name, options := source.From.Name, client.ConsumeOptions{Selector: source.Selector, Window: source.window()}
	switch {
	case source.Browse:
		c.receiver, err = c.client.Browse(ctx, name, client.BrowseOptions{Selector: options.Selector, Window: options.Window})
	case source.From.Kind == core.ToTopic && !source.Guaranteed && source.Selector == "":
		c.receiver, err = c.client.Subscribe(ctx, client.SubscribeOptions{}, name)
	case source.From.Kind == core.ToTopic: // Only an endpoint has a selector.
		name, options.Topic, options.Temporary, options.Endpoint.RespectTTL = "", name, true, true
		fallthrough
	default:
		c.consumer, err = c.client.Consume(ctx, name, options)
		c.receiver = c.consumer
	}
	return c, smfFailure(ctx, err)
}

func (c *smfConn) Receive(ctx context.Context) (_ *Message, err error) {
	if c.held, err = c.receiver.Receive(ctx); err != nil {
		return nil, smfFailure(ctx, err)
	}
	return fromSMF(c.held)
}

func (c *smfConn) Acknowledge(ctx context.Context) (err error) {
	if c.consumer != nil {
		err = c.held.Ack()
	}
	if c.held = nil; errors.Is(err, client.ErrStale) { // It comes again on the new connection.
		return nil
	}
	return smfFailure(ctx, err)
}

func (c *smfConn) Request(ctx context.Context, m *Message) (*Message, error) {
	reply, err := c.client.Request(ctx, toSMF(m))
	if err != nil {
		return nil, smfFailure(ctx, err)
	}
	return fromSMF(reply)
}

func (c *smfConn) Close(ctx context.Context) error {
	var err error
	if c.consumer != nil && !c.reconnecting.Load() {
		// A message that is on its way, or is left unsettled, would count as a failed
		// delivery. The consumer releases those that have arrived by the flush.
		c.consumer.Pause()
		if c.held != nil {
			_ = c.held.Release() // If it is stale, it is back already.
		}
		err = cmp.Or(c.client.Flush(ctx), c.consumer.Close(ctx))
	}
	return smfFailure(ctx, cmp.Or(err, c.client.Close(ctx)))
}
