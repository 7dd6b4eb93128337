package rules_test

import (
	"testing"
	"time"

	"sluice/core"
)

var setsDelay = []*publisherDriver{fromAPI, fromAMQP}

func TestMessageWaitsForItsDeliveryTimeAcrossACrash(t *testing.T) {
	run(t, setsDelay, anyConsumer, func(b *broker) {
		q := b.queue("q", nil, "t")
		b.send(message{to: core.Topic("t"), delay: time.Minute}, "late")
		b.send(message{to: core.Topic("t"), delay: 10 * time.Second}, "soon")
		b.crash(10 * time.Second)
		c := b.consume(q)
		c.accept("soon")
		c.expectHeldBackFor(50 * time.Second)
		c.accept("late")
	})
}

func TestLaterOfTheMessagesAndTheQueuesDelayWins(t *testing.T) {
	run(t, setsDelay, oneConsumer, func(b *broker) {
		q := b.queue("q", nil)
		c := b.consume(q)
		for _, delay := range []time.Duration{5 * time.Second, 20 * time.Second} {
			b.set(q.path(), settings{"deliveryDelay": 10})
			b.send(message{to: core.Queue(q.name), delay: delay}, "m")
			b.set(q.path(), settings{"deliveryDelay": 0}) // for the marker
			c.expectHeldBackFor(max(delay, 10*time.Second))
			c.accept("m")
			b.awaitHeld(q, 0, 0)
		}
	})
}

func TestSubscriberWaitsForADeliveryTime(t *testing.T) {
	run(t, setsDelay, anySubscriber, func(b *broker) {
		c := b.bind(binding{filter: "t"})
		b.send(message{to: core.Topic("t"), delay: time.Minute}, "late")
		b.pass(time.Minute - time.Millisecond)
		b.publish("t", "marker")
		c.accept("marker")
		b.pass(time.Millisecond)
		c.accept("late")
	})
}

func TestBrowserDoesNotSeeAMessageBeforeItsDeliveryTime(t *testing.T) {
	run(t, setsDelay, clientConsumer, func(b *broker) {
		q := b.queue("q", nil)
		b.send(message{to: core.Queue(q.name), delay: time.Minute}, "late")
		b.enqueue(q, "now")
		b.bind(binding{from: q, browse: true}).receive("now")
		b.pass(time.Minute)
		b.bind(binding{from: q, browse: true}).receive("late")
	})
}

func TestMessageCanExpireBeforeItsDeliveryTime(t *testing.T) {
	run(t, setsDelay, oneConsumer, func(b *broker) {
		q := b.queue("q", settings{"respectTtlEnabled": true})
		b.consume(q)
		b.send(message{to: core.Queue(q.name), delay: time.Minute, lifetime: 5 * time.Second}, "never")
		b.expectExpiryIn(q, 5*time.Second)
	})
}
