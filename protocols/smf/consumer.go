package smf

import (
	"slices"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/core/config"
	"sluice/protocols/internal/wire"
	"sluice/protocols/smf/frame"
	"sluice/router"
)

// consumer is a consumer flow. What a bind sets never changes afterwards.
type consumer struct {
	conn     *conn
	id       uint32
	kind     *config.Kind
	endpoint string
	source   router.Source
	window   *router.Window
	session  *session
	// due says that the producer should ask the source for more.
	due atomic.Bool

	// Of the producer: whether the client wants to know if the flow is active, and what it was told.
	wantsChanges, active bool
}

// consumers are a connection's consumer flows.
type consumers struct {
	mu   sync.Mutex
	byID map[uint32]*consumer

	// turns has those that were served longest ago first. The reader touches it
	// only within wire.WithoutProducer.
	turns []*consumer
}

func (all *consumers) find(id uint32) *consumer {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[id]
}

// add and remove are for the producer, or for use without it.
func (all *consumers) add(f *consumer) {
	all.turns = append(all.turns, f)
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byID[f.id] = f
}

func (all *consumers) remove(f *consumer) {
	all.turns = slices.DeleteFunc(all.turns, func(other *consumer) bool { return other == f })
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, f.id)
}

func (f *consumer) wake() {
	f.due.Store(true)
	f.conn.wire.Wake()
}

// produce is the connection's producer. It serves the flows until one has
// something to send, which then goes to the back, so that none starves.
func (c *conn) produce() {
	shared := c.subscriber.Take(wire.ProduceBytes)
	for i := range shared {
		var header frame.TrMsg
		body := c.server.describe(&header, &shared[i].Message)
		c.wire.Push(func(b []byte) []byte { return c.direct.appendTo(b, &header, body) })
	}
	turns := c.consumers.turns
	for i, f := range turns {
		if !f.due.Load() {
			continue
		}
		sent, err := f.serve()
		if err != nil {
			c.consumers.remove(f)
			f.end(err)
			return
		} else if sent {
			copy(turns[i:], turns[i+1:])
			turns[len(turns)-1] = f
			return // and is called again, as there is output
		}
	}
}

func (f *consumer) serve() (sent bool, err error) {
	f.due.Store(false)
	deliveries, err := f.window.Take(wire.ProduceBytes)
	if err != nil {
		return false, err
	}
	if f.wantsChanges && f.active != (len(deliveries) > 0 || f.source.Active()) {
		f.active = !f.active
		update := frame.AssuredCtrl{Type: frame.FlowChangeUpdate, FlowID: frame.Some(f.id), ActiveFlow: frame.Some(f.active)}
		f.conn.wire.Push(func(b []byte) []byte { return update.Append(b, frame.Envelope{}) })
	}
	for i := range deliveries {
		f.send(&deliveries[i])
	}
	if len(deliveries) > 0 {
		f.due.Store(true)
	}
	return len(deliveries) > 0, nil
}

func (f *consumer) send(d *router.Delivery) {
	var header frame.TrMsg
	body := f.conn.server.describe(&header, &d.Message)
	header.Flags |= frame.Assured
	header.FlowID, header.MsgID, header.PrevMsgID = frame.Some(f.id), frame.Some(d.Tag), frame.Some(d.Tag-1)
	header.SpoolID, header.Redelivered = frame.Some(uint64(d.Message.ID)), d.Redelivered
	header.RedeliveryCount = frame.Optional[uint32]{Value: uint32(d.Failures), Set: d.Redelivered || d.Failures > 0}
	if header.DeliveryMode = frame.Some(frame.NonPersistent); d.Message.Mode == core.Persistent {
		header.DeliveryMode.Value = frame.Persistent
	} else if d.Promoted {
		header.Extension = frame.OriginallyDirect
	}
	f.conn.wire.Push(func(b []byte) []byte { return header.Append(b, body) })
}

// end tells the client that the broker has ended a flow, which has been removed.
func (f *consumer) end(why error) {
	f.source.Close(router.Released)
	f.conn.wire.Reply(func(b []byte) []byte { return appendEnd(b, frame.Unbind, f.id, why) })
}

// stop takes a flow from the producer, and reports whether that still had it.
func (f *consumer) stop() (was bool) {
	all := &f.conn.consumers
	f.conn.wire.WithoutProducer(func() {
		was = all.find(f.id) == f
		all.remove(f)
	})
	return was
}

// fail ends a flow from the reader.
func (f *consumer) fail(why error) {
	if f.stop() {
		f.end(why)
		f.conn.writerDue = true
	}
}

var outcomes = [...]router.Outcome{
	frame.Accepted: router.Accepted, frame.Failed: router.Failed, frame.Released: router.Released, frame.Rejected: router.Rejected,
}

// acknowledge ignores a flow that it does not know, as that may just have ended.
func (c *conn) acknowledge(ack *frame.AssuredCtrl) error {
	f := c.consumers.find(ack.FlowID.Value)
	if f == nil {
		return nil
	}
	for _, settled := range ack.AppAcks {
		if int(settled.Outcome) >= len(outcomes) {
			f.fail(core.InvalidRequest.With("there is no outcome %d", settled.Outcome))
			return nil
		} else if err := f.window.Settle(settled.First, settled.Last, outcomes[settled.Outcome]); err != nil {
			f.fail(err)
			return nil
		}
	}
	if size := ack.AnyWindow(); size.Set && size.Value == 0 { // no delivery may follow the answer to a later frame
		c.wire.WithoutProducer(func() { f.window.Resize(0) })
	} else if size.Set {
		f.window.Resize(windowSize(size.Value))
	}
	f.received(ack.LastMsgIDAcked.Value)
	return nil
}

func (f *consumer) received(id uint64) {
	f.window.Received(id)
	f.due.Store(true)
	f.conn.writerDue = true
}

func windowSize(asked uint32) int { return int(min(asked, 1<<30)) }
