package smf

import (
	"errors"
	"maps"
	"slices"

	"sluice/core"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// session is a transacted session.
type session struct {
	id     uint32
	tx     *router.Transaction
	series *router.Series
	// state is how the last transaction ended.
	state frame.SessionState
	// sent is what the open transaction holds from each flow.
	sent map[uint32]frame.PubNotify
}

var errUnknownSession = refusalf(frame.UnknownSession, "this connection has no such transacted session")

// joinedSession returns the one that a new flow names, or nil.
func (c *conn) joinedSession(request *frame.AssuredCtrl) (*session, error) {
	s := c.sessions[request.SessionID.Value]
	if s == nil && request.SessionID.Set {
		return nil, errUnknownSession
	}
	return s, nil
}

func (c *conn) transact(request *frame.AssuredCtrl) error {
	op, s := request.TxnOp.Value, c.sessions[request.SessionID.Value]
	switch {
	case !request.TxnOp.Set || op > frame.TxnRollback && op != frame.TxnResume:
		return c.refuse(core.InvalidRequest.With("the request has no TxnOp that a client can ask for"), nil)
	case op == frame.TxnOpen:
		return c.openSession("", frame.TxnOpenResponse)
	case op == frame.TxnResume && request.SessionName != "":
		return c.openSession(request.SessionName, frame.TxnResumeResponse)
	case s == nil || op == frame.TxnResume:
		return c.refuse(errUnknownSession, nil)
	case op == frame.TxnClose:
		return c.closeSession(s)
	}
	return c.endTransaction(s, request)
}

func (c *conn) openSession(name string, op frame.TxnOp) error {
	tx, series, err := c.client.BeginResumable(name)
	if err != nil {
		return c.refuse(err, resuming)
	}
	s := &session{id: c.newID(), tx: tx, series: series, sent: map[uint32]frame.PubNotify{}}
	if history := &series.History; history.Last > 0 {
		s.ended(history.Outcome(history.Last) == core.OK)
	}
	c.sessions[s.id] = s
	response := s.report(op)
	if op == frame.TxnOpenResponse {
		response.SessionName = series.Name
	}
	return c.succeed(response)
}

func (s *session) ended(committed bool) {
	if s.state = frame.SessionRolledBack; committed {
		s.state = frame.SessionCommitted
	}
	clear(s.sent)
}

func (s *session) report(op frame.TxnOp) *frame.AssuredCtrl {
	next := uint32(s.series.Next())
	return &frame.AssuredCtrl{
		TxnOp: frame.Some(op), SessionID: frame.Some(s.id), SessionState: frame.Some(s.state), TxnID: frame.Some(frame.TxnID{A: next - 1, B: next}),
	}
}

// closeSession rolls the session back, and ends its flows.
func (c *conn) closeSession(s *session) error {
	s.tx.Close()
	s.series.End()
	delete(c.sessions, s.id)
	c.acks.flush()
	for _, p := range c.publishersOf(s) {
		delete(c.publishers, p.id)
		c.reply(func(b []byte) []byte { return appendEnd(b, frame.CloseFlow, p.id, errUnknownSession) })
	}
	var flows []*consumer
	c.wire.WithoutProducer(func() { flows = slices.Clone(c.consumers.turns) })
	for _, f := range flows {
		if f.session == s {
			f.fail(errUnknownSession)
		}
	}
	return c.succeed(&frame.AssuredCtrl{TxnOp: frame.Some(frame.TxnCloseResponse), SessionID: frame.Some(s.id)})
}

func (c *conn) publishersOf(s *session) (joined []*publisher) {
	for _, id := range slices.Sorted(maps.Keys(c.publishers)) {
		if p := c.publishers[id]; p.session == s {
			joined = append(joined, p)
		}
	}
	return joined
}

// publish holds a message for the commit, which fails if it is invalid or refused.
func (s *session) publish(p *publisher, id uint64, m *core.Message, invalid error) {
	if invalid != nil {
		s.tx.Fail(invalid)
	}
	if s.tx.Publish(m) == nil {
		s.sent[p.id] = frame.PubNotify{FlowID: p.id, Count: s.sent[p.id].Count + 1, Last: id}
	}
}

// endTransaction commits or rolls back.
func (c *conn) endTransaction(s *session, request *frame.AssuredCtrl) error {
	commits, next := request.TxnOp.Value == frame.TxnCommit, uint32(s.series.Next())
	var failure error
	switch id := request.TxnID.Or(frame.TxnID{A: next}).A; {
	case id == next:
		c.consume(s, request.SubAcks)
		// A session that was resumed elsewhere, even by a dead connection's late request,
		// is of no more use here. Its client learns the outcome by resuming it too.
		if failure = s.finish(commits, request.PubNotify); errors.Is(failure, core.SpoolUnavailable) || errors.Is(failure, core.TakenOver) {
			return failure
		}
	case id != next-1 || s.state == frame.SessionNew:
		return c.refuse(core.InvalidRequest.With("the open transaction is %d, not %d", next, id), nil)
	case commits != (s.state == frame.SessionCommitted): // a repeat gets the first one's outcome
		failure = errors.New("the transaction has already ended the other way")
	}
	if failure != nil {
		failure = refusalf(frame.TransactionFailed, "%v", failure)
	}
	response := s.report(frame.TxnRollbackResponse)
	if commits {
		response.TxnOp.Value = frame.TxnCommitResponse
	}
	for _, p := range c.publishersOf(s) {
		response.PubAcks = append(response.PubAcks, frame.PubAck{FlowID: p.id, Last: p.last, Window: uint32(p.window)})
	}
	c.acks.flush()
	return c.answer(response, vocabulary{}.envelope(c.frame.Tag, failure))
}

var errRollbackOnly = core.RolledBack.With("the client marked the transaction rollback-only")

// consume adds the deliveries that the client names to the transaction.
func (c *conn) consume(s *session, consumed []frame.SubAck) {
	for _, run := range consumed {
		switch f := c.consumers.find(run.FlowID); {
		case run.FlowID == frame.RollbackOnlyFlow:
			s.tx.Fail(errRollbackOnly)
		case f != nil && f.session == s:
			f.received(run.LastReceived)
			if run.Count > 0 && f.window.SettleIn(s.tx, run.First, run.Last) != int(run.Count) {
				s.tx.Fail(core.RolledBack.With("flow %d does not hold the %d messages that were consumed", run.FlowID, run.Count))
			}
		case run.Count > 0:
			s.tx.Fail(core.RolledBack.With("messages were consumed from flow %d, which is not the session's or has ended", run.FlowID))
		}
	}
}

func (s *session) finish(commits bool, sent []frame.PubNotify) (err error) {
	if commits {
		s.checkSent(sent)
		err = s.tx.Commit()
	} else {
		s.tx.Rollback()
	}
	s.ended(commits && err == nil)
	return err
}

// checkSent fails the transaction unless it holds exactly what the client says it sent.
func (s *session) checkSent(claimed []frame.PubNotify) {
	for _, run := range claimed {
		if run.FlowID == frame.RollbackOnlyFlow {
			s.tx.Fail(errRollbackOnly)
		} else if run.Count > 0 && s.sent[run.FlowID] != run {
			s.tx.Fail(core.RolledBack.With("the broker holds %d messages of flow %d, and the client sent %d up to id %d",
				s.sent[run.FlowID].Count, run.FlowID, run.Count, run.Last))
		} else if run.Count > 0 {
			delete(s.sent, run.FlowID)
		}
	}
	if len(s.sent) > 0 {
		s.tx.Fail(core.RolledBack.With("the commit does not name every flow that published in the transaction"))
	}
}
