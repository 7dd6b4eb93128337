package mqtt

import (
	"errors"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/protocols/internal/wire"
	"sluice/protocols/mqtt/packet"
	"sluice/router"
)

// inbound is the state of the client's publishing.
type inbound struct {
	// Of the reader. The last topic is kept as sent and as parsed, which spares
	// a client that repeats it an allocation per message.
	names       wire.Names
	topic       string
	destination core.Destination
	aliases     map[uint16]core.Destination
	message     core.Message

	// unanswered and unreleased count against receiveMaximum: QoS 1 publishes,
	// and the packet ids of QoS 2 ones.
	unanswered atomic.Int32
	mu         sync.Mutex
	unreleased map[uint16]struct{}

	// mute, which is Confirm's, says that the connection is closing on a publish
	// that got no answer, so later ones must get none either [MQTT-4.6.0-2].
	mute bool
}

func destination(topic string) core.Destination { return core.Topic(core.TopicFromMQTT(topic)) }

// fillMessage returns m, which was empty. Building one aside and copying it would stall the processor.
func fillMessage(m *core.Message, to core.Destination, qos byte, retain bool, properties, payload []byte) *core.Message {
	m.Destination, m.ExactlyOnce, m.Retain, m.DMQEligible = to, core.QoS(qos) == core.ExactlyOnce, retain, true
	m.Format, m.Header, m.Payload = core.FormatMQTT, properties, payload
	if qos > 0 {
		m.Mode = core.Persistent
	}
	return m
}

// lifetime reads a Message Expiry Interval. Zero counts as one second: long
// enough to reach those who are connected, and no longer.
func lifetime(seconds uint32) uint32 { return max(1, seconds) }

func (c *conn) publish(h packet.Header, body []byte) error {
	var p packet.Publish
	if err := p.Decode(h, body, c.peer.Version); err != nil {
		return err
	}
	to, err := c.in.resolve(&p)
	if err != nil {
		return err
	}
	if p.QoS > 0 && c.peer.Version == packet.V5 && c.in.begin(&p) > receiveMaximum {
		return violation(packet.ReceiveMaximumExceeded, "more publishes are unanswered than Receive Maximum allows")
	}
	m := fillMessage(&c.in.message, to, p.QoS, p.Retain, p.Properties, p.Payload)
	if p.HasExpiry {
		m.Deadline = c.server.Router.Now().Plus(1000 * uint64(lifetime(p.ExpirySeconds)))
	}
	switch core.QoS(p.QoS) {
	case core.AtMostOnce:
		// The router has counted a refusal. One that the client can never get
		// past is worth the only signal that QoS 0 has.
		if refusal := c.client.Publish(m); refusal != nil && errors.Is(refusal, core.InvalidTopic) {
			err = refusal
		}
	case core.AtLeastOnce:
		c.client.PublishConfirmed(m, c, answer(packet.PUBACK, p.PacketID))
	case core.ExactlyOnce:
		c.session.PublishOnce(m, p.PacketID, c, answer(packet.PUBREC, p.PacketID))
	}
	*m = core.Message{} // so as not to pin the read buffer
	return err
}

// resolve applies and records topic aliases (§3.3.4).
func (in *inbound) resolve(p *packet.Publish) (core.Destination, error) {
	if p.TopicAlias > maxAliases {
		return core.Destination{}, violation(packet.TopicAliasInvalid, "the topic alias is above Topic Alias Maximum")
	}
	if len(p.Topic) == 0 {
		to, known := in.aliases[p.TopicAlias]
		if !known {
			return to, violation(packet.ProtocolError, "the topic alias has not been set")
		}
		return to, nil
	}
	if in.topic != string(p.Topic) {
		in.topic = in.names.Of(p.Topic)
		in.destination = destination(in.topic)
	}
	if p.TopicAlias != 0 {
		if len(p.Topic) > core.MaxTopicBytes { // nothing could be published to it, so it is not kept
			return core.Destination{}, core.CheckTopic(in.topic)
		}
		if in.aliases == nil {
			in.aliases = map[uint16]core.Destination{}
		}
		in.aliases[p.TopicAlias] = in.destination
	}
	return in.destination, nil
}

// begin returns how many publishes are unanswered, with p.
func (in *inbound) begin(p *packet.Publish) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	if core.QoS(p.QoS) == core.AtLeastOnce {
		in.unanswered.Add(1)
	} else {
		if in.unreleased == nil {
			in.unreleased = map[uint16]struct{}{}
		}
		in.unreleased[p.PacketID] = struct{}{}
	}
	return int(in.unanswered.Load()) + len(in.unreleased)
}

// finish gives back the quota of the publish that ack ends, if it ends one (§4.9).
func (in *inbound) finish(ack *packet.Ack) {
	switch {
	case ack.Type == packet.PUBACK:
		in.unanswered.Add(-1)
	case ack.Type == packet.PUBCOMP, ack.Type == packet.PUBREC && ack.Code.Failed():
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.unreleased, ack.PacketID)
	}
}

// answer is the tag under which the router confirms what that packet is waiting for.
func answer(t packet.Type, packetID uint16) uint64 { return uint64(t)<<16 | uint64(packetID) }

// Confirm implements router.Confirmer: it sends the packet that the tag stands for.
func (c *conn) Confirm(tag uint64, result router.Result) {
	ack := packet.Ack{Type: packet.Type(tag >> 16), PacketID: uint16(tag)}
	ofPublish := ack.Type == packet.PUBACK || ack.Type == packet.PUBREC
	switch {
	case c.in.mute:
		return
	case result.Err == nil:
		if ofPublish && result.Unmatched {
			ack.Code = packet.NoMatchingSubscribers
		} else if !ofPublish && result.Duplicate {
			ack.Code = packet.PacketIDNotFound
		}
	case ofPublish && c.peer.Version == packet.V5 && !errors.Is(result.Err, core.SpoolUnavailable):
		code, _ := codesFor(result.Err)
		ack.Code, ack.Reason = code.puback, result.Err.Error()
	default: // MQTT 3 cannot say no, and no version can say "unknown"
		c.in.mute = true
		c.wire.Interrupt(result.Err)
		return
	}
	if c.peer.Version == packet.V5 {
		c.in.finish(&ack)
	}
	c.wire.Reply(func(b []byte) []byte { return ack.Append(b, c.peer) })
}

func (c *conn) acknowledgement(h packet.Header, body []byte) error {
	var ack packet.Ack
	if err := ack.Decode(h, body, c.peer.Version); err != nil {
		return err
	}
	if ack.Type == packet.PUBREL {
		c.session.Forget(ack.PacketID, c, answer(packet.PUBCOMP, ack.PacketID))
	} else {
		c.delivered(&ack)
	}
	return nil
}
