package packet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"sluice/translate/mqttprop"
)

// Version is a protocol level. The zero Version, of a connection whose CONNECT
// has not been understood, is treated as 3.1.1.
type Version byte

// Versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Type is a control packet's type.
type Type byte

// Packet types (§2.1.2).
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

var typeNames = [...]string{
	"reserved type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string {
	if t > AUTH {
		return fmt.Sprintf("type %d", byte(t))
	}
	return typeNames[t]
}

// requiredFlags are those of every type but PUBLISH (§2.1.3).
func (t Type) requiredFlags() byte {
	if t == PUBREL || t == SUBSCRIBE || t == UNSUBSCRIBE {
		return 0x02
	}
	return 0
}

func (t Type) firstByte() byte { return byte(t)<<4 | t.requiredFlags() }

// The flags of a PUBLISH (§3.3.1).
const (
	flagRetain = 0x01
	flagsQoS   = 0x06
	flagDup    = 0x08
)

const (
	// MaxHeaderSize is the most bytes that ParseHeader needs.
	MaxHeaderSize = 5
	// MaxSize is the size of the largest packet that can be encoded.
	MaxSize = MaxHeaderSize + mqttprop.MaxVarint
)

// Header is a packet's fixed header.
type Header struct {
	Type  Type
	Flags byte
	// Size is the length of the fixed header itself, where the body starts.
	Size int
	// Remaining is the length of the body.
	Remaining int
}

// PacketSize is the length of the whole packet, which is what Maximum Packet
// Size limits.
func (h Header) PacketSize() int { return h.Size + h.Remaining }

// Append adds it, with the length in its shortest form.
func (h Header) Append(dst []byte) []byte {
	return binary.AppendUvarint(append(dst, byte(h.Type)<<4|h.Flags), uint64(h.Remaining))
}

// ErrIncomplete is how ParseHeader asks for more bytes. It is never wrapped.
var ErrIncomplete = errors.New("incomplete fixed header")

// ParseHeader parses the fixed header at the start of b, which need not hold
// the body. A packet that has no body in version v is thereby fully checked.
func ParseHeader(b []byte, v Version) (Header, error) {
	if len(b) == 0 {
		return Header{}, ErrIncomplete
	}
	h := Header{Type: Type(b[0] >> 4), Flags: b[0] & 0x0f}
	// A message of under 16 KiB, with nothing to refuse in any version.
	if h.Type == PUBLISH && h.Flags&(flagsQoS|flagDup) < flagsQoS && len(b) > 2 {
		if b[1] < 0x80 {
			return Header{PUBLISH, h.Flags, 2, int(b[1])}, nil
		} else if b[2] != 0 && b[2] < 0x80 {
			return Header{PUBLISH, h.Flags, 3, int(b[1]&0x7f) | int(b[2])<<7}, nil
		}
	}
	if err := h.checkFirstByte(v); err != nil {
		return Header{}, err
	}
	remaining, size := binary.Uvarint(b[1:min(len(b), MaxHeaderSize)])
	switch {
	case size == 0 && len(b) < MaxHeaderSize:
		return Header{}, ErrIncomplete
	case size == 0:
		return Header{}, malformed(h.Type, "the Remaining Length is longer than four bytes")
	}
	h.Size, h.Remaining = 1+size, int(remaining)
	if err := h.CheckLength(v); err != nil {
		return Header{}, err
	}
	if remaining != 0 && (h.Type == PINGREQ || h.Type == PINGRESP || h.Type == DISCONNECT && v != V5) {
		return Header{}, malformed(h.Type, "it must have no body")
	}
	return h, nil
}

// CheckLength refuses a Remaining Length that is not in its shortest form, which
// only MQTT 5 demands [MQTT-1.5.5-1]. ParseHeader does this too, but a CONNECT
// tells its version only afterwards.
func (h Header) CheckLength(v Version) error {
	if v == V5 && h.PacketSize() != packetSize(h.Remaining) {
		return malformed(h.Type, "the Remaining Length is not in its shortest form")
	}
	return nil
}

func (h Header) checkFirstByte(v Version) error {
	required := h.Type.requiredFlags()
	switch {
	case h.Type == PUBLISH:
		if h.Flags&flagsQoS == flagsQoS { // [MQTT-3.3.1-4]
			return malformed(PUBLISH, "the QoS is 3")
		}
		if h.Flags&(flagsQoS|flagDup) == flagDup { // [MQTT-3.3.1-2]
			return protocolError(PUBLISH, "DUP is set at QoS 0")
		}
	case h.Type == 0, h.Type == AUTH && v != V5:
		return malformed(h.Type, "this version of MQTT has no such packet")
	case v == V31 && required != 0 && h.Flags == required|flagDup:
		// MQTT 3.1 §2.1 marks a resent PUBREL, SUBSCRIBE or UNSUBSCRIBE with DUP.
	case h.Flags != required: // [MQTT-2.1.3-1]
		return malformed(h.Type, "the reserved flags are wrong")
	}
	return nil
}

// AppendEmpty appends a packet that has no body: PINGREQ, PINGRESP, or a
// client's normal DISCONNECT in any version.
func AppendEmpty(dst []byte, t Type) []byte { return append(dst, t.firstByte(), 0) }
