package client_test

import (
	"errors"
	"strings"
	"testing"

	"sluice/protocols/smf/client"
)

func TestEachPipelinedMessageHasItsOwnOutcome(t *testing.T) {
	s := begin(t)
	observer, c := s.withQueue(client.EndpointOptions{MaxMessageBytes: 100}), s.dial(client.Options{PublishWindow: 4})
	var receipts []*client.Receipt
	var wants []error
	for word := range strings.FieldsSeq(numbers(10)) {
		missing := &client.Message{Destination: client.Queue(s.name + "-missing"), Mode: client.NonPersistent}
		for _, m := range []*client.Message{s.queued(word), missing, s.queued(make([]byte, 200)), s.direct("", nil)} {
			receipt, err := c.PublishAsync(s.ctx, m)
			s.ok(err)
			receipts = append(receipts, receipt)
		}
		wants = append(wants, nil, client.ErrNotFound, client.ErrTooLarge, nil)
	}
	for i, receipt := range receipts {
		next(s, receipt.Done())
		s.fails(receipt.Wait(s.ctx), wants[i])
	}
	s.holds(observer, s.name, numbers(10))
}

func TestOutcomesDoWhatTheySay(t *testing.T) {
	s := begin(t)
	b := s.broker(t.TempDir()) // it alone has a dead message queue
	c := s.withQueue(client.EndpointOptions{}, s.proxy(b).url())
	s.ok(c.CreateQueue(s.ctx, "#DEAD_MSG_QUEUE", client.EndpointOptions{}))
	m := s.queued("m")
	m.DMQEligible = true
	s.ok(c.Publish(s.ctx, m))
	consumer := s.consume(c, s.name, client.ConsumeOptions{})

	first := s.receive(consumer)
	s.ok(errors.Join(first.Release(), first.Ack()))
	released := s.receive(consumer)
	s.ok(released.Fail())
	failed := s.receive(consumer)
	s.ok(failed.Reject())
	if first.Redelivered || first.DeliveryCount != 1 || released.DeliveryCount != 1 || !failed.Redelivered || failed.DeliveryCount != 2 ||
		first.SpoolID == 0 || failed.SpoolID != first.SpoolID {
		t.Errorf("the deliveries were\n%+v\n%+v\n%+v", first, released, failed)
	}
	dead := s.expect(s.consume(c, "#DEAD_MSG_QUEUE", client.ConsumeOptions{}), "m")[0]
	if dead.DeadReason != "rejected by consumer" || dead.DeadFrom != s.name {
		t.Errorf("it died of %q in %q", dead.DeadReason, dead.DeadFrom)
	}

	s.enqueue(c, "a b c d")
	all := s.expect(consumer, "a b c d")
	s.ok(errors.Join(all[3].Ack(), all[0].Ack(), all[1].Ack(), consumer.Close(s.ctx)))
	s.fails(all[2].Ack(), client.ErrStale)
	s.holds(c, s.name, "c")
}

func TestWindowBoundsWhatAConsumerHolds(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{NonExclusive: true})
	s.enqueue(c, "a b c d")
	slow := s.consume(c, s.name, client.ConsumeOptions{Window: 1})
	s.expect(slow, "a")
	s.expect(slow, "b")
	// It holds c at most, so d comes here, perhaps after c.
	wide := s.consume(c, s.name, client.ConsumeOptions{Window: 1000})
	for s.receive(wide).Body != "d" {
		s.ok(s.ctx.Err())
	}
}

func TestPausedConsumerIsSentNothing(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{NonExclusive: true})
	first, second := s.consume(c, s.name, client.ConsumeOptions{Paused: true}), s.consume(c, s.name, client.ConsumeOptions{})
	s.enqueue(c, "a b c")
	s.expect(second, "a b c")
	second.Pause()
	first.Resume()
	s.ok(c.Flush(s.ctx))
	s.enqueue(c, "d e f")
	s.expect(first, "d e f")
}

func TestStandbyIsToldWhenItBecomesActive(t *testing.T) {
	s := begin(t)
	c, changes := s.withQueue(client.EndpointOptions{}), make(chan bool, 2)
	first := s.consume(c, s.name, client.ConsumeOptions{})
	standby := s.consume(c, s.name, client.ConsumeOptions{OnActive: func(active bool) { changes <- active }})
	if !first.Active() || standby.Active() {
		t.Fatalf("active: %v and %v", first.Active(), standby.Active())
	}
	s.ok(first.Close(s.ctx))
	if !next(s, changes) || !standby.Active() {
		t.Fatal("the standby did not become active")
	}
	s.ok(c.DeleteQueue(s.ctx, s.name))
	s.fails(errorOf(standby.Receive(s.ctx)), client.ErrNotFound)
	if next(s, changes) {
		t.Fatal("it is active without a queue")
	}
}

func TestSelectorsAndBrowsers(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{})
	for i, word := range strings.Fields("a b c d") {
		m := s.queued(word)
		m.Properties.Set("n", i)
		s.ok(c.Publish(s.ctx, m))
	}
	_, err := c.Consume(s.ctx, s.name, client.ConsumeOptions{Selector: "n >"})
	if e, _ := errors.AsType[*client.Error](err); e == nil || e.Detail == "" || !errors.Is(err, client.ErrInvalid) {
		t.Fatalf("a bad selector gave %v", err)
	}
	browser, err := c.Browse(s.ctx, s.name, client.BrowseOptions{Selector: "n > 0", Window: 1})
	s.ok(err)
	browsed := s.expect(browser, "b c d")
	s.fails(browsed[0].Ack(), client.ErrInvalid)
	s.ok(errors.Join(browser.Delete(browsed[1]), browser.Close(s.ctx)))
	s.holds(c, s.name, "a b d")
	s.fails(browser.Delete(s.expect(s.consume(c, s.name, client.ConsumeOptions{Selector: "n = 3"}), "d")[0]), client.ErrInvalid)
}

func TestEndpointsAndTheirSubscriptions(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{QuotaMB: 1})
	publish := func(suffix string, body any) error {
		return c.Publish(s.ctx, &client.Message{Destination: client.Topic(s.name + suffix), Mode: client.Persistent, Body: body})
	}
	s.fails(c.CreateQueue(s.ctx, s.name, client.EndpointOptions{}), client.ErrExists)
	s.fails(c.CreateQueue(s.ctx, "x", client.EndpointOptions{MaxRedeliveries: 256}), client.ErrInvalid)
	s.fails(c.SubscribeQueue(s.ctx, s.name, strings.Repeat("x", 255)), client.ErrInvalid)
	s.fails(errorOf(c.Consume(s.ctx, s.name+"-missing", client.ConsumeOptions{})), client.ErrNotFound)
	s.fails(errorOf(c.Consume(s.ctx, s.name, client.ConsumeOptions{Selector: strings.Repeat(" ", 2<<20)})), client.ErrInvalid)

	s.ok(errors.Join(c.SubscribeQueue(s.ctx, s.name, s.name+"/>"), c.SubscribeQueue(s.ctx, s.name, "!"+s.name+"/not")))
	s.fails(c.SubscribeQueue(s.ctx, s.name, s.name+"/>"), client.ErrExists)
	s.ok(errors.Join(publish("/a", "kept"), publish("/not", "excepted")))
	s.fails(publish("/a", make([]byte, 2<<20)), client.ErrOverQuota)
	s.ok(errors.Join(c.UnsubscribeQueue(s.ctx, s.name, s.name+"/>"), publish("/a", "late")))
	s.fails(c.UnsubscribeQueue(s.ctx, s.name, s.name+"/>"), client.ErrNotFound)
	s.holds(c, s.name, "kept")

	s.ok(c.CreateTopicEndpoint(s.ctx, s.name, client.EndpointOptions{}))
	topic := client.ConsumeOptions{Topic: s.name + "/te"}
	consumer := s.consume(c, s.name, topic)
	s.fails(errorOf(c.Consume(s.ctx, s.name, topic)), client.ErrEndpointBusy)
	s.ok(errors.Join(consumer.Close(s.ctx), publish("/te", "away")))
	consumer = s.consume(c, s.name, topic)
	s.expect(consumer, "away")
	s.ok(errors.Join(consumer.Close(s.ctx), c.UnsubscribeTopicEndpoint(s.ctx, s.name), publish("/te", "unheard")))
	consumer = s.consume(c, s.name, topic)
	s.ok(publish("/te", "back"))
	s.expect(consumer, "back")
	s.ok(errors.Join(consumer.Close(s.ctx), c.DeleteTopicEndpoint(s.ctx, s.name)))
	s.fails(c.DeleteTopicEndpoint(s.ctx, s.name), client.ErrNotFound)

	temporary := s.consume(c, "", client.ConsumeOptions{Temporary: true})
	m := &client.Message{Destination: client.Queue(temporary.Name()), Mode: client.Persistent, Body: "brief"}
	s.ok(c.Publish(s.ctx, m))
	if got := s.expect(temporary, "brief")[0].Destination; got != m.Destination {
		t.Errorf("it came to %v", got)
	}
	s.ok(temporary.Close(s.ctx))
	s.fails(c.Publish(s.ctx, m), client.ErrNotFound)
}
