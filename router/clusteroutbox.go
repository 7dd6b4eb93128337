package router

import (
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/core/config"
	"sluice/spool/state"
)

// An outbox's target says where the other member is to put its messages. There is an
// outbox for each, so that one full queue holds up no other. The values are stored.
const (
	forClients  = "s" // its clients' subscriptions, and its retained messages
	forQueues   = "t" // its queues' subscriptions, for a clustered topic
	forRetained = "r" // its retained messages alone

	// These are followed by a name.
	forQueue         = 'q'
	forTopicEndpoint = 'e'
	forGroup         = 'g'
	forSession       = 'm'
)

const (
	// outboxWindow is how many of an outbox's messages may be unconfirmed.
	outboxWindow = 4096
	// congestedBytes is the backlog from which an outbox gets no turn at a queue's messages.
	congestedBytes = 32 << 20
	// blockedPause is the time between offers of a message for which there was no room.
	blockedPause = 2 * clusterTick
	// orphanLife is how long a lost member's outbox stays, for a publish that is under way.
	orphanLife = time.Minute
)

// outbox sends an endpoint's messages to another member, in order.
type outbox struct {
	way    *way
	target string
	// id is zero until the endpoint is first needed, and making guards that.
	id     atomic.Uint64
	making sync.Mutex
	// blocked says that the member has no room, and congested that much is waiting.
	blocked, congested atomic.Bool
	// source is the queue that has last moved its backlog through here.
	source atomic.Pointer[queue]

	// member.mu guards these. sent is zero to start from the first, and rewinds counts how often it did.
	sent, confirmed state.Seq
	rewinds         int
	// progressed is when something was last confirmed, or first sent.
	progressed time.Time
}

// forwarding is a member's outboxes.
type forwarding struct {
	outboxes map[state.EndpointID]*outbox
	// unsent may have more to send, and unconfirmed wait for a verdict or for room.
	unsent, unconfirmed map[*outbox]struct{}

	// Of the forwarder:
	records  []state.Forwarded
	bodies   []state.Body
	bodyData []byte
}

func (w *way) outbox(target string) *outbox {
	w.member.mu.Lock()
	defer w.member.mu.Unlock()
	if w.outboxes[target] == nil {
		w.outboxes[target] = &outbox{way: w, target: target}
	}
	return w.outboxes[target]
}

// endpoint returns the outbox's, which it makes the first time, with one sync. It is
// zero if the spool has stopped or the VPN is gone, and then nothing can be stored anyway.
func (o *outbox) endpoint() state.EndpointID {
	if o.id.Load() == 0 {
		o.making.Lock()
		defer o.making.Unlock()
		if v := o.way.vpn; o.id.Load() == 0 {
			name := strconv.FormatUint(uint64(o.way.member.id), 10) + "/" + o.target
			o.open(v.router.spool.Commit(&state.CreateEndpoint{VPN: v.id, Kind: state.Outbox, Name: name}).Endpoint)
		}
	}
	return state.EndpointID(o.id.Load())
}

// open starts sending from an endpoint.
func (o *outbox) open(id state.EndpointID) {
	m, r := o.way.member, o.way.vpn.router
	if id == 0 {
		return
	}
	r.mu.Lock()
	r.outboxes[id] = o
	r.mu.Unlock()
	m.mu.Lock()
	m.outboxes[id] = o
	m.mu.Unlock()
	o.id.Store(uint64(id))
	o.touch()
}

func parseOutboxName(name string) (state.MemberID, string) {
	number, target, _ := strings.Cut(name, "/")
	id, _ := strconv.ParseUint(number, 10, 64)
	return state.MemberID(id), target
}

// restoreOutbox takes one up after a restart.
func (v *vpn) restoreOutbox(id state.EndpointID, name string) {
	to, target := parseOutboxName(name)
	switch c := v.router.cluster; {
	case c == nil:
		v.router.reclaim(id)
		v.router.spool.Propose(&state.DeleteEndpoint{Endpoint: id})
	case c.member(to) == nil:
		c.orphan(id)
	default:
		c.member(to).way(v).outbox(target).open(id)
	}
}

func (o *outbox) view(read func(*state.Endpoint)) {
	o.way.vpn.router.spool.View(func(s *state.State) {
		if ep := s.Endpoint(state.EndpointID(o.id.Load())); ep != nil {
			read(ep)
		}
	})
}

// touch follows a change of its endpoint.
func (o *outbox) touch() {
	m := o.way.member
	m.mu.Lock()
	m.unsent[o] = struct{}{}
	m.mu.Unlock()
	m.forwarder.Wake()
	if q := o.source.Load(); q != nil {
		q.markDue()
	}
}

// rewind needs member.mu, as does rewindOutboxes.
func (o *outbox) rewind() {
	o.sent, o.progressed = 0, time.Now()
	o.rewinds++
	o.way.member.unsent[o] = struct{}{}
}

func (m *member) rewindOutboxes() {
	for _, o := range m.outboxes {
		o.rewind()
	}
	m.forwarder.Wake()
}

// retryOutboxes offers again what found no room, or has had no answer.
func (m *member) retryOutboxes() {
	empty := m.closing.Load() && m.backlog().messages == 0
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.in.emptyFor++; !empty {
		m.in.emptyFor = 0
	}
	for o := range m.unconfirmed {
		if waited := time.Since(o.progressed); waited > 2*silence || o.blocked.Load() && waited > blockedPause {
			delete(m.unconfirmed, o)
			o.rewind()
			m.forwarder.Wake()
		}
	}
}

type backlog struct{ messages, bytes int64 }

func (m *member) backlog() (b backlog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, o := range m.outboxes {
		o.view(func(ep *state.Endpoint) { b.messages, b.bytes = b.messages+int64(ep.Len()), b.bytes+ep.Bytes })
	}
	return b
}

// forward sends a batch from each outbox that has one, for as long as the link has room.
func (m *member) forward() {
	for {
		var next *outbox
		m.mu.Lock()
		if m.out.served != 0 && m.out.bytes < maxForwardBacklog {
			for next = range m.unsent { // any, so that all have their turns
				break
			}
			delete(m.unsent, next)
		}
		m.mu.Unlock()
		if next == nil {
			return
		}
		m.forwardFrom(next)
	}
}

func (m *member) forwardFrom(o *outbox) {
	m.mu.Lock()
	sent, confirmed, rewinds := o.sent, o.confirmed, o.rewinds
	m.mu.Unlock()
	m.records, m.bodies = m.records[:0], m.bodies[:0]
	o.view(func(ep *state.Endpoint) { m.collect(o, ep, sent, confirmed) })
	if len(m.records) == 0 {
		return
	}
	store, messages := m.cluster.router.spool, make([]core.Message, len(m.records))
	buf, err := store.Read(m.bodyData, m.bodies, func(i int) *core.Message { return &messages[i] })
	if m.bodyData = buf; cap(buf) > keptBatchBytes {
		m.bodyData = nil
	}
	if err != nil {
		stillHeld := false
		if o.view(func(ep *state.Endpoint) { stillHeld = holdsAll(ep, m.records) }); stillHeld {
			store.Fail(err)
		}
		return // otherwise the change touches it again
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unsent[o] = struct{}{}; o.rewinds != rewinds {
		return
	}
	for i := range m.records {
		r, carried := &m.records[i], m.records[i].Publish.Message
		r.Publish.Message = messages[i]
		r.Publish.Message.Deadline, r.Publish.Message.NotBefore, r.Publish.Message.Publisher = carried.Deadline, carried.NotBefore, 0
		m.add(func(b []byte) []byte {
			return r.Append(appendText(appendText(append(b, itemForward), o.way.vpn.name), o.target))
		})
		o.sent, r.Publish.Message = r.Seq, core.Message{}
	}
	if _, waiting := m.unconfirmed[o]; !waiting {
		m.unconfirmed[o], o.progressed = struct{}{}, time.Now()
	}
	m.writer.Wake()
}

func holdsAll(ep *state.Endpoint, records []state.Forwarded) bool {
	for i := range records {
		if _, held := ep.Entry(records[i].Seq); !held {
			return false
		}
	}
	return true
}

// collect makes the records for an outbox's next messages, but for their content.
func (m *member) collect(o *outbox, ep *state.Endpoint, sent, confirmed state.Seq) {
	o.congested.Store(ep.Bytes > congestedBytes)
	first, _ := ep.First()
	window, previous, bytes := state.Seq(outboxWindow), sent, 0
	if o.blocked.Load() {
		window = 1
	}
	for e := range ep.From(max(sent, confirmed) + 1) {
		if bytes >= packetBytes || previous > confirmed && e.Seq >= max(first.Seq, confirmed+1)+window {
			return
		}
		past := ep.PastOf(e)
		past.Delivered = past.Delivered || e.Seq <= ep.Reach
		m.records = append(m.records, state.Forwarded{
			From: state.Origin{Outbox: ep.ID}, Previous: previous, Seq: e.Seq, Past: past,
			Publish: state.Publish{
				Targets: []state.Target{{QoS: e.QoS(), Retain: e.Retain(), SubscriptionIDs: ep.SubscriptionIDs(e)}},
				KeyHash: ep.Rank(e).KeyHash(), Message: core.Message{Deadline: e.Deadline(), NotBefore: ep.NotBefore(e.Seq)},
			},
		})
		m.bodies, previous, bytes = append(m.bodies, e.Body()), e.Seq, bytes+int(e.Body().Size)
	}
}

func (m *member) receiveVerdict(id state.EndpointID, seq state.Seq, waits bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	o := m.outboxes[id]
	if o == nil || seq <= o.confirmed {
		return
	}
	o.blocked.Store(waits)
	if o.progressed = time.Now(); waits {
		m.unconfirmed[o] = struct{}{}
		return
	}
	m.counts.forwardedOut.Add(uint64(seq - max(o.confirmed, o.firstSeq()-1)))
	if o.confirmed = seq; seq >= o.sent {
		delete(m.unconfirmed, o)
	}
	m.unsent[o] = struct{}{}
	m.forwarder.Wake()
	m.cluster.router.spool.Propose(&state.Trim{Position: state.Position{Endpoint: id, Seq: seq}})
}

func (o *outbox) firstSeq() (seq state.Seq) {
	o.view(func(ep *state.Endpoint) {
		if first, holds := ep.First(); holds {
			seq = first.Seq
		}
	})
	return max(seq, 1)
}

// dropOutboxes deletes those for a queue or group that is gone, with their messages.
func (c *cluster) dropOutboxes(v *vpn, target string) {
	for _, m := range c.others() {
		w := m.way(v)
		m.mu.Lock()
		o := w.outboxes[target]
		delete(w.outboxes, target)
		m.mu.Unlock()
		if o != nil && o.id.Load() != 0 {
			c.router.spool.Propose(&state.DeleteEndpoint{Endpoint: o.close()})
		}
	}
}

// close stops sending, and returns the endpoint.
func (o *outbox) close() state.EndpointID {
	m, r, id := o.way.member, o.way.vpn.router, state.EndpointID(o.id.Load())
	m.mu.Lock()
	delete(m.outboxes, id)
	delete(m.unconfirmed, o)
	m.mu.Unlock()
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.outboxes, id)
	return id
}

// abandon orphans the outboxes of a member that has been stopped for good.
func (m *member) abandon() {
	m.mu.Lock()
	outboxes := maps.Clone(m.outboxes)
	m.mu.Unlock()
	for id, o := range outboxes {
		if o.close(); o.target[0] != forSession {
			m.cluster.orphan(id)
		}
	}
}

func (c *cluster) orphan(id state.EndpointID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.orphans[id] = time.Now()
}

func (c *cluster) reclaimOrphans() {
	c.mu.Lock()
	orphans := maps.Clone(c.orphans)
	maps.DeleteFunc(c.orphans, func(_ state.EndpointID, since time.Time) bool { return time.Since(since) > orphanLife })
	kept := maps.Clone(c.orphans)
	c.mu.Unlock()
	for id := range orphans {
		if c.router.reclaim(id); kept[id].IsZero() {
			c.router.spool.Propose(&state.DeleteEndpoint{Endpoint: id})
		}
	}
}

// reclaim empties an outbox that has no member. What was for a queue goes to this
// member's, marked as redelivered, since the other may have had it. The rest was for its clients.
func (r *Router) reclaim(id state.EndpointID) {
	var (
		held        []state.Seq
		vpn, target string
	)
	r.spool.View(func(s *state.State) {
		if ep := s.Endpoint(id); ep != nil {
			_, target = parseOutboxName(ep.Name)
			vpn = ep.VPN.Name
			for e := range ep.From(0) {
				held = append(held, e.Seq)
			}
		}
	})
	v := r.vpn(vpn)
	if v == nil || len(held) == 0 {
		return
	}
	q := v.findTarget(target)
	for _, seq := range held {
		r.spool.WaitForRoom()
		if at := (state.Position{Endpoint: id, Seq: seq}); q != nil {
			r.spool.Propose(&state.Export{Position: at, To: q.id, Delivered: true})
		} else {
			r.spool.Propose(&state.Remove{Position: at, Reason: core.ConsumerGone, At: r.Now()})
		}
	}
	_ = r.spool.Drain() // a stopped spool stops the broker
}

// findTarget returns the queue, topic endpoint or group's queue that a target names, or nil.
func (v *vpn) findTarget(target string) (q *queue) {
	switch {
	case target == "":
	case target[0] == forQueue:
		q, _ = v.routes.find(config.Queue, target[1:])
	case target[0] == forTopicEndpoint:
		q, _ = v.routes.find(config.TopicEndpoint, target[1:])
	case target[0] == forGroup:
		if g := v.findGroup(target[1:]); g != nil {
			q = g.queue.Load()
		}
	}
	return q
}

func (v *vpn) findGroup(key string) *group {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.groups[key]
}
