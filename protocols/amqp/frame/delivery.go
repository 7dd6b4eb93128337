package frame

import "sluice/translate/amqptype"

// TransferOverhead is the most that a frame adds to the payload of a Transfer
// that has no State, and a tag within the standard's 32 bytes.
const TransferOverhead = 72

// Transfer carries a message, or part of one (§2.7.5). The frames after a
// delivery's first may leave out its id and tag.
type Transfer struct {
	Handle             uint32
	DeliveryID         Optional[uint32]
	DeliveryTag        []byte
	MessageFormat      uint32
	Settled, More      bool
	ReceiverSettleMode Optional[ReceiverSettleMode]
	State              State
	Resume, Aborted    bool
	Payload            []byte
}

func (t *Transfer) read(r *amqptype.Reader) {
	t.Handle, t.DeliveryID, t.DeliveryTag = mandatory(r, "handle").Uint(), readOptionalUint(r), r.Binary()
	t.MessageFormat, t.Settled, t.More = r.Uint(), r.Bool(), r.Bool()
	t.ReceiverSettleMode, t.State = readOptional(r, readReceiverSettleMode), readState(r)
	t.Resume, t.Aborted = r.Bool(), r.Bool()
}

// Append implements Body.
func (t *Transfer) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Transfer)
	b = amqptype.AppendUint(b, t.Handle)
	b = appendOptional(b, t.DeliveryID, amqptype.AppendUint)
	b = appendBinary(b, t.DeliveryTag)
	b = amqptype.AppendUint(b, t.MessageFormat)
	b = appendFlag(appendFlag(b, t.Settled), t.More)
	b = appendOptional(b, t.ReceiverSettleMode, appendReceiverSettleMode)
	b = t.State.append(b)
	return m.end(appendFlag(appendFlag(b, t.Resume), t.Aborted), t.Payload)
}

// Disposition gives the state of the deliveries from First to Last (§2.7.6).
type Disposition struct {
	Role        Role
	First, Last uint32
	Settled     bool
	State       State
}

func (d *Disposition) read(r *amqptype.Reader) {
	d.Role, d.First = Role(mandatory(r, "role").Bool()), mandatory(r, "first").Uint()
	d.Last, d.Settled, d.State = r.UintOr(d.First), r.Bool(), readState(r)
}

// Append implements Body.
func (d *Disposition) Append(b []byte, channel uint16) []byte {
	b, m := begin(b, channel, amqptype.Disposition)
	b = amqptype.AppendUint(amqptype.AppendBool(b, bool(d.Role)), d.First)
	b = appendOptional(b, Optional[uint32]{d.Last, d.Last != d.First}, amqptype.AppendUint)
	return m.end(d.State.append(appendFlag(b, d.Settled)), nil)
}
