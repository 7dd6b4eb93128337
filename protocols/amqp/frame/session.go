package frame

import (
	"math"

	"sluice/translate/amqptype"
)

// Begin starts a session, or answers the Begin on RemoteChannel (§2.7.2).
type Begin struct {
	RemoteChannel  Optional[uint16]
	NextOutgoingID uint32
	IncomingWindow uint32
	OutgoingWindow uint32
	HandleMax      uint32
}

func (s *Begin) read(r *amqptype.Reader) {
	s.RemoteChannel = readOptional(r, (*amqptype.Reader).Ushort)
	s.NextOutgoingID = mandatory(r, "next-outgoing-id").Uint()
	s.IncomingWindow = mandatory(r, "incoming-window").Uint()
	s.OutgoingWindow = mandatory(r, "outgoing-window").Uint()
	s.HandleMax = r.UintOr(math.MaxUint32)
}

// Append implements Body.
func (s *Begin) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Begin)
	b = appendOptional(b, s.RemoteChannel, amqptype.AppendUshort)
	b = amqptype.AppendUint(b, s.NextOutgoingID)
	b = amqptype.AppendUint(b, s.IncomingWindow)
	b = amqptype.AppendUint(b, s.OutgoingWindow)
	return m.end(amqptype.AppendUint(b, s.HandleMax), nil)
}

// Flow gives the state of a session and, if Handle is set, of one link (§2.7.4).
type Flow struct {
	NextIncomingID Optional[uint32]
	IncomingWindow uint32
	NextOutgoingID uint32
	OutgoingWindow uint32

	Handle        Optional[uint32]
	DeliveryCount Optional[uint32]
	LinkCredit    Optional[uint32]
	Drain, Echo   bool
	Properties    Fields
}

func (f *Flow) read(r *amqptype.Reader) {
	f.NextIncomingID = readOptionalUint(r)
	f.IncomingWindow = mandatory(r, "incoming-window").Uint()
	f.NextOutgoingID = mandatory(r, "next-outgoing-id").Uint()
	f.OutgoingWindow = mandatory(r, "outgoing-window").Uint()
	f.Handle, f.DeliveryCount, f.LinkCredit = readOptionalUint(r), readOptionalUint(r), readOptionalUint(r)
	r.Uint() // available
	f.Drain, f.Echo, f.Properties = r.Bool(), r.Bool(), readFields(r)
}

// Append implements Body.
func (f *Flow) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Flow)
	b = appendOptional(b, f.NextIncomingID, amqptype.AppendUint)
	b = amqptype.AppendUint(b, f.IncomingWindow)
	b = amqptype.AppendUint(b, f.NextOutgoingID)
	b = amqptype.AppendUint(b, f.OutgoingWindow)
	b = appendOptional(b, f.Handle, amqptype.AppendUint)
	b = appendOptional(b, f.DeliveryCount, amqptype.AppendUint)
	b = appendOptional(b, f.LinkCredit, amqptype.AppendUint)
	b = amqptype.AppendNull(b)
	return m.end(f.Properties.append(appendFlag(appendFlag(b, f.Drain), f.Echo)), nil)
}

// End ends a session (§2.7.8).
type End struct{ Error *Error }

func (e *End) read(r *amqptype.Reader) { e.Error = readError(r) }

// Append implements Body.
func (e *End) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.End)
	return m.end(e.Error.append(b), nil)
}
