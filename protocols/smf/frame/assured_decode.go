package frame

import "encoding/binary"

// AssuredTypeOf returns the type of a body, or OpenFlow if it is too short to have one.
func AssuredTypeOf(body []byte) AssuredType {
	switch {
	case len(body) < 2:
		return OpenFlow
	case body[0]&0x3f < assuredVersion:
		return AssuredType(body[1] >> 4)
	}
	return AssuredType(body[1])
}

// Decode replaces a with a frame's body, of version 3 or older. It reuses a's slices.
func (a *AssuredCtrl) Decode(body []byte) error {
	appAcks, pubNotify, pubAcks, subAcks := a.AppAcks[:0], a.PubNotify[:0], a.PubAcks[:0], a.SubAcks[:0]
	*a = AssuredCtrl{}
	a.AppAcks, a.PubNotify, a.PubAcks, a.SubAcks = appAcks, pubNotify, pubAcks, subAcks

	a.Type = AssuredTypeOf(body)

	var d decoder
	var b []byte
	switch {
	case len(body) < 3:
		return malformed("an AssuredCtrl message of %d bytes", len(body))
	case body[0]&0x3f < assuredVersion:
		b, _ = d.cut(body, 3, 4*(bigEndian(body[1:3])&0x0fff))
	default:
		b, _ = d.wide(body, 6)
	}
	for a.Type.known() && len(b) > 0 && d.fault == nil {
		first := b[0]
		if first&0x3f == 0 {
			b = b[1:]
			continue
		}
		var value []byte
		value, b = d.parameter(b)
		a.decodeParameter(&d, first, value)
	}
	return d.result()
}

func (a *AssuredCtrl) decodeParameter(d *decoder, first byte, value []byte) {
	switch kind := first & 0x3f; kind {
	case adFlowID:
		a.FlowID = Some(d.u32(value))
	case adLastMsgIDAcked:
		a.LastMsgIDAcked = Some(d.u64(value))
	case adLastMsgIDSent:
		a.LastMsgIDSent = Some(d.u64(value))
	case adLastMsgIDReceived:
		a.LastMsgIDReceived = Some(d.u64(value))
	case adWindow:
		a.Window = Some(d.u8(value))
	case adTransportWindow:
		a.TransportWindow = Some(d.u32(value))
	case adAppAck:
		a.AppAcks = append(a.AppAcks, d.appAck(value))
	case adRetransmitRequest:
		a.RetransmitRequest = true
	case adFlowName:
		a.FlowName = text(value)
	case adPublisherID:
		a.PublisherID = Some(d.u32(value))
	case adQueueName:
		a.QueueName = text(value)
	case adTopicEndpointName:
		a.TopicEndpointName = text(value)
	case adTopicName:
		a.TopicName = text(value)
	case adDurability:
		a.Durability = Durability(d.u8(value))
	case adAccessType:
		a.AccessType = AccessType(d.u8(value))
	case adOthersPermission:
		a.OthersPermission = Some(Permission(d.u8(value)))
	case adQuotaMB:
		a.QuotaMB = Some(d.u32(value))
	case adMaxMessageSize:
		a.MaxMessageSize = Some(d.u32(value))
	case adRespectTTL:
		a.RespectTTL = d.boolean(value)
	case adBehaviour:
		a.Behaviour = Behaviour(d.u8(value))
	case adMaxRedelivery:
		a.MaxRedelivery = Some(d.u8(value))
	case adFlowType:
		a.FlowType = FlowType(d.u8(value))
	case adSelector:
		a.Selector = text(value)
	case adNoLocal:
		a.NoLocal = true
	case adWantFlowChange:
		a.WantFlowChange = d.boolean(value).Value
	case adStartReplay:
		a.StartReplay = Some(d.replay(value))
	case adLinger:
		a.Linger = true
	case adActiveFlow:
		a.ActiveFlow = d.boolean(value)
	case adGrantedPermission:
		a.GrantedPermission = Some(Permission(d.u8(value)))
	case adMaxUnacked:
		a.MaxUnacked = Some(d.u32(value))
	case adEndpointID:
		a.EndpointID = Some(d.u32(value))
	case adMessagesSpooled:
		a.MessagesSpooled = Some(d.u32(value))
	case adRedeliveryDelay:
		a.RedeliveryDelay = Some(d.redeliveryDelay(value))
	case adPartitionGroupID:
		a.PartitionGroupID = Some(d.u16(value))
	case adTxnOp:
		a.TxnOp = Some(TxnOp(d.u8(value)))
	case adSessionID:
		a.SessionID = Some(d.u32(value))
	case adSessionName:
		a.SessionName = text(value)
	case adSessionState:
		a.SessionState = Some(SessionState(d.u8(value)))
	case adTxnID:
		both := d.u64(value)
		a.TxnID = Some(TxnID{uint32(both >> 32), uint32(both)})
	case adPubNotify:
		a.PubNotify = decodeRecords(d, a.PubNotify, value)
	case adPubAck:
		a.PubAcks = decodeRecords(d, a.PubAcks, value)
	case adSubAck:
		a.SubAcks = decodeRecords(d, a.SubAcks, value)
	default:
		if kind > adLastKnown {
			d.unknown(first)
		}
	}
}

func (d *decoder) appAck(value []byte) (ack AppAck) {
	if len(value) == 17 {
		ack.Outcome, value = Outcome(value[16]), value[:16]
	}
	if d.sized(value, 16) {
		ack.First, ack.Last = binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])
	}
	return ack
}

func (d *decoder) replay(value []byte) (r Replay) {
	if len(value) == 0 {
		d.fail("a replay of no kind")
		return r
	}
	switch r.Kind, value = ReplayKind(value[0]), value[1:]; r.Kind {
	case ReplayFromTime:
		r.UnixNanos = d.u64(value)
	case ReplayAfterID:
		if d.sized(value, len(r.After)) {
			copy(r.After[:], value)
		}
	}
	return r
}

func (d *decoder) redeliveryDelay(value []byte) RedeliveryDelay {
	if !d.sized(value[:min(len(value), 10)], 10) {
		return RedeliveryDelay{}
	}
	return RedeliveryDelay{d.u32(value[:4]), d.u32(value[4:8]), d.u16(value[8:10])}
}
