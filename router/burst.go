package router

import (
	"slices"
	"sync"

	"sluice/core"
)

// A Form is how some sinks encode a direct message that has no options of theirs.
// Those whose Forms are equal can be given the same bytes.
type Form interface {
	// AppendDirect reports false if m cannot be sent so.
	AppendDirect(buf []byte, m *core.Message) ([]byte, bool)
}

// BulkSink is a Sink that can take many messages in one piece.
type BulkSink interface {
	// Form returns nil if this one cannot. It is asked once.
	Form() Form
	// DeliverAll is Deliver for count messages in that form. It takes all or none.
	DeliverAll(encoded []byte, count int) bool
}

const (
	// It pays to copy messages into a burst from this fan-out on, and small ones even for one subscriber.
	burstSubscribers = 4
	smallBytes       = 512
	burstBytes       = 32 << 10
)

// burst is a publisher's consecutive messages on one route. They are encoded once for
// each Form, and each subscriber's buffer is locked and written to once for them all.
type burst struct {
	// to is a copy of the route's direct matches, as that may be reused before the burst ends.
	to       []match
	messages []core.Message
	data     []byte
	bytes    int
	encoded  []encodedBurst
}

type encodedBurst struct {
	form  Form
	data  []byte
	whole bool
}

// bursts are shared, so that an idle publisher holds none.
var bursts = sync.Pool{New: func() any { return &burst{} }}

// gather is send for the publisher's own goroutine, which must flush before anything may overtake m.
func (f *fanout) gather(v *vpn, to *route, m *core.Message) {
	repeated := to.serial != 0 && f.previous == to.serial
	f.previous = to.serial
	if !repeated || len(to.turns) > 0 || m.DeliverToOne || m.Retain || !worthABurst(to.direct, m.Size()) {
		f.endBurst()
		f.send(v, to, m)
		return
	}
	if f.burst == nil {
		f.burst = bursts.Get().(*burst)
		f.burst.to = append(f.burst.to, to.direct...)
	}
	if len(to.far) > 0 {
		f.sendFar(to, m, false, nil)
	}
	b := f.burst
	b.messages = append(b.messages, core.Message{})
	b.data = m.CopyTo(&b.messages[len(b.messages)-1], b.data)
	if b.bytes += m.Size() + len(to.destination.Name) + 16; b.bytes >= burstBytes {
		f.endBurst()
	}
}

func worthABurst(to []match, size int) bool {
	if len(to) >= burstSubscribers {
		return size <= burstBytes/4
	}
	for i := range to {
		if to[i].outlet.form != nil {
			return size <= smallBytes
		}
	}
	return false
}

func (f *fanout) endBurst() {
	if f.burst != nil {
		f.sendBurst()
	}
}

func (f *fanout) sendBurst() {
	b := f.burst
	f.burst = nil
	var choosy []*match
	for i := range b.to {
		to := &b.to[i]
		if to.selector != nil {
			choosy = append(choosy, to)
		} else if !f.deliverAll(to, b) {
			for i := range b.messages {
				f.lose(f.deliver(to, &b.messages[i]), to, &b.messages[i])
			}
		}
	}
	for i := 0; i < len(b.messages) && choosy != nil; i++ {
		m := &b.messages[i]
		for _, to := range choosy {
			if f.inspect.selects(f.publisher.vpn.router, to, m) {
				f.lose(f.deliver(to, m), to, m)
			}
		}
		f.inspect.end()
	}
	clear(b.to)
	clear(b.messages)
	for i := range b.encoded {
		b.encoded[i].form = nil
	}
	*b = burst{to: b.to[:0], messages: b.messages[:0], data: b.data[:0], encoded: b.encoded[:0]}
	if bursts.Put(b); len(f.owed) > maxOwed {
		f.flush()
	}
}

func (f *fanout) deliverAll(to *match, b *burst) bool {
	o := to.outlet
	if o.form == nil || len(to.subscriptionIDs) > 0 {
		return false
	} else if e := b.encode(o.form); !e.whole || !o.bulk.DeliverAll(e.data, len(b.messages)) {
		return false
	}
	o.client.stats.sent.Add(int64(len(b.messages)))
	f.sent[o.client.protocol] += len(b.messages)
	f.owe(o)
	return true
}

func (b *burst) encode(form Form) *encodedBurst {
	for i := range b.encoded {
		if b.encoded[i].form == form {
			return &b.encoded[i]
		}
	}
	b.encoded = slices.Grow(b.encoded, 1)[:len(b.encoded)+1] // with an earlier burst's buffer
	e := &b.encoded[len(b.encoded)-1]
	e.form, e.data, e.whole = form, e.data[:0], true
	for i := 0; i < len(b.messages) && e.whole; i++ {
		e.data, e.whole = form.AppendDirect(e.data, &b.messages[i])
	}
	return e
}
