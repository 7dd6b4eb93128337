package client

import (
	"time"

	"sluice/core"
	"sluice/protocols/smf/frame"
	"sluice/translate/sdt"
	"sluice/translate/smfbody"
)

// Destination is a topic or a queue.
type Destination = core.Destination

// Topic returns the destination of a topic.
func Topic(name string) Destination { return core.Topic(name) }

// Queue returns the destination of a queue.
func Queue(name string) Destination { return core.Queue(name) }

// DeliveryMode is the promise that a publisher asks for.
type DeliveryMode = core.DeliveryMode

// Delivery modes. NonPersistent and Persistent are both guaranteed, and differ
// only as a label.
const (
	Direct        = core.Direct
	NonPersistent = core.NonPersistent
	Persistent    = core.Persistent
)

// Structured data. A value is nil, or a bool, an integer (int and uint arrive
// as int64 and uint64), a float, a string, a []byte, a Char, a [Destination], an
// Embedded, a Map or a Stream. These nest up to 32 deep.
type (
	// Map is a sequence of named values, with methods Get and Set.
	Map = sdt.Map
	// Entry is a Key and its Value.
	Entry = sdt.Entry
	// Stream is a sequence of values.
	Stream = sdt.Stream
	// Char is one UTF-16 code unit.
	Char = sdt.Char
	// Embedded is the bytes of a whole SMF frame.
	Embedded = sdt.Message
)

// Message is what is published. Only Destination is required. The client keeps
// no part of it, so it can be changed and sent again.
type Message struct {
	Destination Destination
	// Body is a []byte, a string for text, a [Map] or a [Stream]. Nil is no bytes.
	Body       any
	Properties Map
	Mode       DeliveryMode

	// TTL is how long the message may wait in an endpoint that respects lifetimes,
	// or on receipt what is left of that. Zero is for ever.
	TTL time.Duration
	// Priority orders a queue that respects it, from 0 to 9. It counts if it is not
	// zero or HasPriority is set.
	Priority    uint8
	HasPriority bool
	// ClassOfService is from 0, which congested queues refuse first, to 2.
	ClassOfService uint8
	// DMQEligible lets the message go to a dead message queue.
	DMQEligible bool
	// DeliverToOne gives a direct message to only one of its subscribers.
	DeliverToOne bool
	PartitionKey string

	// The broker passes on the rest.
	MessageID, CorrelationID     string
	ReplyTo                      Destination
	IsReply                      bool
	Type, SenderID               string
	ContentType, ContentEncoding string
	// Timestamp and Expiration are kept to the millisecond. Only TTL ends a message.
	Timestamp, Expiration time.Time
	// Sequence is the sender's own number. It counts if it is not zero or HasSequence is set.
	Sequence    int64
	HasSequence bool
	// UserData is at most 36 bytes.
	UserData     []byte
	TraceContext []byte
}

// Bytes returns a body of bytes or text, and nil for any other.
func (m *Message) Bytes() []byte {
	if text, ok := m.Body.(string); ok {
		return []byte(text)
	}
	b, _ := m.Body.([]byte)
	return b
}

const highestClassOfService = 2

// outgoing is a message ready to be appended. It points into the Message.
type outgoing struct {
	header frame.TrMsg
	body   []byte
}

func (m *Message) check() error {
	switch {
	case m.Mode > Persistent:
		return invalid("there is no delivery mode %d", m.Mode)
	case m.TTL < 0:
		return invalid("the TTL is negative")
	case m.ClassOfService > highestClassOfService:
		return invalid("the class of service is from 0 to %d", highestClassOfService)
	case len(m.UserData) > frame.MaxUserDataBytes:
		return invalid("the user data has %d bytes, and may have %d", len(m.UserData), frame.MaxUserDataBytes)
	}
	if err := core.CheckTopic(m.Destination.Name); err != nil {
		return because(ErrInvalid, err)
	}
	return nil
}

func (o *outgoing) encode(m *Message, mode DeliveryMode) (err error) {
	if err := m.check(); err != nil {
		return err
	}
	h := &o.header
	h.ContentSummary, o.body, err = smfbody.Encode(m.Body, smfbody.Metadata{
		CorrelationID: m.CorrelationID, MessageID: m.MessageID, ReplyTo: m.ReplyTo, IsReply: m.IsReply, Type: m.Type,
		ContentType: m.ContentType, ContentEncoding: m.ContentEncoding, SenderID: m.SenderID, PartitionKey: m.PartitionKey,
		Sent: millisOf(m.Timestamp), Expires: millisOf(m.Expiration), Properties: m.Properties, TraceContext: m.TraceContext,
		Sequence: m.Sequence, HasSequence: m.HasSequence || m.Sequence != 0,
	})
	if err != nil {
		return because(ErrInvalid, err)
	}
	h.TopicString, h.UserData, h.ClassOfService = m.Destination.Topic(), m.UserData, m.ClassOfService
	h.Priority = frame.Optional[uint8]{Value: m.Priority, Set: m.HasPriority || m.Priority != 0}
	if name := m.Destination.Name; m.Destination.Kind == core.ToQueue && len(name) <= 0xff {
		h.QueueName = frame.Span{Offset: uint8(len(h.TopicString) - len(name)), Length: uint8(len(name))}
	}
	if m.TTL > 0 {
		h.TimeToLive = uint64((m.TTL - 1).Milliseconds() + 1)
	}
	if m.DMQEligible {
		h.Flags |= frame.DMQEligible
	}
	if m.DeliverToOne {
		h.Flags |= frame.DeliverToOne
	}
	if mode != Direct {
		h.Flags |= frame.Assured
		if h.DeliveryMode = frame.Some(frame.NonPersistent); mode == Persistent {
			h.DeliveryMode.Value = frame.Persistent
		}
	}
	return nil
}

func millisOf(t time.Time) core.Millis {
	if t.IsZero() {
		return 0
	}
	return core.MillisOf(t)
}

func timeOf(t core.Millis) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(t))
}
