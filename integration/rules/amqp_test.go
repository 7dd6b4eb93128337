package rules_test

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/Azure/go-amqp"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
	"sluice/translate"
)

var (
	fromAMQP = &publisherDriver{name: "amqp", says: amqpConditions, connect: connectAMQP}
	toAMQP   = &consumerDriver{name: "amqp", says: amqpConditions, bind: bindAMQP}
)

var amqpConditions = vocabulary{
	core.DiskFull:            "amqp:resource-limit-exceeded",
	core.QueueFull:           "amqp:resource-limit-exceeded",
	core.LowPriority:         "amqp:resource-limit-exceeded",
	core.TooManyFlows:        "amqp:resource-limit-exceeded",
	core.MessageTooLarge:     "amqp:link:message-size-exceeded",
	core.QueueDisabled:       "amqp:not-allowed",
	core.QueueNotFound:       "amqp:not-found",
	core.NoSubscriptionMatch: "amqp:not-found",
	core.NotAuthorized:       "amqp:unauthorized-access",
	core.QueueChanged:        "amqp:link:detach-forced",
	core.AlreadyBound:        "amqp:resource-locked",
	core.RolledBack:          "amqp:transaction:rollback",
	core.InvalidSelector:     "amqp:invalid-field",
}

func amqpRefusal(err error) error {
	remote, _ := errors.AsType[*amqp.Error](err)
	if detached, ok := errors.AsType[*amqp.LinkError](err); ok {
		remote = detached.RemoteErr
	}
	if remote == nil {
		return err
	}
	return fmt.Errorf("%w: %s", refusal(remote.Condition), remote.Description)
}

type amqpClient struct {
	*amqp.Session
	conn   *amqp.Conn
	socket net.Conn
}

func dialAMQP(b *broker, username string) (c amqpClient) {
	var err error
	c.socket, err = net.Dial("tcp", b.address(config.AMQP))
	b.check(err)
	b.onStop(c.cut)
	opts := &amqp.ConnOptions{ContainerID: b.uniqueName(), SASLType: amqp.SASLTypeAnonymous()}
	if username != "" {
		opts.SASLType = amqp.SASLTypePlain(username, "")
	}
	c.conn, err = amqp.NewConn(b.ctx, c.socket, opts)
	b.check(err)
	c.Session, err = c.conn.NewSession(b.ctx, nil)
	b.check(err)
	return c
}

func (c amqpClient) cut() { _ = c.socket.Close() }

func connectAMQP(b *broker) publisher {
	sender, err := dialAMQP(b, "").NewSender(b.ctx, "", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeMixed.Ptr()})
	b.check(err)
	return func(m message) error {
		return amqpRefusal(sender.Send(b.ctx, encodeAMQP(m), &amqp.SendOptions{Settled: m.direct}))
	}
}

func encodeAMQP(m message) *amqp.Message {
	out := amqp.NewMessage([]byte(m.body))
	out.Header = &amqp.MessageHeader{Durable: !m.direct, Priority: core.DefaultPriority, TTL: m.lifetime}
	if m.priority != nil {
		out.Header.Priority = *m.priority
	}
	out.Properties = &amqp.MessageProperties{To: new(translate.FormatAddress(m.to))}
	out.ApplicationProperties = map[string]any{}
	for name, value := range m.properties {
		if name == partitionKey {
			out.Properties.GroupID = &value
		} else {
			out.ApplicationProperties[name] = value
		}
	}
	if m.delay != 0 {
		out.Annotations = amqp.Annotations{"x-opt-delivery-delay": m.delay.Milliseconds()}
	}
	return out
}

func amqpSource(to binding) (address string, opts *amqp.ReceiverOptions) {
	address, opts = to.from.name, &amqp.ReceiverOptions{Credit: -1, DynamicAddress: to.temporary}
	if to.filter != "" {
		address = "topic://" + to.filter
	}
	if to.from.kind == config.TopicEndpoint {
		opts.Name, opts.SourceDurability, opts.SourceExpiryPolicy = to.from.name, amqp.DurabilityUnsettledState, amqp.ExpiryPolicyNever
	}
	if to.sharedName != "" {
		opts.Name, opts.SourceCapabilities = to.sharedName+"|global", []string{"shared", "global"}
	}
	if to.selector != "" {
		opts.Filters = []amqp.LinkFilter{amqp.NewSelectorFilter(to.selector)}
	}
	if to.browse {
		opts.SourceDistributionMode = amqp.SourceDistributionModeCopy
	}
	return address, opts
}

func bindAMQP(b *broker, to binding) (*consumer, error) {
	client, c := dialAMQP(b, to.username), newConsumer(b, to)
	address, opts := amqpSource(to)
	receiver, err := client.NewReceiver(b.ctx, address, opts)
	if err != nil {
		return nil, amqpRefusal(err)
	}
	if to.temporary {
		c.from = queue(strings.TrimPrefix(receiver.Address(), translate.QueuePrefix))
	}
	c.cut = client.cut
	c.unbind = func() { b.check(receiver.Close(b.ctx)) }
	c.goodbye = func() { b.check(client.conn.Close()) }
	b.check(receiver.IssueCredit(uint32(to.window)))
	go func() {
		for {
			in, err := receiver.Receive(b.ctx, nil)
			if err != nil {
				c.ended <- amqpRefusal(err)
				return
			}
			d := describeAMQP(in)
			d.settle = func(outcome router.Outcome) {
				b.check(settleAMQP(b, receiver, in, outcome))
				b.check(receiver.IssueCredit(1))
			}
			c.arrivals <- d
		}
	}()
	return c, nil
}

func settleAMQP(b *broker, receiver *amqp.Receiver, in *amqp.Message, outcome router.Outcome) error {
	switch outcome {
	case router.Failed:
		return receiver.ModifyMessage(b.ctx, in, &amqp.ModifyMessageOptions{DeliveryFailed: true})
	case router.Rejected:
		return receiver.RejectMessage(b.ctx, in, nil)
	}
	return receiver.AcceptMessage(b.ctx, in)
}

func describeAMQP(in *amqp.Message) delivery {
	d := delivery{message: message{body: string(in.GetData()), properties: map[string]string{}}}
	if in.Header != nil {
		d.lifetime, d.redelivered = in.Header.TTL, in.Header.DeliveryCount > 0
	}
	if p := in.Properties; p != nil && p.To != nil {
		d.to = translate.ParseAddress(*p.To, translate.UnspecifiedNode, translate.UnspecifiedNode)
	}
	for name, value := range in.ApplicationProperties {
		d.properties[name] = fmt.Sprint(value)
	}
	d.deadReason, _ = in.Annotations["x-opt-sluice-dead-reason"].(string)
	d.deadFrom, _ = in.Annotations["x-opt-sluice-dead-endpoint"].(string)
	return d
}
