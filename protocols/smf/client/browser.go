package client

import (
	"context"

	"sluice/protocols/smf/frame"
)

// BrowseOptions configure a [Browser]. They mean what they do in [ConsumeOptions].
type BrowseOptions struct {
	Selector string
	Window   int
}

// Browser receives copies of a queue's messages, oldest first, and leaves them
// there. After a reconnection it starts again from the oldest.
type Browser struct{ consumer *Consumer }

// Browse starts looking at a queue.
func (c *Client) Browse(ctx context.Context, queue string, opts BrowseOptions) (*Browser, error) {
	consumer, err := c.consume(ctx, queue, ConsumeOptions{Selector: opts.Selector, Window: opts.Window}, frame.Browser, nil)
	if err != nil {
		return nil, err
	}
	return &Browser{consumer}, nil
}

// Backlog is how many messages the queue held when the browser last started,
// whether or not the selector picks them.
func (b *Browser) Backlog() int {
	b.consumer.client.mu.Lock()
	defer b.consumer.client.mu.Unlock()
	return b.consumer.backlog
}

// Receive returns the next message. At the end of the queue it waits for a new one.
func (b *Browser) Receive(ctx context.Context) (*Delivery, error) { return b.consumer.Receive(ctx) }

// Delete removes from the queue one of the last 65,536 messages that the browser
// was sent. It does not wait. If the broker refuses, the browser ends, and Receive
// or Close says why.
func (b *Browser) Delete(d *Delivery) error {
	if d.binding == nil || d.binding.consumer != b.consumer {
		return invalid("the delivery is not from this browser")
	}
	return d.settle(frame.Accepted, frame.Browser)
}

// Close ends the browser, and waits until its deletions are on disk.
func (b *Browser) Close(ctx context.Context) error {
	k := b.consumer
	k.client.mu.Lock()
	defer k.client.mu.Unlock()
	// A refused deletion ends the flow, which the broker does not say again on an Unbind.
	if k.binding != nil {
		if err := k.client.await(ctx, k.client.conn.ping(nil)); err != nil {
			k.end(ErrClosed)
			return err
		}
	}
	if responseOf(k.err).Failed() {
		return k.err
	}
	return k.client.await(ctx, k.end(ErrClosed))
}
