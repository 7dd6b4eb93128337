package router

import (
	"slices"
	"sync"
	"sync/atomic"

	"sluice/core"
	"sluice/spool/state"
)

// maxRetainedRuns bounds the QoS 0 subscriptions of one connection whose
// retained messages are yet to be sent.
const maxRetainedRuns = 1 << 16

// retainedStream sends retained messages to a connection's QoS 0 subscriptions
// at the client's pace, however many match. It is the Sink in front of the
// adapter's, because live messages must wait behind those older ones.
type retainedStream struct {
	session *Session
	sink    Sink
	// active says that live messages have to wait. It changes under mu.
	active atomic.Bool

	mu sync.Mutex
	// subscribing says that more runs are about to be added.
	subscribing bool
	runs        []retainedRun
	live        []liveMessage
	liveBytes   int64

	// Of the writer: the messages left for the subscription sub.
	current []*state.Retained
	sub     *subscription
}

type retainedRun struct {
	sub *subscription
	// before leaves out messages that came later, and so are delivered live.
	before uint64
}

type liveMessage struct {
	message         *core.Message
	retain          bool
	subscriptionIDs []uint32
}

func (r *retainedStream) Deliver(m *core.Message, retain bool, subscriptionIDs []uint32) core.Reason {
	if r.active.Load() {
		if reason, held := r.hold(m, retain, subscriptionIDs); held {
			return reason
		}
	}
	return r.sink.Deliver(m, retain, subscriptionIDs)
}

func (r *retainedStream) Form() Form {
	if bulk, ok := r.sink.(BulkSink); ok {
		return bulk.Form()
	}
	return nil
}

func (r *retainedStream) DeliverAll(encoded []byte, count int) bool {
	return !r.active.Load() && r.sink.(BulkSink).DeliverAll(encoded, count)
}

// hold reports false if the stream has ended meanwhile.
func (r *retainedStream) hold(m *core.Message, retain bool, subscriptionIDs []uint32) (core.Reason, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	size := bufferedSize(m)
	switch {
	case !r.active.Load():
		return core.OK, false
	case r.liveBytes > 0 && r.liveBytes+size > int64(r.session.client.DirectBufferBytes()):
		return core.SlowSubscriber, true
	case !r.session.client.outbound.Take(int(size)):
		return core.MemoryFull, true
	}
	r.live, r.liveBytes = append(r.live, liveMessage{m.Clone(), retain, subscriptionIDs}), r.liveBytes+size
	return core.OK, true
}

// begin comes before subscriptions become routable, and add after they are synced.
func (r *retainedStream) begin() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribing = true
	r.active.Store(true)
}

func (r *retainedStream) checkRoom(more int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.runs)+more >= maxRetainedRuns {
		return core.TooManySubscriptions.With("%d are still waiting for their retained messages", maxRetainedRuns)
	}
	return nil
}

func (r *retainedStream) add(subs []*subscription) {
	var before uint64
	r.session.client.vpn.router.spool.View(func(st *state.State) { before = st.Applied() })
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscribing = false
	for _, sub := range subs {
		r.runs = append(r.runs, retainedRun{sub, before})
	}
}

// send gives the sink about maxBytes more, and wakes the writer for the rest.
func (r *retainedStream) send(maxBytes int) error {
	if !r.active.Load() {
		return nil
	}
	for r.next() {
		if maxBytes <= 0 {
			r.session.outlet.wake()
			return nil
		}
		switch reason := r.sendOne(r.current[0]); reason {
		case core.SlowSubscriber: // try again once the buffer has been written
			r.session.outlet.wake()
			return nil
		case core.MemoryFull: // the live messages may be what takes the room, and cannot go first
			r.dropLive(reason)
			r.session.client.outbound.Await(r.session.outlet.wake)
			return nil
		case core.SpoolUnavailable:
			return reason
		default:
			r.session.client.vpn.discard(reason)
		}
		maxBytes -= int(r.current[0].Body.Size)
		r.current = r.current[1:]
	}
	r.release()
	return nil
}

// next reports whether there is a retained message left to send.
func (r *retainedStream) next() bool {
	v := r.session.client.vpn
	for len(r.current) == 0 {
		r.mu.Lock()
		if len(r.runs) == 0 {
			r.runs, r.current, r.sub = nil, nil, nil
			r.mu.Unlock()
			return false
		}
		run := r.runs[0]
		r.runs = r.runs[1:]
		r.mu.Unlock()

		v.viewStored(func(stored *state.VPN) {
			r.current = stored.RetainedFor(r.session.state.clientID, &run.sub.Subscription, v.router.Now())
		})
		r.current = slices.DeleteFunc(r.current, func(m *state.Retained) bool { return m.Body.Address >= run.before })
		r.sub = run.sub
	}
	return true
}

// sendOne skips a message that has been replaced, since its successor is among the live ones.
func (r *retainedStream) sendOne(retained *state.Retained) core.Reason {
	v, account, size := r.session.client.vpn, &r.session.client.outbound, int(retained.Body.Size)
	if !account.TakeOversized(size) {
		return core.MemoryFull
	}
	var m core.Message
	_, err := v.router.spool.Read(nil, []state.Body{retained.Body}, func(int) *core.Message { return &m })
	account.Add(-size) // the sink takes its own
	current := false
	v.viewStored(func(stored *state.VPN) { current = stored.Retained(retained.Topic) == retained })
	switch {
	case !current || retained.Expired(v.router.Now()):
		return core.OK
	case !r.session.client.mayReceive(retained.Topic):
		return core.SubscribeDenied
	case err != nil:
		v.router.spool.Fail(err)
		return core.SpoolUnavailable
	}
	reason := r.sink.Deliver(&m, true, r.sub.IDs())
	if reason == core.MemoryFull && !account.CouldHold(size) {
		return core.Undeliverable // waiting would never end
	}
	return reason
}

// release passes the live messages on, and then steps aside.
func (r *retainedStream) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subscribing || len(r.runs) > 0 {
		return
	}
	for ; len(r.live) > 0; r.live = r.live[1:] {
		next := r.live[0]
		reason := r.sink.Deliver(next.message, next.retain, next.subscriptionIDs)
		if reason == core.SlowSubscriber {
			r.session.outlet.wake()
			return
		}
		r.session.client.vpn.discard(reason)
		r.session.client.outbound.Give(int(bufferedSize(next.message)))
		r.live[0], r.liveBytes = liveMessage{}, r.liveBytes-bufferedSize(next.message)
	}
	r.live = nil
	r.active.Store(false)
}

func (r *retainedStream) dropLive(why core.Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.client.vpn.discards[why].Add(uint64(len(r.live)))
	r.session.client.outbound.Add(-int(r.liveBytes))
	r.live, r.liveBytes = nil, 0
}

func (r *retainedStream) close() {
	r.mu.Lock()
	r.runs, r.current = nil, nil
	r.active.Store(false)
	r.mu.Unlock()
	r.dropLive(core.ConsumerGone)
}
