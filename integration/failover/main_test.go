// Package failover_test takes the leader away from a group of real processes, and
// checks what the next one has.
package failover_test

import (
	"context"
	"slices"
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

func TestMain(m *testing.M) { harness.Main(m) }

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 4*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

func urls(nodes ...*harness.Broker) (all []string) {
	for _, b := range nodes {
		all = append(all, "smf://"+b.SMF)
	}
	return all
}

// dial returns a client that stays with its first connection.
func dial(t testing.TB, b *harness.Broker) *client.Client {
	t.Helper()
	return dialWith(t, client.Options{ReconnectFor: -1}, b)
}

func dialWith(t testing.TB, opts client.Options, nodes ...*harness.Broker) *client.Client {
	t.Helper()
	c, err := client.Dial(patient(t), opts, urls(nodes...)...)
	harness.Check(t, err)
	t.Cleanup(func() { _ = c.Close(t.Context()) })
	return c
}

func persistent(to client.Destination, body any) *client.Message {
	return &client.Message{Destination: to, Mode: client.Persistent, Body: body}
}

func publish(t testing.TB, b *harness.Broker, to client.Destination, bodies ...string) {
	t.Helper()
	c := dial(t, b)
	for _, body := range bodies {
		harness.Check(t, c.Publish(patient(t), persistent(to, body)))
	}
}

func consume(t testing.TB, b *harness.Broker, queue string, opts client.ConsumeOptions) *client.Consumer {
	t.Helper()
	consumer, err := dial(t, b).Consume(patient(t), queue, opts)
	harness.Check(t, err)
	return consumer
}

// receive checks the next messages, and leaves them unacknowledged.
func receive(t testing.TB, from *client.Consumer, want ...string) (deliveries []*client.Delivery) {
	t.Helper()
	ctx, got := patient(t), []string{}
	for range want {
		d, err := from.Receive(ctx)
		harness.Check(t, err)
		deliveries, got = append(deliveries, d), append(got, string(d.Bytes()))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s gave %.40q, want %.40q", from.Name(), got, want)
	}
	return deliveries
}

// holds checks all of a queue's messages.
func holds(t testing.TB, b *harness.Broker, queue string, want ...string) []*client.Delivery {
	t.Helper()
	if depth := b.For(t).Depth(queue); depth != len(want) {
		t.Fatalf("%s has %d messages, want %d", queue, depth, len(want))
	}
	return receive(t, consume(t, b, queue, client.ConsumeOptions{}), want...)
}
