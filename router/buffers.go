package router

import (
	"cmp"
	"slices"
	"time"
	"unsafe"

	"sluice/core/budget"
)

const (
	// connectionBytes is about what an idle connection takes, and compressorBytes
	// what a compressed one takes besides.
	connectionBytes = 8 << 10
	compressorBytes = 1280 << 10
	// stallTime is how long a client may take nothing while its VPN's buffers are nearly full.
	stallTime = 10 * time.Second
)

// Buffers returns the accounts for what the client has sent in part, and for what
// waits to be sent to it. An adapter may give bytes back to them after Close.
func (c *Client) Buffers() (inbound, outbound *budget.Account) { return &c.inbound, &c.outbound }

// openBuffers takes what the connection itself costs, until Close.
func (c *Client) openBuffers(bytes int) error {
	c.inbound.Open(c.vpn.buffers)
	c.outbound.Open(c.vpn.buffers)
	if !c.inbound.Take(bytes) {
		return c.inbound.Refusal()
	}
	c.ownBytes = bytes
	return nil
}

func (c *Client) closeBuffers() {
	c.inbound.Give(c.ownBytes)
	c.ownBytes = 0
}

// watchForStalls gives the clients of a crowded VPN some time to take their output.
func (v *vpn) watchForStalls() { v.router.opts.Clock.AfterFunc(stallTime, v.dropStalled) }

// dropStalled disconnects those that took none, largest first, until there is room again.
func (v *vpn) dropStalled() {
	type holder struct {
		peer  Peer
		bytes int64
	}
	var stalled []holder
	v.mu.Lock()
	defer v.mu.Unlock()
	excess := v.buffers.Relieve()
	for c := range v.clients {
		if bytes := c.outbound.Stalled(); bytes > 0 {
			stalled = append(stalled, holder{c.peer, bytes})
		}
	}
	slices.SortFunc(stalled, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for ; len(stalled) > 0 && excess > 0; stalled = stalled[1:] {
		stalled[0].peer.Disconnect(v.buffers.Refusal())
		excess -= stalled[0].bytes
	}
	if excess > 0 { // some may have stalled only since the watch began
		v.buffers.Watch()
	}
}

// loan is what a consumer's account is charged for its batch, from one Take to
// the next. The lock of its queue guards it.
type loan struct {
	account *budget.Account
	// bytes includes prepaid, which is for the adapter's output.
	bytes, prepaid int
}

const deliveryBytes = int(unsafe.Sizeof(Delivery{}))

// covers reports whether the batch may have one more message of that size. Each
// counts twice: as it was read, and as the adapter encodes it.
func (l *loan) covers(b *batch, size int) bool {
	need := 2*(b.bytes+size) + (len(b.deliveries)+1)*deliveryBytes - l.bytes
	switch {
	case need <= 0:
		return true
	case l.bytes == 0:
		return l.begin(b, need)
	case l.account.TakeSpare(max(need, l.bytes)): // which spares the next messages the call
		need = max(need, l.bytes)
	case !l.account.Take(need):
		return false
	}
	l.bytes += need
	return true
}

// begin also pays for the room that the batch has from its earlier uses, or drops that.
func (l *loan) begin(b *batch, need int) bool {
	if !l.account.TakeOversized(need) {
		return false
	}
	l.bytes = need
	if kept := cap(b.buf) + cap(b.deliveries)*deliveryBytes - need; kept <= 0 {
		return true
	} else if l.account.TakeSpare(kept) {
		l.bytes += kept
	} else {
		*b = batch{}
	}
	return true
}

// handOver comes once the batch is complete.
func (l *loan) handOver(b *batch) {
	l.prepaid = b.bytes
	l.account.Prepay(l.prepaid)
}

func (l *loan) repay() {
	if l.bytes > 0 {
		l.account.Give(l.bytes - l.prepaid + l.account.Reclaim(l.prepaid))
		l.bytes, l.prepaid = 0, 0
	}
}
