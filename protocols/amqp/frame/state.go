package frame

import "sluice/translate/amqptype"

// State is a delivery's state (§3.4). The zero State is null. Only the outcomes
// keep their fields; of any other state, the descriptor is kept.
type State struct {
	// Code is the descriptor, such as amqptype.Accepted.
	Code uint64
	// Error belongs to rejected, and the two flags to modified.
	Error                             *Error
	DeliveryFailed, UndeliverableHere bool
	// Transactional wraps the outcome, which may be none, in a
	// transactional-state (§4.5.6). TxnID belongs to that, and to declared.
	Transactional bool
	TxnID         string
}

func readState(r *amqptype.Reader) State {
	var s State
	s.read(r)
	return s
}

func (s *State) read(r *amqptype.Reader) {
	if r.Null() {
		return
	}
	if s.Code = r.Descriptor().Code; s.Code == 0 {
		s.Code = amqptype.Unknown
	}
	outer := r.EnterList()
	switch {
	case s.Code == amqptype.Rejected:
		s.Error = readError(r)
	case s.Code == amqptype.Modified:
		s.DeliveryFailed, s.UndeliverableHere = r.Bool(), r.Bool()
	case s.Code != amqptype.Declared && s.Code != amqptype.TransactionalState:
	case s.Transactional:
		r.Fail("a transactional state holds another transaction's")
	case s.Code == amqptype.Declared:
		s.TxnID = readTxnID(r)
	default:
		s.Code, s.Transactional, s.TxnID = 0, true, readTxnID(r)
		s.read(r)
	}
	r.Leave(outer)
}

func (s State) append(b []byte) []byte {
	code := s.Code
	if s.Transactional {
		code = amqptype.TransactionalState
	} else if code == 0 {
		return amqptype.AppendNull(b)
	}
	b = amqptype.AppendDescriptor(b, code)
	start := len(b)
	switch code {
	case amqptype.Rejected:
		b = s.Error.append(b)
	case amqptype.Modified:
		b = appendFlag(appendFlag(b, s.DeliveryFailed), s.UndeliverableHere)
	case amqptype.Declared:
		b = amqptype.AppendBinary(b, s.TxnID)
	case amqptype.TransactionalState:
		s.Transactional = false
		b = s.append(amqptype.AppendBinary(b, s.TxnID))
	}
	return amqptype.EndFields(b, start)
}
