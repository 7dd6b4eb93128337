package packet

import (
	"encoding/binary"
	"math"

	"sluice/translate/mqttprop"
)

// Publish is a PUBLISH. Once decoded, its slices point into the input. MQTT 3.x
// has no alias, expiry, identifiers or properties, and Append omits them there.
type Publish struct {
	// Topic is empty if TopicAlias stands for it.
	Topic  []byte
	QoS    byte
	Retain bool
	Dup    bool
	// PacketID is absent at QoS 0.
	PacketID uint16
	// TopicAlias is zero if absent.
	TopicAlias    uint16
	HasExpiry     bool
	ExpirySeconds uint32
	// SubscriptionIDs are sent by servers only.
	SubscriptionIDs []uint32
	// Properties is the forwardable block: all properties but the three kinds
	// above, in their original order and bytes [MQTT-3.3.2-18].
	Properties []byte
	Payload    []byte
}

// Decode parses the body of a client's PUBLISH, without allocating. It closes
// the gaps in the property block in place, so a body can be decoded only once.
func (p *Publish) Decode(h Header, body []byte, v Version) error {
	return p.decode(h, body, v, false)
}

// DecodeFromServer is Decode for a client, which may be sent SubscriptionIDs.
func (p *Publish) DecodeFromServer(h Header, body []byte, v Version) error {
	return p.decode(h, body, v, true)
}

func (p *Publish) decode(h Header, body []byte, v Version, fromServer bool) error {
	*p = Publish{}
	p.QoS, p.Retain, p.Dup = h.Flags&flagsQoS>>1, h.Flags&flagRetain != 0, h.Flags&flagDup != 0
	r := mqttprop.NewReader(body)
	var wildcard bool
	p.Topic, wildcard = r.Topic() // [MQTT-3.3.2-1]
	if p.QoS > 0 {
		p.PacketID = r.Uint16()
	}
	if v == V5 {
		if block := r.Block(mqttprop.InPublish); len(block) > 0 {
			if err := p.setProperties(block, fromServer); err != nil {
				return err
			}
		}
	}
	p.Payload = r.Rest()
	switch {
	case r.Err() != nil:
		return fieldError(PUBLISH, r.Err())
	case p.QoS > 0 && p.PacketID == 0:
		return zeroPacketID(PUBLISH)
	case len(p.Topic) == 0 && p.TopicAlias == 0: // §3.3.2.1, [MQTT-4.7.3-1]
		return protocolError(PUBLISH, "there is neither a topic nor a Topic Alias")
	case wildcard: // [MQTT-3.3.2-2]
		return protocolError(PUBLISH, "the topic contains a wildcard")
	}
	return nil
}

func (p *Publish) setProperties(block []byte, fromServer bool) error {
	kept := 0
	for property := range mqttprop.All(block) {
		switch property.ID {
		case mqttprop.TopicAlias:
			p.TopicAlias = uint16(property.Int)
		case mqttprop.MessageExpiry:
			p.HasExpiry, p.ExpirySeconds = true, property.Int
		case mqttprop.SubscriptionID:
			if !fromServer { // [MQTT-3.3.4-6]
				return protocolError(PUBLISH, "a client must not send a Subscription Identifier")
			}
			p.SubscriptionIDs = append(p.SubscriptionIDs, property.Int)
		default:
			// This writes only to bytes that the iterator has passed.
			kept += copy(block[kept:], property.Raw)
		}
	}
	if kept > 0 {
		p.Properties = block[:kept:kept]
	}
	return nil
}

// sizes returns the lengths of the body and of its property block, and whether
// MQTT can carry them.
func (p *Publish) sizes(v Version) (body, block int, ok bool) {
	body = 2 + len(p.Topic) + len(p.Payload)
	if p.QoS > 0 {
		body += 2
	}
	if v == V5 {
		block = len(p.Properties)
		if p.HasExpiry {
			block += 1 + 4
		}
		if p.TopicAlias != 0 {
			block += 1 + 2
		}
		for _, id := range p.SubscriptionIDs {
			block += 1 + mqttprop.VarintSize(id)
		}
		body += blockSize(block)
	}
	return body, block, len(p.Topic) <= mqttprop.MaxDataBytes && body <= mqttprop.MaxVarint
}

// Size returns the number of bytes that Append adds. If the topic or the whole
// is too long for MQTT it returns more than MaxSize, which no Peer accepts.
func (p *Publish) Size(v Version) int {
	body, _, ok := p.sizes(v)
	if !ok {
		return math.MaxInt32
	}
	return packetSize(body)
}

// Append appends p, or nothing if its Size is over MaxSize.
func (p *Publish) Append(dst []byte, v Version) []byte {
	body, block, ok := p.sizes(v)
	if !ok {
		return dst
	}
	dst = append(dst, PUBLISH.firstByte()|bit(p.Dup && p.QoS > 0, flagDup)|p.QoS<<1|bit(p.Retain, flagRetain))
	dst = mqttprop.AppendVarint(dst, uint32(body))
	dst, _ = mqttprop.AppendPrefixed(dst, p.Topic)
	if p.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, p.PacketID)
	}
	if v == V5 {
		dst = mqttprop.AppendVarint(dst, uint32(block))
		if p.HasExpiry {
			dst = mqttprop.AppendInt(dst, mqttprop.MessageExpiry, p.ExpirySeconds)
		}
		dst = appendUnlessZero(dst, mqttprop.TopicAlias, uint32(p.TopicAlias))
		for _, id := range p.SubscriptionIDs {
			dst = mqttprop.AppendInt(dst, mqttprop.SubscriptionID, id)
		}
		dst = append(dst, p.Properties...)
	}
	return append(dst, p.Payload...)
}
