package rules_test

import (
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"sluice/core"
	"sluice/core/config"
	"sluice/router"
)

var (
	fromMQTT = &publisherDriver{name: "mqtt", connect: connectMQTT, says: vocabulary{
		core.QueueFull: "0x97", core.DiskFull: "0x97", core.LowPriority: "0x97", core.MessageTooLarge: "0x97",
		core.QueueDisabled: "0x83", core.NoSubscriptionMatch: "0x83", core.QueueNotFound: "0x90",
	}}
	toMQTT = &consumerDriver{name: "mqtt", bind: bindMQTT}
)

var filterToMQTT = strings.NewReplacer("#share", "$share", "*", "+", ">", "#")

// dialMQTT starts or resumes a lasting session.
func dialMQTT(b *broker, clientID string, window int, receive func(paho.PublishReceived)) (client *paho.Client, cut func()) {
	socket, err := net.Dial("tcp", b.address(config.MQTT))
	b.check(err)
	client = paho.NewClient(paho.ClientConfig{Conn: socket, EnableManualAcknowledgment: true, SendAcksInterval: 5 * time.Millisecond})
	client.AddOnPublishReceived(func(r paho.PublishReceived) (bool, error) {
		receive(r)
		return true, nil
	})
	_, err = client.Connect(b.ctx, &paho.Connect{ClientID: clientID, Properties: &paho.ConnectProperties{
		SessionExpiryInterval: new(uint32(86_400)), ReceiveMaximum: new(uint16(window)), RequestProblemInfo: true,
	}})
	b.check(err)
	cut = func() {
		_ = socket.Close()
		<-client.Done()
	}
	b.onStop(cut)
	return client, cut
}

func connectMQTT(b *broker) publisher {
	client, _ := dialMQTT(b, b.uniqueName(), 1, func(paho.PublishReceived) {})
	return func(m message) error {
		out := &paho.Publish{Topic: core.TopicToMQTT(m.to.Topic()), Payload: []byte(m.body), Properties: &paho.PublishProperties{}}
		if !m.direct {
			out.QoS = 1
		}
		if m.lifetime > 0 {
			out.Properties.MessageExpiry = new(uint32(m.lifetime / time.Second))
		}
		for name, value := range m.properties {
			out.Properties.User.Add(name, value)
		}
		ack, err := client.Publish(b.ctx, out)
		if ack != nil && ack.ReasonCode >= 0x80 {
			return refusal(fmt.Sprintf("%#x", ack.ReasonCode))
		}
		return err
	}
}

func bindMQTT(b *broker, to binding) (*consumer, error) {
	c, client := resumeMQTT(b, b.uniqueName(), to.window)
	_, err := client.Subscribe(b.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filterToMQTT.Replace(to.filter), QoS: 1}}})
	return c, err
}

func resumeMQTT(b *broker, clientID string, window int) (c *consumer, client *paho.Client) {
	c = newConsumer(b, binding{})
	c.origin = clientID
	client, c.cut = dialMQTT(b, clientID, window, func(r paho.PublishReceived) {
		d := delivery{message: message{to: core.Topic(r.Packet.Topic), body: string(r.Packet.Payload)}}
		if seconds := r.Packet.Properties.MessageExpiry; seconds != nil {
			d.lifetime = time.Duration(*seconds) * time.Second
		}
		d.settle = func(outcome router.Outcome) {
			expect(b, "the outcome given over MQTT", outcome, router.Accepted)
			b.check(r.Client.Ack(r.Packet))
		}
		c.arrivals <- d
	})
	return c, client
}
