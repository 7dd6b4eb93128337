package amqp

import (
	"cmp"
	"math"
	"slices"

	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate/amqptype"
)

// delivery is a message that the client has been sent and has not settled.
type delivery struct {
	id   uint32
	from *outbound
	tag  uint64 // the source's
}

// settlements is the reader's state for the outcomes that a client gives.
type settlements struct {
	// owed answers the outcomes of this batch of frames that the client left for
	// the broker to settle. They go out once those are durable.
	owed    []run
	scratch []delivery
}

// keptScratch is the most entries that a connection keeps room for between uses.
const keptScratch = 1024

// outcomeOf maps a state to the router's outcome, if it is one (§3.4).
func outcomeOf(s frame.State) (outcome router.Outcome, ok bool) {
	switch s.Code {
	case amqptype.Accepted:
		return router.Accepted, true
	case amqptype.Rejected:
		return router.Rejected, true
	case amqptype.Released:
		return router.Released, true
	case amqptype.Modified:
		if outcome = router.Released; s.DeliveryFailed {
			outcome = router.Failed
		}
		if s.UndeliverableHere {
			outcome |= router.NotHere
		}
		return outcome, true
	}
	return 0, false
}

func (s *session) disposition(d *frame.Disposition) error {
	outcome, decided := outcomeOf(d.State)
	tx := s.conn.transactions[d.State.TxnID]
	switch {
	case d.Last-d.First > math.MaxInt32: // RFC 1982 §3.2
		return s.fail(frame.Errorf(frame.InvalidField, "a disposition's last id, %d, is before its first, %d", d.Last, d.First))
	case d.Role == frame.Sender: // about the client's publishes, of which nothing is kept
		return nil
	case !decided && d.State.Code != 0 && d.State.Code != amqptype.Received:
		return s.fail(notImplemented("outcomes other than the standard four"))
	case !decided && !d.Settled:
		return nil
	}
	state := &s.conn.settlements
	settled := s.takeUnsettled(state.scratch[:0], d.First, d.Last-d.First)
	if d.State.Transactional && tx == nil && len(settled) > 0 {
		// Its links' default outcome might be to remove them, which only a commit may do.
		for _, each := range settled {
			each.from.source.Settle(each.tag, router.Failed)
		}
		clear(settled)
		return s.fail(unknownTransaction(d.State.TxnID))
	}
	for _, each := range settled {
		if !decided {
			outcome = each.from.defaultOutcome
		}
		if d.State.Transactional {
			tx.Settle(each.from.source, each.tag, outcome)
		} else {
			each.from.source.Settle(each.tag, outcome)
		}
		if !d.Settled { // in a transaction too, as §4.4.4.2 allows
			state.owe(s.channel, each.id, d.State)
		}
	}
	if clear(settled); cap(settled) <= keptScratch {
		state.scratch = settled
	}
	return nil
}

// takeUnsettled removes the deliveries from first to first+span, and appends
// them in order. However wide the range, it looks at no more than there are.
func (s *session) takeUnsettled(taken []delivery, first, span uint32) []delivery {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if int(span) < len(s.unsettled) {
		for i := range span + 1 {
			if d, ok := s.unsettled[first+i]; ok {
				taken = append(taken, d)
			}
		}
	} else {
		for id, d := range s.unsettled {
			if id-first <= span {
				taken = append(taken, d)
			}
		}
		slices.SortFunc(taken, func(a, b delivery) int { return cmp.Compare(a.id-first, b.id-first) })
	}
	c.writerDue = c.writerDue || c.unsettled >= maxUnsettled
	for _, d := range taken {
		s.forget(d)
	}
	return taken
}

// remember and forget need conn.mu.
func (s *session) remember(d delivery) {
	s.unsettled[d.id] = d
	d.from.unsettled++
	s.conn.unsettled++
}

func (s *session) forget(d delivery) {
	delete(s.unsettled, d.id)
	d.from.unsettled--
	s.conn.unsettled--
}

func (s *settlements) owe(channel uint16, id uint32, state frame.State) {
	state.Error = nil // the client's own text, which might not fit its frames
	next := run{channel, frame.Disposition{Role: frame.Sender, First: id, Last: id, Settled: true, State: state}}
	if n := len(s.owed); n == 0 || !s.owed[n-1].extend(next) {
		s.owed = append(s.owed, next)
	}
}

// syncSettlements makes the client's outcomes durable, and then settles those
// that it has not settled itself.
func (c *conn) syncSettlements() error {
	owed := c.settlements.owed
	c.settlements.owed = nil
	if err := c.server.Router.Sync(); err != nil {
		return err
	}
	for i := range owed {
		c.wire.Reply(owed[i].append)
		c.writerDue = true
	}
	return nil
}
