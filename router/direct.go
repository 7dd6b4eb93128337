package router

import (
	"sync/atomic"

	"sluice/core"
)

// Sink takes a subscriber's direct messages, on their publishers' goroutines.
type Sink interface {
	// Deliver copies m into the subscriber's bounded buffer, without blocking
	// or waking the writer. It returns OK, or the reason for which it discarded
	// m, which the router counts. It borrows both m and subscriptionIDs.
	Deliver(m *core.Message, retain bool, subscriptionIDs []uint32) core.Reason
}

// Sender is a Peer that can spare a lone direct message the wait for its writer.
type Sender interface {
	// Send writes out what its Sink has taken if that needs no waiting, and is Wake otherwise.
	Send()
}

// outlet is a sink with the means to wake its writer.
type outlet struct {
	sink Sink
	wake func()
	// sender, if set, may stand in for wake.
	sender Sender
	// bulk is the sink, and counts only if form is set.
	bulk   BulkSink
	form   Form
	client *Client
	// chosen says when it last got a deliver-to-one message.
	chosen atomic.Uint64
	// owedBy is the fanout that most recently undertook to call wake.
	owedBy atomic.Pointer[fanout]
}

// open makes it the way to a client's own connection.
func (o *outlet) open(c *Client, sink Sink) {
	o.sink, o.wake, o.client = sink, c.peer.Wake, c
	o.sender, _ = c.peer.(Sender)
	if bulk, ok := sink.(BulkSink); ok {
		o.bulk, o.form = bulk, bulk.Form()
	}
}

// fanout delivers direct copies for one goroutine, and wakes each subscriber
// once for a whole series of them.
type fanout struct {
	publisher *Client
	owed      []*outlet
	// sent counts the copies since the last flush.
	sent    [ProtocolCount]int
	inspect inspection
	// choosesNone says that another member has a deliver-to-one message's chosen subscriber.
	choosesNone bool
	// previous is the serial of the last message's route, if there was one since a flush.
	previous uint64
	burst    *burst
}

// inspection decodes a message's content once, if anything needs it.
type inspection struct {
	decoded bool
	content core.Content
}

func (in *inspection) of(r *Router, m *core.Message) *core.Content {
	if !in.decoded {
		in.content, in.decoded = r.opts.Content(m), true
	}
	return &in.content
}

func (in *inspection) selects(r *Router, to *match, m *core.Message) bool {
	return to.selector == nil || to.selector.Matches(m, in.of(r, m), 0)
}

// end comes before the next message.
func (in *inspection) end() {
	if in.decoded {
		*in = inspection{}
	}
}

// maxOwed bounds the list, in which publishers that take turns repeat an outlet.
const maxOwed = 4096

func (f *fanout) send(v *vpn, to *route, m *core.Message) {
	toOne := m.DeliverToOne && m.Mode == core.Direct
	var chosen *match
	for i := range to.direct {
		switch each := &to.direct[i]; {
		case !f.inspect.selects(v.router, each, m):
		case !toOne || each.always:
			f.lose(f.deliver(each, m), each, m)
		case chosen == nil || each.outlet.goesBefore(chosen.outlet):
			chosen = each
		}
	}
	if f.inspect.end(); len(to.far) > 0 {
		chosen = f.sendFar(to, m, toOne, chosen)
	}
	if chosen != nil && !f.choosesNone {
		chosen.outlet.chosen.Store(v.choices.Add(1))
		f.lose(f.deliver(chosen, m), chosen, m)
	}
	for _, group := range to.turns {
		// A member that cannot take the message passes it to the next.
		reason, first := core.ConsumerGone, group.next.Add(1)
		for i := 0; i < len(group.members) && reason != core.OK; i++ {
			reason = f.deliver(&group.members[(first+uint64(i))%uint64(len(group.members))], m)
		}
		f.lose(reason, &group.members[first%uint64(len(group.members))], m)
	}
	if len(f.owed) > maxOwed {
		f.flush()
	}
}

// goesBefore ranks by priority, and then by who has waited longest.
func (o *outlet) goesBefore(other *outlet) bool {
	return o.client.priority < other.client.priority || o.client.priority == other.client.priority && o.chosen.Load() < other.chosen.Load()
}

func (f *fanout) deliver(to *match, m *core.Message) core.Reason {
	reason := to.outlet.sink.Deliver(m, m.Retain && to.retainAsPublished, to.subscriptionIDs)
	if c := to.outlet.client; reason == core.OK {
		c.stats.sent.Add(1)
		f.sent[c.protocol]++
	}
	f.owe(to.outlet)
	return reason
}

func (f *fanout) owe(o *outlet) {
	if o.owedBy.Load() != f {
		o.owedBy.Store(f)
		f.owed = append(f.owed, o)
	}
}

// lose counts a copy that was not delivered, unless the reason is OK.
func (f *fanout) lose(reason core.Reason, to *match, m *core.Message) {
	if c := to.outlet.client; reason != core.OK {
		c.stats.dropped.Add(1)
		c.stats.droppedAt.Store(int64(c.vpn.router.Now()))
		c.vpn.logDiscard(reason, m.Destination, f.publisher, c)
	}
}

func (f *fanout) flush() { f.conclude(false) }

// conclude with eager is for a goroutine that holds no lock, and has nothing else to do.
func (f *fanout) conclude(eager bool) {
	f.previous = 0
	f.endBurst()
	for _, o := range f.owed {
		if o.owedBy.CompareAndSwap(f, nil); eager && len(f.owed) == 1 && o.sender != nil {
			o.sender.Send()
		} else {
			o.wake()
		}
	}
	if len(f.owed) > 0 {
		f.publisher.vpn.countSent(&f.sent)
	}
	f.sent = [ProtocolCount]int{}
	clear(f.owed)
	f.owed = f.owed[:0]
}
