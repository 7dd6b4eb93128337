package frame

import (
	"encoding/binary"
	"fmt"
)

// ClientCtrlType tells a login from an update.
type ClientCtrlType uint8

// ClientCtrl message types.
const (
	Login ClientCtrlType = iota
	Update
)

// AuthScheme is how a client proves who it is.
type AuthScheme uint8

// Authentication schemes. AuthBasic, a username and password, is not written.
const (
	AuthBasic       AuthScheme = 0
	AuthCertificate AuthScheme = 1
	AuthKerberos    AuthScheme = 2
	AuthOAuth       AuthScheme = 10
)

// DTOPriority ranks a subscriber for deliver-to-one messages, by where they were published.
type DTOPriority struct{ Local, Network uint8 }

const clientCtrlVersion = 1

// ClientCtrl parameters.
const (
	ctrlSoftwareVersion    = 0x00
	ctrlSoftwareDate       = 0x01
	ctrlPlatform           = 0x02
	ctrlUserID             = 0x03
	ctrlDescription        = 0x04
	ctrlClientName         = 0x05
	ctrlVPN                = 0x06
	ctrlDTOPriority        = 0x07
	ctrlP2PTopic           = 0x08
	ctrlRouterCapabilities = 0x09
	ctrlVirtualRouterName  = 0x0a
	ctrlRouterName         = 0x0c
	ctrlNoLocal            = 0x0f
	ctrlAuthScheme         = 0x11
	ctrlConnectionType     = 0x12
	ctrlRouterVersions     = 0x13
	ctrlClientCapabilities = 0x17
	ctrlKeepAlive          = 0x18
)

// ClientCtrl is a login or an update, or the response to one that succeeded.
// The response to one that failed has no body: see [AppendEmpty].
type ClientCtrl struct {
	Type            ClientCtrlType
	SoftwareVersion string
	SoftwareDate    string
	Platform        string
	ClientName      string
	VPN             string

	// From the client. UserID is its operating system's user, and no credential.
	UserID             string
	Description        Optional[string]
	DTOPriority        Optional[DTOPriority]
	NoLocal            Optional[bool]
	AuthScheme         AuthScheme
	XA                 bool
	ClientCapabilities ClientCapability
	// KeepAliveMillis is the client's interval; 0 means none.
	KeepAliveMillis uint32

	// From the broker. P2PTopic is the client's inbox.
	P2PTopic          string
	VirtualRouterName string
	RouterName        string
	Router            RouterCapabilities
}

// Decode replaces c with a frame's body.
func (c *ClientCtrl) Decode(body []byte) error {
	*c = ClientCtrl{}
	var d decoder
	b, _ := d.wide(body, 6)
	if d.fault != nil {
		return d.fault
	}
	if c.Type = ClientCtrlType(body[1]); c.Type > Update {
		d.uh = uhDrop
		d.unknownFlagged(body[0])
		return d.result()
	}
	for len(b) > 0 && d.fault == nil {
		first := b[0]
		var value []byte
		value, b = d.wide(b, 5)
		c.decodeParameter(&d, first, value)
	}
	return d.result()
}

func (c *ClientCtrl) decodeParameter(d *decoder, first byte, value []byte) {
	switch first & 0x7f {
	case ctrlSoftwareVersion:
		c.SoftwareVersion = text(value)
	case ctrlSoftwareDate:
		c.SoftwareDate = text(value)
	case ctrlPlatform:
		c.Platform = text(value)
	case ctrlUserID:
		c.UserID = text(value)
	case ctrlDescription:
		c.Description = Some(text(value))
	case ctrlClientName:
		c.ClientName = text(value)
	case ctrlVPN:
		c.VPN = text(value)
	case ctrlDTOPriority:
		both := d.u16(value)
		c.DTOPriority = Some(DTOPriority{uint8(both >> 8), uint8(both)})
	case ctrlP2PTopic:
		c.P2PTopic = text(value)
	case ctrlVirtualRouterName:
		c.VirtualRouterName = text(value)
	case ctrlRouterName:
		c.RouterName = text(value)
	case ctrlRouterCapabilities:
		bits, entries := d.bitmap(value)
		c.Router.Features = Feature(bits)
		c.Router.decodeEntries(d, entries)
	case ctrlRouterVersions:
		_, entries := d.bitmap(value)
		c.Router.decodeEntries(d, entries)
	case ctrlNoLocal:
		c.NoLocal = d.boolean(value)
	case ctrlAuthScheme:
		c.AuthScheme = AuthScheme(d.u8(value))
	case ctrlConnectionType:
		c.XA = d.u8(value) != 0
	case ctrlClientCapabilities:
		bits, _ := d.bitmap(value)
		c.ClientCapabilities = ClientCapability(bits) & (1<<clientCapabilityCount - 1)
	case ctrlKeepAlive:
		c.KeepAliveMillis = d.u32(value)
	case 0x0b, 0x0d, 0x0e, 0x10, 0x14, 0x15, 0x16:
		// Known, and of no use: transports, bridges, encodings and MQTT.
	default:
		d.unknownFlagged(first)
	}
}

// Append appends a frame without credentials.
func (c *ClientCtrl) Append(dst []byte, e Envelope) []byte {
	return c.appendBody(e.begin(dst, ProtocolClientCtrl), len(dst))
}

// AppendLogin appends a frame with credentials. It returns dst as it was and
// ErrTooLarge if they do not fit a header.
func (c *ClientCtrl) AppendLogin(dst []byte, e Envelope, credentials Credentials) ([]byte, error) {
	header, err := credentials.appendTo(e.begin(dst, ProtocolClientCtrl))
	if err != nil {
		return dst, err
	}
	if size := len(header) - len(dst); size > MaxHeaderBytes {
		return dst, fmt.Errorf("%w: credentials of %d bytes", ErrTooLarge, size)
	}
	return c.appendBody(header, len(dst)), nil
}

// appendBody ends the frame whose header is dst[start:].
func (c *ClientCtrl) appendBody(dst []byte, start int) []byte {
	body := len(putLength(dst, start, headerLengthAt))
	dst = append(dst, clientCtrlVersion, byte(c.Type), 0, 0, 0, 0)
	dst = appendWideText(dst, ctrlSoftwareVersion, c.SoftwareVersion)
	dst = appendWideText(dst, ctrlSoftwareDate, c.SoftwareDate)
	dst = appendWideText(dst, ctrlPlatform, c.Platform)
	dst = appendWideText(dst, ctrlUserID, c.UserID)
	if c.Description.Set {
		dst = appendWide(dst, ctrlDescription, terminate(nil, c.Description.Value)...)
	}
	dst = appendWideText(dst, ctrlClientName, c.ClientName)
	dst = appendWideText(dst, ctrlVPN, c.VPN)
	if c.DTOPriority.Set {
		dst = appendWide(dst, ctrlDTOPriority, c.DTOPriority.Value.Local, c.DTOPriority.Value.Network)
	}
	dst = appendWideText(dst, ctrlP2PTopic, c.P2PTopic)
	dst = appendWideText(dst, ctrlVirtualRouterName, c.VirtualRouterName)
	dst = appendWideText(dst, ctrlRouterName, c.RouterName)
	dst = c.Router.appendTo(dst)
	if c.NoLocal.Set {
		dst = appendWide(dst, ctrlNoLocal, bit(c.NoLocal.Value, 1))
	}
	if c.AuthScheme != AuthBasic {
		dst = appendWide(dst, ctrlAuthScheme, byte(c.AuthScheme))
	}
	if c.XA {
		dst = appendWide(dst, ctrlConnectionType, 1)
	}
	if c.ClientCapabilities != 0 {
		dst = appendWide(dst, ctrlClientCapabilities, bitmap(uint32(c.ClientCapabilities), clientCapabilityCount)...)
	}
	dst = appendWideU32(dst, ctrlKeepAlive, c.KeepAliveMillis)
	return putLength(putLength(dst, body, 2), start, totalLengthAt)
}

// appendWide appends an item with a 32-bit length.
func appendWide(dst []byte, kind byte, value ...byte) []byte {
	return append(binary.BigEndian.AppendUint32(append(dst, kind), uint32(len(value)+5)), value...)
}

func appendWideText(dst []byte, kind byte, value string) []byte {
	if value == "" {
		return dst
	}
	return appendWide(dst, kind, terminate(nil, value)...)
}

func appendWideU32(dst []byte, kind byte, value uint32) []byte {
	if value == 0 {
		return dst
	}
	return appendWide(dst, kind, binary.BigEndian.AppendUint32(nil, value)...)
}
