package client_test

import (
	"errors"
	"strings"
	"testing"

	"sluice/protocols/smf/client"
)

func (s scene) session(c *client.Client) *client.Session {
	s.Helper()
	session, err := c.OpenSession(s.ctx)
	s.ok(err)
	return session
}

func TestSessionPublishesOnlyOnCommit(t *testing.T) {
	s := begin(t)
	observer := s.withQueue(client.EndpointOptions{})
	session := s.session(s.dial(client.Options{PublishWindow: 2}))
	s.enqueue(session, "dropped")
	s.ok(session.Rollback(s.ctx))
	s.enqueue(session, "a b c d e")
	s.holds(observer, s.name, "")
	s.ok(errors.Join(session.Commit(s.ctx), session.Commit(s.ctx)))
	s.enqueue(session, "abandoned")
	s.ok(session.Close(s.ctx))
	s.holds(observer, s.name, "a b c d e")
	s.fails(session.Commit(s.ctx), client.ErrClosed)
	s.fails(session.Publish(s.ctx, s.queued(nil)), client.ErrClosed)
	s.fails(errorOf(session.Consume(s.ctx, s.name, client.ConsumeOptions{})), client.ErrClosed)
}

func TestRolledBackMessagesComeAgainInOrder(t *testing.T) {
	s := begin(t)
	c := s.withQueue(client.EndpointOptions{})
	session := s.session(c)
	consumer := s.consume(session, s.name, client.ConsumeOptions{Window: 4})
	s.enqueue(c, "a b c d e f g h")
	for range 20 {
		s.fails(s.expect(consumer, "a b")[0].Ack(), client.ErrInvalid)
		s.ok(session.Rollback(s.ctx))

		s.expect(consumer, "a b c")
		s.ok(session.Publish(s.ctx, &client.Message{Destination: client.Queue(s.name + "-missing")}))
		s.fails(session.Commit(s.ctx), client.ErrRolledBack)
	}
	s.expect(consumer, "a b c d e")
	s.ok(session.Commit(s.ctx))
	s.expect(consumer, "f")
	s.enqueue(session, "lost-with-f")
	s.ok(consumer.Close(s.ctx))
	s.fails(session.Commit(s.ctx), client.ErrRolledBack)
	s.holds(c, s.name, "f g h")
}

func TestCommitTellsTheTruthWhenTheConnectionBreaks(t *testing.T) {
	s := begin(t)
	observer, p, opts := s.withQueue(client.EndpointOptions{}), s.proxy(shared), client.Options{}
	changes := watch(&opts)
	session, watcher := s.session(s.dial(opts, p.url())), s.consume(observer, s.name, client.ConsumeOptions{})

	s.enqueue(session, "landed")
	p.each(func(l *link) { l.deaf = true })
	s.fails(session.Commit(s.briefly()), client.ErrOutcomeUnknown)
	s.expect(watcher, "landed")
	p.cut()
	s.ok(session.Commit(s.ctx))

	s.enqueue(session, "unheard")
	p.each(func(l *link) { l.mute = true })
	s.fails(session.Commit(s.briefly()), client.ErrOutcomeUnknown)
	p.cut()
	s.fails(session.Commit(s.ctx), client.ErrRolledBack)

	s.enqueue(session, "first-half")
	p.cut()
	s.passes(changes, client.Reconnecting, client.Connected, client.Reconnecting, client.Connected, client.Reconnecting)
	s.enqueue(session, "second-half")
	s.fails(session.Commit(s.ctx), client.ErrRolledBack)

	s.enqueue(session, "last")
	s.ok(session.Commit(s.ctx))
	s.holds(observer, s.name, "landed last")
}

func TestTransactionsMoveEachMessageOnceThroughCuts(t *testing.T) {
	s := begin(t)
	const count, batch = 240, 3
	observer, p, output := s.withQueue(client.EndpointOptions{}), s.proxy(shared), client.Queue(s.name+"-out")
	s.ok(observer.CreateQueue(s.ctx, output.Name, client.EndpointOptions{}))
	for word := range strings.FieldsSeq(numbers(count)) {
		s.ok(errorOf(observer.PublishAsync(s.ctx, s.queued(word))))
	}
	session := s.session(s.dial(client.Options{}, p.url()))
	consumer := s.consume(session, s.name, client.ConsumeOptions{Window: 8})
	p.cutAtRandom(3, 6000)
	rolledBack := 0
	for moved := 0; moved < count; {
		for range batch {
			s.ok(session.Publish(s.ctx, &client.Message{Destination: output, Body: s.receive(consumer).Body}))
		}
		if err := session.Commit(s.ctx); err != nil {
			s.fails(err, client.ErrRolledBack)
			rolledBack++
		} else {
			moved += batch
		}
	}
	s.holds(observer, output.Name, numbers(count))
	s.holds(observer, s.name, "")
	if rolledBack == 0 {
		t.Error("no cut hit a transaction")
	}
}
