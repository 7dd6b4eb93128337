package frame

import "fmt"

// SMPType says whose subscription is added or removed.
type SMPType uint8

// SMP message types.
const (
	Subscribe SMPType = iota
	Unsubscribe
	SubscribeQueue
	UnsubscribeQueue
	SubscribeClient
	UnsubscribeClient
)

// SMPFlags qualify an SMP request.
type SMPFlags uint8

// SMP flags. SMPTopic is always set, and SMPPersist is for a queue's subscription.
const (
	SMPFilter SMPFlags = 1 << iota
	SMPPersist
	SMPTopic
	SMPResponseRequired
	SMPDeliverAlways
)

// maxSMPNameBytes is what a count of one byte leaves beside the NUL.
const maxSMPNameBytes = 0xff - 1

// SMP adds or removes a subscription. Its response has no body: see [AppendEmpty].
type SMP struct {
	Type  SMPType
	Flags SMPFlags
	// Name is that of the queue or the other client, for the types that have one.
	Name         string
	Subscription string
}

// Decode replaces s with a frame's body.
func (s *SMP) Decode(body []byte) error {
	*s = SMP{}
	var d decoder
	b, _ := d.wide(body, 5)
	if len(b) == 0 {
		d.fail("an SMP message without flags")
		return d.result()
	}
	s.Type, s.Flags, b = SMPType(body[0]&0x7f), SMPFlags(b[0]), b[1:]
	switch {
	case s.Type <= Unsubscribe:
		s.Subscription = text(b)
	case s.Type <= UnsubscribeClient:
		s.Name, b = d.counted(b)
		s.Subscription, _ = d.counted(b)
	default:
		d.uh = uhDrop
		d.unknownFlagged(body[0])
	}
	return d.result()
}

// counted splits off a string that follows a count of its bytes.
func (d *decoder) counted(b []byte) (string, []byte) {
	if len(b) == 0 {
		d.fail("an SMP message ends before a name")
		return "", nil
	}
	value, rest := d.cut(b, 1, 1+uint32(b[0]))
	return text(value), rest
}

// Append appends a frame. It returns dst as it was and ErrTooLarge if a name
// does not fit its count.
func (s *SMP) Append(dst []byte, e Envelope) ([]byte, error) {
	named := s.Type > Unsubscribe
	if longest := max(len(s.Name), len(s.Subscription)); named && longest > maxSMPNameBytes {
		return dst, fmt.Errorf("%w: a name of %d bytes, over %d", ErrTooLarge, longest, maxSMPNameBytes)
	}
	start := len(dst)
	dst = putLength(e.begin(dst, ProtocolSMP), start, headerLengthAt)
	body := len(dst)
	dst = append(dst, byte(s.Type), 0, 0, 0, 0, byte(s.Flags))
	if named {
		dst = terminate(append(dst, byte(len(s.Name)+1)), s.Name)
		dst = append(dst, byte(len(s.Subscription)+1))
	}
	dst = terminate(dst, s.Subscription)
	return putLength(putLength(dst, body, 1), start, totalLengthAt), nil
}
