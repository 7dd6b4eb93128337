package requestreply_test

import (
	"cmp"
	"net"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"sluice/integration/harness"
)

func (r *route) qos() byte {
	if r.guaranteed {
		return 1
	}
	return 0
}

// dialMQTT returns an MQTT 5 client and its inbox.
func dialMQTT(r *route, clientID string, receive func(*paho.Client, *paho.Publish)) (*paho.Client, string) {
	socket, err := net.Dial("tcp", r.MQTT)
	harness.Check(r.t, err)
	client := paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(socket), PacketTimeout: harness.Patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(in paho.PublishReceived) (bool, error) {
			receive(in.Client, in.Packet)
			return true, nil
		}},
	})
	connack, err := client.Connect(r.ctx, &paho.Connect{
		ClientID: clientID, Properties: &paho.ConnectProperties{RequestResponseInfo: true, SessionExpiryInterval: new(uint32(3600))},
	})
	harness.Check(r.t, err)
	r.t.Cleanup(func() { _ = client.Disconnect(&paho.Disconnect{}) })
	return client, connack.Properties.ResponseInfo
}

func askOverMQTT(r *route) func(question) (answer, error) {
	var replies pending
	client, inbox := dialMQTT(r, uniqueName(), func(_ *paho.Client, m *paho.Publish) {
		replies.deliver(answer{string(m.Payload), string(m.Properties.CorrelationData), m.Properties.User.Get(answeredBy)})
	})
	topic := r.name
	if r.toQueue {
		topic = "_P2P/QUE/" + r.name
	}
	return func(q question) (answer, error) {
		q.correlation = cmp.Or(q.correlation, q.messageID) // MQTT has no other id
		return replies.ask(r.ctx, q, func() error {
			_, err := client.Publish(r.ctx, &paho.Publish{
				Topic: topic, QoS: r.qos(), Payload: []byte(q.body),
				Properties: &paho.PublishProperties{ResponseTopic: inbox + "/replies", CorrelationData: []byte(q.correlation)},
			})
			return err
		})
	}
}

// subscribeMQTT starts or resumes the route's session.
func subscribeMQTT(r *route, receive func(*paho.Client, *paho.Publish)) *paho.Client {
	client, _ := dialMQTT(r, r.name, receive)
	_, err := client.Subscribe(r.ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: r.name, QoS: r.qos()}}})
	harness.Check(r.t, err)
	return client
}

func answerOverMQTT(r *route) {
	subscribeMQTT(r, func(client *paho.Client, m *paho.Publish) {
		// A failure shows as a missing reply.
		_, _ = client.PublishWithOptions(r.ctx, &paho.Publish{
			Topic: cmp.Or(m.Properties.ResponseTopic, string(m.Payload)), QoS: r.qos(), Payload: append([]byte("re: "), m.Payload...),
			Properties: &paho.PublishProperties{CorrelationData: m.Properties.CorrelationData, User: paho.UserProperties{{Key: answeredBy, Value: "MQTT"}}},
		}, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
	})
}
