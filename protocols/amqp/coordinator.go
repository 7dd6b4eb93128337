package amqp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
	"sluice/translate/amqptype"
)

// coordinatorCapabilities say that a transaction may have work from any session
// of its connection, and a session work for any transaction (§4.5.7).
var coordinatorCapabilities = []string{"amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"}

// coordinator is what makes an inbound link a control link (§4.1).
type coordinator struct {
	// mayReject says that the client takes an error as the outcome of a control
	// message, and does not need a detach (§4.2).
	mayReject bool
}

// transaction is one that is declared and not yet discharged. The reader owns it.
type transaction struct {
	*router.Transaction
	control *inbound
	// doom is why one of its messages was refused. A client need not wait for
	// those outcomes, so it must not be able to commit the rest.
	doom error
}

func (l *link) openCoordinator(theirs *frame.Attach) *frame.Target {
	var outcomes []string
	if theirs.Source != nil {
		outcomes = theirs.Source.Outcomes
	}
	l.in = newInbound(l, theirs)
	// Proton lists no outcomes, and handles a rejection.
	l.in.coordinator = &coordinator{mayReject: len(outcomes) == 0 || slices.Contains(outcomes, outcomeRejected)}
	return &frame.Target{Coordinator: true, Terminus: frame.Terminus{Capabilities: coordinatorCapabilities}}
}

// control carries out a declare or a discharge, and answers it.
func (in *inbound) control(sections []byte) error {
	c := in.link.session.conn
	if in.current.settled || in.current.txnID.Set {
		return in.link.fail(frame.Errorf(frame.NotAllowed, "a message to a coordinator can be neither pre-settled nor part of a transaction"))
	}
	outcome := frame.State{Code: amqptype.Accepted}
	request, err := frame.ParseControl(sections)
	switch {
	case in.current.unsupported != nil:
		err = in.current.unsupported
	case err != nil:
	case request.Global:
		err = notImplemented("distributed transactions")
	case !request.Discharge:
		outcome.Code = amqptype.Declared
		outcome.TxnID, err = in.declare()
	case c.isArriving(request.TxnID): // §4.4.1
		return in.link.fail(frame.Errorf(frame.TransactionRollback, "a message of the transaction has arrived only in part"))
	default:
		err = in.discharge(request)
	}
	switch {
	case errors.Is(err, core.SpoolUnavailable): // neither outcome would be known to be true
		return err
	case err != nil && !in.coordinator.mayReject:
		return in.link.fail(err)
	case err != nil:
		outcome = rejection(err)
	}
	in.answer(outcome)
	return nil
}

func (in *inbound) declare() (id string, err error) {
	c := in.link.session.conn
	tx, err := c.client.Begin()
	if err != nil {
		return "", err
	}
	c.declared++
	id = string(binary.BigEndian.AppendUint64(nil, c.declared))
	c.transactions[id] = &transaction{Transaction: tx, control: in}
	return id, nil
}

// discharge ends a transaction. A commit waits for the disk.
func (in *inbound) discharge(request frame.Control) error {
	c := in.link.session.conn
	tx := c.transactions[request.TxnID]
	if tx == nil || tx.control != in {
		return unknownTransaction(request.TxnID)
	}
	defer c.endTransaction(request.TxnID)
	if request.Fail {
		return nil
	}
	err := tx.doom
	if err == nil {
		err = tx.Commit()
	}
	if err == nil || errors.Is(err, core.SpoolUnavailable) {
		return err
	}
	return c.commitFailure(err)
}

func unknownTransaction(id string) error {
	return frame.Errorf(frame.TransactionUnknownID, "no transaction with the id %x is open", id)
}

// endTransaction rolls back whatever was not committed.
func (c *conn) endTransaction(id string) {
	c.transactions[id].Close()
	delete(c.transactions, id)
}

// rollBack ends the transactions that a control link declared, when that link ends.
func (in *inbound) rollBack() {
	c := in.link.session.conn
	for id, tx := range c.transactions {
		if tx.control == in {
			c.endTransaction(id)
		}
	}
}

// isArriving reports whether a message of a transaction has arrived in part.
func (c *conn) isArriving(id string) bool {
	if c.partialBytes == 0 {
		return false
	}
	for _, s := range c.sessions {
		for _, l := range s.links {
			if l.in != nil && l.in.arriving && l.in.current.txnID == frame.Some(id) {
				return true
			}
		}
	}
	return false
}

// post adds a message to a transaction (§4.4.1). The outcome that it is given
// is the one that it will have if the transaction commits.
func (in *inbound) post(id string, m *core.Message, refusal error) error {
	c := in.link.session.conn
	tx := c.transactions[id]
	if tx == nil {
		if refusal == nil {
			c.client.CountDiscard(core.RolledBack)
		}
		return in.refuse(unknownTransaction(id))
	}
	if refusal == nil {
		refusal = tx.Publish(m)
	}
	outcome := frame.State{Code: amqptype.Accepted}
	if refusal != nil {
		outcome, tx.doom = rejection(refusal), cmp.Or(tx.doom, refusal)
	}
	if outcome.Transactional, outcome.TxnID = true, id; !in.current.settled {
		in.answer(outcome)
	}
	return nil
}
