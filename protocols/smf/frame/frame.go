package frame

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Sizes and limits of a frame.
const (
	// FixedBytes is the size of the part that every frame starts with.
	FixedBytes = 12
	// MaxHeaderBytes limits the fixed part and the parameters together.
	MaxHeaderBytes = 100_000
	// MaxDetailBytes limits the Detail of an Envelope.
	MaxDetailBytes = 1024
	// MaxTag is the last correlation tag, after which they start again at 1.
	MaxTag = 1<<24 - 1
)

const (
	version        = 3
	headerLengthAt = 4
	totalLengthAt  = 8
)

// Protocol says what a frame's body is.
type Protocol uint8

// Protocols. Both AssuredCtrl and its pass-through form have an [AssuredCtrl] body.
const (
	ProtocolAssuredCtrl Protocol = 0x09
	ProtocolKeepAlive   Protocol = 0x0b
	ProtocolClientCtrl  Protocol = 0x0c
	ProtocolTrMsg       Protocol = 0x0d
	ProtocolSMP         Protocol = 0x0f
	ProtocolPassThrough Protocol = 0x13
)

// ProtocolOf returns the protocol of the frame that starts with those FixedBytes.
func ProtocolOf(fixed []byte) Protocol { return Protocol(fixed[1] & 0x3f) }

// Envelope is the part of a header that makes a frame a request or a response.
type Envelope struct {
	// Tag is the correlation tag, of 24 bits, that a response repeats.
	Tag       Optional[uint32]
	Response  Response
	Retryable bool
	// Detail is a sentence on the cause of an error, in Sluice's own extended
	// parameter ErrorDetail. No more than MaxDetailBytes of it is written.
	Detail string
}

// Request returns the envelope of a request.
func Request(tag uint32) Envelope { return Envelope{Tag: Some(tag)} }

// Answer returns the envelope of the response to a request that came in e.
func (e Envelope) Answer(r Response) Envelope { return Envelope{Tag: e.Tag, Response: r} }

// Frame is a decoded header, and the body that follows it.
type Frame struct {
	Protocol Protocol
	Envelope
	// Credentials are those of a login.
	Credentials Credentials
	// Message is the rest of the header, which matters if Protocol is ProtocolTrMsg.
	Message TrMsg
	Body    []byte
}

// Size returns the length of the frame that starts with fixed, which holds at
// least FixedBytes. The frame's body may have up to maxBodyBytes.
func Size(fixed []byte, maxBodyBytes int) (int, error) {
	if len(fixed) < FixedBytes {
		return 0, malformed("only %d bytes", len(fixed))
	}
	header := binary.BigEndian.Uint32(fixed[headerLengthAt:])
	total := binary.BigEndian.Uint32(fixed[totalLengthAt:])
	switch {
	case fixed[0]&0x07 != version:
		return 0, malformed("version %d", fixed[0]&0x07)
	case header < FixedBytes || total < header:
		return 0, malformed("a header of %d bytes in a frame of %d", header, total)
	case header > MaxHeaderBytes:
		return 0, fmt.Errorf("%w: a header of %d bytes, over %d", ErrTooLarge, header, MaxHeaderBytes)
	case int64(total-header) > int64(maxBodyBytes):
		return 0, fmt.Errorf("%w: a body of %d bytes, over %d", ErrTooLarge, total-header, maxBodyBytes)
	}
	return int(total), nil
}

// Decode replaces f with the frame that fills b, and points into b. Whatever
// the error, f holds the parameters that could be read, such as the tag.
func (f *Frame) Decode(b []byte) error {
	*f = Frame{}
	if size, err := Size(b, len(b)); err != nil {
		return err
	} else if size != len(b) {
		return malformed("%d bytes of a frame of %d", len(b), size)
	}
	header := binary.BigEndian.Uint32(b[headerLengthAt:])
	f.Protocol, f.Body = ProtocolOf(b), b[header:]
	f.Message.Flags, f.Message.ClassOfService = Flags(b[0])&allFlags, b[2]>>4
	f.Message.ControlBody = b[2]&controlBodyBit != 0

	var d decoder
	switch f.Protocol {
	case ProtocolTrMsg, ProtocolAssuredCtrl, ProtocolPassThrough, ProtocolKeepAlive, ProtocolClientCtrl, ProtocolSMP:
	default:
		d.uh = max(uhDrop, b[1]>>6)
	}
	f.decodeParameters(&d, b[FixedBytes:header])
	return d.result()
}

// begin appends the fixed bytes and the envelope of a control frame. Its
// lengths are left for putLength.
func (e *Envelope) begin(dst []byte, p Protocol) []byte {
	return e.appendTo(append(dst, version, byte(p), 0, 1, 0, 0, 0, 0, 0, 0, 0, 0))
}

func (e *Envelope) appendTo(dst []byte) []byte {
	if e.Tag.Set {
		dst = appendLight24(dst, lightTag, e.Tag.Value)
	}
	if r := e.Response; r.Code != 0 {
		dst = appendHead(dst, paramResponse, 4+len(r.Text)+1)
		dst = terminate(binary.BigEndian.AppendUint32(dst, r.Code), r.Text)
	}
	if e.Detail != "" {
		detail := strings.ToValidUTF8(e.Detail[:min(len(e.Detail), MaxDetailBytes)], "")
		dst = appendHead(dst, paramExtended, extendedBytes(len(detail)+1))
		dst = terminate(appendExtendedHead(dst, extErrorDetail, len(detail)+1), detail)
	}
	return appendFlag(dst, paramRetryable, e.Retryable)
}

// AppendEmpty appends a control frame without a body: the response to an SMP
// request, to a ClientCtrl request that failed, or to an unknown protocol.
func AppendEmpty(dst []byte, p Protocol, e Envelope) []byte {
	start := len(dst)
	return putLength(putLength(e.begin(dst, p), start, headerLengthAt), start, totalLengthAt)
}

// AppendKeepAlive appends a KeepAlive frame.
func AppendKeepAlive(dst []byte) []byte { return AppendEmpty(dst, ProtocolKeepAlive, Envelope{}) }
