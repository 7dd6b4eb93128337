package amqp_test

import (
	"testing"

	"sluice/integration/harness"
	"sluice/protocols/amqp/frame"
	"sluice/translate/amqptype"
)

// controlHandle is that of a peer's link to the coordinator.
const controlHandle = 7

func controlling(outcomes ...string) *frame.Attach {
	return &frame.Attach{
		Name: "control", Handle: controlHandle, Role: frame.Sender, Source: &frame.Source{Outcomes: outcomes},
		Target: &frame.Target{Coordinator: true, Terminus: frame.Terminus{Capabilities: []string{"amqp:local-transactions"}}},
	}
}

// controller is a peer with a control link, and a sender on handle 0.
func controller(t testing.TB, b *harness.Broker, address string) *peer {
	t.Helper()
	p := open(t, b)
	p.attach(sending(0, address))
	p.attach(controlling())
	return p
}

func (p *peer) control(descriptor uint64, fields ...byte) *frame.Transfer {
	b := amqptype.AppendDescriptor(amqptype.AppendDescriptor(nil, amqptype.AMQPValue), descriptor)
	return p.delivery(controlHandle, amqptype.EndFields(append(b, fields...), len(b)))
}

func (p *peer) discharge(id string, fail bool) *frame.Transfer {
	return p.control(amqptype.Discharge, amqptype.AppendBool(amqptype.AppendBinary(nil, id), fail)...)
}

// outcomeOf sends a delivery, and returns the state that it is settled with.
func (p *peer) outcomeOf(t *frame.Transfer) frame.State {
	p.t.Helper()
	p.send(t)
	d := expect[*frame.Disposition](p)
	equal(p.t, "the disposition", *d, *settle(t.DeliveryID.Value, t.DeliveryID.Value, d.State))
	return d.State
}

func (p *peer) declare() (id string) {
	p.t.Helper()
	outcome := p.outcomeOf(p.control(amqptype.Declare))
	equal(p.t, "the outcome of a declare", outcome, frame.State{Code: amqptype.Declared, TxnID: outcome.TxnID})
	return outcome.TxnID
}

func (p *peer) commit(id string) {
	p.t.Helper()
	equal(p.t, "the outcome of a commit", p.outcomeOf(p.discharge(id, false)), accepted)
}

func (p *peer) rollBack(id string) {
	p.t.Helper()
	equal(p.t, "the outcome of a rollback", p.outcomeOf(p.discharge(id, true)), accepted)
}

func within(id string, outcome frame.State) frame.State {
	outcome.Transactional, outcome.TxnID = true, id
	return outcome
}

func (p *peer) posting(id, body string) *frame.Transfer {
	t := p.message(0, body)
	t.State = within(id, frame.State{})
	return t
}

// post sends messages on handle 0 within a transaction.
func (p *peer) post(id string, bodies ...string) {
	p.t.Helper()
	for _, body := range bodies {
		equal(p.t, "the outcome of a posting", p.outcomeOf(p.posting(id, body)), within(id, accepted))
	}
}

// take attaches handle 1, with only enough credit for the messages that it expects.
func (p *peer) take(address string, bodies ...string) {
	p.t.Helper()
	p.attach(receiving(1, address))
	p.send(p.credit(1, 0, uint32(len(bodies))))
	p.expectMessages(bodies...)
}
