package traffic

import (
	"context"
	"fmt"

	"github.com/Azure/go-amqp"
)

func withAMQP(ctx context.Context, to *hosts, use func(*amqp.Session) error) func() error {
	return func() error {
		opening, cancel := context.WithTimeout(ctx, silence)
		defer cancel()
		conn, err := amqp.Dial(opening, "amqp://"+to.next(), &amqp.ConnOptions{IdleTimeout: silence, WriteTimeout: silence})
		if err != nil {
			return err
		}
		defer conn.Close()
		session, err := conn.NewSession(opening, nil)
		if err != nil {
			return err
		}
		to.served = true
		return use(session)
	}
}

func durable(payload []byte) *amqp.Message {
	return &amqp.Message{Header: &amqp.MessageHeader{Durable: true, Priority: 4}, Data: [][]byte{payload}}
}

func accepted(ctx context.Context, receipt amqp.SendReceipt) error {
	state, err := receipt.Wait(ctx)
	if _, ok := state.(*amqp.StateAccepted); !ok && err == nil {
		return fmt.Errorf("%w: the outcome is %+v", errBroken, state)
	}
	return err
}

func sendAMQP(p *publisher, to *hosts) func() error {
	return withAMQP(p.ctx, to, func(session *amqp.Session) error {
		sender, err := session.NewSender(p.ctx, "topic://"+topic, nil)
		if err != nil {
			return err
		}
		return p.pipeline(func(m message) (func() error, error) {
			receipt, err := sender.SendWithReceipt(p.ctx, durable(m.payload), nil)
			return func() error { return accepted(p.ctx, receipt) }, err
		})
	})
}

func (c *consumer) consumeAMQP(to *hosts) {
	c.keep(&c.background, c.name, withAMQP(c.ctx, to, func(session *amqp.Session) error {
		receiver, err := session.NewReceiver(c.ctx, c.name, &amqp.ReceiverOptions{Credit: 8 * window})
		for err == nil {
			var m *amqp.Message
			if m, err = receiver.Receive(c.ctx, nil); err == nil {
				c.saw(m.GetData(), "", m.Header == nil || !m.Header.FirstAcquirer)
				err = receiver.AcceptMessage(c.ctx, m)
			}
		}
		return err
	}))
}
