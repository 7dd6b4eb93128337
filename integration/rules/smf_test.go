package rules_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/integration/harness"
	"sluice/protocols/smf"
	"sluice/protocols/smf/client"
	"sluice/protocols/smf/frame"
	"sluice/router"
	"sluice/translate/smfbody"
)

var (
	fromSMF = &publisherDriver{name: "smf", says: smfResponses, connect: connectSMF}
	toSMF   = &consumerDriver{name: "smf", says: smfResponses, bind: bindSMF}
)

var smfResponses = vocabulary{
	core.DiskFull:            "Spool Over Quota",
	core.QueueFull:           "Spool Over Quota",
	core.LowPriority:         "Spool Over Quota",
	core.TooManyFlows:        "Max clients exceeded for queue",
	core.MessageTooLarge:     "Message Too Large",
	core.QueueDisabled:       "Queue Shutdown",
	core.QueueChanged:        "Queue Shutdown",
	core.QueueNotFound:       "Unknown Queue",
	core.NoSubscriptionMatch: "No Subscription Match",
	core.NotAuthorized:       "Permission Not Allowed",
	core.AlreadyBound:        "Already Bound",
	core.RolledBack:          "Transaction Failed",
	core.InvalidSelector:     "Invalid Selector",
}

func smfRefusal(err error) error {
	remote, is := errors.AsType[*client.Error](err)
	switch {
	case !is:
		return err
	case remote.Text == "Queue Not Found": // a publisher's word for it
		return smfResponses[core.QueueNotFound]
	}
	return fmt.Errorf("%w: %s", refusal(remote.Text), remote.Detail)
}

func (b *broker) serveSMF(server *smf.Server) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	b.check(err)
	ctx, cancel := context.WithCancel(b.ctx)
	var serving sync.WaitGroup
	serving.Go(func() { server.Serve(ctx, ln) })
	b.smf, b.stopSMF = ln.Addr().String(), func() {
		cancel()
		serving.Wait()
	}
}

func connectSMF(b *broker) publisher {
	c, err := client.Dial(b.ctx, client.Options{VPN: vpnName, ReconnectFor: -1}, "smf://"+b.smf)
	b.check(err)
	b.onStop(func() { _ = c.Close(b.ctx) })
	return func(m message) error {
		out := &client.Message{Destination: m.to, Body: []byte(m.body), Mode: client.Persistent, TTL: m.lifetime, DMQEligible: !m.ineligible}
		if m.direct {
			out.Mode = client.Direct
		}
		if m.priority != nil {
			out.HasPriority, out.Priority = true, *m.priority
		}
		for name, value := range m.properties {
			if name == partitionKey {
				out.PartitionKey = value
			} else {
				out.Properties = append(out.Properties, client.Entry{Key: name, Value: value})
			}
		}
		return smfRefusal(c.Publish(b.ctx, out))
	}
}

// Consumers speak in frames, since the Go client reads ahead. They hold back each
// transport ack until a message is settled, which makes the window a credit.
func dialSMF(b *broker, username string) (p *harness.SMFPeer, cut func()) {
	socket, err := net.Dial("tcp", b.smf)
	b.check(err)
	p, cut = harness.NewSMFPeer(b, socket), func() { _ = socket.Close() }
	b.onStop(cut)
	b.check(p.Login(frame.ClientCtrl{VPN: vpnName}, username).Err())
	return p, cut
}

func smfBind(to binding) frame.AssuredCtrl {
	bind := frame.AssuredCtrl{Type: frame.Bind, QueueName: to.from.name, Selector: to.selector, Window: frame.Some(uint8(to.window))}
	if to.filter != "" {
		bind.QueueName, bind.TopicEndpointName, bind.TopicName = "", to.from.name, to.filter
	}
	if to.from.kind == nil {
		bind.Durability = frame.Temporary
	}
	if to.browse {
		bind.FlowType = frame.Browser
	}
	return bind
}

var smfOutcomes = map[router.Outcome]frame.Outcome{router.Accepted: frame.Accepted, router.Failed: frame.Failed, router.Rejected: frame.Rejected}

func bindSMF(b *broker, to binding) (*consumer, error) {
	p, cut := dialSMF(b, to.username)
	if to.create {
		p.Must(frame.AssuredCtrl{Type: frame.Create, TopicEndpointName: to.from.name})
	}
	bound := p.Ask(smfBind(to))
	if err := bound.Err(); err != nil {
		return nil, smfRefusal(err)
	}
	c, flow, responses := newConsumer(b, to), bound.Control.FlowID, make(chan error, 1)
	if to.temporary {
		c.from = queue(bound.Control.QueueName)
	}
	c.cut = cut
	c.unbind = func() {
		p.Send((&frame.AssuredCtrl{Type: frame.Unbind, FlowID: flow}).Append(nil, frame.Request(frame.MaxTag)))
		b.check(harness.Receive(b, "the response to Unbind", responses))
	}
	c.goodbye = func() { // SMF has no logout
		c.unbind()
		cut()
	}
	var settled atomic.Uint64
	settle := func(id uint64, outcome router.Outcome) {
		ack := frame.AssuredCtrl{FlowID: flow, LastMsgIDAcked: frame.Some(settled.Add(1))}
		if !to.browse { // which would delete the message
			ack.AppAcks = []frame.AppAck{{First: id, Last: id, Outcome: smfOutcomes[outcome]}}
		}
		p.Ack(ack)
	}
	go func() {
		for {
			switch f, err := p.ReadFrame(); {
			case err == nil && f.Protocol == frame.ProtocolTrMsg:
				d := describeSMF(f)
				d.settle = func(outcome router.Outcome) { settle(f.Message.MsgID.Value, outcome) }
				c.arrivals <- d
			case err == nil && f.Tag.Set:
				responses <- f.Err()
			case err == nil:
				c.ended <- smfRefusal(f.Err())
				return
			default:
				c.ended <- err
				return
			}
		}
	}()
	return c, nil
}

func describeSMF(f *harness.SMFFrame) delivery {
	payload, meta, err := smfbody.Decode(f.Message.ContentSummary, f.Body)
	d := delivery{redelivered: f.Message.Redelivered, deadReason: meta.DeadReason, deadFrom: meta.DeadFrom, message: message{
		to: core.Topic(string(f.Message.Topic)), body: fmt.Sprintf("%s", cmp.Or[any](err, payload)), properties: map[string]string{},
		lifetime: time.Duration(f.Message.TimeToLive) * time.Millisecond,
	}}
	for _, p := range meta.Properties {
		d.properties[p.Key] = fmt.Sprint(p.Value)
	}
	return d
}

func transactSMF(b *broker, from endpoint) transactor {
	p, cut := dialSMF(b, "")
	session := p.Must(frame.AssuredCtrl{Type: frame.TransactionCtrl, TxnOp: frame.Some(frame.TxnOpen)}).SessionID
	out := p.Must(frame.AssuredCtrl{Type: frame.OpenFlow, SessionID: session}).FlowID
	in := p.Must(frame.AssuredCtrl{Type: frame.Bind, QueueName: from.name, SessionID: session, Window: frame.Some[uint8](0)}).FlowID
	posted, consumed := frame.PubNotify{FlowID: out.Value}, frame.SubAck{FlowID: in.Value, First: 1}
	end := func(op frame.TxnOp) error {
		response := p.Ask(frame.AssuredCtrl{
			Type: frame.TransactionCtrl, TxnOp: frame.Some(op), SessionID: session,
			PubNotify: []frame.PubNotify{posted}, SubAcks: []frame.SubAck{consumed},
		})
		posted.Count, consumed.Count, consumed.First = 0, 0, consumed.Last+1
		return smfRefusal(response.Err())
	}
	return transactor{
		consume: func() delivery {
			p.Ack(frame.AssuredCtrl{FlowID: in, LastMsgIDAcked: frame.Some(consumed.Last), Window: frame.Some[uint8](1)})
			consumed.Count, consumed.Last = consumed.Count+1, consumed.Last+1
			return describeSMF(p.Next())
		},
		post: func(m message) {
			posted.Count, posted.Last = posted.Count+1, posted.Last+1
			header := frame.TrMsg{Flags: frame.Assured, TopicString: m.to.Topic(), FlowID: out, MsgID: frame.Some(posted.Last)}
			p.Send(header.Append(nil, []byte(m.body)))
			expect(b, "the acknowledged message", p.Next().Control.LastMsgIDAcked.Value, posted.Last)
		},
		commit:   func() error { return end(frame.TxnCommit) },
		rollBack: func() { b.check(end(frame.TxnRollback)) },
		cut:      cut,
	}
}
