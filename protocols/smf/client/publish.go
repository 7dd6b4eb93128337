package client

import (
	"context"
	"errors"
	"fmt"

	"sluice/protocols/smf/frame"
)

// Publish sends a message. For a direct one it waits only for room in the output
// buffer, which is written as fast as the connection takes it; [Client.Flush] tells
// what became of it. For a guaranteed one it returns nil once the broker has it on
// disk. Any error but [ErrOutcomeUnknown] then means that the message was not stored.
func (c *Client) Publish(ctx context.Context, m *Message) error {
	r, err := c.publish(ctx, m, true)
	if r == nil {
		return err
	}
	return r.Wait(ctx)
}

// PublishAsync is Publish without the wait for an outcome. It waits while
// [Options.PublishWindow] messages are under way. Messages are stored in the order
// of the calls, and a refusal of one does not stop the next. With an error nothing
// was sent. A direct message's receipt is done at once.
func (c *Client) PublishAsync(ctx context.Context, m *Message) (*Receipt, error) {
	r, err := c.publish(ctx, m, false)
	if r == nil && err == nil {
		r = &Receipt{client: c, done: true}
	}
	return r, err
}

// publish takes the lock. It returns a receipt only for a guaranteed message.
func (c *Client) publish(ctx context.Context, m *Message, awaited bool) (*Receipt, error) {
	var o outgoing
	if err := o.encode(m, m.Mode); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Mode != Direct {
		o.header.AckImmediately = awaited
		return c.publisher.send(ctx, &o)
	}
	if err := o.checkSize(c.welcome.Router.MaxDirectBytes); err != nil {
		return nil, err
	}
	if err := c.ready(ctx, func() bool { return c.conn.hasRoom() }); err != nil {
		return nil, err
	}
	cn := c.conn
	cn.output = o.header.Append(cn.output, o.body)
	cn.directSent++
	cn.wake()
	return nil, nil
}

// checkSize spares the connection a frame that the broker would close it for.
func (o *outgoing) checkSize(limit uint32) error {
	if size := len(o.body) + len(o.header.UserData) + len(o.header.ContentSummary); limit != 0 && int64(size) > int64(limit) {
		return fmt.Errorf("%w: it has %d bytes, and the broker takes %d", ErrTooLarge, size, limit)
	}
	return nil
}

// Flush waits until the broker has acted on every message and acknowledgement so
// far, and each guaranteed message has its outcome, which is in its receipt.
//
// It also reports the first thing that went wrong with direct messages since the
// last Flush: the broker's refusal of one, or [ErrDisconnected] if some may have
// been lost with a connection.
func (c *Client) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	var pong *call
	if c.conn != nil {
		pong = c.conn.ping(nil)
	}
	if err := c.publisher.awaitOutcomes(ctx); err != nil {
		return err
	}
	if err := c.until(ctx, &c.changed, func() bool { return !pong.pending() }); err != nil {
		return err
	}
	return c.takeDirectFault()
}

var errDirectLost = errors.New("direct messages may not have arrived")

func (c *Client) takeDirectFault() (err error) {
	err, c.directFault = c.directFault, nil
	return err
}

// directRefused tells the requests that went to topic, or else the next Flush.
func (c *Client) directRefused(topic string, err error) {
	err = fmt.Errorf("direct message to %q: %w", topic, err)
	if !c.failRequests(topic, err) && c.directFault == nil {
		c.directFault = err
	}
}

// Receipt is the outcome to come of a message sent by [Client.PublishAsync].
type Receipt struct {
	client *Client
	// raw is the frame, kept to be sent again.
	raw     []byte
	done    bool
	err     error
	settled signal
}

// Wait returns the outcome as [Client.Publish] does. If ctx ends first, the
// message stays under way and Wait can be called again.
func (r *Receipt) Wait(ctx context.Context) error {
	c := r.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.until(ctx, &r.settled, func() bool { return r.done }); err != nil {
		return because(ErrOutcomeUnknown, err)
	}
	return r.err
}

// Done is closed once Wait would not wait.
func (r *Receipt) Done() <-chan struct{} {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	done := r.settled.channel()
	if r.done {
		r.settled.broadcast()
	}
	return done
}

func (r *Receipt) finish(err error) {
	r.raw, r.done, r.err = nil, true, err
	r.settled.broadcast()
}

// number makes a header that of a flow's message.
func number(header *frame.TrMsg, flowID uint32, id uint64) {
	header.FlowID, header.MsgID, header.PrevMsgID = frame.Some(flowID), frame.Some(id), frame.Some(id-1)
}
