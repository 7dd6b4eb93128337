package rules_test

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"sluice/core"
	"sluice/integration/harness"
	"sluice/router"
)

// message is what a scenario sends, or saw arrive, in no protocol's terms.
type message struct {
	to         core.Destination
	body       string
	properties map[string]string
	// lifetime is in whole seconds, so that MQTT can say it.
	lifetime time.Duration
	// delay is how long after it is sent it may be delivered.
	delay    time.Duration
	priority *uint8
	// ineligible keeps it from dead message queues.
	ineligible bool
	direct     bool
}

// delivery is a message that arrived. A webhook is not told its destination or
// whether it was redelivered.
type delivery struct {
	message
	redelivered          bool
	deadReason, deadFrom string
	// settle takes router.Accepted, Failed or Rejected. MQTT can only accept.
	settle func(router.Outcome)
}

func (d delivery) accept() { d.settle(router.Accepted) }
func (d delivery) fail()   { d.settle(router.Failed) }
func (d delivery) reject() { d.settle(router.Rejected) }

// refusal is a protocol's own way of saying no.
type refusal string

func (r refusal) Error() string { return "refused with " + string(r) }

// vocabulary is how a driver must report each reason. Without one, it is the reason's text.
type vocabulary map[core.Reason]refusal

func (v vocabulary) expect(b *broker, what string, err error, reason core.Reason) {
	b.Helper()
	want := refusal(reason.Error())
	if v != nil {
		want = v[reason]
	}
	if !errors.Is(err, want) {
		b.Fatalf("%s: got %v, want it %v for %q", what, err, want, reason)
	}
}

// A publisher returns once its protocol has answered, if it does.
type publisher func(message) error

type publisherDriver struct {
	name    string
	says    vocabulary
	connect func(*broker) publisher
}

// binding is what a consumer asks for.
type binding struct {
	// from is unset for a subscription that ends with its consumer, or a new temporary queue.
	from endpoint
	// filter is in SMF syntax, for a topic endpoint or a subscription.
	filter, selector  string
	browse, temporary bool
	// create makes a durable topic endpoint first. AMQP does so whenever it is missing.
	create   bool
	username string
	// sharedName shares the subscription with all who give it. A durable one has it as from, too.
	sharedName string
	// window is the most deliveries that the consumer holds unsettled; 1 if unset.
	window int
}

type consumerDriver struct {
	name string
	says vocabulary
	bind func(*broker, binding) (*consumer, error)
}

// consumer is one flow, on a connection of its own.
type consumer struct {
	b *broker
	// from is its endpoint, if that can be named.
	from endpoint
	// origin is how dead messages name its subscription.
	origin   string
	arrivals chan delivery
	// ended gets the reason for which the broker ended the flow.
	ended chan error
	// cut drops the connection without a word. It may be called again.
	cut func()
	// unbind ends the flow in good order, and goodbye the connection.
	unbind, goodbye func()
}

// mostDeliveries is more than any scenario leaves unread.
const mostDeliveries = 1000

func newConsumer(b *broker, to binding) *consumer {
	return &consumer{b: b, from: to.from, origin: to.filter, arrivals: make(chan delivery, mostDeliveries), ended: make(chan error, 1)}
}

func (b *broker) trySend(m message) error {
	if b.publisher == nil {
		b.publisher = b.from.connect(b)
	}
	return b.publisher(m)
}

// send sends one message like m for each of the space-separated bodies.
func (b *broker) send(m message, bodies string) {
	b.Helper()
	for m.body = range strings.FieldsSeq(bodies) {
		b.check(b.trySend(m))
	}
}

func (b *broker) publish(topic, bodies string) {
	b.Helper()
	b.send(message{to: core.Topic(topic)}, bodies)
}

func (b *broker) enqueue(q endpoint, bodies string) {
	b.Helper()
	b.send(message{to: core.Queue(q.name)}, bodies)
}

func (b *broker) expectRefused(m message, reason core.Reason) {
	b.Helper()
	b.from.says.expect(b, "sending to "+m.to.Name, b.trySend(m), reason)
}

func (d *consumerDriver) mustBind(b *broker, to binding) *consumer {
	b.Helper()
	to.window = cmp.Or(to.window, 1)
	c, err := d.bind(b, to)
	b.check(err)
	return c
}

func (b *broker) bind(to binding) *consumer {
	b.Helper()
	return b.to.mustBind(b, to)
}

func (b *broker) consume(from endpoint) *consumer {
	b.Helper()
	return b.bind(binding{from: from})
}

func (b *broker) expectBindRefused(to binding, reason core.Reason) {
	b.Helper()
	to.window = 1
	_, err := b.to.bind(b, to)
	b.to.says.expect(b, "binding to "+to.from.name, err, reason)
}

// drain consumes exactly these messages, which must leave the endpoint empty, and leaves.
func (b *broker) drain(from endpoint, bodies string) {
	b.Helper()
	c := b.consume(from)
	c.accept(bodies)
	b.awaitHeld(from, 0, 0)
	c.die()
}

func (c *consumer) next() (d delivery) {
	c.b.Helper()
	select {
	case d = <-c.arrivals:
	case err := <-c.ended:
		c.b.Fatalf("the flow has ended: %v", err)
	case <-time.After(harness.Patience):
		c.b.Fatal("timed out waiting for a delivery")
	}
	return d
}

// receive returns the next delivery, unsettled, which must have that body.
func (c *consumer) receive(body string) delivery {
	c.b.Helper()
	d := c.next()
	expect(c.b, "the next delivery", d.body, body)
	return d
}

// accept receives and accepts the space-separated bodies, in that order.
func (c *consumer) accept(bodies string) {
	c.b.Helper()
	for body := range strings.FieldsSeq(bodies) {
		c.receive(body).accept()
	}
}

// hold returns the next deliveries, unsettled.
func (c *consumer) hold(count int) []delivery {
	c.b.Helper()
	held := make([]delivery, count)
	for i := range held {
		held[i] = c.next()
	}
	return held
}

// die cuts the connection, and waits until the broker has let the client go.
func (c *consumer) die() {
	c.b.Helper()
	others := c.b.status(c.from).Consumers - 1
	c.cut()
	await(c.b, "the consumers of "+c.from.name, func() int { return c.b.status(c.from).Consumers }, others)
}

func (c *consumer) expectEnded(reason core.Reason) {
	c.b.Helper()
	c.b.to.says.expect(c.b, "the flow", harness.Receive(c.b, "the end of the flow", c.ended), reason)
}

// nextOf returns the next delivery to either of two consumers, and which got it.
func nextOf(first, second *consumer) (d delivery, to *consumer) {
	first.b.Helper()
	select {
	case d = <-first.arrivals:
		return d, first
	case d = <-second.arrivals:
		return d, second
	case <-time.After(harness.Patience):
		first.b.Fatal("timed out waiting for a delivery")
	}
	return d, nil
}
