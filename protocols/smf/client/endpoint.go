package client

import (
	"context"
	"errors"
	"math"
	"slices"

	"sluice/protocols/smf/frame"
)

// Permission is what other usernames may do to an endpoint. Each includes those before it.
type Permission uint8

// Permissions.
const (
	PermitNothing Permission = iota
	PermitBrowse
	PermitConsume
	PermitModifyTopic
	PermitDelete
)

// EndpointOptions configure a new queue or topic endpoint. A limit of zero is
// the broker's default.
type EndpointOptions struct {
	// NonExclusive shares the messages among the consumers. Otherwise one is
	// active, and the others stand by.
	NonExclusive bool
	Permission   Permission
	// QuotaMB limits what the endpoint holds, and MaxMessageBytes each message.
	QuotaMB, MaxMessageBytes int
	// MaxRedeliveries is how often a failed message comes again, up to 255.
	MaxRedeliveries int
	// RespectTTL lets messages expire.
	RespectTTL bool
	// DiscardSilently acknowledges a message that the endpoint cannot take, rather
	// than refusing it to its publisher.
	DiscardSilently bool
}

func (o EndpointOptions) apply(request *frame.AssuredCtrl) error {
	if min(o.QuotaMB, o.MaxMessageBytes, o.MaxRedeliveries) < 0 || max(o.QuotaMB, o.MaxMessageBytes) > math.MaxInt32 ||
		o.MaxRedeliveries > math.MaxUint8 {
		return invalid("QuotaMB and MaxMessageBytes are from 0 to %d, and MaxRedeliveries to %d", math.MaxInt32, math.MaxUint8)
	}
	if request.AccessType = frame.Exclusive; o.NonExclusive {
		request.AccessType = frame.NonExclusive
	}
	if o.DiscardSilently {
		request.Behaviour = frame.NotifySenderOff
	}
	request.OthersPermission, request.RespectTTL = frame.Some(frame.Permission(o.Permission)), frame.Some(o.RespectTTL)
	request.QuotaMB = frame.Optional[uint32]{Value: uint32(o.QuotaMB), Set: o.QuotaMB != 0}
	request.MaxMessageSize = frame.Optional[uint32]{Value: uint32(o.MaxMessageBytes), Set: o.MaxMessageBytes != 0}
	request.MaxRedelivery = frame.Optional[uint8]{Value: uint8(o.MaxRedeliveries), Set: o.MaxRedeliveries != 0}
	return nil
}

// CreateQueue makes a durable queue, owned by the client's username.
func (c *Client) CreateQueue(ctx context.Context, name string, opts EndpointOptions) error {
	return c.create(ctx, &frame.AssuredCtrl{QueueName: name}, opts)
}

// CreateTopicEndpoint makes a durable topic endpoint. It gets its subscription
// from its consumer: see [ConsumeOptions].
func (c *Client) CreateTopicEndpoint(ctx context.Context, name string, opts EndpointOptions) error {
	return c.create(ctx, &frame.AssuredCtrl{TopicEndpointName: name}, opts)
}

func (c *Client) create(ctx context.Context, request *frame.AssuredCtrl, opts EndpointOptions) error {
	request.Type, request.Durability = frame.Create, frame.Durable
	if err := opts.apply(request); err != nil {
		return err
	}
	return c.provision(ctx, request)
}

// DeleteQueue deletes a queue and its messages.
func (c *Client) DeleteQueue(ctx context.Context, name string) error {
	return c.provision(ctx, &frame.AssuredCtrl{Type: frame.Delete, QueueName: name})
}

// DeleteTopicEndpoint deletes a topic endpoint and its messages.
func (c *Client) DeleteTopicEndpoint(ctx context.Context, name string) error {
	return c.provision(ctx, &frame.AssuredCtrl{Type: frame.Delete, TopicEndpointName: name})
}

// UnsubscribeTopicEndpoint removes the subscription and the messages of a topic
// endpoint that has no consumer.
func (c *Client) UnsubscribeTopicEndpoint(ctx context.Context, name string) error {
	return c.provision(ctx, &frame.AssuredCtrl{Type: frame.UnsubscribeEndpoint, TopicEndpointName: name})
}

// provision takes the lock.
func (c *Client) provision(ctx context.Context, request *frame.AssuredCtrl) error {
	if err := checkTexts(request); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ready(ctx, nil); err != nil {
		return err
	}
	return c.await(ctx, c.conn.ask(request, nil))
}

// maxTextBytes is far above the broker's limits on names and selectors, and below
// what it closes a connection for, which a consumer would repeat for ever.
const maxTextBytes = 512 << 10

func checkTexts(request *frame.AssuredCtrl) error {
	if size := len(request.QueueName) + len(request.TopicEndpointName) + len(request.TopicName) + len(request.Selector); size > maxTextBytes {
		return invalid("the name, topic and selector have %d bytes", size)
	}
	return nil
}

// SubscribeQueue has a queue collect the messages that match a filter, or with a
// leading "!" keep them out. A temporary queue's filters are restored with it.
func (c *Client) SubscribeQueue(ctx context.Context, queue, filter string) error {
	return c.changeQueue(ctx, frame.SubscribeQueue, queue, filter)
}

// UnsubscribeQueue removes one of a queue's filters.
func (c *Client) UnsubscribeQueue(ctx context.Context, queue, filter string) error {
	return c.changeQueue(ctx, frame.UnsubscribeQueue, queue, filter)
}

// changeQueue takes the lock.
func (c *Client) changeQueue(ctx context.Context, change frame.SMPType, queue, filter string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ready(ctx, nil); err != nil {
		return err
	}
	return c.await(ctx, c.conn.askQueue(change, queue, filter, func(_ *frame.AssuredCtrl, err error) {
		at := slices.IndexFunc(c.consumers, func(k *Consumer) bool { return k.bind.Durability == frame.Temporary && k.bind.QueueName == queue })
		// An earlier attempt may have worked, and lost its answer with the connection.
		if at < 0 || err != nil && !errors.Is(err, ErrExists) && !errors.Is(err, ErrNotFound) {
			return
		}
		consumer := c.consumers[at]
		if consumer.filters = without(consumer.filters, filter); change == frame.SubscribeQueue {
			consumer.filters = append(consumer.filters, filter)
		}
	}))
}

func (cn *conn) askQueue(change frame.SMPType, queue, filter string, then func(*frame.AssuredCtrl, error)) *call {
	return cn.askSMP(frame.SMP{Type: change, Flags: frame.SMPPersist, Name: queue, Subscription: filter}, then)
}
