package client_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/protocols/smf/client"
)

func TestCutsAndRestartsNeitherLoseNorRepeatAPublish(t *testing.T) {
	s := begin(t)
	const count = 2000
	dir := t.TempDir()
	b := s.broker(dir)
	p := s.proxy(b)
	c := s.withQueue(client.EndpointOptions{}, p.url())
	p.cutAtRandom(1, 20_000)
	var stored, refused []*client.Receipt
	send := func(to *[]*client.Receipt, m *client.Message) {
		receipt, err := c.PublishAsync(s.ctx, m)
		s.ok(err)
		*to = append(*to, receipt)
	}
	for i := range count {
		if send(&stored, s.queued(strconv.Itoa(i))); i%37 == 0 {
			send(&refused, &client.Message{Destination: client.Queue("missing"), Mode: client.Persistent})
		}
		if i%700 == 699 {
			p.stop()
			s.ok(b.Shutdown(s.ctx))
			b = s.broker(dir)
			p.start(b)
		}
	}
	s.ok(c.Close(s.ctx))
	for _, receipt := range stored {
		s.ok(receipt.Wait(s.ctx))
	}
	for _, receipt := range refused {
		s.fails(receipt.Wait(s.ctx), client.ErrNotFound)
	}
	s.holds(s.dial(client.Options{}, s.proxy(b).url()), s.name, numbers(count))
	if n := p.connections(); n < 8 {
		t.Errorf("only %d connections were made", n)
	}
}

func TestConsumerMissesNothingThroughCuts(t *testing.T) {
	s := begin(t)
	const count = 600
	source, p := s.withQueue(client.EndpointOptions{}), s.proxy(shared)
	for word := range strings.FieldsSeq(numbers(count)) {
		s.ok(errorOf(source.PublishAsync(s.ctx, s.queued(word))))
	}
	consumer := s.consume(s.dial(client.Options{}, p.url()), s.name, client.ConsumeOptions{Window: 16})
	p.cutAtRandom(2, 12_000)
	for want := 0; want < count; {
		d := s.receive(consumer)
		switch n, _ := strconv.Atoi(d.Body.(string)); {
		case n == want:
			want++
		case n > want || !d.Redelivered:
			t.Fatalf("received %d in place of %d, redelivered: %v", n, want, d.Redelivered)
		}
		if err := d.Ack(); err != nil {
			s.fails(err, client.ErrStale)
		}
	}
}

func TestAckForTheOldConnectionIsDiscarded(t *testing.T) {
	s := begin(t)
	observer, p, opts := s.withQueue(client.EndpointOptions{}), s.proxy(shared), client.Options{}
	changes := watch(&opts)
	consumer := s.consume(s.dial(opts, p.url()), s.name, client.ConsumeOptions{})
	s.enqueue(observer, "a b")
	old := s.expect(consumer, "a")[0]
	p.cut()
	s.passes(changes, client.Reconnecting, client.Connected)
	again := s.expect(consumer, "a b")
	s.fails(old.Ack(), client.ErrStale)
	s.ok(errors.Join(again[1].Ack(), consumer.Close(s.ctx)))
	s.holds(observer, s.name, "a")
}

func TestFailoverRebuildsEverythingOnABrokerThatKnowsNothing(t *testing.T) {
	s := begin(t)
	first, second, opts := s.proxy(shared), s.proxy(s.broker(t.TempDir())), client.Options{}
	changes, other := watch(&opts), s.withQueue(client.EndpointOptions{}, second.url())
	c := s.dial(opts, first.url(), second.url())
	s.ok(errors.Join(c.CreateQueue(s.ctx, s.name, client.EndpointOptions{}), c.CreateQueue(s.ctx, s.name+"-only", client.EndpointOptions{})))
	sub, orphan := s.subscribe(c, client.SubscribeOptions{}, s.name), s.consume(c, s.name+"-only", client.ConsumeOptions{})
	queue := s.consume(c, "", client.ConsumeOptions{Temporary: true})
	endpoint := s.consume(c, "", client.ConsumeOptions{Temporary: true, Topic: s.name})
	s.ok(errors.Join(c.SubscribeQueue(s.ctx, queue.Name(), s.name+"/gone"), c.SubscribeQueue(s.ctx, queue.Name(), s.name)))
	s.ok(c.UnsubscribeQueue(s.ctx, queue.Name(), s.name+"/gone"))
	session := s.session(c)
	s.enqueue(c, "acknowledged")

	first.each(func(l *link) { l.mute = true })
	receipt, err := c.PublishAsync(s.ctx, s.queued("resent"))
	s.ok(errors.Join(err, c.Publish(s.ctx, s.direct("", "lost"))))
	s.fails(session.Commit(s.briefly()), client.ErrOutcomeUnknown)
	first.stop()
	s.passes(changes, client.Reconnecting, client.Connected)

	s.fails(c.Flush(s.ctx), client.ErrDisconnected)
	s.ok(receipt.Wait(s.ctx))
	s.fails(session.Commit(s.ctx), client.ErrOutcomeUnknown)
	s.enqueue(session, "transacted")
	s.ok(session.Commit(s.ctx))
	s.holds(other, s.name, "resent transacted")
	s.ok(errors.Join(other.Publish(s.ctx, s.direct("/gone", "unwanted")), other.Publish(s.ctx, s.direct("", "hello"))))
	for _, from := range []receiver{sub, queue, endpoint} {
		s.expect(from, "hello")
	}
	s.fails(errorOf(orphan.Receive(s.ctx)), client.ErrNotFound)
}

// briefly returns a context for a call that cannot be answered.
func (s scene) briefly() context.Context {
	ctx, cancel := context.WithTimeout(s.ctx, 300*time.Millisecond)
	s.Cleanup(cancel)
	return ctx
}

func TestRestoringWaitsForTheBrokerToDropTheOldConnection(t *testing.T) {
	for _, named := range []bool{true, false} {
		t.Run("named="+strconv.FormatBool(named), func(t *testing.T) {
			s := begin(t)
			p, opts := s.proxy(shared), client.Options{}
			if named {
				opts.Name = s.name
			}
			changes := watch(&opts)
			c := s.dial(opts, p.url())
			inbox, queue := c.Inbox(), s.consume(c, "", client.ConsumeOptions{Temporary: true})
			s.ok(c.SubscribeQueue(s.ctx, queue.Name(), s.name))
			s.ok(c.Publish(s.ctx, &client.Message{Destination: client.Topic(s.name), Mode: client.Persistent, Body: "kept"}))

			var old *link
			p.each(func(l *link) { old, l.lingers = l, true })
			old.client.Close()
			s.passes(changes, client.Reconnecting)
			if named {
				s.fails(errorOf(c.OpenSession(s.briefly())), context.DeadlineExceeded)
			} else {
				s.passes(changes, client.Connected)
			}
			old.broker.Close()
			s.expect(queue, "kept")
			if (c.Inbox() == inbox) != named {
				t.Errorf("the inbox went from %s to %s", inbox, c.Inbox())
			}
		})
	}
}

func TestSilentBrokerIsGivenUp(t *testing.T) {
	s := begin(t)
	p, causes := s.proxy(shared), make(chan error, 100)
	s.dial(client.Options{KeepAlive: 200 * time.Millisecond, OnState: func(_ client.State, cause error) { causes <- cause }}, p.url())
	p.each(func(l *link) { l.deaf, l.lingers = true, true })
	cause := next(s, causes)
	if s.fails(cause, client.ErrDisconnected); !strings.Contains(cause.Error(), "keep-alives") {
		t.Errorf("the cause is %v", cause)
	}
	s.ok(next(s, causes))
}

func TestGivingUpEndsEverythingWithTheCause(t *testing.T) {
	for _, limit := range []time.Duration{-1, 50 * time.Millisecond} {
		t.Run(limit.String(), func(t *testing.T) {
			s := begin(t)
			p := s.proxy(shared)
			s.withQueue(client.EndpointOptions{})
			c := s.dial(client.Options{ReconnectFor: limit}, p.url())
			sub, consumer := s.subscribe(c, client.SubscribeOptions{}, s.name), s.consume(c, s.name, client.ConsumeOptions{})
			s.enqueue(c, "first")
			p.each(func(l *link) { l.mute = true })
			receipt, err := c.PublishAsync(s.ctx, s.queued("second"))
			s.ok(err)
			p.stop()
			s.fails(receipt.Wait(s.ctx), client.ErrOutcomeUnknown)
			for _, err := range []error{c.Err(), errorOf(sub.Receive(s.ctx)), errorOf(consumer.Receive(s.ctx)), c.Publish(s.ctx, s.queued(nil))} {
				s.fails(err, client.ErrClosed)
				s.fails(err, client.ErrDisconnected)
			}
		})
	}
}

func TestCloseDoesNotOutwaitItsContextOrACallback(t *testing.T) {
	s := begin(t)
	p, closed, clients := s.proxy(shared), make(chan error, 1), make(chan *client.Client, 1)
	s.withQueue(client.EndpointOptions{})
	c := s.dial(client.Options{OnState: func(state client.State, _ error) {
		if state == client.Reconnecting {
			closed <- (<-clients).Close(s.briefly())
		}
	}}, p.url())
	clients <- c
	s.enqueue(c, "first")
	p.each(func(l *link) { l.mute = true })
	receipt, err := c.PublishAsync(s.ctx, s.queued("second"))
	s.ok(err)
	p.stop()
	s.fails(next(s, closed), client.ErrOutcomeUnknown)
	s.fails(receipt.Wait(s.ctx), client.ErrOutcomeUnknown)
}
