// Package client connects a Go program to a Sluice broker over SMF, the protocol
// that exposes all that the broker can do. It has been tested with no other broker.
//
// [Dial] returns a [Client], which is safe for concurrent use, as is all that it
// returns but a [Message]. A context bounds only the call that it is passed to.
//
// # Sending
//
// A message's Mode decides what [Client.Publish] promises. A [Direct] message is
// batched with others and never acknowledged. For a guaranteed one Publish waits
// until the broker has it on disk; [Client.PublishAsync] keeps many under way at
// once. [Client.Request] waits for a reply.
//
// # Receiving
//
// A [Subscription] gets the messages of topics while the client is connected, and
// discards those that the program is too slow for. A [Consumer] gets the messages
// of a queue or topic endpoint, which keeps each until it is acknowledged. A
// [Browser] looks at a queue. A [Session] makes sending and receiving atomic.
//
// # Reconnection
//
// When its connection breaks, the client makes another and restores all of those.
// Calls wait in the meantime. Guaranteed messages that were under way are stored
// once each and in order, if the broker still knows the client's flow; a broker
// with other data gets the unacknowledged ones again. Direct messages may be lost,
// and deliveries that were not acknowledged come again.
//
// # Errors
//
// Test errors with [errors.Is] against the variables of this package. What the
// broker refused is also an [*Error].
package client
