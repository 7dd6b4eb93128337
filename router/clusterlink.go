package router

import (
	"sync"
	"sync/atomic"
	"time"

	"sluice/core"
	"sluice/internal/pump"
	"sluice/spool/state"
)

const (
	// packetBytes is the size at which a packet takes no further item.
	packetBytes = 256 << 10
	// maxItemsBytes has room for the largest message behind a full packet.
	maxItemsBytes = core.MaxDirectMessageBytes + 8<<20
	// linkWindow bounds what is sent to a member and not yet received.
	linkWindow = 16 << 20
	// maxDirectBacklog bounds the direct messages that wait behind that, and
	// maxForwardBacklog is how far the outboxes are read ahead.
	maxDirectBacklog  = 8 << 20
	maxForwardBacklog = 2 << 20
)

// member is another member of the cluster, and the link to it.
//
// The bus loses packets when a connection breaks. The receiver sees the gap in
// the offsets, and asks for all claims again. Direct messages in the gap are
// counted as lost, tunnels close, and outboxes start over from what is unconfirmed.
type member struct {
	cluster *cluster
	id      state.MemberID
	name    string

	// silent says that it has not been heard for a while; at first it gets the
	// benefit of the doubt. up says that each side has the other's claims.
	silent, up atomic.Bool
	// closing is set once it has handed over its subscriptions, and leaving before.
	leaving, closing atomic.Bool
	// What it last said in a header.
	settled, revision atomic.Uint64
	drained           atomic.Bool
	counts            struct{ directOut, directIn, lost, forwardedOut, forwardedIn atomic.Uint64 }

	writer, confirmer, forwarder *pump.Pump
	// waker stands for writer where an outlet is wanted.
	waker         outlet
	stopListening func()

	// applying is held for each packet, and whenever else its claims change.
	applying sync.Mutex
	arrivals

	mu      sync.Mutex
	stopped bool
	out     outStream
	in      inStream
	claims  map[claimKey]*heldClaim
	ways    map[*vpn]*way
	forwarding
	tunnels map[uint64]*tunnel
}

type outStream struct {
	waiting []*packet
	bytes   int
	spare   []*packet
	// offset, directs and version are as in the header, for what has been sent.
	offset, directs, version uint64
	acknowledged             uint64
	// run and served are the member's run and request for which it has been sent all
	// claims. While served is zero, it is sent nothing else.
	run, served uint64
	beat        bool
}

type packet struct {
	data             []byte
	directs, version uint64
	part             bool
}

type inStream struct {
	heard time.Time
	// run, offset, directs and version are as in the header, for what has been received.
	run, offset, directs, version uint64
	answered                      uint64
	// durable is the version that has been synced here.
	durable uint64
	// wants numbers the requests for all claims, and complete says that the last was met.
	wants    uint64
	complete bool
	// promised is a settled version that counts once its own claims up to after are in.
	promised, after uint64
	// emptyFor is how many ticks it has been closing with nothing in the outboxes for it.
	emptyFor int
}

func newMember(c *cluster, id state.MemberID, name string) *member {
	m := &member{cluster: c, id: id, name: name, claims: map[claimKey]*heldClaim{}, ways: map[*vpn]*way{}, tunnels: map[uint64]*tunnel{}}
	m.writer, m.confirmer, m.forwarder = pump.New(m.write), pump.New(m.confirm), pump.New(m.forward)
	m.waker.wake, m.in.wants, m.in.heard = m.writer.Wake, 1, time.Now()
	m.outboxes, m.unsent, m.unconfirmed = map[state.EndpointID]*outbox{}, map[*outbox]struct{}{}, map[*outbox]struct{}{}
	return m
}

func (m *member) start() {
	if m.stopListening == nil {
		m.mu.Lock()
		m.in.heard = time.Now()
		m.mu.Unlock()
		m.stopListening = m.cluster.opts.Bus.Listen(m.id, m.cluster.self, m.receive)
	}
}

func (m *member) stop() {
	if m.stopListening != nil {
		m.stopListening()
	}
	m.mu.Lock()
	m.stopped, m.out.served = true, 0
	m.mu.Unlock()
	m.up.Store(false)
	m.closeTunnels()
	m.forwarder.Stop()
	m.confirmer.Stop()
	m.writer.Stop()
}

// add appends an item, unless the member is not being served. The caller holds mu.
func (m *member) add(item func([]byte) []byte) *packet {
	o := &m.out
	if o.served == 0 {
		return nil
	}
	if n := len(o.waiting); n == 0 || len(o.waiting[n-1].data) >= packetBytes || o.waiting[n-1].part {
		o.waiting = append(o.waiting, o.newPacket())
	}
	p := o.waiting[len(o.waiting)-1]
	before := len(p.data)
	p.data = item(p.data)
	if o.bytes += len(p.data) - before; len(p.data) > 2*packetBytes {
		return o.split(p)
	}
	return p
}

// split replaces the last packet with parts, and returns the last of those. While one
// large packet crossed a slow link, the member would hear nothing, and give this one up.
func (o *outStream) split(whole *packet) (p *packet) {
	data := whole.data[headerBytes:]
	o.waiting, o.bytes = o.waiting[:len(o.waiting)-1], o.bytes-len(data)
	for at := 0; at < len(data); at += packetBytes {
		p = o.newPacket()
		p.part, p.data = true, appendNumbers(append(p.data, itemPart), uint64(at), uint64(len(data)))
		p.data = appendText(p.data, data[at:min(at+packetBytes, len(data))])
		o.waiting, o.bytes = append(o.waiting, p), o.bytes+len(p.data)-headerBytes
	}
	p.directs, p.version = whole.directs, whole.version
	return p
}

// receivePart goes on with the items of the whole packet, once that is in.
func (m *member) receivePart(in *items) {
	switch at, size, data := in.number(), in.number(), in.bytes(); {
	case in.err != nil:
	case size > maxItemsBytes || len(in.rest) > 0:
		in.err = errBadItem
	case at != uint64(len(m.parts)): // the start fell into a gap
	default:
		if m.parts = append(m.parts, data...); uint64(len(m.parts)) >= size {
			in.rest, m.parts = m.parts, nil
		}
	}
}

func (o *outStream) newPacket() *packet {
	n := len(o.spare)
	if n == 0 {
		return &packet{data: make([]byte, headerBytes)}
	}
	p := o.spare[n-1]
	o.spare, *p = o.spare[:n-1], packet{data: p.data[:headerBytes]}
	return p
}

// send is add for one item, with the lock and the wake. It reports whether it was taken.
func (m *member) send(item func([]byte) []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.writer.Wake()
	return m.add(item) != nil
}

// dropWaiting ends the stream, in a way that the member sees as a gap. The caller holds mu.
func (m *member) dropWaiting() {
	o := &m.out
	for _, p := range o.waiting {
		m.counts.lost.Add(p.directs)
	}
	o.waiting, o.bytes, o.served = nil, 0, 0
	o.offset++
	o.acknowledged = o.offset
}

func (m *member) write() {
	c := m.cluster
	for {
		c.mu.Lock()
		latest := c.version
		m.mu.Lock()
		c.mu.Unlock()
		p := m.nextPacket(latest)
		m.mu.Unlock()
		if p == nil {
			return
		}
		_ = c.opts.Bus.Send(c.self, m.id, p.data) // a failure is a gap like any other
		m.mu.Lock()
		if len(m.out.spare) < 4 && cap(p.data) <= 4*packetBytes {
			m.out.spare = append(m.out.spare, p)
		}
		more := len(m.unsent) > 0
		m.mu.Unlock()
		if more {
			m.forwarder.Wake()
		}
	}
}

// nextPacket returns one with items if the window allows, or else a bare header if one is due.
func (m *member) nextPacket(latest uint64) (p *packet) {
	o, in := &m.out, &m.in
	switch {
	case len(o.waiting) > 0 && o.offset-o.acknowledged < linkWindow:
		p, o.waiting[0], o.waiting = o.waiting[0], nil, o.waiting[1:]
	case o.beat:
		p = o.newPacket()
	default:
		return nil
	}
	o.version = max(o.version, p.version)
	h := header{
		run: m.cluster.run, toRun: in.run, offset: o.offset, directs: o.directs, version: o.version, latest: latest,
		received: in.offset, settled: in.durable, revision: m.cluster.directory.Load().Revision,
	}
	if !in.complete {
		h.wants = in.wants
	}
	if in.emptyFor > 10 {
		h.drained = 1
	}
	h.put(p.data)
	size := len(p.data) - headerBytes
	o.offset, o.directs, o.bytes, o.beat, in.answered = o.offset+uint64(size), o.directs+p.directs, o.bytes-size, false, in.offset
	m.counts.directOut.Add(p.directs)
	return p
}

func (m *member) beat() {
	m.mu.Lock()
	m.out.beat = true
	m.mu.Unlock()
	m.writer.Wake()
}

func (m *member) tick() {
	m.mu.Lock()
	lost := time.Since(m.in.heard) > silence && !m.silent.Load()
	m.mu.Unlock()
	if lost {
		m.lose()
	}
	m.retryOutboxes()
	m.beat()
}

// lose gives up on a silent member. Its durable claims stay.
func (m *member) lose() {
	if !m.applying.TryLock() { // it is this side that is slow
		return
	}
	defer m.applying.Unlock()
	m.silent.Store(true)
	m.mu.Lock()
	m.dropWaiting()
	m.noteGap()
	m.mu.Unlock()
	m.updateUp() // first, or a client that loses its tunnel could be sent straight back into one
	m.closeTunnels()
	m.dropClaims(func(key claimKey, _ *heldClaim) bool { return !key.durable() })
	m.cluster.log.Warn().Str("member", m.name).Msg("a member is out of reach; guaranteed messages for it wait")
	m.cluster.tendAll()
	m.cluster.noteProgress()
}

// noteGap needs mu.
func (m *member) noteGap() {
	m.in.wants++
	m.in.complete, m.in.promised, m.out.beat = false, 0, true
}

func (m *member) updateUp() {
	m.mu.Lock()
	up := m.in.complete && m.out.served != 0
	m.mu.Unlock()
	if m.up.Swap(up) != up && up {
		m.cluster.log.Info().Str("member", m.name).Msg("a member is in reach")
		m.cluster.tendAll()
	}
}

func (m *member) receive(data []byte) {
	if len(data) < headerBytes {
		return
	}
	var h header
	h.get(data)
	m.applying.Lock()
	defer m.applying.Unlock()
	if !m.place(&h) {
		return
	}
	if h.toRun == m.cluster.run && h.wants != 0 {
		m.serve(h.run, h.wants)
	}
	in := items{rest: data[headerBytes:]}
	directs := m.receiveItems(&in)
	if in.err != nil {
		m.cluster.router.lossLog.Error().Str("member", m.name).Err(in.err).Msg("a packet from a member could not be read")
	}
	m.conclude(&h, len(data)-headerBytes, directs)
}

// place finds a packet's place in the stream, and reports false for one of an earlier run.
func (m *member) place(h *header) bool {
	m.mu.Lock()
	in := &m.in
	if h.run < in.run {
		m.mu.Unlock()
		return false
	}
	gap := h.run > in.run || h.offset != in.offset
	if h.run > in.run {
		*in = inStream{run: h.run, wants: in.wants}
		m.settled.Store(0)
		m.dropWaiting()
	} else if h.directs > in.directs {
		m.counts.lost.Add(h.directs - in.directs)
	}
	if in.heard = time.Now(); gap {
		m.noteGap()
	}
	m.mu.Unlock()
	if m.silent.Store(false); gap {
		m.parts = nil
		m.closeTunnels()
	}
	m.drained.Store(h.drained != 0)
	if m.revision.Swap(h.revision) != h.revision {
		m.cluster.heardOf(h.revision)
		m.cluster.noteProgress()
		m.cluster.tendUnsettled()
	}
	return true
}

// serve starts the stream anew with all claims, once for each request.
func (m *member) serve(run, wants uint64) {
	c := m.cluster
	m.mu.Lock()
	served := m.stopped || m.out.run == run && m.out.served == wants
	m.mu.Unlock()
	if served {
		return
	}
	m.closeTunnels()
	c.mu.Lock()
	m.mu.Lock()
	m.out.run, m.out.served = run, wants
	m.add(func(b []byte) []byte { return appendNumbers(append(b, itemReset), wants) })
	for key, own := range c.claims {
		m.add(func(b []byte) []byte { return key.append(b, &own.value) })
	}
	m.add(func(b []byte) []byte { return appendNumbers(append(b, itemComplete), wants) }).version = c.version
	m.rewindOutboxes()
	m.mu.Unlock()
	c.mu.Unlock()
}

func (m *member) receiveItems(in *items) (directs uint64) {
	defer m.flushArrivals()
	for len(in.rest) > 0 && in.err == nil {
		kind := in.rest[0]
		switch in.rest = in.rest[1:]; kind {
		case itemReset:
			m.refreshing = in.number()
		case itemComplete:
			m.completeClaims(in.number())
		case itemClaim, itemUnclaim:
			m.receiveClaim(in, kind == itemClaim)
		case itemDirect:
			directs++
			m.receiveDirect(in)
		case itemForward:
			m.receiveForward(in)
		case itemVerdict:
			m.receiveVerdict(state.EndpointID(in.number()), state.Seq(in.number()), in.number() != 0)
		case itemTunnel:
			m.receiveTunnel(in)
		case itemCall:
			m.receiveCall(in)
		case itemAnswer:
			m.cluster.receiveAnswer(in.number(), in.text())
		case itemPart:
			m.receivePart(in)
		default:
			in.err = errBadItem
		}
	}
	m.counts.directIn.Add(directs)
	return directs
}

// conclude takes in a header's answers, after the items that came with them.
func (m *member) conclude(h *header, size int, directs uint64) {
	m.mu.Lock()
	in, o, settled := &m.in, &m.out, uint64(0)
	in.offset, in.directs = h.offset+uint64(size), h.directs+directs
	if in.complete {
		in.version = h.version
	}
	if h.toRun == m.cluster.run {
		o.acknowledged = max(o.acknowledged, min(h.received, o.offset))
		// Its answer counts only after all that it had claimed before it answered. Then of
		// two that claim a queue at once, at least one sees the other's claim in time.
		if in.promised == 0 || in.version >= h.latest {
			in.promised, in.after = h.settled, h.latest
		}
		if in.complete && in.version >= in.after {
			settled, in.promised = in.promised, 0
		}
	}
	o.beat = o.beat || in.offset-in.answered >= linkWindow/8
	unsynced, due := in.durable != in.version, o.beat || len(o.waiting) > 0
	m.mu.Unlock()
	if m.updateUp(); settled > m.settled.Load() {
		m.settled.Store(settled)
		m.cluster.noteProgress()
		m.cluster.tendUnsettled()
	}
	if unsynced {
		m.confirmer.Wake()
	}
	if due {
		m.writer.Wake()
	}
}

// offer adds a direct message, or returns why it is discarded. Wake the writer after a series.
func (m *member) offer(item func([]byte) []byte) core.Reason {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.out.bytes >= maxDirectBacklog {
		return core.SlowSubscriber
	}
	p := m.add(item)
	if p == nil {
		return core.ConsumerGone
	}
	p.directs++
	return core.OK
}
