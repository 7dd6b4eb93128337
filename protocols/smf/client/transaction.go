package client

import (
	"cmp"
	"context"
	"errors"

	"sluice/protocols/smf/frame"
)

// An outcome is how a transaction ends. Until it is done, the session takes no new work.
type outcome struct {
	transaction uint32
	// ofCommit says that Commit asked, and inDoubt that a commit is unanswered.
	ofCommit, inDoubt bool
	done              bool
	err               error
}

// ending reports whether s, which may be nil, awaits an outcome.
func (s *Session) ending() bool { return s != nil && s.outcome != nil && !s.outcome.done }

// doom notes that some of the open transaction's work has been undone.
func (s *Session) doom(cause error) { s.doomed = cmp.Or(s.doomed, because(ErrRolledBack, cause)) }

// Commit returns nil once the transaction is on disk, and [ErrRolledBack] if none
// of it took effect, as when the connection broke in the middle of it. If that
// breaks during the commit, it reconnects and asks the broker what happened.
//
// The error is [ErrOutcomeUnknown] if the broker no longer knows the session, or if
// ctx ends while the commit is under way. In that case calling Commit again, before
// anything else, goes on waiting for the same outcome. A context that had ended
// before the call leaves the transaction open.
func (s *Session) Commit(ctx context.Context) error { return s.finish(ctx, true) }

// Rollback drops the messages that were published in the transaction, and has
// those that were received delivered again, ahead of the rest.
func (s *Session) Rollback(ctx context.Context) error { return s.finish(ctx, false) }

// finish takes the lock.
func (s *Session) finish(ctx context.Context, commit bool) error {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	o := s.outcome
	if o == nil || !o.ofCommit || !commit {
		err := cmp.Or(ctx.Err(), c.until(ctx, &c.changed, func() bool { return !s.ending() }))
		if err = cmp.Or(err, s.err, c.err); err != nil {
			return err
		}
		o = s.begin(commit)
	}
	if err := c.until(ctx, &c.changed, func() bool { return o.done }); err != nil {
		if o.inDoubt {
			return because(ErrOutcomeUnknown, err)
		}
		return cmp.Or(o.err, err)
	}
	if s.outcome == o {
		s.outcome = nil
	}
	return o.err
}

// begin asks the broker to end the open transaction.
func (s *Session) begin(commit bool) *outcome {
	o := &outcome{transaction: s.transaction, ofCommit: commit, inDoubt: commit && s.doomed == nil && s.open}
	if commit {
		o.err = s.doomed
	}
	s.outcome, s.doomed = o, nil
	if !s.open { // the broker has rolled back whatever there was
		s.conclude(o.err)
		return o
	}
	request := frame.AssuredCtrl{
		Type: frame.TransactionCtrl, TxnOp: frame.Some(frame.TxnCommit), SessionID: s.joinID(),
		TxnID: frame.Some(frame.TxnID{A: s.transaction, B: s.transaction + 1}),
	}
	if !o.inDoubt {
		request.TxnOp.Value = frame.TxnRollback
		s.hold()
	}
	s.claimWork(&request)
	s.client.conn.ask(&request, func(response *frame.AssuredCtrl, err error) { s.answered(o, response, err) })
	return o
}

// claimWork names in the request all that was done in the transaction.
func (s *Session) claimWork(request *frame.AssuredCtrl) {
	if p := &s.publisher; p.uncommitted > 0 {
		request.PubNotify = []frame.PubNotify{{FlowID: p.id, Count: p.uncommitted, Last: p.last()}}
		p.uncommitted = 0
	}
	for k := range s.consumers() {
		if b := k.binding; b != nil && b.taken > b.ended {
			request.SubAcks = append(request.SubAcks, frame.SubAck{
				FlowID: b.id, First: b.ended + 1, Last: b.taken, Count: uint32(b.taken - b.ended), LastReceived: b.taken, Window: k.wantedWindow(),
			})
			b.ended = b.taken
		}
	}
}

func (s *Session) answered(o *outcome, response *frame.AssuredCtrl, err error) {
	switch {
	case o.done: // the session was closed
		return
	case !response.TxnID.Set: // the broker did not end the transaction, which closing does
		err = cmp.Or(err, errors.New("the response names no transaction"))
		if o.inDoubt {
			s.conclude(because(ErrRolledBack, err))
		}
		s.end(err)
		return
	}
	s.transaction = response.TxnID.Value.B
	if o.inDoubt && err == nil {
		s.conclude(nil)
		return
	}
	if o.inDoubt {
		if o.inDoubt, o.err = false, err; !errors.Is(err, ErrRolledBack) {
			o.err = because(ErrRolledBack, err)
		}
	}
	s.rewind(o)
}

// hold stops the broker from sending to the session's consumers.
func (s *Session) hold() (found bool) {
	for k := range s.consumers() {
		if k.binding != nil {
			k.held, found = true, true
			k.binding.owe()
		}
	}
	return found
}

// rewind follows a rollback. The messages that wait in the client would overtake
// those that were rolled back, so they go back too, once the last has arrived.
func (s *Session) rewind(o *outcome) {
	if !s.hold() {
		s.conclude(o.err)
		return
	}
	s.client.conn.ping(func() {
		if o.done {
			return
		}
		for k := range s.consumers() {
			if k.held = false; k.binding != nil {
				k.binding.releaseWaiting()
				k.binding.owe()
			}
		}
		s.conclude(o.err)
	})
}

// learnOutcome settles a commit that lost its answer, from the response to Resume.
// Resuming fences the old connection, so a commit that has not landed never will.
func (s *Session) learnOutcome(response *frame.AssuredCtrl) {
	switch {
	case !s.ending():
	case response.TxnID.Value.A == s.outcome.transaction && response.SessionState.Value == frame.SessionCommitted:
		s.conclude(nil)
	default:
		s.conclude(because(ErrRolledBack, ErrDisconnected))
	}
}

func (s *Session) loseOutcome(cause error) {
	if s.ending() && s.outcome.inDoubt {
		s.conclude(because(ErrOutcomeUnknown, cause))
	}
}

func (s *Session) conclude(err error) {
	s.outcome.done, s.outcome.inDoubt, s.outcome.err = true, false, err
	for k := range s.consumers() {
		k.arrived.broadcast()
	}
	s.client.changed.broadcast()
}
