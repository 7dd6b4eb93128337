package amqp

import (
	"errors"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/translate"
)

// inbound is a link on which the client sends. The reader owns it.
type inbound struct {
	link       *link
	settleMode frame.ReceiverSettleMode
	// coordinator is set on a control link, which has no destination.
	coordinator *coordinator
	to          core.Destination
	// On an anonymous relay each message has its own address, and to is what
	// the latest, with its annotation, was parsed to.
	relay      bool
	capability translate.NodeKind
	address    string
	annotation translate.NodeKind

	deliveryCount uint32
	// renewedAt is the delivery count when the credit was last renewed.
	renewedAt uint32

	// arriving says that a delivery has begun and more is to come. Its frames'
	// payloads so far are in partial.
	arriving bool
	current  arrival
	partial  []byte
}

// arrival is what the frames of one delivery have said about it.
type arrival struct {
	id         uint32
	settleMode frame.ReceiverSettleMode
	settled    bool
	resumed    bool
	txnID      frame.Optional[string]
	// unsupported is set if the message is to be refused whatever it holds.
	unsupported error
}

func newInbound(l *link, theirs *frame.Attach) *inbound {
	return &inbound{link: l, settleMode: theirs.ReceiverSettleMode, deliveryCount: theirs.InitialDeliveryCount}
}

func (in *inbound) transfer(t *frame.Transfer) error {
	s := in.link.session
	c := s.conn
	switch {
	case in.arriving && t.DeliveryID.Or(in.current.id) != in.current.id: // §2.6.14
		return s.fail(frame.Errorf(frame.InvalidField, "delivery %d began before delivery %d ended", t.DeliveryID.Value, in.current.id))
	case in.arriving:
	case !t.DeliveryID.Set:
		return s.fail(frame.Errorf(frame.InvalidField, "the first transfer of a delivery has no delivery-id"))
	default:
		in.current = arrival{id: t.DeliveryID.Value, settleMode: in.settleMode}
		if in.deliveryCount++; in.creditIsLow() {
			in.renewCredit()
		}
	}
	in.current.note(t)

	sections := t.Payload
	switch {
	case t.Aborted:
		in.dropPartial()
		return nil
	case !in.arriving && !t.More: // it is published straight from the read buffer
	case len(in.partial)+len(t.Payload) > maxMessageBytes:
		c.client.CountDiscard(core.MessageTooLarge)
		return in.link.fail(core.MessageTooLarge.With("the limit is %d bytes", maxMessageBytes))
	case c.partialBytes+len(t.Payload) > maxPartialBytes:
		c.client.CountDiscard(core.MessageTooLarge)
		return in.link.fail(frame.Errorf(frame.ResourceLimitExceeded, "a connection may have %d bytes of unfinished messages", maxPartialBytes))
	default:
		account, _ := c.client.Buffers()
		var fits bool
		if in.partial, fits = account.Grow(in.partial, len(t.Payload), maxMessageBytes); !fits {
			c.client.CountDiscard(core.MemoryFull)
			return in.link.fail(account.Refusal())
		}
		in.arriving, in.partial = true, append(in.partial, t.Payload...)
		if c.partialBytes += len(t.Payload); t.More {
			return nil
		}
		sections = in.partial
		defer in.dropPartial()
	}
	switch {
	case in.current.resumed: // §2.7.5: one that the receiver does not remember is ignored
		c.client.CountDiscard(core.Undeliverable)
		return nil
	case in.coordinator != nil:
		return in.control(sections)
	}
	return in.publish(sections)
}

func (a *arrival) note(t *frame.Transfer) {
	a.settled, a.resumed = a.settled || t.Settled, a.resumed || t.Resume
	a.settleMode = min(a.settleMode, t.ReceiverSettleMode.Or(a.settleMode))
	if t.MessageFormat != 0 {
		a.unsupported = notImplemented("message formats other than 0")
	}
	switch {
	case !t.State.Transactional:
	case !a.txnID.Set:
		a.txnID = frame.Some(t.State.TxnID)
	case a.txnID.Value != t.State.TxnID: // §4.4.1
		a.unsupported = frame.Errorf(frame.InvalidField, "the frames of a delivery name different transactions")
	}
}

func (in *inbound) dropPartial() {
	c := in.link.session.conn
	account, _ := c.client.Buffers()
	account.Give(cap(in.partial))
	c.partialBytes -= len(in.partial)
	in.arriving, in.partial = false, nil
}

func (in *inbound) publish(sections []byte) error {
	s, a := in.link.session, &in.current
	c := s.conn
	m := &c.message
	err := in.parse(m, sections)
	defer func() { *m = core.Message{} }()
	if err != nil && a.unsupported != nil {
		c.client.CountDiscard(core.Undeliverable)
	} else if err != nil {
		c.client.CountDiscard(core.ReasonOf(err))
	}
	switch {
	case a.txnID.Set:
		return in.post(a.txnID.Value, m, err)
	case err != nil:
	case a.settled:
		err = c.client.Publish(m)
	default:
		c.confirms.awaited.Add(1)
		c.client.PublishConfirmed(m, &c.confirms, confirmTag(s.channel, a))
	}
	if err == nil || errors.Is(err, core.SpoolUnavailable) {
		return err
	}
	return in.refuse(err)
}

func (in *inbound) refuse(why error) error {
	if in.current.settled { // it can have no outcome, so only a detach can tell the client
		return in.link.fail(why)
	}
	in.answer(rejection(why))
	return nil
}

// answer gives the current delivery an outcome that the router need not confirm.
func (in *inbound) answer(outcome frame.State) {
	s := in.link.session
	s.conn.confirms.add(confirmTag(s.channel, &in.current), outcome)
	s.conn.writerDue = true
}

func (in *inbound) parse(m *core.Message, sections []byte) error {
	if in.current.unsupported != nil {
		return in.current.unsupported
	}
	now := in.link.session.conn.server.Router.Now()
	target, err := translate.FromAMQP(m, sections, in.current.settled, now)
	if err != nil {
		if ordered := translate.AMQPFooterLast(sections); ordered != nil {
			target, err = translate.FromAMQP(m, ordered, in.current.settled, now)
		}
	}
	switch {
	case err != nil:
		return err
	case !in.relay:
	case len(target.To) == 0:
		return core.InvalidTopic.With("neither the link nor the message has an address")
	case len(target.To) > len(translate.TopicPrefix)+core.MaxTopicBytes:
		return core.InvalidTopic.With("the message's address is too long")
	case string(target.To) != in.address || target.Kind != in.annotation:
		in.address, in.annotation = string(target.To), target.Kind
		in.to = translate.ParseAddress(in.address, in.capability, in.annotation)
	}
	m.Destination = in.to
	return nil
}

// flow takes in the sender's state. The caller holds conn.mu.
func (in *inbound) flow(f *frame.Flow) {
	if in.deliveryCount = f.DeliveryCount.Or(in.deliveryCount); f.Echo || in.creditIsLow() {
		in.renewCreditLocked()
	}
}

func (in *inbound) creditIsLow() bool { return in.deliveryCount-in.renewedAt >= incomingCredit/2 }

func (in *inbound) renewCredit() {
	c := in.link.session.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	in.renewCreditLocked()
}

func (in *inbound) renewCreditLocked() {
	s := in.link.session
	in.renewedAt = in.deliveryCount
	s.conn.reply(s.channel, in.link.flowState(in.deliveryCount, incomingCredit))
}
