package smf

import (
	"cmp"
	"crypto/rand"
	"math"

	"sluice/core"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// defaultPublishWindow is granted to a client that asks for none.
const defaultPublishWindow = 50

// publisher is a publisher flow. It has either a series or a session.
type publisher struct {
	id      uint32
	window  uint8
	series  *router.Series
	session *session
	// last is the highest message id that has been taken in, and beyond that of
	// the latest message that came after a gap.
	last, beyond uint64
	acks         flowAcks
}

func (c *conn) openFlow(request *frame.AssuredCtrl) error {
	p := &publisher{id: c.newID(), window: uint8(min(cmp.Or(request.AnyWindow().Value, defaultPublishWindow), math.MaxUint8))}
	p.acks = flowAcks{all: &c.acks, flowID: p.id}
	response, err := c.startPublisher(p, request)
	if err != nil {
		return c.refuse(err, nil)
	}
	c.publishers[p.id] = p
	response.FlowID, response.Window, response.LastMsgIDReceived = frame.Some(p.id), frame.Some(p.window), frame.Some(p.last)
	err = c.succeed(response)
	if p.series != nil && p.last > response.LastMsgIDAcked.Value {
		for _, refusal := range p.series.History.Refusals {
			if refusal.Number > response.LastMsgIDAcked.Value {
				p.acks.Confirm(refusal.Number, router.Result{Err: refusal.Reason})
			}
		}
		if p.series.History.Outcome(p.last) == core.OK {
			p.acks.Confirm(p.last, router.Result{})
		}
	}
	return err
}

func (c *conn) startPublisher(p *publisher, request *frame.AssuredCtrl) (_ *frame.AssuredCtrl, err error) {
	if err := c.client.MayOpenFlow(len(c.publishers)); err != nil {
		return nil, err
	}
	if p.session, err = c.joinedSession(request); err != nil {
		return nil, err
	}
	if p.session != nil {
		if request.FlowName != "" {
			return nil, core.UnknownSeries.With("a flow in a transacted session ends with its connection")
		}
		return &frame.AssuredCtrl{FlowName: rand.Text(), PublisherID: frame.Some(p.id), LastMsgIDAcked: frame.Some[uint64](0)}, nil
	}
	if p.series, err = c.client.OpenSeries(request.FlowName); err != nil {
		return nil, err
	}
	history, acked := &p.series.History, request.LastMsgIDAcked.Value
	if p.last = history.Last; request.FlowName == "" {
		acked = 0
	} else if acked < history.Forgotten || acked > p.last || request.LastMsgIDSent.Or(p.last) < p.last {
		// Going on would acknowledge a refused message, or drop a new one as a duplicate.
		p.series.Release()
		return nil, core.UnknownSeries.With("the client's message ids do not fit the flow's, whose last is %d", p.last)
	}
	return &frame.AssuredCtrl{FlowName: p.series.Name, PublisherID: frame.Some(uint32(p.series.ID())), LastMsgIDAcked: frame.Some(acked)}, nil
}

var errUnknownFlow = refusalf(frame.UnknownFlow, "this connection has no such flow")

func (c *conn) closeFlow(request *frame.AssuredCtrl) error {
	p := c.publishers[request.FlowID.Value]
	if p == nil {
		return c.refuse(errUnknownFlow, nil)
	}
	c.conclude()
	if delete(c.publishers, p.id); p.series != nil {
		p.series.End()
	}
	return c.succeed(&frame.AssuredCtrl{FlowID: request.FlowID})
}

// publishGuaranteed takes in the next message of a flow, or refuses it as invalid.
func (c *conn) publishGuaranteed(m *core.Message, invalid error) error {
	header := &c.frame.Message
	p, id := c.publishers[header.FlowID.Value], header.MsgID.Value
	switch {
	case !header.FlowID.Set || id == 0:
		c.client.CountDiscard(core.InvalidRequest)
		return c.refuse(core.InvalidRequest.With("a guaranteed message needs a FlowId, and a MsgId from 1"), nil)
	case p == nil: // a nack would accept the messages before it
		c.client.CountDiscard(core.InvalidRequest)
		c.reply(func(b []byte) []byte { return appendEnd(b, frame.CloseFlow, header.FlowID.Value, errUnknownFlow) })
		return nil
	case id > p.last+1:
		c.askToResend(p, id)
		return nil
	}
	switch {
	case p.session != nil:
		if id > p.last {
			p.session.publish(p, id, m, invalid)
		}
		p.acks.Confirm(id, router.Result{})
		c.writerDue = true
	case invalid != nil:
		p.series.Refuse(invalid, id, &p.acks, id)
	default:
		p.series.Publish(m, id, &p.acks, id)
	}
	p.last, p.beyond = max(p.last, id), 0
	return nil
}

// askToResend answers a gap, once for all the messages that follow it in a row.
func (c *conn) askToResend(p *publisher, id uint64) {
	if p.beyond == 0 || id <= p.beyond {
		c.conclude() // the request acknowledges all before the gap
		p.acks.askToResend(p.last)
		c.writerDue = true
	}
	p.beyond = id
}

// appendEnd appends the Unbind or CloseFlow by which the broker ends a flow.
func appendEnd(b []byte, kind frame.AssuredType, flowID uint32, why error) []byte {
	return (&frame.AssuredCtrl{Type: kind, FlowID: frame.Some(flowID)}).Append(b, vocabulary{}.envelope(frame.Optional[uint32]{}, why))
}
