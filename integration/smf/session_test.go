package smf_test

import (
	"testing"

	"sluice/protocols/smf/frame"
)

func transactionCtrl(op frame.TxnOp) frame.AssuredCtrl {
	return frame.AssuredCtrl{Type: frame.TransactionCtrl, TxnOp: frame.Some(op)}
}

// A session is a transacted one, with a publisher flow.
type session struct {
	flow
	joined *frame.AssuredCtrl
}

func (p *peer) join(request frame.AssuredCtrl) session {
	p.s.Helper()
	joined := p.Must(request)
	return session{p.open(frame.AssuredCtrl{Type: frame.OpenFlow, SessionID: joined.SessionID}), joined}
}

func resume(name string) frame.AssuredCtrl {
	request := transactionCtrl(frame.TxnResume)
	request.SessionName = name
	return request
}

// commit returns the request for a transaction that published count messages, up to last.
func (tx session) commit(number, count uint32, last uint64) frame.AssuredCtrl {
	request := transactionCtrl(frame.TxnCommit)
	request.SessionID, request.TxnID = tx.joined.SessionID, frame.Some(frame.TxnID{A: number, B: number + 1})
	request.PubNotify = []frame.PubNotify{{FlowID: tx.opened.FlowID.Value, Count: count, Last: last}}
	return request
}

func (tx session) follows(number uint32, state frame.SessionState) {
	tx.s.Helper()
	expect(tx.s, "the transactions", tx.joined.TxnID.Value, frame.TxnID{A: number, B: number + 1})
	expect(tx.s, "the state", tx.joined.SessionState.Value, state)
}

func TestResumeTellsHowTheLastTransactionEndedAcrossACrash(t *testing.T) {
	s := beginWithQueue(t)
	tx := s.connect().join(transactionCtrl(frame.TxnOpen))
	name := tx.joined.SessionName
	tx.follows(0, frame.SessionNew)
	tx.store(1, toQ, "a b")
	tx.Must(tx.commit(1, 2, 2))
	tx.store(3, toQ, "uncommitted")
	tx.Must(tx.commit(1, 2, 2)) // a repeat, which ends nothing

	s.broker.Crash()
	tx = s.connect().join(resume(name))
	tx.follows(1, frame.SessionCommitted)
	tx.store(1, toQ, "miscounted")
	tx.refused(tx.commit(7, 1, 1), frame.BadRequest)
	tx.refused(tx.commit(2, 2, 2), frame.TransactionFailed)
	tx.refused(tx.commit(2, 1, 1), frame.TransactionFailed)

	tx = s.connect().join(resume(name))
	tx.follows(2, frame.SessionRolledBack)
	closing := transactionCtrl(frame.TxnClose)
	closing.SessionID = tx.joined.SessionID
	tx.Must(closing)
	tx.hears("end: Unknown Session")
	tx.refused(resume(name), frame.UnknownSession)
	s.holds("q", "a b")
}

func TestCommitOnASessionThatWasResumedElsewhereClosesItsConnection(t *testing.T) {
	s := beginWithQueue(t)
	old := s.connect().join(transactionCtrl(frame.TxnOpen))
	old.store(1, toQ, "late")
	resumed := s.connect().join(resume(old.joined.SessionName))
	late := old.commit(1, 1, 1)
	old.Send(late.Append(nil, frame.Request(99)))
	old.hears("goodbye: Unknown Flow")
	old.isClosed()

	resumed.store(1, toQ, "a")
	resumed.Must(resumed.commit(1, 1, 1))
	s.holds("q", "a")
}

func TestRollbackOnlyMarkFailsTheCommit(t *testing.T) {
	s := beginWithQueue(t)
	tx := s.connect().join(transactionCtrl(frame.TxnOpen))
	tx.store(1, toQ, "marked")
	marked := tx.commit(1, 1, 1)
	marked.SubAcks = []frame.SubAck{{FlowID: frame.RollbackOnlyFlow, Count: 1}}
	tx.refused(marked, frame.TransactionFailed)
	tx.store(2, toQ, "a")
	tx.Must(tx.commit(2, 1, 2))
	s.holds("q", "a")
}
