package frame

import "encoding/binary"

// MaxUserDataBytes limits a message's UserData. The codec leaves the check to its callers.
const MaxUserDataBytes = 36

// Flags are the bits of a frame's first byte.
type Flags uint8

// Flags.
const (
	// DiscardIndication says that messages before this one were dropped.
	DiscardIndication Flags = 0x80
	ElidingEligible   Flags = 0x40
	DeliverToOne      Flags = 0x20
	// Assured marks a guaranteed message.
	Assured     Flags = 0x10
	DMQEligible Flags = 0x08

	allFlags Flags = 0xf8
)

const controlBodyBit = 0x02

// DeliveryMode is a message's mode, as numbered on the wire.
type DeliveryMode uint8

// Delivery modes.
const (
	NonPersistent DeliveryMode = iota
	Persistent
	Direct
	Express
)

// Extension holds the bits of the HeaderExtension parameter.
type Extension uint32

// Header extensions.
const (
	FromOtherCluster Extension = 1 << iota
	OriginallyDirect
)

// Span is a part of a message's topic. It is a hint, which may lie outside the
// topic. One of no length is absent.
type Span struct{ Offset, Length uint8 }

func spanOf(n uint16) Span { return Span{uint8(n >> 8), uint8(n)} }

func (s Span) appendTo(dst []byte, kind byte) []byte {
	if s.Length == 0 {
		return dst
	}
	return append(dst, lightBit|kind<<2|2, s.Offset, s.Length)
}

// TrMsg is the header of an application message.
type TrMsg struct {
	Flags Flags
	// ClassOfService is 0 to 2 for COS1 to COS3, and has room for 15.
	ClassOfService uint8
	// ControlBody says that the body is an AssuredCtrl message. It is never written.
	ControlBody    bool
	AckImmediately bool
	Redelivered    bool
	DeliveryMode   Optional[DeliveryMode]
	Priority       Optional[uint8]
	TopicName      Span
	QueueName      Span
	Extension      Extension

	// Topic is the destination. What is written is TopicPrefix, TopicString and
	// Topic joined, so a writer sets those it has and need not copy them.
	// Decoding sets only Topic.
	Topic       []byte
	TopicPrefix string
	TopicString string

	FlowID    Optional[uint32]
	MsgID     Optional[uint64]
	PrevMsgID Optional[uint64]
	// TimeToLive is in milliseconds; 0 means no expiry.
	TimeToLive     uint64
	SequenceNumber Optional[uint64]
	PublisherID    Optional[uint32]
	PublisherMsgID Optional[uint64]

	// SpoolerID is the parameter SpoolerUniqueId, and SpoolID is MateAckMsgId.
	SpoolerID       Optional[uint64]
	SpoolID         Optional[uint64]
	RedeliveryCount Optional[uint32]

	UserData []byte
	// TraceContext is left out if it is longer than the 65,531 bytes that an entry holds.
	TraceContext []byte
	// ContentSummary lists the body's sections.
	ContentSummary []byte
	// AttachmentBytes is the older form of ContentSummary: so many bytes at the
	// body's end are the attachment, and the rest is XML.
	AttachmentBytes Optional[uint32]
}

// Mode returns the delivery mode, or the one that Flags implies if there is none.
func (m *TrMsg) Mode() DeliveryMode {
	if m.Flags&Assured != 0 {
		return m.DeliveryMode.Or(Persistent)
	}
	return m.DeliveryMode.Or(Direct)
}

// IsBare reports whether the header adds nothing to the body's content.
func (m *TrMsg) IsBare() bool {
	return m.Flags&ElidingEligible == 0 && m.UserData == nil && m.TraceContext == nil && m.ContentSummary == nil && !m.AttachmentBytes.Set
}

// Append appends a frame with that body.
func (m *TrMsg) Append(dst, body []byte) []byte {
	return append(m.AppendHeader(dst, len(body)), body...)
}

// AppendHeader appends a frame up to its body, which the caller must add.
func (m *TrMsg) AppendHeader(dst []byte, bodyBytes int) []byte {
	start := len(dst)
	return endHeader(m.appendParameters(m.appendFixed(dst)), start, bodyBytes)
}

// AppendRefusal appends a frame without a body, by which the broker refuses a
// direct message. m should have that message's topic.
func (m *TrMsg) AppendRefusal(dst []byte, e Envelope) []byte {
	start := len(dst)
	return endHeader(m.appendParameters(e.appendTo(m.appendFixed(dst))), start, 0)
}

func endHeader(dst []byte, start, bodyBytes int) []byte {
	binary.BigEndian.PutUint32(dst[start+totalLengthAt:], uint32(len(dst)-start+bodyBytes))
	return putLength(dst, start, headerLengthAt)
}

func (m *TrMsg) appendFixed(dst []byte) []byte {
	return append(dst, byte(m.Flags&allFlags)|version, byte(ProtocolTrMsg), m.ClassOfService<<4, 0xff, 0, 0, 0, 0, 0, 0, 0, 0)
}

func (m *TrMsg) appendParameters(dst []byte) []byte {
	// Any order is valid. This one is that of the frames in testdata.
	guaranteed := m.Flags&Assured != 0
	if !guaranteed {
		dst = m.appendTopic(dst)
	}
	dst = appendU8(dst, paramDeliveryMode, m.DeliveryMode)
	dst = appendU64(dst, paramMsgID, m.MsgID)
	dst = appendU64(dst, paramPrevMsgID, m.PrevMsgID)
	dst = appendU32(dst, paramFlowID, m.FlowID)
	if guaranteed {
		dst = m.appendTopic(dst)
	}
	dst = m.TopicName.appendTo(dst, lightTopicName)
	dst = m.QueueName.appendTo(dst, lightQueueName)
	if m.AckImmediately {
		dst = append(dst, lightBit|lightAckImmediately<<2)
	}
	dst = appendU8(dst, paramPriority, m.Priority)
	dst = appendBytes(dst, paramUserData, m.UserData)
	dst = appendU64(dst, paramTimeToLive, Optional[uint64]{m.TimeToLive, m.TimeToLive != 0})
	dst = appendU64(dst, paramSequenceNumber, m.SequenceNumber)
	dst = appendU32(dst, paramPublisherID, m.PublisherID)
	dst = appendU64(dst, paramPublisherMsgID, m.PublisherMsgID)
	dst = appendFlag(dst, paramRedelivered, m.Redelivered)
	if m.Extension != 0 {
		dst = appendLight24(dst, lightHeaderExtension, uint32(m.Extension))
	}
	if m.SpoolerID.Set || m.SpoolID.Set || m.RedeliveryCount.Set || len(m.TraceContext) > 0 {
		dst = m.appendExtended(dst)
	}
	dst = appendU32(dst, paramAttachment, m.AttachmentBytes)
	return appendBytes(dst, paramContentSummary, m.ContentSummary)
}

func (m *TrMsg) appendTopic(dst []byte) []byte {
	size := len(m.TopicPrefix) + len(m.TopicString) + len(m.Topic)
	if size == 0 {
		return dst
	}
	if dst = appendHead(dst, paramTopic, size+1); size == len(m.TopicString) {
		return append(append(dst, m.TopicString...), 0)
	}
	dst = append(append(dst, m.TopicPrefix...), m.TopicString...)
	return append(append(dst, m.Topic...), 0)
}

func (m *TrMsg) appendExtended(dst []byte) []byte {
	trace := m.TraceContext
	if len(trace) > maxExtendedValueBytes {
		trace = nil
	}
	size := int(bit(m.SpoolerID.Set, 10)+bit(m.SpoolID.Set, 10)+bit(m.RedeliveryCount.Set, 6)) + extendedBytes(len(trace))
	if size == 0 {
		return dst
	}
	dst = appendHead(dst, paramExtended, size)
	if m.SpoolerID.Set {
		dst = binary.BigEndian.AppendUint64(appendExtendedType(dst, ext64, extSpoolerID), m.SpoolerID.Value)
	}
	if m.SpoolID.Set {
		dst = binary.BigEndian.AppendUint64(appendExtendedType(dst, ext64, extSpoolID), m.SpoolID.Value)
	}
	if m.RedeliveryCount.Set {
		dst = binary.BigEndian.AppendUint32(appendExtendedType(dst, ext32, extRedeliveryCount), m.RedeliveryCount.Value)
	}
	if len(trace) > 0 {
		dst = append(appendExtendedHead(dst, extTraceContext, len(trace)), trace...)
	}
	return dst
}
