package smfbody

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"sluice/core"
	"sluice/translate/sdt"
)

// ErrMetadataTooLarge is for metadata over MaxMetadataBytes.
var ErrMetadataTooLarge = errors.New("the header fields and user properties take more than 16 MiB")

// The keys of the metadata's map. Only ctx is seen in a public source; the
// others are Sluice's choice.
const (
	keyCorrelationID   = "corr"
	keyReplyTo         = "reply"
	keyIsReply         = "isreply"
	keyMessageID       = "msgid"
	keyType            = "msgtype"
	keyContentType     = "ctype"
	keyContentEncoding = "cenc"
	keySenderID        = "sender"
	keySent            = "sent"
	keyExpires         = "expires"
	keySequence        = "seq"
	keyKind            = "kind"
	keyProperties      = "props"
	keyTraceContext    = "ctx"
	keyDeadReason      = "deadreason"
	keyDeadFrom        = "deadfrom"

	// KeyPartitionKey is the key of Metadata.PartitionKey.
	KeyPartitionKey = "pkey"
)

// Metadata is a message's header fields and user properties. A field at its
// zero value is absent.
type Metadata struct {
	// CorrelationID and MessageID may hold any bytes, as other protocols' ids do.
	// One that is not UTF-8, or has a NUL, travels as bytes rather than as a string.
	CorrelationID, MessageID string
	ReplyTo                  core.Destination
	IsReply                  bool
	// Type is the application's name for the kind of message.
	Type                         string
	ContentType, ContentEncoding string
	SenderID                     string
	// Expires is for information: only the frame's time to live ends a message.
	Sent, Expires core.Millis
	// Sequence is the sender's own number for the message, if HasSequence is set.
	Sequence     int64
	HasSequence  bool
	PartitionKey string
	// Kind overrules what the attachment looks like.
	Kind       Kind
	Properties sdt.Map
	// TraceContext is the one in which the message was created.
	TraceContext []byte
	// DeadReason and DeadFrom say why and where a dead message died.
	DeadReason, DeadFrom string
}

// ParseMetadata reads a binary metadata section. One of another shape has no
// fields; unknown keys, and values of the wrong type, are passed over. The
// result's byte slices point into section. The only error is sdt.ErrTooDeep.
func ParseMetadata(section []byte) (Metadata, error) {
	var m Metadata
	block, err := findFields(section)
	for key, value := range block.fields.Entries() {
		m.set(key, value)
	}
	return m, err
}

func (m *Metadata) set(key []byte, value sdt.Item) {
	switch string(key) {
	case keyCorrelationID:
		m.CorrelationID = idOf(value)
	case keyMessageID:
		m.MessageID = idOf(value)
	case keyReplyTo:
		m.ReplyTo = valueOf[core.Destination](value, sdt.TypeDestination)
	case keyIsReply:
		m.IsReply = valueOf[bool](value, sdt.TypeBool)
	case keyType:
		m.Type = textOf(value)
	case keyContentType:
		m.ContentType = textOf(value)
	case keyContentEncoding:
		m.ContentEncoding = textOf(value)
	case keySenderID:
		m.SenderID = textOf(value)
	case keySent:
		m.Sent = core.Millis(valueOf[int64](value, sdt.TypeInt))
	case keyExpires:
		m.Expires = core.Millis(valueOf[int64](value, sdt.TypeInt))
	case keySequence:
		m.Sequence = valueOf[int64](value, sdt.TypeInt)
		m.HasSequence = value.Type() == sdt.TypeInt && len(value.Bytes()) == 8
	case KeyPartitionKey:
		m.PartitionKey = textOf(value)
	case keyKind:
		m.Kind = kindOf(value)
	case keyProperties:
		m.Properties = valueOf[sdt.Map](value, sdt.TypeMap)
	case keyTraceContext:
		m.TraceContext = valueOf[[]byte](value, sdt.TypeBytes)
	case keyDeadReason:
		m.DeadReason = textOf(value)
	case keyDeadFrom:
		m.DeadFrom = textOf(value)
	}
}

// valueOf looks at the type first, so that nothing is decoded only to be dropped.
func valueOf[T any](item sdt.Item, t sdt.Type) (value T) {
	if item.Type() == t {
		value, _ = item.Value().(T)
	}
	return value
}

func textOf(item sdt.Item) string {
	if item.Type() != sdt.TypeString {
		return ""
	}
	return string(item.Bytes())
}

func idOf(item sdt.Item) string {
	if item.Type() == sdt.TypeBytes {
		return string(item.Bytes())
	}
	return textOf(item)
}

func kindOf(item sdt.Item) Kind {
	if b := item.Bytes(); item.Type() == sdt.TypeUint && len(b) == 1 && Kind(b[0]) < Stream {
		return Kind(b[0]) + 1
	}
	return Unstated
}

// Append appends m to b as a binary metadata section, or nothing if m has no
// fields. After an error it returns b as it was.
func (m *Metadata) Append(b []byte) ([]byte, error) {
	fields := m.fields()
	if len(fields) == 0 {
		return b, nil
	}
	section, err := sdt.Append(append(b, 1, blockSDT, 0, 0, 0), fields)
	if err != nil {
		return b, fmt.Errorf("in a header field or user property: %w", err)
	}
	size := len(section) - len(b) - oneBlockHeader
	if size > MaxMetadataBytes {
		return b, ErrMetadataTooLarge
	}
	putBlockSize(section[len(b)+1:], size)
	return section, nil
}

func (m *Metadata) fields() (fields sdt.Map) {
	addID(&fields, keyCorrelationID, m.CorrelationID)
	add(&fields, keyReplyTo, m.ReplyTo, m.ReplyTo.Name != "")
	add(&fields, keyIsReply, m.IsReply, m.IsReply || m.ReplyTo.Name != "")
	addID(&fields, keyMessageID, m.MessageID)
	add(&fields, keyType, m.Type, m.Type != "")
	add(&fields, keyContentType, m.ContentType, m.ContentType != "")
	add(&fields, keyContentEncoding, m.ContentEncoding, m.ContentEncoding != "")
	add(&fields, keySenderID, m.SenderID, m.SenderID != "")
	add(&fields, keySent, int64(m.Sent), m.Sent != 0)
	add(&fields, keyExpires, int64(m.Expires), m.Expires != 0)
	add(&fields, keySequence, m.Sequence, m.HasSequence)
	add(&fields, KeyPartitionKey, m.PartitionKey, m.PartitionKey != "")
	add(&fields, keyKind, uint8(m.Kind-1), m.Kind != Unstated)
	add(&fields, keyProperties, m.Properties, len(m.Properties) > 0)
	add(&fields, keyTraceContext, m.TraceContext, len(m.TraceContext) > 0)
	add(&fields, keyDeadReason, m.DeadReason, m.DeadReason != "")
	add(&fields, keyDeadFrom, m.DeadFrom, m.DeadFrom != "")
	return fields
}

// add is generic so that an absent field is never boxed.
func add[T any](fields *sdt.Map, key string, value T, present bool) {
	if present {
		*fields = append(*fields, sdt.Entry{Key: key, Value: value})
	}
}

func addID(fields *sdt.Map, key, id string) {
	if utf8.ValidString(id) && !strings.Contains(id, "\x00") {
		add(fields, key, id, id != "")
	} else {
		add(fields, key, []byte(id), true)
	}
}
