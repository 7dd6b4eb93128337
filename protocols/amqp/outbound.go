package amqp

import (
	"errors"
	"math"
	"sync/atomic"

	"sluice/core"
	"sluice/protocols/amqp/frame"
	"sluice/router"
)

// outbound is a link on which the client receives. This file has its credit and
// what it takes from the router; transmit.go frames that.
type outbound struct {
	link            *link
	source          router.Source
	kind            sourceKind
	presettled      bool
	maxMessageBytes uint64
	defaultOutcome  router.Outcome
	// due says that the producer may have something to do for the link.
	due atomic.Bool

	// conn.mu guards these.
	deliveryCount uint32
	credit        uint32
	// draining says that the client awaits the answer to a drain.
	draining  bool
	unsettled int

	// Of the producer. taken is what is left of the source's last Take, and
	// heldBytes its size between rounds.
	taken     []router.Delivery
	heldBytes int
	sending   transmission
	closed    bool
}

func (o *outbound) wake() {
	o.due.Store(true)
	o.link.session.conn.wire.Wake()
}

// flow takes in the receiver's state. The caller holds conn.mu.
func (o *outbound) flow(f *frame.Flow) {
	if o.link.detached {
		return
	}
	if f.LinkCredit.Set {
		o.credit = remaining(f.LinkCredit.Value, f.DeliveryCount.Or(0), o.deliveryCount)
	}
	o.draining = f.Drain
	o.due.Store(true)
	if s := o.link.session; f.Echo && !f.Drain { // a drain has its own answer
		s.conn.reply(s.channel, o.link.flowState(o.deliveryCount, o.credit))
	}
}

// progress is where a step leaves a link.
type progress uint8

const (
	// proceed: there may be more to do now.
	proceed progress = iota
	// idle: nothing, until a flow or the source's wake makes the link due.
	idle
	// blocked: it waits for something that links share, and stays due.
	blocked
)

// serve sends what the link can in this round.
func (o *outbound) serve() {
	p := &o.link.session.conn.producer
	o.due.Store(false)
	next := proceed
	for next == proceed && p.budget > 0 && !o.closed {
		if len(o.taken) == 0 {
			next = o.take()
		} else {
			next = o.transmit()
		}
	}
	if next != idle && !o.closed {
		o.due.Store(true)
	}
	o.account()
}

// account brings heldBytes up to date, and frees the buffer of an idle link.
func (o *outbound) account() {
	held := 0
	for i := range o.taken {
		held += o.taken[i].Message.Size()
	}
	o.link.session.conn.producer.heldBytes += held - o.heldBytes
	if o.heldBytes = held; len(o.taken) == 0 {
		o.taken = nil
		o.sending.free()
	}
}

func (o *outbound) take() progress {
	s := o.link.session
	c := s.conn
	c.mu.Lock()
	credit, draining, window := o.credit, o.draining, s.windowFor(o)
	room := maxUnsettled - c.unsettled
	c.mu.Unlock()
	if draining { // a shut window must not pass for an empty queue
		window = max(window, 1)
	}
	if c.producer.heldBytes-o.heldBytes >= maxHeldBytes {
		room = 0
	}
	wanted := max(0, min(int(min(credit, window, math.MaxInt32)), room))

	var err error
	o.taken, err = o.source.Take(wanted, c.producer.budget)
	switch {
	case err != nil:
		o.ended(err)
		return idle
	case len(o.taken) > 0:
		return proceed
	case o.due.Load(): // a selector has more to look through, and other links get their turn first
		return blocked
	case draining:
		o.answerDrain()
		return proceed // to withdraw the credit from the source
	case wanted == 0 && credit > 0:
		return blocked
	}
	return idle
}

// answerDrain uses up the credit and says so (§2.6.7), unless a flow or a
// message has come since the link was found to have nothing to send.
func (o *outbound) answerDrain() {
	s := o.link.session
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if o.due.Swap(false) || !o.draining {
		return
	}
	o.deliveryCount, o.credit, o.draining = o.deliveryCount+o.credit, 0, false
	f := o.link.flowState(o.deliveryCount, 0)
	f.Drain = true
	s.conn.wire.Push(func(b []byte) []byte { return f.Append(b, s.channel) })
}

// creditWithdrawn deals with messages that were taken for credit that the
// client has since lowered.
func (o *outbound) creditWithdrawn() progress {
	if o.kind.holdsMessages() {
		o.giveBack()
		return proceed
	}
	// Direct messages have no queue to go back to, and a browser has moved past
	// its own, so they wait here.
	c := o.link.session.conn
	c.mu.Lock()
	draining := o.draining
	c.mu.Unlock()
	if !draining {
		return idle
	}
	o.answerDrain()
	return proceed
}

// giveBack returns the messages that the client has not had in full.
func (o *outbound) giveBack() {
	outcome := router.Released
	if o.kind == directSubscriber {
		outcome = router.Undeliverable
	}
	for i := range o.taken {
		o.source.Settle(o.taken[i].Tag, outcome)
	}
	o.taken = nil
	o.sending.free()
}

// ended detaches a link whose source the broker has ended.
func (o *outbound) ended(cause error) {
	if o.close(false); errors.Is(cause, core.SpoolUnavailable) {
		o.link.session.conn.wire.Interrupt(cause)
		return
	}
	problem := describe(cause)
	if errors.Is(cause, core.QueueNotFound) {
		problem = frame.Errorf(frame.ResourceDeleted, "the queue or topic endpoint was deleted")
	}
	o.link.sendDetach(true, problem)
}

// close gives the default outcome to what is unsettled (§3.5.3), unless it is to
// release them: a shutdown is not the client's verdict, and may cut off what was sent.
func (o *outbound) close(release bool) {
	if o.closed {
		return
	}
	o.closed = true
	s := o.link.session
	s.conn.mu.Lock()
	if s.midway == o {
		s.midway = nil
	}
	for _, d := range s.unsettled {
		if o.unsettled == 0 {
			break
		} else if d.from == o {
			s.forget(d)
		}
	}
	s.conn.mu.Unlock()

	o.giveBack()
	o.account()
	if release {
		o.source.Close(router.Released)
	} else {
		o.source.Close(o.defaultOutcome)
	}
}
