// Package bench measures a broker's delivered throughput and latency, and
// verifies that every message arrives once, in order and intact.
//
// It owns the workload, the pacing, the checks and the figures. The wire is
// left to a Driver, one per protocol. Its memory does not grow with the length
// of a run, and no run outlasts its duration by more than the broker takes to
// deliver what is in flight, or to be found stalled.
package bench

import "context"

// Driver makes the connections of one run. When ctx ends, the blocked and
// future calls of a connection must fail, except Close.
type Driver interface {
	// Subscribe returns once the broker has confirmed the subscription.
	Subscribe(ctx context.Context, w Workload, index int) (Subscriber, error)
	Publish(ctx context.Context, w Workload, index int) (Publisher, error)
}

// Route is a Driver that publishes through one driver and subscribes through another.
type Route struct{ In, Out Driver }

// Subscribe implements Driver.
func (r Route) Subscribe(ctx context.Context, w Workload, index int) (Subscriber, error) {
	return r.Out.Subscribe(ctx, w, index)
}

// Publish implements Driver.
func (r Route) Publish(ctx context.Context, w Workload, index int) (Publisher, error) {
	return r.In.Publish(ctx, w, index)
}

// Publisher is a sending connection. One goroutine may be in ReadAcks while another sends.
type Publisher interface {
	// Room returns how many messages the protocol's flow control lets it queue.
	Room() int
	// Queue copies a message into the next batch.
	Queue(payload []byte)
	// Flush sends the batch.
	Flush() error
	// ReadAcks waits for the broker, and returns how many more messages it has
	// acknowledged. That is none at QoS 0, or if the broker only made room.
	ReadAcks() (int, error)
	Close() error
}

// Subscriber is a receiving connection, used by one goroutine at a time.
type Subscriber interface {
	// Receive waits for the broker, and returns the payloads that have arrived.
	// They are valid until the next call.
	Receive() ([][]byte, error)
	// Acknowledge settles all that was received, if its QoS asks for that.
	Acknowledge() error
	// Close also removes whatever the broker keeps for this subscriber.
	Close() error
}
