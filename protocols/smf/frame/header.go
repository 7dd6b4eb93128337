package frame

import "encoding/binary"

// Standard header parameters.
const (
	paramPublisherID     = 0x01
	paramPublisherMsgID  = 0x02
	paramPriority        = 0x03
	paramUserData        = 0x04
	paramUsername        = 0x06
	paramPassword        = 0x07
	paramResponse        = 0x08
	paramAttachment      = 0x0c
	paramDeliveryMode    = 0x10
	paramMsgID           = 0x11
	paramPrevMsgID       = 0x12
	paramRedelivered     = 0x13
	paramShortTimeToLive = 0x14
	paramContentSummary  = 0x16
	paramFlowID          = 0x17
	paramTopic           = 0x18
	paramFlowRedelivered = 0x19
	paramTimeToLive      = 0x1c
	paramRetryable       = 0x1d
	paramSequenceNumber  = 0x1e
	paramExtended        = 0x1f
)

// Lightweight header parameters.
const (
	lightTag = iota
	lightTopicName
	lightQueueName
	lightAckImmediately
	lightHeaderExtension

	lightBit = 0x20
)

// Entries of the extended parameter.
const (
	extSpoolerID        = 0x02c
	extSpoolID          = 0x02d
	extRedeliveryCount  = 0x02e
	extOAuthIssuer      = 0x02f
	extOIDCIDToken      = 0x030
	extOAuthAccessToken = 0x031
	extTraceContext     = 0x036
	extErrorDetail      = 0x800

	// The formats of an entry. Those below ext32 have 0, 1 and 2 bytes.
	ext32    = 3
	ext64    = 4
	extShort = 5
	extLong  = 6

	maxExtendedValueBytes = 0xffff - 4
)

func (f *Frame) decodeParameters(d *decoder, b []byte) {
	for len(b) > 0 && d.fault == nil {
		var value []byte
		switch first := b[0]; {
		case first == 0:
			b = b[1:]
		case first&lightBit != 0:
			value, b = d.cut(b, 1, 1+uint32(first&3))
			f.decodeLight(d, first, value)
		default:
			value, b = d.parameter(b)
			f.decodeStandard(d, first, value)
		}
	}
}

func (f *Frame) decodeLight(d *decoder, first byte, value []byte) {
	switch m := &f.Message; first >> 2 & 7 {
	case lightTag:
		f.Tag = Some(d.u24(value))
	case lightTopicName:
		m.TopicName = spanOf(d.u16(value))
	case lightQueueName:
		m.QueueName = spanOf(d.u16(value))
	case lightAckImmediately:
		m.AckImmediately = true
	case lightHeaderExtension:
		m.Extension = Extension(d.u24(value))
	default:
		d.unknown(first)
	}
}

func (f *Frame) decodeStandard(d *decoder, first byte, value []byte) {
	switch m := &f.Message; first & 0x1f {
	case paramTopic:
		m.Topic = unterminated(value)
	case paramDeliveryMode:
		m.DeliveryMode = Some(DeliveryMode(d.u8(value)))
	case paramMsgID:
		m.MsgID = Some(d.u64(value))
	case paramPrevMsgID:
		m.PrevMsgID = Some(d.u64(value))
	case paramFlowID:
		m.FlowID = Some(d.u32(value))
	case paramContentSummary:
		m.ContentSummary = value
	case paramPriority:
		m.Priority = Some(d.u8(value))
	case paramUserData:
		m.UserData = value
	case paramTimeToLive:
		m.TimeToLive = d.u64(value)
	case paramShortTimeToLive:
		m.TimeToLive = uint64(d.u32(value))
	case paramRedelivered, paramFlowRedelivered:
		m.Redelivered = true
	case paramSequenceNumber:
		m.SequenceNumber = Some(d.u64(value))
	case paramPublisherID:
		m.PublisherID = Some(d.u32(value))
	case paramPublisherMsgID:
		m.PublisherMsgID = Some(d.u64(value))
	case paramAttachment:
		if len(value) < 1 || len(value) > 4 {
			d.fail("an attachment size of %d bytes", len(value))
		}
		m.AttachmentBytes = Some(bigEndian(value))
	case paramExtended:
		f.decodeExtended(d, value)
	case paramUsername:
		f.Credentials.Username = d.base64(value)
	case paramPassword:
		f.Credentials.Password = d.base64(value)
	case paramResponse:
		f.Response = d.response(value)
	case paramRetryable:
		f.Retryable = true
	case 0x05, 0x09, 0x0a, 0x0b, 0x0d, 0x0e, 0x0f, 0x15, 0x1a, 0x1b:
		// Legacy, or for routing between brokers.
	default:
		d.unknown(first)
	}
}

func (f *Frame) decodeExtended(d *decoder, b []byte) {
	for len(b) > 0 && d.fault == nil {
		var value []byte
		entry := b
		if value, b = d.extendedEntry(b); d.fault != nil {
			return
		}
		switch m := &f.Message; binary.BigEndian.Uint16(entry) & 0x0fff {
		case extSpoolerID:
			m.SpoolerID = Some(d.u64(value))
		case extSpoolID:
			m.SpoolID = Some(d.u64(value))
		case extRedeliveryCount:
			m.RedeliveryCount = Some(d.u32(value))
		case extTraceContext:
			m.TraceContext = value
		case extErrorDetail:
			f.Detail = text(value)
		case extOAuthIssuer:
			f.Credentials.OAuthIssuer = text(value)
		case extOIDCIDToken:
			f.Credentials.OIDCIDToken = text(value)
		case extOAuthAccessToken:
			f.Credentials.OAuthAccessToken = text(value)
		case 0x028, 0x029, 0x02a, 0x02b, 0x032, 0x033:
			// Known, and of no use: Kerberos, AckMsgId, XA and delayed redelivery.
		default:
			d.unknownFlagged(entry[0])
		}
	}
}

func (d *decoder) extendedEntry(b []byte) (value, rest []byte) {
	switch format := b[0] >> 4 & 7; {
	case format <= ext64:
		return d.cut(b, 2, 2+uint32(1)<<format>>1)
	case format == extShort && len(b) >= 3:
		return d.cut(b, 3, uint32(b[2]))
	case format == extLong && len(b) >= 4:
		return d.cut(b, 4, bigEndian(b[2:4]))
	default:
		d.fail("an extended entry of format %d in %d bytes", format, len(b))
		return nil, nil
	}
}

func appendLight24(dst []byte, kind byte, n uint32) []byte {
	return append(dst, lightBit|kind<<2|3, byte(n>>16), byte(n>>8), byte(n))
}

func appendExtendedType(dst []byte, format, kind uint16) []byte {
	return binary.BigEndian.AppendUint16(dst, format<<12|kind)
}

// extendedBytes is the size of an entry with a value of variable size, or 0 if
// there is no value.
func extendedBytes(valueBytes int) int {
	switch {
	case valueBytes == 0:
		return 0
	case valueBytes+3 <= 0xff:
		return valueBytes + 3
	default:
		return valueBytes + 4
	}
}

// appendExtendedHead starts an entry with a value of variable size.
func appendExtendedHead(dst []byte, kind uint16, valueBytes int) []byte {
	size := extendedBytes(valueBytes)
	if size <= 0xff {
		return append(appendExtendedType(dst, extShort, kind), byte(size))
	}
	return binary.BigEndian.AppendUint16(appendExtendedType(dst, extLong, kind), uint16(size))
}
