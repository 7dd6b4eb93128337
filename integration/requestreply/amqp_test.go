package requestreply_test

import (
	"fmt"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"sluice/integration/harness"
)

// amqpClient sends through the anonymous relay.
type amqpClient struct {
	*route
	session *amqp.Session
	relay   *amqp.Sender
}

func dialAMQP(r *route) amqpClient {
	conn, err := amqp.Dial(r.ctx, "amqp://"+r.AMQP, nil)
	harness.Check(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(r.ctx, nil)
	harness.Check(r.t, err)
	relay, err := session.NewSender(r.ctx, "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeMixed.Ptr()})
	harness.Check(r.t, err)
	return amqpClient{r, session, relay}
}

func (c amqpClient) send(m *amqp.Message) error {
	m.Header = &amqp.MessageHeader{Durable: c.guaranteed, Priority: 4}
	return c.relay.Send(c.ctx, m, &amqp.SendOptions{Settled: !c.guaranteed})
}

// receive returns the source's address.
func (c amqpClient) receive(source string, options amqp.ReceiverOptions, handle func(*amqp.Message)) string {
	options.Credit = 100
	receiver, err := c.session.NewReceiver(c.ctx, source, &options)
	harness.Check(c.t, err)
	go func() {
		for {
			m, err := receiver.Receive(c.ctx, nil)
			if err != nil {
				return
			}
			handle(m)
			_ = receiver.AcceptMessage(c.ctx, m) // if this fails, so does the next Receive
		}
	}()
	return receiver.Address()
}

func amqpID(id string) any {
	switch {
	case id == "":
		return nil
	case utf8.ValidString(id):
		return id
	}
	return []byte(id)
}

func textOf(value any) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf("%s", value)
}

func bodyOf(m *amqp.Message) string { return string(m.GetData()) + textOf(m.Value) }

func (r *route) amqpAddress() *string {
	if r.toQueue {
		return new("queue://" + r.name)
	}
	return new("topic://" + r.name)
}

func askOverAMQP(r *route) func(question) (answer, error) {
	var replies pending
	c := dialAMQP(r)
	replyTo := c.receive("", amqp.ReceiverOptions{DynamicAddress: true}, func(m *amqp.Message) {
		replies.deliver(answer{bodyOf(m), textOf(m.Properties.CorrelationID), textOf(m.ApplicationProperties[answeredBy])})
	})
	return func(q question) (answer, error) {
		return replies.ask(r.ctx, q, func() error {
			return c.send(&amqp.Message{Data: [][]byte{[]byte(q.body)}, Properties: &amqp.MessageProperties{
				To: r.amqpAddress(), ReplyTo: &replyTo, MessageID: amqpID(q.messageID), CorrelationID: amqpID(q.correlation),
			}})
		})
	}
}

func answerOverAMQP(r *route) {
	source, options := r.name, amqp.ReceiverOptions{}
	if r.guaranteed {
		r.CreateQueue(r.name, nil, r.name)
	} else {
		source, options.RequestedSenderSettleMode = "topic://"+r.name, amqp.SenderSettleModeSettled.Ptr()
	}
	c := dialAMQP(r)
	c.receive(source, options, func(m *amqp.Message) {
		p := &amqp.MessageProperties{To: m.Properties.ReplyTo, CorrelationID: m.Properties.CorrelationID}
		if p.To == nil {
			p.To = new(inboxIn(bodyOf(m)))
		}
		if p.CorrelationID == nil {
			p.CorrelationID = m.Properties.MessageID
		}
		// A failure shows as a missing reply.
		_ = c.send(&amqp.Message{Value: "re: " + bodyOf(m), Properties: p, ApplicationProperties: map[string]any{answeredBy: "AMQP"}})
	})
}
