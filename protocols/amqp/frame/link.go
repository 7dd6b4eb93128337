package frame

import "sluice/translate/amqptype"

// Role is the end of a link that a frame speaks for (§2.8.1).
type Role bool

// Roles.
const (
	Sender   Role = false
	Receiver Role = true
)

// SenderSettleMode says whether a link's deliveries are sent settled (§2.8.2).
type SenderSettleMode uint8

// Sender settle modes.
const (
	Unsettled SenderSettleMode = iota
	Settled
	Mixed
)

// ReceiverSettleMode says whether the receiver settles before the sender, or
// only after it (§2.8.3).
type ReceiverSettleMode uint8

// Receiver settle modes.
const (
	First ReceiverSettleMode = iota
	Second
)

func readSenderSettleMode(r *amqptype.Reader) SenderSettleMode {
	mode := SenderSettleMode(r.Ubyte())
	if mode > Mixed {
		r.Fail("unknown snd-settle-mode %d", mode)
	}
	return mode
}

func readReceiverSettleMode(r *amqptype.Reader) ReceiverSettleMode {
	mode := ReceiverSettleMode(r.Ubyte())
	if mode > Second {
		r.Fail("unknown rcv-settle-mode %d", mode)
	}
	return mode
}

func appendReceiverSettleMode(b []byte, mode ReceiverSettleMode) []byte {
	return amqptype.AppendUbyte(b, uint8(mode))
}

// Attach attaches a link to a session (§2.7.3).
type Attach struct {
	Name               string
	Handle             uint32
	Role               Role
	SenderSettleMode   SenderSettleMode
	ReceiverSettleMode ReceiverSettleMode
	Source             *Source
	Target             *Target
	// InitialDeliveryCount is sent only by a sender.
	InitialDeliveryCount uint32
	// MaxMessageSize is zero for no limit.
	MaxMessageSize      uint64
	DesiredCapabilities []string
}

func (a *Attach) read(r *amqptype.Reader) {
	a.Name = string(mandatory(r, "name").Text())
	a.Handle = mandatory(r, "handle").Uint()
	a.Role = Role(mandatory(r, "role").Bool())
	a.SenderSettleMode = readOptional(r, readSenderSettleMode).Or(Mixed)
	a.ReceiverSettleMode = readReceiverSettleMode(r)
	a.Source, a.Target = readSource(r), readTarget(r)
	r.Skip() // unsettled
	r.Bool() // incomplete-unsettled
	a.InitialDeliveryCount, a.MaxMessageSize = r.Uint(), r.Ulong()
	r.Skip() // offered-capabilities
	a.DesiredCapabilities = readSymbols(r)
}

// Append implements Body.
func (a *Attach) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Attach)
	b = amqptype.AppendString(b, a.Name)
	b = amqptype.AppendUint(b, a.Handle)
	b = amqptype.AppendBool(b, bool(a.Role))
	b = amqptype.AppendUbyte(b, uint8(a.SenderSettleMode))
	b = appendReceiverSettleMode(b, a.ReceiverSettleMode)
	b = a.Target.append(a.Source.append(b))
	b = amqptype.AppendNull(amqptype.AppendNull(b))
	b = appendOptional(b, Optional[uint32]{a.InitialDeliveryCount, a.Role == Sender}, amqptype.AppendUint)
	b = appendNonZero(b, a.MaxMessageSize, amqptype.AppendUlong)
	return m.end(amqptype.AppendSymbols(amqptype.AppendNull(b), a.DesiredCapabilities...), nil)
}

// Detach detaches a link, and with Closed set also ends it (§2.7.7).
type Detach struct {
	Handle uint32
	Closed bool
	Error  *Error
}

func (d *Detach) read(r *amqptype.Reader) {
	d.Handle, d.Closed, d.Error = mandatory(r, "handle").Uint(), r.Bool(), readError(r)
}

// Append implements Body.
func (d *Detach) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Detach)
	b = appendFlag(amqptype.AppendUint(b, d.Handle), d.Closed)
	return m.end(d.Error.append(b), nil)
}
