package traffic

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice/integration/torture/history"
	"sluice/protocols/smf/client"
)

// withSMF runs one client, which reconnects by itself. So once it has logged in,
// nothing explains an error but a lost connection during the call that made a flow.
func (r *Run) withSMF(to *hosts, use func(*client.Client) error) func() error {
	var urls []string
	for _, address := range to.addresses {
		urls = append(urls, "smf://"+address)
	}
	return func() error {
		c, err := client.Dial(r.ctx, client.Options{MaxReconnectDelay: 20 * time.Millisecond, ConnectTimeout: silence, KeepAlive: silence / 3}, urls...)
		if err != nil {
			return err
		}
		defer func() {
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			defer cancel()
			_ = c.Close(ctx)
		}()
		if err = use(c); err != nil && !errors.Is(err, client.ErrDisconnected) {
			err = fmt.Errorf("%w: %w", errBroken, err)
		}
		return err
	}
}

func persistent(to client.Destination, payload []byte) *client.Message {
	return &client.Message{Destination: to, Mode: client.Persistent, Body: payload}
}

func sendSMF(p *publisher, to *hosts) func() error {
	return p.withSMF(to, func(c *client.Client) error {
		return p.pipeline(func(m message) (func() error, error) {
			receipt, err := c.PublishAsync(p.ctx, persistent(client.Topic(topic), m.payload))
			return func() error { return receipt.Wait(p.ctx) }, err
		})
	})
}

// conclude commits a transaction, or rolls one in eight back. It returns the verdict,
// which is empty if the broker no longer knows.
func (r *Run) conclude(s *client.Session, choice uint32) (history.Kind, error) {
	if choice%8 == 0 {
		return history.Refuse, s.Rollback(r.ctx)
	}
	switch err := s.Commit(r.ctx); {
	case errors.Is(err, client.ErrRolledBack):
		return history.Refuse, nil
	case errors.Is(err, client.ErrOutcomeUnknown):
		return "", nil
	case err != nil:
		return "", err
	}
	return history.Ack, nil
}

func sendTransactions(p *publisher, to *hosts) func() error {
	return p.withSMF(to, func(c *client.Client) error {
		session, err := c.OpenSession(p.ctx)
		for err == nil {
			var sent []message
			for transaction, size := p.last+1, 2+p.rng.IntN(4); len(sent) < size; {
				m, more := p.next()
				if !more {
					return nil
				}
				e := m.event(history.Send)
				e.Transaction = transaction
				p.Record(e)
				if err := session.Publish(p.ctx, persistent(client.Topic(topic), m.payload)); err != nil {
					return err
				}
				sent = append(sent, m)
			}
			var verdict history.Kind
			if verdict, err = p.conclude(session, p.rng.Uint32()); verdict != "" {
				for _, m := range sent {
					p.Record(m.event(verdict))
				}
			}
		}
		return err
	})
}

// move takes messages from one queue and sends them to another, in transactions. It
// records nothing: half of one shows as a loss or a duplicate in the second queue.
func (r *Run) move(from, to string) {
	random := r.Random(from)
	r.keep(&r.background, from, r.withSMF(r.reach(from, smfPort), func(c *client.Client) error {
		session, err := c.OpenSession(r.ctx)
		if err != nil {
			return err
		}
		source, err := session.Consume(r.ctx, from, client.ConsumeOptions{Window: 4 * window})
		for err == nil {
			ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
			for left := 1 + random.IntN(4*window); left > 0 && err == nil && ctx.Err() == nil; left-- {
				var d *client.Delivery
				if d, err = source.Receive(ctx); err == nil {
					err = session.Publish(r.ctx, persistent(client.Queue(to), d.Bytes()))
				}
			}
			if cancel(); err == nil || errors.Is(err, context.DeadlineExceeded) {
				_, err = r.conclude(session, random.Uint32())
			}
		}
		return err
	}))
}

// consumeSMF takes the queue of the consumer's name. If that is to be exact, because
// nothing will go wrong any more, no mark excuses a repeat.
func (c *consumer) consumeSMF(to *hosts, exact bool) {
	c.keep(&c.background, c.name, c.withSMF(to, func(conn *client.Client) error {
		queue, err := conn.Consume(c.ctx, c.name, client.ConsumeOptions{Window: 8 * window})
		for err == nil {
			var d *client.Delivery
			if d, err = queue.Receive(c.ctx); err == nil {
				c.saw(d.Bytes(), fmt.Sprint(d.SpoolID), d.Redelivered && !exact)
				if err = d.Ack(); errors.Is(err, client.ErrStale) {
					err = nil
				}
			}
		}
		return err
	}))
}
