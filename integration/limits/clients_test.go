package limits_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"testing"

	goamqp "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
	"sluice/protocols/smf/client"
)

// message is a guaranteed one. Each of its properties has that value.
type message struct {
	topic      string
	payload    []byte
	properties int
	value      string
	retain     bool
}

func told(err error) string {
	if err == nil {
		return ""
	} else if refusal, ok := errors.AsType[*client.Error](err); ok {
		return fmt.Sprint(refusal.Code, " ", refusal.Text, " ", refusal.Detail)
	}
	return err.Error()
}

// publisher connects with a real client, and returns what publishes and waits for the answer.
func (v *tenant) publisher(t *testing.T, p protocol) func(context.Context, message) string {
	t.Helper()
	switch p {
	case mqtt:
		return mqttPublisher(v.mqttClient(t, nil))
	case amqp:
		sender, err := v.amqpSession(t).NewSender(patient(t), "", nil)
		harness.Check(t, err)
		return func(ctx context.Context, m message) string {
			out := &goamqp.Message{
				Header: &goamqp.MessageHeader{Durable: true}, Properties: &goamqp.MessageProperties{To: new("topic://" + m.topic)},
				ApplicationProperties: map[string]any{}, Data: [][]byte{m.payload},
			}
			for i := range m.properties {
				out.ApplicationProperties[fmt.Sprint("p", i)] = m.value
			}
			return told(sender.Send(ctx, out, nil))
		}
	case smf:
		c := v.smfClient(t)
		return func(ctx context.Context, m message) string { return told(c.Publish(ctx, m.forSMF())) }
	}
	transport := &http.Transport{}
	t.Cleanup(transport.CloseIdleConnections)
	return func(ctx context.Context, m message) string {
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+v.addresses[rest]+"/TOPIC/"+m.topic, bytes.NewReader(m.payload))
		for i := range m.properties {
			request.Header.Set(fmt.Sprint("Solace-User-Property-p", i), m.value)
		}
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		return restAnswer(response)
	}
}

func (m message) forSMF() *client.Message {
	out := &client.Message{Destination: client.Topic(m.topic), Mode: client.Persistent, Body: m.payload}
	for i := range m.properties {
		out.Properties = append(out.Properties, client.Entry{Key: fmt.Sprint("p", i), Value: m.value})
	}
	return out
}

func mqttPublisher(c *paho.Client) func(context.Context, message) string {
	return func(ctx context.Context, m message) string {
		out := &paho.Publish{Topic: m.topic, QoS: 1, Payload: m.payload, Retain: m.retain, Properties: &paho.PublishProperties{}}
		for i := range m.properties {
			out.Properties.User.Add(fmt.Sprint("p", i), m.value)
		}
		answer, err := c.Publish(ctx, out)
		if answer != nil && answer.ReasonCode >= 0x80 {
			return fmt.Sprintf("PUBACK 0x%02X %s", answer.ReasonCode, answer.Properties.ReasonString)
		}
		return told(err)
	}
}

// mqttClient passes the payloads that it receives to received.
func (v *tenant) mqttClient(t *testing.T, received chan<- []byte) *paho.Client {
	t.Helper()
	socket, err := net.Dial("tcp", v.addresses[mqtt])
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	c := paho.NewClient(paho.ClientConfig{Conn: socket, PacketTimeout: harness.Patience})
	c.AddOnPublishReceived(func(p paho.PublishReceived) (bool, error) {
		received <- p.Packet.Payload
		return true, nil
	})
	_, err = c.Connect(patient(t), &paho.Connect{CleanStart: true})
	harness.Check(t, err)
	return c
}

func (v *tenant) amqpSession(t *testing.T) *goamqp.Session {
	t.Helper()
	conn, err := goamqp.Dial(patient(t), "amqp://"+v.addresses[amqp], nil)
	harness.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	session, err := conn.NewSession(patient(t), nil)
	harness.Check(t, err)
	return session
}

func (v *tenant) smfClient(t *testing.T) *client.Client {
	t.Helper()
	c, err := client.Dial(patient(t), client.Options{VPN: v.name, ReconnectFor: -1, KeepAlive: harness.Patience}, "smf://"+v.addresses[smf])
	harness.Check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), harness.Patience)
		defer cancel()
		_ = c.Close(ctx)
	})
	return c
}

// subscriber returns what waits for a topic's next payload, over a protocol that can
// subscribe: guaranteed ones over MQTT and AMQP, and direct ones over SMF.
func (v *tenant) subscriber(t *testing.T, p protocol, topic string) func(context.Context) ([]byte, error) {
	t.Helper()
	switch p {
	case mqtt:
		received := make(chan []byte, 16)
		_, err := v.mqttClient(t, received).Subscribe(patient(t), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: topic, QoS: 1}}})
		harness.Check(t, err)
		return func(ctx context.Context) ([]byte, error) {
			select {
			case payload := <-received:
				return payload, nil
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
	case amqp:
		receiver, err := v.amqpSession(t).NewReceiver(patient(t), "topic://"+topic, nil)
		harness.Check(t, err)
		return func(ctx context.Context) ([]byte, error) {
			m, err := receiver.Receive(ctx, nil)
			if err != nil {
				return nil, err
			}
			return m.GetData(), receiver.AcceptMessage(ctx, m)
		}
	}
	subscription, err := v.smfClient(t).Subscribe(patient(t), client.SubscribeOptions{}, topic)
	harness.Check(t, err)
	return func(ctx context.Context) ([]byte, error) {
		d, err := subscription.Receive(ctx)
		if err != nil {
			return nil, err
		}
		return d.Bytes(), nil
	}
}

// exchange connects real clients, and returns what publishes a payload over each
// protocol and checks that it arrives whole over each.
func (v *tenant) exchange(t *testing.T) func(payload []byte) error {
	t.Helper()
	const topic = "healthy"
	publishers, subscribers := map[protocol]func(context.Context, message) string{}, map[protocol]func(context.Context) ([]byte, error){}
	for _, p := range allProtocols {
		if publishers[p] = v.publisher(t, p); p != rest {
			subscribers[p] = v.subscriber(t, p, topic)
		}
	}
	return func(payload []byte) error {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		for from, publish := range publishers {
			if answer := publish(ctx, message{topic: topic, payload: payload}); answer != "" {
				return fmt.Errorf("publishing %d bytes over %s: %s", len(payload), from, answer)
			}
			for to, receive := range subscribers {
				if got, err := receive(ctx); err != nil || !bytes.Equal(got, payload) {
					return fmt.Errorf("%d bytes from %s to %s: got %d: %w", len(payload), from, to, len(got), err)
				}
			}
		}
		return nil
	}
}
