package mqtt

import (
	"math"
	"time"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
	"sluice/translate"
	"sluice/translate/mqttprop"
)

// outbound is the state of deliveries to the client.
type outbound struct {
	directBytes int
	maxAliases  int
	// aliases go to the first topics sent. They change only while output is
	// being added, so that each is set on the wire before it is used.
	aliases map[string]uint16
}

// Deliver implements router.Sink.
func (c *conn) Deliver(m *core.Message, retain bool, subscriptionIDs []uint32) core.Reason {
	topic := core.TopicToMQTT(m.Destination.Name)
	var p packet.Publish
	p.Topic, p.Retain, p.SubscriptionIDs = []byte(topic), retain, subscriptionIDs
	size, ok := form{c.server, c.peer}.fill(&p, m)
	if !ok {
		return core.Undeliverable
	}
	return c.wire.Offer(size, c.out.directBytes, func(b []byte) []byte { return c.appendPublish(b, &p, topic) })
}

// form is all that a client without topic aliases has a say in.
type form struct {
	server *Server
	peer   packet.Peer
}

// Form implements router.BulkSink, as does DeliverAll.
func (c *conn) Form() router.Form {
	if c.out.maxAliases > 0 {
		return nil
	}
	return form{c.server, c.peer}
}

func (c *conn) DeliverAll(encoded []byte, count int) bool {
	return c.wire.OfferAll(encoded, count, c.out.directBytes)
}

func (f form) AppendDirect(b []byte, m *core.Message) ([]byte, bool) {
	p := packet.Publish{Topic: []byte(core.TopicToMQTT(m.Destination.Name))}
	if _, ok := f.fill(&p, m); !ok {
		return b, false
	}
	return p.Append(b, f.peer.Version), true
}

// produce is the connection's producer: it sends what the session has next.
func (c *conn) produce() {
	deliveries, err := c.session.Take(wire.ProduceBytes)
	if err != nil {
		c.wire.Interrupt(err)
	}
	for i := range deliveries {
		if d := &deliveries[i]; !c.send(d) {
			c.session.Drop(d) // as if it had been sent [MQTT-3.1.2-25]
			c.wire.Wake()
		}
	}
}

func (c *conn) send(d *router.Delivery) bool {
	if d.Released {
		release := packet.Ack{Type: packet.PUBREL, PacketID: uint16(d.Tag)}
		c.wire.Push(func(b []byte) []byte { return release.Append(b, c.peer) })
		return true
	}
	topic := core.TopicToMQTT(d.Message.Destination.Name)
	p := packet.Publish{
		Topic: []byte(topic), QoS: byte(d.QoS), Retain: d.Retain, Dup: d.Redelivered && d.QoS > core.AtMostOnce,
		PacketID: uint16(d.Tag), SubscriptionIDs: d.SubscriptionIDs,
	}
	_, ok := form{c.server, c.peer}.fill(&p, &d.Message)
	if ok {
		c.wire.Push(func(b []byte) []byte { return c.appendPublish(b, &p, topic) })
	}
	return ok
}

// fill puts m's content in p. It returns the packet's size, and whether the
// client can be sent it.
func (f form) fill(p *packet.Publish, m *core.Message) (size int, ok bool) {
	// Other protocols' topics may hold what MQTT forbids [MQTT-3.3.2-2].
	if m.Format != core.FormatMQTT && mqttprop.HasWildcard(p.Topic) {
		return 0, false
	}
	p.Properties, p.Payload = translate.ToMQTT(m)
	if p.HasExpiry = m.Deadline != 0; p.HasExpiry { // [MQTT-3.3.2-6]
		p.ExpirySeconds = uint32(min(m.TimeLeft(f.server.Router.Now(), time.Second), math.MaxUint32))
	}
	size = p.Size(f.peer.Version)
	return size, f.peer.Accepts(size)
}

// appendPublish runs under the output's lock.
func (c *conn) appendPublish(b []byte, p *packet.Publish, topic string) []byte {
	if out := &c.out; out.maxAliases > 0 {
		aliased := *p
		alias, known := out.aliases[topic]
		if known {
			aliased.Topic = nil
		} else {
			alias = uint16(len(out.aliases) + 1)
		}
		if aliased.TopicAlias = alias; int(alias) <= out.maxAliases && c.peer.Accepts(aliased.Size(packet.V5)) {
			if out.aliases == nil {
				out.aliases = map[string]uint16{}
			}
			out.aliases[topic] = alias
			return aliased.Append(b, packet.V5)
		}
	}
	return p.Append(b, c.peer.Version)
}

// delivered takes the client's PUBACK, PUBREC or PUBCOMP. One with a failure
// code ends the delivery all the same [MQTT-4.4.0-2].
func (c *conn) delivered(ack *packet.Ack) {
	switch failed := ack.Code.Failed(); {
	case ack.Type == packet.PUBCOMP:
		c.session.Complete(ack.PacketID)
	case ack.Type == packet.PUBACK && failed:
		c.session.Acknowledge(ack.PacketID, router.Rejected)
	case ack.Type == packet.PUBACK:
		c.session.Acknowledge(ack.PacketID, router.Accepted)
	case failed:
		c.session.Refuse(ack.PacketID)
	default:
		c.session.Received(ack.PacketID, c, answer(packet.PUBREL, ack.PacketID))
		return
	}
	c.writerDue = true
}
