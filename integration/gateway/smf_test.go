package gateway_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"sluice/core"
	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

const smfQueuePrefix = "#P2P/QUE/"

func dialSMF(t *testing.T, b *harness.Broker) *client.Client {
	c, err := client.Dial(patient(t), client.Options{ReconnectFor: -1}, "smf://"+b.SMF)
	harness.Check(t, err)
	ctx := patient(t)
	t.Cleanup(func() { _ = c.Close(ctx) })
	return c
}

func smfDestination(name string) client.Destination {
	if queue, is := strings.CutPrefix(name, smfQueuePrefix); is {
		return client.Queue(queue)
	}
	return client.Topic(name)
}

func fromSMF(t *testing.T, b *harness.Broker, qos int) publisher {
	c, ctx := dialSMF(t, b), patient(t)
	return func(m message) error {
		out := &client.Message{
			Destination: smfDestination(m.topic), Body: []byte(m.payload), Mode: []client.DeliveryMode{client.Direct, client.Persistent}[qos],
			ContentType: m.contentType, CorrelationID: m.correlation, TTL: m.lifetime,
		}
		if m.text {
			out.Body = m.payload
		}
		if m.replyTo != "" {
			out.ReplyTo = smfDestination(m.replyTo)
		}
		if m.property != "" {
			out.Properties = client.Map{{Key: "orderKey", Value: m.property}}
		}
		return c.Publish(ctx, out)
	}
}

func receiveSMF(t *testing.T, receive func(context.Context) (*client.Delivery, error)) <-chan message {
	ctx, arrivals := patient(t), make(chan message, 1000)
	go func() {
		for {
			in, err := receive(ctx)
			if err != nil || in.Ack() != nil {
				return
			}
			m := message{
				topic: in.Destination.Name, payload: string(in.Bytes()), contentType: in.ContentType, correlation: in.CorrelationID,
				replyTo: in.ReplyTo.Name, lifetime: in.TTL, id: in.MessageID,
			}
			if _, m.text = in.Body.(string); in.Mode == client.Persistent {
				m.qos = 1
			}
			if in.ReplyTo.Kind == core.ToQueue {
				m.replyTo = smfQueuePrefix + m.replyTo
			}
			for _, p := range in.Properties {
				if p.Key == "orderKey" {
					m.property = textOf(p.Value)
				}
			}
			arrivals <- m
		}
	}()
	return arrivals
}

func toSMFTopic(t *testing.T, b *harness.Broker, _ int, filter string) <-chan message {
	s, err := dialSMF(t, b).Subscribe(patient(t), client.SubscribeOptions{}, wildcard(filter, ">"))
	harness.Check(t, err)
	return receiveSMF(t, s.Receive)
}

func toSMFQueue(t *testing.T, b *harness.Broker, _ int, filter string) <-chan message {
	queue := uniqueName()
	b.CreateQueue(queue, nil, wildcard(filter, ">"))
	return consumeSMF(t, b, queue)
}

func consumeSMF(t *testing.T, b *harness.Broker, queue string) <-chan message {
	k, err := dialSMF(t, b).Consume(patient(t), queue, client.ConsumeOptions{})
	harness.Check(t, err)
	return receiveSMF(t, k.Receive)
}

// sendSMF and sinkSMF leave it to the client to reconnect.
func sendSMF(ctx context.Context, b *harness.Broker, s *source) error {
	c, err := client.Dial(ctx, client.Options{MaxReconnectDelay: 20 * time.Millisecond}, "smf://"+b.SMF)
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	for n, more := s.next(); more; n, more = s.next() {
		m := &client.Message{Destination: client.Topic(loadTopic), Body: []byte(s.payload(n)), Mode: client.Persistent}
		if err := c.Publish(ctx, m); err != nil {
			return err
		}
		s.acknowledged(n)
	}
	return nil
}

func sinkSMF(ctx context.Context, b *harness.Broker, queue string, k *sink) error {
	c, err := client.Dial(ctx, client.Options{MaxReconnectDelay: 20 * time.Millisecond}, "smf://"+b.SMF)
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	consumer, err := c.Consume(ctx, queue, client.ConsumeOptions{Window: window})
	for err == nil {
		var d *client.Delivery
		if d, err = consumer.Receive(ctx); err == nil {
			k.saw(string(d.Bytes()))
			_ = d.Ack() // a stale one comes again
		}
	}
	return err
}
