package harness

import (
	"net"
	"testing"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// MQTTPeer is an MQTT 3.1.1 client with a lasting session, which can stop in the
// middle of an exchange.
type MQTTPeer struct {
	net.Conn
	// Resumed says that the broker had the session.
	Resumed bool
	t       testing.TB
}

// DialMQTT returns a connected peer, whose connection ends with the test.
func DialMQTT(t testing.TB, b *Broker, clientID string) *MQTTPeer {
	t.Helper()
	socket, err := net.Dial("tcp", b.MQTT)
	Check(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	Check(t, socket.SetDeadline(time.Now().Add(4*Patience)))
	c := &MQTTPeer{t: t, Conn: socket}
	SendMQTT(c, packets.Connect, func(p *packets.ConnectPacket) {
		p.ProtocolName, p.ProtocolVersion, p.ClientIdentifier = "MQTT", 4, clientID
	})
	c.Resumed = ExpectMQTT[*packets.ConnackPacket](c).SessionPresent
	return c
}

// SendMQTT sends a packet of a kind.
func SendMQTT[T packets.ControlPacket](c *MQTTPeer, kind byte, fill func(T)) {
	c.t.Helper()
	p := packets.NewControlPacket(kind).(T)
	fill(p)
	Check(c.t, p.Write(c))
}

// ExpectMQTT returns the next packet, which must be a T.
func ExpectMQTT[T packets.ControlPacket](c *MQTTPeer) T {
	c.t.Helper()
	in, err := packets.ReadPacket(c)
	Check(c.t, err)
	p, ok := in.(T)
	if !ok {
		c.t.Fatalf("got %v, want a %T", in, p)
	}
	return p
}

// Publish does not wait for an answer.
func (c *MQTTPeer) Publish(qos byte, id uint16, retain bool, topic, payload string) {
	c.t.Helper()
	SendMQTT(c, packets.Publish, func(p *packets.PublishPacket) {
		p.Qos, p.MessageID, p.Retain, p.TopicName, p.Payload = qos, id, retain, topic, []byte(payload)
	})
}

// Subscribe waits for the answer.
func (c *MQTTPeer) Subscribe(filter string, qos byte) {
	c.t.Helper()
	SendMQTT(c, packets.Subscribe, func(p *packets.SubscribePacket) { p.MessageID, p.Topics, p.Qoss = 1, []string{filter}, []byte{qos} })
	ExpectMQTT[*packets.SubackPacket](c)
}

// Receive returns the next packet, which must be a message with that payload.
func (c *MQTTPeer) Receive(payload string) *packets.PublishPacket {
	c.t.Helper()
	p := ExpectMQTT[*packets.PublishPacket](c)
	if string(p.Payload) != payload {
		c.t.Fatalf("got %q, want %q", p.Payload, payload)
	}
	return p
}
