package core

import (
	"strings"
	"time"
)

// Size limits of one message, counting its header and payload.
const (
	MaxDirectMessageBytes     = 64 << 20
	MaxGuaranteedMessageBytes = 30_000_000
)

// MaxPropertyBytes bounds a message's properties, which take many times their
// size when they are decoded for a selector or another protocol.
const MaxPropertyBytes = 1 << 20

// PropertiesTooLarge is the error for a message with more.
func PropertiesTooLarge(bytes int) error {
	return MessageTooLarge.With("its properties have %d bytes, and the limit is %d", bytes, MaxPropertyBytes)
}

// DeliveryMode is the promise that a publisher asks for.
type DeliveryMode uint8

// Delivery modes. The two guaranteed ones are handled alike and differ only as
// a label. The values are stored in the spool.
const (
	Direct DeliveryMode = iota
	NonPersistent
	Persistent
)

// QoS is the strength of a delivery, numbered as in MQTT.
type QoS uint8

// Qualities of service. The values are stored in the spool.
const (
	AtMostOnce QoS = iota
	AtLeastOnce
	ExactlyOnce
)

// Format names the encoding of a message's Header and Payload: that of the
// protocol it arrived over.
type Format uint8

// Formats. The values are stored in the spool.
const (
	FormatMQTT Format = iota
	FormatAMQP
	FormatHTTP
	FormatSMF
)

// MessageID identifies a spooled message within one data folder. Ids rise in
// the order of spooling and are never reused. Zero means not spooled.
type MessageID uint64

// Millis is a point in time, in milliseconds since the Unix epoch. Zero means
// not set.
type Millis int64

// MillisOf converts t.
func MillisOf(t time.Time) Millis { return Millis(t.UnixMilli()) }

// MaxMillis is the latest deadline, in the year 10889. The spool's index keeps
// deadlines in 48 bits.
const MaxMillis Millis = 1<<48 - 1

// Plus returns the time ms milliseconds after t, or MaxMillis if that is earlier.
func (t Millis) Plus(ms uint64) Millis {
	return min(t+Millis(min(ms, uint64(MaxMillis))), MaxMillis)
}

// Message is the one form in which every protocol's messages are routed and
// stored. It holds what the broker acts on in typed fields, and all else in
// the encoding it arrived in, so delivery over the same protocol loses nothing.
//
// A message does not change once it has been handed to the router. Whoever is
// passed a *Message borrows it and its slices for the length of the call, on
// one goroutine; to keep it, Clone it.
type Message struct {
	Destination Destination
	Mode        DeliveryMode
	// ExactlyOnce raises a guaranteed message to MQTT's QoS 2.
	ExactlyOnce bool
	// Retain makes the message its topic's retained one. With an empty Payload
	// it clears the topic instead.
	Retain      bool
	DMQEligible bool
	HasPriority bool
	Priority    uint8
	// ClassOfService is 0, the lowest, unless the protocol can say otherwise.
	ClassOfService uint8
	// DeliverToOne gives a direct message to only one of its direct subscribers.
	DeliverToOne bool
	// Deadline is when the lifetime ends. It is fixed once, on arrival.
	Deadline Millis
	// NotBefore holds the message back in its endpoints until then. It is not set
	// on one that was read from the spool.
	NotBefore Millis

	Format Format
	// Header and Payload are laid out as package translate says for Format.
	Header  []byte
	Payload []byte

	// ID, Spooled and Publisher are set on messages that were read from the spool.
	// The last is the number that its client had.
	Publisher uint32
	ID        MessageID
	Spooled   Millis
	// Death is set on those read from a dead message queue.
	Death *Death

	converted *conversion
}

// Death says why and from where a message was moved to a dead message queue.
type Death struct {
	// Reason is Expired, RedeliveryLimit or RejectedByConsumer.
	Reason Reason
	// Endpoint is the name of a queue or topic endpoint, a session's client id,
	// or the filter of a subscription.
	Endpoint string
}

// The range of priorities that queues tell apart.
const (
	DefaultPriority = 4
	HighestPriority = 9
)

// EffectivePriority is the priority by which queues order m.
func (m *Message) EffectivePriority() uint8 {
	if !m.HasPriority {
		return DefaultPriority
	}
	return min(m.Priority, HighestPriority)
}

// Encoding is a message's content converted to another protocol's Format.
type Encoding struct {
	Header  []byte
	Payload []byte
}

// QoS is the strongest quality of service at which m is delivered.
func (m *Message) QoS() QoS {
	switch {
	case m.Mode == Direct:
		return AtMostOnce
	case m.ExactlyOnce:
		return ExactlyOnce
	default:
		return AtLeastOnce
	}
}

// Size is what counts against size limits.
func (m *Message) Size() int { return len(m.Header) + len(m.Payload) }

// SizeLimit is the largest Size that m's mode allows.
func (m *Message) SizeLimit() int {
	if m.Mode == Direct {
		return MaxDirectMessageBytes
	}
	return MaxGuaranteedMessageBytes
}

// TimeLeft returns the remaining lifetime in whole units, rounded up, or zero
// if m has no lifetime. It is otherwise at least 1, even past the deadline,
// because several protocols read zero as "never expires".
func (m *Message) TimeLeft(now Millis, unit time.Duration) int64 {
	if m.Deadline == 0 {
		return 0
	}
	ms := unit.Milliseconds()
	return max(1, (int64(m.Deadline-now)+ms-1)/ms)
}

// Converted returns m's content in another format, calling convert only the
// first time, so that a fan-out converts once per protocol. The result may
// point into m and must not be changed.
func (m *Message) Converted(to Format, convert func(*Message) Encoding) Encoding {
	for c := m.converted; c != nil; c = c.earlier {
		if c.format == to {
			return c.Encoding
		}
	}
	m.converted = &conversion{convert(m), to, m.converted}
	return m.converted.Encoding
}

type conversion struct {
	Encoding
	format  Format
	earlier *conversion
}

// CopyTo makes c a copy whose header and payload are appended to buf, which it returns.
func (m *Message) CopyTo(c *Message, buf []byte) []byte {
	start, middle := len(buf), len(buf)+len(m.Header)
	buf = append(append(buf, m.Header...), m.Payload...)
	*c = *m
	c.Header, c.Payload, c.converted = buf[start:middle:middle], buf[middle:len(buf):len(buf)], nil
	return buf
}

// Clone returns a copy that shares no memory with m.
func (m *Message) Clone() *Message {
	var c Message
	m.CopyTo(&c, make([]byte, 0, len(m.Header)+len(m.Payload)))
	c.Destination.Name = strings.Clone(m.Destination.Name)
	return &c
}
