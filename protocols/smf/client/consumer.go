package client

import (
	"cmp"
	"context"
	"math"

	"sluice/protocols/smf/frame"
)

// ConsumeOptions configure a [Consumer].
type ConsumeOptions struct {
	// Topic, if set, means that the name is a topic endpoint's, and is the filter
	// that it subscribes to. Another filter than it had deletes its messages.
	Topic string
	// Selector picks messages by their fields and properties, in JMS's syntax.
	Selector string
	// NoLocal leaves out the client's own messages. It is for topic endpoints and
	// temporary queues.
	NoLocal bool

	// Temporary makes an endpoint, with the options in Endpoint, that ends with the
	// consumer or a minute after its connection. Its name may be left empty.
	Temporary bool
	Endpoint  EndpointOptions

	// Window is how many messages may wait in the client, by default 255.
	Window int
	// Paused starts the consumer as after Pause.
	Paused bool
	// OnActive is told of each change to [Consumer.Active], which starts as false.
	// It runs as [Options.OnState] does.
	OnActive func(active bool)
}

// Consumer receives the messages of a queue or topic endpoint. Each stays there
// until its [Delivery] is settled.
type Consumer struct {
	client   *Client
	session  *Session
	onActive func(bool)
	// bind is the request that makes each binding, and filters are a temporary queue's.
	bind    frame.AssuredCtrl
	filters []string
	window  uint32

	// binding is nil while there is none.
	binding *binding
	// asking covers the wait for a binding, and the wait to ask again. Once
	// restoring, the broker may hold an older one that it has yet to find dead.
	asking, restoring bool
	// held is a pause for the session's sake.
	paused, held, active bool
	backlog              int
	err                  error
	arrived              signal
}

// Consume starts receiving from the named queue, or from a topic endpoint or a
// temporary endpoint if opts says so.
func (c *Client) Consume(ctx context.Context, name string, opts ConsumeOptions) (*Consumer, error) {
	return c.consume(ctx, name, opts, frame.Consumer, nil)
}

// consume takes the lock.
func (c *Client) consume(ctx context.Context, name string, opts ConsumeOptions, kind frame.FlowType, s *Session) (*Consumer, error) {
	k := &Consumer{client: c, session: s, onActive: opts.OnActive, paused: opts.Paused, window: uint32(cmp.Or(opts.Window, maxWindow))}
	if err := opts.describe(&k.bind, name, kind); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ready(ctx, nil); err != nil {
		return nil, err
	} else if s != nil && s.err != nil {
		return nil, s.err
	}
	c.consumers = append(c.consumers, k)
	k.attach()
	err := c.until(ctx, &c.changed, func() bool { return k.binding != nil || k.err != nil })
	if err = cmp.Or(err, k.err); err != nil {
		k.end(err)
		return nil, err
	}
	return k, nil
}

func (o *ConsumeOptions) describe(bind *frame.AssuredCtrl, name string, kind frame.FlowType) error {
	*bind = frame.AssuredCtrl{
		Type: frame.Bind, FlowType: kind, Durability: frame.Durable, QueueName: name, Selector: o.Selector, NoLocal: o.NoLocal, WantFlowChange: true,
	}
	if o.Topic != "" {
		bind.QueueName, bind.TopicEndpointName, bind.TopicName = "", name, o.Topic
	}
	switch err := checkTexts(bind); {
	case err != nil:
		return err
	case o.Window < 0 || o.Window > math.MaxInt32:
		return invalid("Window is from 1 to %d", math.MaxInt32)
	case o.Temporary:
		bind.Durability = frame.Temporary
		return o.Endpoint.apply(bind)
	case o.Endpoint != EndpointOptions{}:
		return invalid("Endpoint is only for a Temporary one")
	}
	return nil
}

// Name returns the endpoint's name. For a temporary queue that is the full one,
// which [Queue] and [Client.SubscribeQueue] take.
func (k *Consumer) Name() string {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	return cmp.Or(k.bind.QueueName, k.bind.TopicEndpointName)
}

// Active reports whether the consumer is connected, and is not standing by for
// another on an exclusive endpoint.
func (k *Consumer) Active() bool {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	return k.active
}

// Receive waits for the next message. An error other than the context's is final,
// such as [ErrNotFound] or [ErrEndpointShutdown] if the endpoint was deleted or disabled.
func (k *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	a, b, err := k.take(ctx)
	if err != nil {
		return nil, err
	}
	return a.open(b), nil
}

func (k *Consumer) take(ctx context.Context) (arrival, *binding, error) {
	if err := ctx.Err(); err != nil {
		return arrival{}, nil, err
	}
	c := k.client
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.until(ctx, &k.arrived, func() bool {
		return k.err != nil || k.binding != nil && k.binding.waiting.len() > 0 && !k.session.ending()
	})
	if err = cmp.Or(err, k.err); err != nil {
		return arrival{}, nil, err
	}
	if k.session != nil {
		k.session.outcome = nil
	}
	return k.binding.take(), k.binding, nil
}

// Pause asks the broker to send no more. Receive still returns those already sent.
func (k *Consumer) Pause() { k.setPaused(true) }

// Resume undoes Pause.
func (k *Consumer) Resume() { k.setPaused(false) }

func (k *Consumer) setPaused(paused bool) {
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	if k.paused = paused; k.binding != nil {
		k.binding.owe()
	}
}

// Close returns unsettled messages to the endpoint, or deletes that if it is
// temporary. It waits until the outcomes given on this connection are on disk.
func (k *Consumer) Close(ctx context.Context) error {
	c := k.client
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.await(ctx, k.end(ErrClosed))
}
