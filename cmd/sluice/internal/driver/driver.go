// Package driver gives the commands pub, sub and request one way to talk to a
// broker, whatever the protocol. Each protocol's file maps it to a client
// library, and says what that protocol cannot express.
package driver

import (
	"context"
	"time"

	"sluice/core"
)

// Message is a message to send, or one that was received.
type Message struct {
	// Content has a map or stream body as JSON. Only text and bytes are sent.
	core.Content
	Destination core.Destination
	Mode        core.DeliveryMode
	Priority    *uint8
	// Lifetime is zero for none. In a received message it is the time left.
	Lifetime time.Duration
	Retain   bool
	// IsReply marks a message that answers a request.
	IsReply bool

	// These are only received.
	Redelivered          bool
	DeadReason, DeadFrom string
	// AfterDiscard says that the broker dropped messages before this one.
	AfterDiscard bool
}

// Source is what to receive from.
type Source struct {
	// From is a queue, or a topic filter in the protocol's own syntax.
	From     core.Destination
	Selector string
	Browse   bool
	// Guaranteed keeps a topic's messages on disk until they are acknowledged.
	Guaranteed bool
	// Limit, unless zero, is how many messages will be received. A driver asks for
	// no more than that, where it can.
	Limit int
}

// prefetch is how many messages a subscription takes ahead of its output.
const prefetch = 64

func (s Source) window() int {
	if s.Limit > 0 {
		return min(s.Limit, prefetch)
	}
	return prefetch
}

// Confirm waits for the broker's answer to one publish. A direct message has
// none, except over REST.
type Confirm func(context.Context) error

func confirmed(context.Context) error { return nil }

// Conn is a connection, for one goroutine; a Confirm may be called from another.
type Conn interface {
	// Publish sends m after those before it, without waiting for an answer where
	// the protocol allows that.
	Publish(ctx context.Context, m *Message) (Confirm, error)
	// Subscribe returns once the subscription is in effect. A Conn has at most one.
	Subscribe(ctx context.Context, source Source) (Subscription, error)
	// Request sends m, which has a correlation id, and waits for the reply.
	Request(ctx context.Context, m *Message) (*Message, error)
	// Close sends what is still buffered, gives back the messages that were not
	// acknowledged, and disconnects.
	Close(ctx context.Context) error
}

// Subscription delivers messages one at a time.
type Subscription interface {
	Receive(ctx context.Context) (*Message, error)
	// Acknowledge removes the message that Receive last returned.
	Acknowledge(ctx context.Context) error
}

// exchange publishes a request and returns the first message at its reply
// address, which is new and which only the request's consumers know.
func exchange(ctx context.Context, conn Conn, replies Subscription, request *Message) (*Message, error) {
	confirm, err := conn.Publish(ctx, request)
	if err == nil {
		err = confirm(ctx)
	}
	if err != nil {
		return nil, err
	}
	reply, err := replies.Receive(ctx)
	if err != nil {
		return nil, err
	}
	return reply, replies.Acknowledge(ctx)
}
