package traffic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"sluice/integration/torture/history"
)

// The clients in this file use Paho's codec, and keep their half of the session
// across connections by the standard. Paho's own client passes a resent QoS 2
// PUBLISH on again, which would hide whose duplicate it was.

func packet[T packets.ControlPacket](kind byte, fill func(T)) T {
	p := packets.NewControlPacket(kind).(T)
	fill(p)
	return p
}

var errDone = errors.New("done")

type mqttSession struct {
	*Run
	clientID string
	known    bool
}

// converse resumes the session and then passes each packet, CONNACK first, to handle,
// until that returns an error or errDone.
func (s *mqttSession) converse(to *hosts, handle func(packets.ControlPacket, net.Conn) error) error {
	socket, err := net.Dial("tcp", to.next())
	if err != nil {
		return err
	}
	defer socket.Close()
	defer context.AfterFunc(s.ctx, func() { _ = socket.Close() })()
	err = packet(packets.Connect, func(p *packets.ConnectPacket) {
		p.ProtocolName, p.ProtocolVersion, p.ClientIdentifier = "MQTT", 4, s.clientID
	}).Write(socket)
	for err == nil {
		var in packets.ControlPacket
		_ = socket.SetDeadline(time.Now().Add(silence))
		if in, err = packets.ReadPacket(socket); err != nil {
			break
		}
		if connack, ok := in.(*packets.ConnackPacket); ok {
			if connack.ReturnCode == packets.ErrRefusedServerUnavailable {
				return s.turnedAway(connack)
			} else if connack.ReturnCode != packets.Accepted || s.known && !connack.SessionPresent {
				return fmt.Errorf("%w: the session is refused or lost: %v", errBroken, connack)
			}
			s.known, to.served = true, true
		}
		err = handle(in, socket)
	}
	if errors.Is(err, errDone) {
		return nil
	}
	return err
}

// mqttSender reuses a few packet ids as fast as it can, so that an id wrongly
// kept by the broker loses a message, and one wrongly forgotten repeats one.
type mqttSender struct {
	*publisher
	qos      byte
	inFlight []*exchange
}

type exchange struct {
	message
	packetID uint16
	received bool
}

func sendMQTT(qos byte) func(*publisher, *hosts) func() error {
	return func(p *publisher, to *hosts) func() error {
		session, s := &mqttSession{Run: p.Run, clientID: p.name}, &mqttSender{publisher: p, qos: qos}
		return func() error { return session.converse(to, s.handle) }
	}
}

func (s *mqttSender) send(x *exchange, again bool, socket net.Conn) error {
	if x.received {
		return packet(packets.Pubrel, func(p *packets.PubrelPacket) { p.MessageID = x.packetID }).Write(socket)
	}
	e := x.event(history.Send)
	e.Resend = again && s.qos == 1
	s.Record(e)
	return packet(packets.Publish, func(p *packets.PublishPacket) {
		p.Qos, p.Dup, p.MessageID, p.TopicName, p.Payload = s.qos, again, x.packetID, topic, x.payload
	}).Write(socket)
}

func (s *mqttSender) find(packetID uint16) int {
	return slices.IndexFunc(s.inFlight, func(x *exchange) bool { return x.packetID == packetID })
}

func (s *mqttSender) handle(in packets.ControlPacket, socket net.Conn) (err error) {
	at := s.find(in.Details().MessageID)
	_, connected := in.(*packets.ConnackPacket)
	_, received := in.(*packets.PubrecPacket)
	switch {
	case connected:
		for i := 0; i < len(s.inFlight) && err == nil; i++ {
			err = s.send(s.inFlight[i], true, socket)
		}
	case at < 0:
		return fmt.Errorf("%w: %v answers nothing", errBroken, in)
	case received:
		s.inFlight[at].received = true
		s.Record(s.inFlight[at].event(history.Ack))
		err = s.send(s.inFlight[at], false, socket)
	default:
		if s.qos == 1 {
			s.Record(s.inFlight[at].event(history.Ack))
		}
		s.inFlight = slices.Delete(s.inFlight, at, at+1)
	}
	for id := uint16(1); id <= window && err == nil && (len(s.inFlight) == 0 || len(s.tokens) > 0); id++ {
		if s.find(id) >= 0 {
			continue
		}
		m, more := s.next()
		if !more {
			break
		}
		s.inFlight = append(s.inFlight, &exchange{message: m, packetID: id})
		err = s.send(s.inFlight[len(s.inFlight)-1], false, socket)
	}
	if len(s.inFlight) == 0 {
		return errDone
	}
	return err
}

// consumeMQTT subscribes at its home, before it returns.
func (c *consumer) consumeMQTT(qos byte) error {
	session, to, held := &mqttSession{Run: c.Run, clientID: c.name}, c.reach(c.name, mqttPort), map[uint16]bool{}
	err := session.converse(&hosts{addresses: []string{c.home(c.name).MQTT}}, func(in packets.ControlPacket, socket net.Conn) error {
		if _, subscribed := in.(*packets.SubackPacket); subscribed {
			return errDone
		}
		return packet(packets.Subscribe, func(p *packets.SubscribePacket) {
			p.MessageID, p.Topics, p.Qoss = 1, []string{topic}, []byte{qos}
		}).Write(socket)
	})
	receive := func(in packets.ControlPacket, socket net.Conn) error {
		id := in.Details().MessageID
		switch in := in.(type) {
		case *packets.PublishPacket:
			if in.Qos == 1 {
				c.saw(in.Payload, "", in.Dup)
				return packet(packets.Puback, func(p *packets.PubackPacket) { p.MessageID = id }).Write(socket)
			}
			if !held[id] {
				c.saw(in.Payload, "", false) // DUP excuses nothing at QoS 2
			}
			held[id] = true
			return packet(packets.Pubrec, func(p *packets.PubrecPacket) { p.MessageID = id }).Write(socket)
		case *packets.PubrelPacket:
			delete(held, id)
			return packet(packets.Pubcomp, func(p *packets.PubcompPacket) { p.MessageID = id }).Write(socket)
		}
		return nil
	}
	c.keep(&c.background, c.name, func() error { return session.converse(to, receive) })
	return err
}
