package core

// BodyKind says how a message's body is to be read.
type BodyKind uint8

// Body kinds. A Content holds a map or stream body as JSON.
const (
	BodyBytes BodyKind = iota
	BodyText
	BodyMap
	BodyStream
	// BodyObject is a serialized Java object, which the broker never looks into.
	BodyObject
)

// Property is one user property. Names are case-sensitive and may repeat.
// Value is nil, or a string, bool, []byte, float32, float64, or an integer of
// a sized type (int8 to uint64).
type Property struct {
	Name  string
	Value any
}

// Content is what is inside a message, in no protocol's encoding. Package
// translate decodes it from a Message when the message leaves by another
// protocol than it came by. Its slices point into that Message.
type Content struct {
	MessageID string
	// CorrelationID is text or arbitrary bytes; nil means absent.
	CorrelationID []byte
	// Type is the application's name for the kind of message.
	Type string
	// ReplyTo has an empty Name when absent.
	ReplyTo         Destination
	Timestamp       Millis
	ContentType     string
	ContentEncoding string
	Properties      []Property
	Kind            BodyKind
	Body            []byte
}
