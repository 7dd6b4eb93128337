package client

import (
	"bytes"
	"cmp"
	"context"

	"sluice/protocols/smf/frame"
)

// A publisher is a flow of guaranteed messages, opened for the first of them. The
// client's own is resumed by name on each connection; a session's starts afresh.
type publisher struct {
	client  *Client
	session *Session

	name   string
	id     uint32
	window int
	// opening covers the wait for an answer, and the wait to ask again.
	open, opening bool
	// refusal is why the latest attempt to open failed.
	refusal error

	// unacked holds the messages from id acked+1 on.
	acked   uint64
	unacked fifo[*Receipt]
	// outcomes counts those that have left it, through any renumbering.
	outcomes uint64
	// uncommitted counts the messages in the session's open transaction.
	uncommitted uint32
}

func (p *publisher) last() uint64 { return p.acked + uint64(p.unacked.len()) }

func (p *publisher) send(ctx context.Context, o *outgoing) (*Receipt, error) {
	c, s, earlier := p.client, p.session, p.refusal
	if err := o.checkSize(c.welcome.Router.MaxGuaranteedBytes); err != nil {
		return nil, err
	}
	failure := func() error {
		if s != nil && s.err != nil {
			return s.err
		} else if p.refusal != earlier { //nolint:errorlint // Each refusal is a new value.
			return p.refusal
		}
		return nil
	}
	err := c.ready(ctx, func() bool {
		if failure() != nil {
			return true
		}
		p.attach()
		return p.open && p.unacked.len() < p.window && c.conn.hasRoom() && !s.ending()
	})
	if err = cmp.Or(err, failure()); err != nil {
		return nil, err
	}
	cn := c.conn
	start := len(cn.output)
	number(&o.header, p.id, p.last()+1)
	cn.output = o.header.Append(cn.output, o.body)
	cn.wake()
	r := &Receipt{client: c, raw: bytes.Clone(cn.output[start:])}
	p.unacked.push(r)
	if s != nil {
		p.uncommitted++
		s.outcome = nil
	}
	return r, nil
}

// awaitOutcomes waits for those of the messages sent so far.
func (p *publisher) awaitOutcomes(ctx context.Context) error {
	c, all := p.client, p.outcomes+uint64(p.unacked.len())
	if all == p.outcomes {
		return nil
	}
	return cmp.Or(c.until(ctx, &c.changed, func() bool { return p.outcomes >= all }), c.err)
}

// attach opens or resumes the flow, unless that is done or under way.
func (p *publisher) attach() {
	if p.open || p.opening || p.session != nil && !p.session.open {
		return
	}
	request := frame.AssuredCtrl{
		Type: frame.OpenFlow, FlowName: p.name, Window: frame.Some(uint8(p.client.opts.PublishWindow)),
		LastMsgIDAcked: frame.Some[uint64](0), LastMsgIDSent: frame.Some[uint64](0), SessionID: p.session.joinID(),
	}
	if p.name != "" {
		request.LastMsgIDAcked.Value, request.LastMsgIDSent.Value = p.acked, p.last()
	}
	p.opening = true
	p.client.conn.ask(&request, p.opened)
}

func (p *publisher) opened(response *frame.AssuredCtrl, err error) {
	p.opening = false
	switch {
	case err == nil:
		if p.name == "" {
			p.acked = 0
		}
		if p.session == nil {
			p.name = response.FlowName
		}
		p.open, p.id, p.window = true, response.FlowID.Value, max(1, int(min(response.AnyWindow().Value, maxWindow)))
		p.client.conn.publishers[p.id] = p
		// The broker goes on to repeat the outcomes of those it has.
		p.resendAfter(response.LastMsgIDReceived.Value)
	case p.name != "" && responseOf(err) == frame.UnknownFlowName:
		p.name = ""
		p.attach()
	case passing(err) && (p.name != "" || p.unacked.len() > 0):
		p.attachLater()
	default:
		p.name, p.refusal = "", err
		p.abandon(err)
	}
}

func (p *publisher) attachLater() {
	p.opening = true
	p.client.retry(func() {
		p.opening = false
		p.attach()
	})
}

func (p *publisher) resendAfter(received uint64) {
	cn := p.client.conn
	var f frame.Frame
	for i, r := range p.unacked.all() {
		if id := p.acked + 1 + uint64(i); id > received {
			_ = f.Decode(r.raw) // send encoded it
			number(&f.Message, p.id, id)
			cn.output = f.Message.Append(cn.output, f.Body)
		}
	}
	cn.wake()
}

// acknowledged accepts the messages up to the ack's id, but for that one if refused is set.
func (p *publisher) acknowledged(ack *frame.AssuredCtrl, refused error) {
	id := ack.LastMsgIDAcked.Value
	for p.acked < id && p.unacked.len() > 0 {
		if p.acked+1 == id {
			p.finishOldest(refused)
		} else {
			p.finishOldest(nil)
		}
	}
	if ack.RetransmitRequest {
		p.resendAfter(id)
	}
}

func (p *publisher) finishOldest(err error) {
	p.acked++
	p.outcomes++
	p.unacked.pop().finish(err)
}

// abandon gives up on the messages under way.
func (p *publisher) abandon(cause error) {
	for p.unacked.len() > 0 {
		p.finishOldest(because(ErrOutcomeUnknown, cause))
	}
}

// closedByBroker takes the flow back. A request to resume it that was sent on an
// earlier connection may have been the last to arrive.
func (p *publisher) closedByBroker(cause error) {
	delete(p.client.conn.publishers, p.id)
	if p.session != nil {
		p.leaveTransaction(cmp.Or(cause, ErrClosed))
		return
	}
	p.detach()
	p.attachLater()
}

func (p *publisher) detach() { p.open, p.opening = false, false }

// leaveTransaction is detach for a session's flow, whose messages end with it.
func (p *publisher) leaveTransaction(cause error) {
	p.detach()
	p.abandon(cause)
	if p.uncommitted > 0 {
		p.uncommitted = 0
		p.session.doom(cause)
	}
}

// close frees what the broker stores for the flow.
func (p *publisher) close() *call {
	if !p.open {
		return nil
	}
	p.open, p.name = false, ""
	return p.client.conn.ask(&frame.AssuredCtrl{Type: frame.CloseFlow, FlowID: frame.Some(p.id)}, nil)
}
