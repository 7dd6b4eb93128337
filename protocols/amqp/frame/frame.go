// Package frame encodes and decodes the frames of AMQP 1.0: protocol headers,
// the performatives of part 2 of the standard, the termini and delivery states
// of part 3, the control messages of part 4, and the SASL frames of part 5. It knows nothing of the broker, and
// leaves the order of frames to its caller.
//
// Fields that nothing here has a use for, such as locales, are passed over. A
// decoding error is an *Error with the condition to close the connection with.
package frame

import (
	"encoding/binary"

	"sluice/translate/amqptype"
)

// Protocol headers (§2.2, §5.3.1).
const (
	AMQPHeader = "AMQP\x00\x01\x00\x00"
	SASLHeader = "AMQP\x03\x01\x00\x00"
)

const (
	// HeaderBytes is the size of a protocol header, and of a frame's fixed header.
	HeaderBytes = 8
	// MinMaxFrameSize is the frame size that every peer must accept (§2.7.1).
	MinMaxFrameSize = 512
)

// Type says which layer a frame belongs to.
type Type uint8

// Frame types.
const (
	AMQP Type = iota
	SASL
)

// Header is the fixed start of a frame (§2.3.1).
type Header struct {
	// Size is that of the whole frame, whose body starts at BodyOffset.
	Size, BodyOffset int
	Type             Type
	Channel          uint16
}

// ParseHeader reads the first HeaderBytes of b, and refuses a frame larger than limit.
func ParseHeader(b []byte, limit int) (Header, error) {
	size, offset := int64(binary.BigEndian.Uint32(b)), 4*int(b[4])
	switch {
	case size > int64(limit):
		return Header{}, Errorf(FramingError, "a frame of %d bytes is over the limit of %d", size, limit)
	case offset < HeaderBytes || int64(offset) > size:
		return Header{}, Errorf(FramingError, "a frame of %d bytes cannot have its body at offset %d", size, offset)
	case Type(b[5]) > SASL:
		return Header{}, Errorf(FramingError, "unknown frame type %d", b[5])
	}
	return Header{Size: int(size), BodyOffset: offset, Type: Type(b[5]), Channel: binary.BigEndian.Uint16(b[6:])}, nil
}

// Body is what a frame carries: a performative, or one of the SASL frames.
type Body interface {
	// Append appends a whole frame. SASL frames have channel zero.
	Append(b []byte, channel uint16) []byte
	read(r *amqptype.Reader)
}

// AppendEmpty appends a frame with no body, which is a heartbeat (§2.4.5).
func AppendEmpty(b []byte) []byte { return append(b, 0, 0, 0, HeaderBytes, HeaderBytes/4, 0, 0, 0) }

// mark is where a frame that is being appended starts, and where its fields do.
type mark struct{ frame, fields int }

func begin(b []byte, channel uint16, descriptor uint64) ([]byte, mark) {
	start := len(b)
	b = append(b, 0, 0, 0, 0, HeaderBytes/4, byte(typeOf(descriptor)))
	b = amqptype.AppendDescriptor(binary.BigEndian.AppendUint16(b, channel), descriptor)
	return b, mark{start, len(b)}
}

func (m mark) end(b, payload []byte) []byte {
	b = append(amqptype.EndFields(b, m.fields), payload...)
	binary.BigEndian.PutUint32(b[m.frame:], uint32(len(b)-m.frame))
	return b
}

func typeOf(descriptor uint64) Type {
	if descriptor >= amqptype.SASLMechanisms {
		return SASL
	}
	return AMQP
}
